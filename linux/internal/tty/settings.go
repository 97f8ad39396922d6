//go:build linux

package tty

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/address"
)

// setting is a struct that a driver keeps for a port, even while it is closed.
type setting[T comparable] struct {
	get func() (T, error)
	set func(T) error
}

func ioctlSetting[T comparable](fd int, getRequest, setRequest uintptr) setting[T] {
	ioctl := func(request uintptr, v *T) error {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(v))); errno != 0 {
			return errno
		}
		return nil
	}
	return setting[T]{
		get: func() (v T, err error) {
			err = ioctl(getRequest, &v)
			return v, err
		},
		set: func(v T) error { return ioctl(setRequest, &v) },
	}
}

// rs485Config is struct serial_rs485.
type rs485Config struct {
	flags uint32
	after [7]uint32 // the delays before and after sending, addresses and padding
}

const (
	rs485Enabled   = 1 << 0
	rs485RTSOnSend = 1 << 1 // the polarity that the kernel picks if none is given
)

// switchRS485 turns the mode on or off until the port is closed.
//
// Turning it off makes the kernel erase the board's polarity and delays, so only
// the copy that is put back at the close has them. For the same reason, a port
// that has such settings and was found off is left on.
func (p *Port) switchRS485(s setting[rs485Config], want address.Switch) error {
	if want == address.Unset {
		return nil
	}
	found, err := s.get()
	wasOn := found.flags&rs485Enabled != 0
	if err != nil || wasOn == (want == address.On) {
		return err
	}
	switched := found
	switched.flags ^= rs485Enabled
	if err := s.set(switched); err != nil {
		return err
	}
	if wasOn || found == (rs485Config{flags: found.flags & rs485RTSOnSend}) {
		p.onClose(func() {
			p.awaitTransmitter() // or the transceiver would switch in the middle of a frame
			_ = s.set(found)
		})
	}
	return nil
}

// serialInfo is struct serial_struct, of which only the flags are changed.
type serialInfo struct {
	before [4]uint32
	flags  uint32
	after  [13]uint32 // the rest of it on 64-bit systems, and more than that on others
}

const lowLatency = 1 << 13 // ASYNC_LOW_LATENCY

// askLowLatency makes an FTDI adapter pass on input after 1 ms, not 16, until the
// port is closed. It needs no privilege. An adapter that refuses still works.
func (p *Port) askLowLatency(s setting[serialInfo]) {
	found, err := s.get()
	if err != nil || found.flags&lowLatency != 0 {
		return
	}
	fast := found
	fast.flags |= lowLatency
	if s.set(fast) == nil {
		p.onClose(func() { _ = s.set(found) })
	}
}
