//go:build linux

package host_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/pty"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/host"
	"github.com/devsdk/devsdk/proto"
)

func TestSerialMediumSaysWhetherItHasParity(t *testing.T) {
	for where, want := range map[string]proto.Medium{
		"/dev/ttyS0?baud=10000":            {Baud: 10000, CharTime: time.Millisecond},
		"/dev/ttyS0?baud=11000&parity=odd": {Baud: 11000, CharTime: time.Millisecond, Parity: true},
		"plc:502":                          {},
	} {
		a, err := address.Parse(where)
		require.NoError(t, err)
		require.Equal(t, want, new(host.Host).Endpoint(a, host.Settings{}).Medium)
	}
}

// stuckDriver blocks every call to it while its lock is held.
type stuckDriver struct {
	sync.Mutex
	calls atomic.Int32
}

func (d *stuckDriver) call() {
	d.calls.Add(1)
	d.Lock()
	defer d.Unlock()
}

func (s *subject) portOn(d *stuckDriver) backend.Port {
	pair, err := pty.Open()
	require.NoError(s, err)
	s.Cleanup(func() { _ = pair.Close() })
	a, err := address.Parse(pair.Path)
	require.NoError(s, err)
	return s.host.SlowSerialPort(a, d.call)
}

// requireRecovery checks a port that has one call stuck in its driver.
func (s *subject) requireRecovery(p backend.Port, d *stuckDriver) {
	calls := d.calls.Load()
	for range 3 {
		require.ErrorContains(s, s.open(p, 10*time.Millisecond), "driver does not respond")
		s.close(p)
	}
	require.Equal(s, calls, d.calls.Load(), "no further thread is blocked")

	d.Unlock()
	require.NoError(s, s.open(p, patience))
	s.close(p)
}

func TestOpenThatIsStuckInTheDriverEnds(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(s *subject) {
		var d stuckDriver
		p := s.portOn(&d)
		d.Lock()
		p.Open(core.Never)
		testrig.Until(s, "the driver is called", func() bool { return d.calls.Load() == 1 })
		p.Close(false)
		require.Error(s, s.next(backend.Open).Err)
		s.next(backend.Close)
		s.requireRecovery(p, &d)
	})
}

func TestSlowOpenEndsSoonAfterItsDeadline(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(s *subject) {
		var d stuckDriver
		p := s.portOn(&d)
		d.Lock()
		require.ErrorContains(s, s.open(p, 50*time.Millisecond), "open timed out")
		s.close(p)
		s.requireRecovery(p, &d)
	})
}

func TestCloseThatIsStuckInTheDriverEnds(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(s *subject) {
		var d stuckDriver
		p := s.portOn(&d)
		require.NoError(s, s.open(p, patience))
		d.Lock()
		s.close(p)
		s.requireRecovery(p, &d)
	})
}
