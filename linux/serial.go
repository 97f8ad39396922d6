//go:build linux

package linux

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/tty"
	"github.com/devsdk/devsdk/linux/internal/virtual"
	"github.com/devsdk/devsdk/proto"
)

// SerialPort is a serial port as a plain stream, for a server or a listener. It has
// no loop, and none of the driver's guarantees. It is safe for concurrent use.
type SerialPort struct {
	file   *os.File
	medium proto.Medium
	close  func() error
}

// OpenSerial takes the port at a serial address for sole use, and sets it up as
// [Open] would. The context bounds the wait for a port that is busy.
func OpenSerial(ctx context.Context, where string) (*SerialPort, error) {
	a, err := address.Parse(where)
	if err != nil {
		return nil, err
	}
	if a.Kind != address.Serial {
		return nil, fmt.Errorf("%w: %v is not a serial port", core.ErrInvalid, a)
	}
	if virtual.Current() != virtual.Outside {
		return nil, virtual.Refuse("OpenSerial")
	}
	port, err := tty.Open(ctx, a.Path, a.Line)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", a, err)
	}
	// The file gets a descriptor of its own, since the port must restore its settings
	// through the first after the file has closed.
	fd, err := unix.FcntlInt(uintptr(port.FD()), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		port.Close()
		return nil, fmt.Errorf("%v: %w", a, err)
	}
	file := os.NewFile(uintptr(fd), a.Path)
	return &SerialPort{
		file:   file,
		medium: proto.Medium{Baud: a.Line.Baud, CharTime: a.Line.CharTime(), Parity: a.Line.Parity != address.None},
		close: sync.OnceValue(func() error {
			defer port.Close()
			return file.Close()
		}),
	}, nil
}

// Medium describes the line.
func (p *SerialPort) Medium() proto.Medium { return p.medium }

// Read waits for at least one byte. It fails once the port has been unplugged.
func (p *SerialPort) Read(buf []byte) (int, error) { return p.file.Read(buf) }

// Write waits until the kernel has all of buf.
func (p *SerialPort) Write(buf []byte) (int, error) { return p.file.Write(buf) }

// SetReadDeadline is as for a [net.Conn].
func (p *SerialPort) SetReadDeadline(t time.Time) error { return p.file.SetReadDeadline(t) }

// SetWriteDeadline is as for a [net.Conn].
func (p *SerialPort) SetWriteDeadline(t time.Time) error { return p.file.SetWriteDeadline(t) }

// Close interrupts reads and writes, discards what is unsent, and releases the port.
// It may be called more than once.
func (p *SerialPort) Close() error { return p.close() }
