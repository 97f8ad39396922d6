//go:build linux

// Package tty opens and closes serial ports. Both can block in a driver, so the
// owner does neither itself.
package tty

import (
	"errors"
	"fmt"
	"os/user"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/address"
)

// Open returns a descriptor for the sole use of a port, raw and non-blocking,
// with no input left over from before.
func Open(path string, l address.Line) (fd int, err error) {
	fd, err = unix.Open(path, unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, explain(path, err)
	}
	// The lock comes first: a port in use must not be disturbed.
	if err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = unix.Close(fd)
		return -1, explain(path, err)
	}
	// TIOCSETD fails whenever a signal is pending, and SA_RESTART does not cover it.
	err = configure(fd, l)
	for errors.Is(err, unix.EINTR) {
		err = configure(fd, l)
	}
	if err != nil {
		Close(fd)
		return -1, err
	}
	return fd, nil
}

// Close releases a port. It waits for output that the caller has not flushed.
func Close(fd int) {
	// Errors here mean that the port is gone, and its settings with it.
	_ = unix.IoctlSetInt(fd, unix.TIOCNXCL, 0)
	// A child between fork and exec shares the lock, and would keep it.
	_ = unix.Flock(fd, unix.LOCK_UN)
	_ = unix.Close(fd)
}

func configure(fd int, l address.Line) error {
	old, err := unix.IoctlGetTermios(fd, unix.TCGETS2)
	if err != nil {
		return fmt.Errorf("not a serial port: %w", err)
	}
	// TIOCEXCL keeps out programs that ignore flock. On a pty it would outlive a
	// process that was killed.
	if !isPty(fd) {
		if err := unix.IoctlSetInt(fd, unix.TIOCEXCL, 0); err != nil {
			return fmt.Errorf("take the port for sole use: %w", err)
		}
	}
	if err := setLine(fd, l, old); err != nil {
		return err
	}
	if err := setDTR(fd, l.DTR); err != nil {
		return fmt.Errorf("this port cannot set DTR: %w", err)
	}
	if err := setRS485(fd, l.RS485); err != nil {
		return fmt.Errorf("this port's driver has no RS-485 mode (most USB adapters need none): %w", err)
	}
	return nil
}

func setLine(fd int, l address.Line, old *unix.Termios) error {
	err := errors.Join(
		unix.IoctlSetPointerInt(fd, unix.TIOCSETD, 0), // N_TTY, the plain line discipline
		unix.IoctlSetTermios(fd, unix.TCSETS2, raw(l, old)),
		unix.IoctlSetInt(fd, unix.TCXONC, unix.TCOON),
		unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH),
	)
	if err != nil {
		return fmt.Errorf("set up the port: %w", err)
	}
	// A driver that cannot do a rate takes another and reports success. A UART
	// tolerates about a twentieth.
	got, err := unix.IoctlGetTermios(fd, unix.TCGETS2)
	if err != nil {
		return fmt.Errorf("read the port's settings: %w", err)
	}
	if off := int(got.Ospeed) - l.Baud; max(off, -off) > l.Baud/20 {
		return fmt.Errorf("this port cannot do %d baud; its driver chose %d", l.Baud, got.Ospeed)
	}
	return nil
}

func setDTR(fd int, s address.Switch) error {
	switch s {
	case address.On:
		return unix.IoctlSetPointerInt(fd, unix.TIOCMBIS, unix.TIOCM_DTR)
	case address.Off:
		return unix.IoctlSetPointerInt(fd, unix.TIOCMBIC, unix.TIOCM_DTR)
	}
	return nil
}

// setRS485 switches the mode and keeps the board's polarity and delays.
func setRS485(fd int, s address.Switch) error {
	if s == address.Unset {
		return nil
	}
	const enabled = 1 << 0
	var config struct { // struct serial_rs485
		flags uint32
		_     [7]uint32
	}
	ioctl := func(request uintptr) error {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(&config))); errno != 0 {
			return errno
		}
		return nil
	}
	if err := ioctl(unix.TIOCGRS485); err != nil {
		return err
	}
	config.flags &^= enabled
	if s == address.On {
		config.flags |= enabled
	}
	return ioctl(unix.TIOCSRS485)
}

func isPty(fd int) bool {
	const first, last = 136, 143 // the majors of /dev/pts
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && unix.Major(st.Rdev) >= first && unix.Major(st.Rdev) <= last
}

// explain adds the remedy to an error from opening or locking a port.
func explain(path string, err error) error {
	var st unix.Stat_t
	found := unix.Stat(path, &st) == nil
	switch {
	case errors.Is(err, unix.EBUSY), errors.Is(err, unix.EWOULDBLOCK):
		return fmt.Errorf("the port is busy, in use by another program or device: %w", unix.EBUSY)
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
