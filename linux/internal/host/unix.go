//go:build linux

package host

import (
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
)

// unixSocket is the transport for a Unix socket.
type unixSocket struct {
	peer    sockaddr
	framing framing
}

func newUnixSocket(a address.Address, s Settings) kind {
	return kind{transport: s.dialOr(unixSocket{unixSockaddr(a.Path), stream}, "unix", a.Path)}
}

func newUnixPacket(a address.Address, s Settings) kind {
	return kind{transport: s.dialOr(unixSocket{unixSockaddr(a.Path), packets}, "unixpacket", a.Path)}
}

func (u unixSocket) open(p *port, deadline core.Time) {
	p.framing = u.framing
	if err := p.newSocket(unix.AF_UNIX, u.framing.socketType()); err != nil {
		p.opened(err)
		return
	}
	p.connect(u.peer, deadline, func(err error) { p.opened(u.explain(err)) })
}

// explain adds the remedy to an error from a connect.
func (u unixSocket) explain(err error) error {
	switch {
	case !errors.Is(err, unix.EPROTOTYPE):
		return err
	case u.framing == stream:
		return fmt.Errorf("%w: for a socket with messages, use unixpacket://", err)
	}
	return fmt.Errorf("%w: for a stream socket, use unix://", err)
}

// close has nothing to drain or discard: a write goes straight to the peer's queue.
func (unixSocket) close(fd int, _ bool) func() {
	_ = unix.Close(fd)
	return nil
}

func unixSockaddr(path string) sockaddr {
	s := binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX)
	if path[0] == '@' { // the abstract namespace
		return append(append(s, 0), path[1:]...)
	}
	return append(append(s, path...), 0)
}
