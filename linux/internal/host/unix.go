//go:build linux

package host

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
)

// unixSocket is the transport for a Unix stream socket.
type unixSocket struct{ peer sockaddr }

func newUnixSocket(a address.Address, s Settings) kind {
	return kind{transport: s.dialOr(unixSocket{unixSockaddr(a.Path)}, "unix", a.Path)}
}

func (u unixSocket) open(p *port, deadline core.Time) {
	if err := p.newSocket(unix.AF_UNIX, unix.SOCK_STREAM); err != nil {
		p.opened(err)
		return
	}
	p.connect(u.peer, deadline, p.opened)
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
