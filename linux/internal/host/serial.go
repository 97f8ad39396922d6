//go:build linux

package host

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/tty"
	"github.com/devsdk/devsdk/proto"
)

// serial is the transport for a tty. Opening and closing one can block in its
// driver, so both run off the owner.
type serial struct {
	path string
	line address.Line
}

func newSerial(a address.Address, _ Settings) (transport, proto.Medium) {
	medium := proto.Medium{Baud: a.Line.Baud, CharTime: a.Line.CharTime(), Parity: a.Line.Parity != address.None}
	return serial{a.Path, a.Line}, medium
}

func (s serial) open(p *port, _ core.Time) {
	var fd int
	var err error
	p.host.offOwner(func() { fd, err = tty.Open(s.path, s.line) }, func() {
		if err == nil {
			err = p.adopt(fd)
		}
		p.opened(err)
	})
}

func (serial) unacknowledged(int) int { return 0 }

func (s serial) close(fd int, drain bool) func() {
	return func() {
		if drain {
			awaitSent(fd, Now().Add(drainLimit+time.Duration(unsent(fd))*s.line.CharTime()))
		}
		// Only if needed: on a pty a flush takes back bytes that count as delivered.
		if unsent(fd) > 0 {
			_ = unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCOFLUSH)
		}
		tty.Close(fd)
	}
}
