//go:build linux

// Package pty opens pseudo-terminals that stand in for serial ports.
package pty

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Pair is a pseudo-terminal in raw mode. The embedded file is the device's
// end: it takes deadlines, and Close interrupts a Read or a Write.
type Pair struct {
	*os.File

	// Path is the port that a client opens, such as /dev/pts/3.
	Path string

	// While this is open, the device's end does not fail with EIO between one
	// client and the next.
	port *os.File
}

// Open returns a new pair. Clients may open and close its port any number of
// times; what one leaves unread is there for the next.
func Open() (*Pair, error) {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("open a pty: /dev/ptmx: %w", err)
	}
	p := &Pair{File: os.NewFile(uintptr(fd), "/dev/ptmx")}
	if err := p.openPort(fd); err != nil {
		p.File.Close()
		return nil, fmt.Errorf("open a pty: %w", err)
	}
	return p, nil
}

func (p *Pair) openPort(fd int) error {
	// Terminal settings made through the device's end apply to the port.
	raw := unix.Termios{Cflag: unix.B9600 | unix.CS8 | unix.CREAD | unix.CLOCAL}
	raw.Cc[unix.VMIN] = 1
	if err := unix.IoctlSetTermios(fd, unix.TCSETS, &raw); err != nil {
		return err
	}
	if err := unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0); err != nil {
		return err
	}
	n, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	if err != nil {
		return err
	}
	p.Path = fmt.Sprintf("/dev/pts/%d", n)
	p.port, err = os.OpenFile(p.Path, os.O_RDWR|unix.O_NOCTTY, 0)
	return err
}

// Close removes the port. A client that has it open sees a hang-up, as when an
// adapter is unplugged.
func (p *Pair) Close() error { return errors.Join(p.File.Close(), p.port.Close()) }
