//go:build linux

package host

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

const DrainLimit = drainLimit

var KeepAliveSeconds = keepAliveSeconds

// CountSleeps counts the pauses of draining closes until the test ends.
func CountSleeps(t *testing.T) *atomic.Int64 {
	var n atomic.Int64
	sleep = func(d time.Duration) { n.Add(1); time.Sleep(d) }
	t.Cleanup(func() { sleep = time.Sleep })
	return &n
}

// SlowSerialPort returns a port for a tty whose driver calls block in every open
// and every close.
func (h *Host) SlowSerialPort(a address.Address, block func()) backend.Port {
	s := newSerial(a, Settings{}).transport.(*serial)
	open := s.openTTY
	s.openTTY = func(ctx context.Context) (ttyPort, error) {
		block()
		opened, err := open(ctx)
		return slowTTY{opened, block}, err
	}
	return h.newPort(0, s)
}

// StandInForDevices has whatever OpenFile returns served as a character device, until the test
// ends. It is left in its mode, so one that blocks is a driver which ignores O_NONBLOCK.
func StandInForDevices(t *testing.T) {
	usual := identify
	identify = func(fd int, _ Settings) (connection, error) { return newDevice(fd) }
	t.Cleanup(func() { identify = usual })
}

// PlayDriver is StandInForDevices with a function in the place of the driver's write.
func PlayDriver(t *testing.T, write func(fd int, packet []byte) (int, error)) {
	StandInForDevices(t)
	writeDevice = write
	t.Cleanup(func() { writeDevice = unix.Write })
}

type slowTTY struct {
	ttyPort
	block func()
}

func (t slowTTY) Close() {
	t.block()
	t.ttyPort.Close()
}
