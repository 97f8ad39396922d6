//go:build linux

package tty

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/address"
)

var (
	// Any rate works as BOTHER, but tools such as stty can show only these.
	namedRates = map[int]uint32{
		300: unix.B300, 600: unix.B600, 1200: unix.B1200, 2400: unix.B2400, 4800: unix.B4800,
		9600: unix.B9600, 19200: unix.B19200, 38400: unix.B38400, 57600: unix.B57600,
		115200: unix.B115200, 230400: unix.B230400, 460800: unix.B460800, 921600: unix.B921600,
	}
	sizes    = map[int]uint32{5: unix.CS5, 6: unix.CS6, 7: unix.CS7, 8: unix.CS8}
	parities = map[address.Parity]uint32{
		address.Even:  unix.PARENB,
		address.Odd:   unix.PARENB | unix.PARODD,
		address.Mark:  unix.PARENB | unix.CMSPAR | unix.PARODD,
		address.Space: unix.PARENB | unix.CMSPAR,
	}
)

// raw returns the settings for a line. Of the port's earlier state it keeps
// only whether closing hangs up, which is the administrator's choice.
func raw(l address.Line, old *unix.Termios) *unix.Termios {
	rate, named := namedRates[l.Baud]
	if !named {
		rate = unix.BOTHER
	}
	t := &unix.Termios{
		Iflag:  unix.IGNBRK,
		Cflag:  unix.CREAD | unix.CLOCAL | old.Cflag&unix.HUPCL | rate | sizes[l.Data] | parities[l.Parity],
		Ispeed: uint32(l.Baud),
		Ospeed: uint32(l.Baud),
	}
	if l.Parity != address.None {
		t.Iflag |= unix.INPCK // a damaged byte reads as zero, which a checksum catches
	}
	if l.Stop == 2 {
		t.Cflag |= unix.CSTOPB
	}
	if l.RTSCTS == address.On {
		t.Cflag |= unix.CRTSCTS
	}
	t.Cc[unix.VMIN] = 1 // or an empty port would read as the end of input
	return t
}

func setLine(fd int, l address.Line, kind portKind) error {
	old, err := unix.IoctlGetTermios(fd, unix.TCGETS2)
	if err != nil {
		return fmt.Errorf("read the port's settings: %w", err)
	}
	err = errors.Join(
		unix.IoctlSetTermios(fd, unix.TCSETS2, raw(l, old)),
		unix.IoctlSetInt(fd, unix.TCXONC, unix.TCOON),
		unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH),
	)
	if err != nil {
		return fmt.Errorf("set up the port: %w", err)
	}
	got, err := unix.IoctlGetTermios(fd, unix.TCGETS2)
	if err != nil {
		return fmt.Errorf("read the port's settings: %w", err)
	}
	return checkLine(l, got, kind)
}

// usePlainDiscipline selects N_TTY. It does so only if needed, since TIOCSETD
// first waits for all queued output, without a time limit.
func usePlainDiscipline(fd int) error {
	const plain = 0
	for {
		if current, err := unix.IoctlGetUint32(fd, unix.TIOCGETD); err != nil || current == plain {
			return err
		}
		// It fails whenever a signal is pending, and SA_RESTART does not cover it.
		if err := unix.IoctlSetPointerInt(fd, unix.TIOCSETD, plain); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// checkLine compares the settings that a port reports with those asked for. A
// driver that cannot do one takes another and reports success.
func checkLine(l address.Line, got *unix.Termios, kind portKind) error {
	differs := got.Cflag ^ raw(l, got).Cflag
	parityBits := uint32(unix.PARENB)
	if l.Parity != address.None {
		parityBits |= unix.PARODD | unix.CMSPAR
	}
	switch off := int(got.Ospeed) - l.Baud; {
	case max(off, -off) > l.Baud/20: // about what a UART tolerates
		return fmt.Errorf("this port cannot do %d baud; its driver chose %d", l.Baud, got.Ospeed)
	case kind == pseudo: // it carries whole bytes, and always reports 8 bits and no parity
		return nil
	case differs&parityBits != 0:
		return fmt.Errorf("this port cannot do parity=%s; its driver ignored the setting", l.Parity)
	case differs&unix.CSIZE != 0:
		return fmt.Errorf("this port cannot do data=%d; its driver ignored the setting", l.Data)
	case differs&unix.CSTOPB != 0:
		return fmt.Errorf("this port cannot do stop=%d; its driver ignored the setting", l.Stop)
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
