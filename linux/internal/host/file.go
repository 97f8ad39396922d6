//go:build linux

package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/tty"
)

// OpenFunc opens a file in the driver's place.
type OpenFunc = func(ctx context.Context, path string) (*os.File, error)

var errOpenFileStuck = errors.New("open timed out: OpenFile, or the driver of its file, does not respond")

// file is the transport for a character device, and for whatever the user's function opens.
// Opening and closing either can block in a driver, so both run off the owner.
type file struct {
	path     string
	settings Settings
	gate     gate
	current  closer // the owner's
}

func newFile(a address.Address, s Settings) kind {
	// What the user opens may be a connection, whose far end greets and outlasts it.
	local := s.OpenFile == nil
	f := &file{path: a.Path, settings: s, gate: newGate()}
	return kind{Endpoint: backend.Endpoint{LocalPort: local}, transport: f, mayBeDevice: true}
}

func (f *file) open(p *port, deadline core.Time) {
	open := func(ctx context.Context) (connection, error) {
		c, err := openThrough(ctx, f.gate, f.connect, func(late connection) { _ = unix.Close(late.fd) })
		if f.settings.OpenFile != nil && errors.Is(err, errDriverStuck) {
			err = errOpenFileStuck
		}
		return c, err
	}
	openOffOwner(p, time.Duration(deadline-Now()), open, func(c connection, err error) {
		f.current = c.closer
		if d, ok := c.closer.(*device); ok {
			d.attach(p)
		}
		p.openedWith(c, err)
	})
}

func (f *file) connect(ctx context.Context) (connection, error) {
	fd, err := f.openDescriptor(ctx)
	if err != nil {
		return connection{}, err
	}
	c, err := identify(fd, f.settings)
	if err != nil {
		_ = unix.Close(fd)
		return connection{}, err
	}
	return c, nil
}

func (f *file) openDescriptor(ctx context.Context) (int, error) {
	if f.settings.OpenFile == nil {
		return tty.OpenDevice(ctx, f.path)
	}
	switch opened, err := f.settings.OpenFile(ctx, f.path); {
	case err != nil:
		return -1, fmt.Errorf("OpenFile: %w", err)
	case opened == nil:
		return -1, errors.New("the OpenFile function returned neither a file nor an error")
	default:
		return detach(opened)
	}
}

// identify finds out what fd is, and makes it ready for a port. A test replaces it, to have
// another kind of file stand in for a character device.
var identify = func(fd int, s Settings) (connection, error) {
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st) // which cannot fail on an open descriptor
	isSocket := st.Mode&unix.S_IFMT == unix.S_IFSOCK
	if !isSocket && st.Mode&unix.S_IFMT != unix.S_IFCHR {
		return connection{}, fmt.Errorf("this is %s, not a socket or a character device", tty.Describe(st.Mode))
	}
	if flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); flags&unix.O_ACCMODE != unix.O_RDWR {
		return connection{}, errors.New("the file is not open for both reading and writing")
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return connection{}, os.NewSyscallError("fcntl", err)
	}
	switch {
	case isSocket && isTCPSocket(fd):
		return connection{fd: fd, closer: tcp{Settings: s}, isSocket: true}, nil
	case isSocket:
		return connection{fd: fd, closer: slowCloser{}, isSocket: true, framing: framingOfSocket(fd)}, nil
	case tty.IsTerminal(fd):
		return connection{fd: fd, closer: slowCloser{}}, nil
	}
	return newDevice(fd)
}

func isTCPSocket(fd int) bool {
	family, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	protocol, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL)
	return (family == unix.AF_INET || family == unix.AF_INET6) && protocol == unix.IPPROTO_TCP && framingOfSocket(fd) == stream
}

func (f *file) close(fd int, drain bool) func() {
	rest := f.current.close(fd, drain)
	f.current = nil
	if rest == nil {
		<-f.gate
		return nil
	}
	return func() { f.gate.close(rest) }
}

// slowCloser is for a descriptor whose close may block, as a tty's or a Bluetooth socket's does.
type slowCloser struct{}

func (slowCloser) close(fd int, _ bool) func() {
	return func() { _ = unix.Close(fd) }
}

// filePort is a port whose descriptor may be a device. It is a type of its own so that
// the other ports do not have to ask.
type filePort struct{ *port }

func (p filePort) Read(buf []byte) {
	// A driver that ignores O_NONBLOCK would wait in a read, so that follows a poll.
	p.ops[backend.Read].polling = p.device != nil
	p.port.Read(buf)
}

func (p filePort) Write(buf []byte, deadline core.Time) {
	if p.device != nil {
		p.device.write(buf, deadline)
	} else {
		p.port.Write(buf, deadline)
	}
}

func (p filePort) Close(drain bool) {
	if p.device != nil {
		p.device.interrupt()
	}
	p.port.Close(drain)
}
