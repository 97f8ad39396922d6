//go:build linux

package tty

import (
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
