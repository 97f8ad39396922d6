//go:build linux

package host

import (
	"encoding/binary"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

var errConnectTimeout = errors.New("connect timed out")

// sockaddr is the bytes of a struct sockaddr.
type sockaddr []byte

func (s sockaddr) family() int { return int(binary.NativeEndian.Uint16(s)) }

// newSocket gives p a socket, in place of any whose connect has failed.
func (p *port) newSocket(family, socketType int) error {
	if p.fd >= 0 {
		_ = unix.Close(p.takeFD())
	}
	fd, err := unix.Socket(family, socketType|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	p.isSocket = true
	return p.adopt(fd)
}

// connect starts to connect p's socket, and passes the result to then.
func (p *port) connect(to sockaddr, deadline core.Time, then func(error)) {
	p.afterConnect = then
	p.ops[backend.Open].begin(to, deadline)
	p.host.engine.start(p, backend.Open)
}

func (p *port) connectError(errno unix.Errno) error {
	switch {
	case errno == 0:
		return nil
	case p.closing:
		return backend.ErrInterrupted
	case errno == unix.ECANCELED:
		return errConnectTimeout
	}
	return os.NewSyscallError("connect", errno)
}
