//go:build linux

package gateway

import (
	"encoding/binary"
	"io"

	"golang.org/x/sys/unix"
)

// finish follows the end of a client's input, and returns once the client has
// had its replies or is known to have gone.
//
// A client that has gone and one that has only finished sending, as nc does,
// look the same until something is sent to them: the first answers with a reset.
// So the next reply's transaction id, which is known already, is sent ahead.
func (c *client) finish() error {
	if !c.probe() {
		return io.EOF
	}
	return c.awaitReset()
}

// probe reports whether any reply is owed.
func (c *client) probe() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished = true; len(c.queue) == 0 {
		return false
	}
	// A request with nothing to wait for is as good as sent. Its reply is left in
	// one piece, for the scripts that read only once.
	if g, r := c.gateway, c.queue[0]; g.unanswered.Load() > 1 || g.turns.doubts(g.target(r.unit)) {
		id := binary.BigEndian.AppendUint16(nil, r.id)
		c.write(id)
		c.advanced = len(id)
	}
	return true
}

// awaitReset waits until the socket has an error or is closed. A read would only
// report the end of the input again.
func (c *client) awaitReset() error {
	raw, err := c.conn.SyscallConn()
	if err != nil {
		return err
	}
	if err := raw.Read(func(fd uintptr) bool {
		code, err := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_ERROR)
		return code != 0 || err != nil
	}); err != nil {
		return err
	}
	return unix.ECONNRESET
}
