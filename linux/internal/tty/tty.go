//go:build linux

// Package tty opens and closes serial ports, and opens other character devices. That can
// block in a driver, so the owner does none of it itself.
package tty

import (
	"context"
	"errors"
	"fmt"
	"os/user"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/address"
)

// Port is an open serial port.
type Port struct {
	fd       int
	charTime time.Duration
	undo     []func() // puts back what Open changed beyond the line's settings, oldest first
}

// FD returns the port's descriptor, which is non-blocking.
func (p *Port) FD() int { return p.fd }

// Open takes a port for sole use and makes it raw, with no input left over from
// before. If the port is busy it waits a little, or until ctx ends.
func Open(ctx context.Context, path string, l address.Line) (*Port, error) {
	fd, err := acquire(ctx, path)
	if err != nil {
		return nil, explain(path, err)
	}
	p := &Port{fd: fd, charTime: l.CharTime()}
	if err := p.configure(l); err != nil {
		p.release(0) // any output that is queued is not ours to flush
		return nil, err
	}
	return p, nil
}

func (p *Port) configure(l address.Line) error {
	// This comes first, since another line discipline may have no settings to read.
	if err := usePlainDiscipline(p.fd); err != nil {
		return fmt.Errorf("not a serial port: %w", err)
	}
	kind := kindOf(p.fd)
	// TIOCEXCL keeps out programs that ignore flock. On a pty it would outlive a
	// process that was killed.
	if kind != pseudo {
		if err := unix.IoctlSetInt(p.fd, unix.TIOCEXCL, 0); err != nil {
			return fmt.Errorf("take the port for sole use: %w", err)
		}
		p.onClose(func() { _ = unix.IoctlSetInt(p.fd, unix.TIOCNXCL, 0) })
	}
	if err := setLine(p.fd, l, kind); err != nil {
		return err
	}
	if err := setDTR(p.fd, l.DTR); err != nil {
		return fmt.Errorf("this port cannot set DTR: %w", err)
	}
	if err := p.switchRS485(ioctlSetting[rs485Config](p.fd, unix.TIOCGRS485, unix.TIOCSRS485), l.RS485); err != nil {
		return fmt.Errorf("this port's driver has no RS-485 mode (most USB adapters need none): %w", err)
	}
	if kind == usbAdapter {
		p.askLowLatency(ioctlSetting[serialInfo](p.fd, unix.TIOCGSERIAL, unix.TIOCSSERIAL))
	}
	return nil
}

func (p *Port) onClose(undo func()) { p.undo = append(p.undo, undo) }

// portKind is what stands behind a tty, where that changes how it is set up.
type portKind uint8

const (
	other portKind = iota
	pseudo
	usbAdapter
)

// kindOf goes by the major numbers in the kernel's list of devices.
func kindOf(fd int) portKind {
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st) // which cannot fail on an open descriptor
	switch major := unix.Major(st.Rdev); {
	case major == 3, major >= 136 && major <= 143: // /dev/ttyp0, /dev/pts/0
		return pseudo
	case major == 188: // /dev/ttyUSB0
		return usbAdapter
	}
	return other
}

// explain adds the remedy to an error from opening a port.
func explain(path string, err error) error {
	var st unix.Stat_t
	found := unix.Stat(path, &st) == nil
	switch {
	case found && st.Mode&unix.S_IFMT == unix.S_IFSOCK:
		return fmt.Errorf("this is a socket, not a serial port: use unix://%s", path)
	case found && errors.Is(err, unix.EACCES):
		return fmt.Errorf("%w: join the group %s and log in again", err, groupName(st.Gid))
	}
	return err
}

func groupName(gid uint32) string {
	id := strconv.Itoa(int(gid))
	if g, err := user.LookupGroupId(id); err == nil {
		return g.Name
	}
	return id
}
