//go:build linux

package gateway

import (
	"bytes"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestClientsWithTheSameIDsGetTheirOwnRepliesInOrder(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		s := newSite(t, b, modbus.TCP{}, func(_ *site, c *Config) { c.Device.Window = 4 })
		var callers []*caller
		for n := range uint16(60) {
			callers = append(callers, s.dial())
			for id := range uint16(10) {
				callers[n].send(id, uint8(id%3), read(n*100+id))
			}
		}
		for n, c := range callers {
			for id := range uint16(10) {
				c.expect(id, uint8(id%3), value(uint16(n)*100+id))
			}
		}
		require.Len(t, s.addresses(), 600)
	})
}

func TestAFloodTakesOnePlaceInTheLine(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		s := newSite(t, b, modbus.TCP{})
		s.block()
		flood := s.dial()
		for id := range uint16(200) {
			flood.send(id, 2, read(1000+id))
		}
		s.await("the flood is queued", func(now Snapshot) bool { return now.Unanswered == 201 })
		other := s.dial()
		other.send(7, 1, read(7))
		s.awaitAsking(3)
		s.await("the driver has two commands", func(now Snapshot) bool { return now.Device.Queued == 2 })
		s.openGate()
		other.expect(7, 1, value(7))
		for id := range uint16(200) {
			flood.expect(id, 2, value(1000+id))
		}
	})
}

func TestAFullQueueIsExceptionSixForThatClientAlone(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		s := newSite(t, b, modbus.RTU{}, func(_ *site, c *Config) { c.MaxPipeline = 2 })
		c, other := s.block(), s.dial()
		c.send(2, 1, read(2))
		c.send(3, 1, read(3))
		c.expect(3, 1, refused(3, modbus.ServerDeviceBusy))
		other.send(3, 1, read(4))
		s.openGate()
		c.expect(1, 1, value(gated))
		c.expect(2, 1, value(2))
		other.expect(3, 1, value(4))
		require.NotContains(t, s.addresses(), uint16(3))
	})
}

func TestADisconnectCancelsWhatIsUnsent(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		s := newSite(t, b, modbus.RTU{})
		blocker := s.block()
		leavers := []*caller{s.dial(), s.dial(), s.dial()} // one in the driver, two in line
		for n, c := range leavers {
			for id := range uint16(n + 1) {
				c.send(id, 1, modbus.AppendWriteRegister(nil, 5, 0))
			}
			s.awaitAsking(n + 2)
		}
		require.NoError(t, leavers[2].SetLinger(0))
		for _, c := range slices.Backward(leavers) {
			c.Close()
		}
		s.awaitAsking(1)
		s.openGate()
		blocker.expect(1, 1, value(gated))
		blocker.ask(1, read(5), value(5))
		require.Equal(t, []uint16{gated, 5}, s.addresses())
	})
}

func TestAClientThatHalfClosesGetsItsReplies(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		s := newSite(t, b, modbus.RTU{})
		lone := s.block()
		require.NoError(t, lone.CloseWrite())
		c := s.dial()
		c.send(0x0102, 1, read(1))
		c.send(0x0304, 1, read(2))
		require.NoError(t, c.CloseWrite())
		id := make([]byte, 2)
		_, err := c.Read(id)
		require.NoError(t, err)
		require.Equal(t, []byte{1, 2}, id, "the id is sent ahead")

		s.openGate()
		var rest bytes.Buffer
		_, err = rest.ReadFrom(c)
		require.NoError(t, err)
		want := mbwire.AppendMBAP(mbwire.AppendMBAP(nil, 0x0102, 1, value(1)), 0x0304, 1, value(2))
		require.Equal(t, want[2:], rest.Bytes())
		lone.expect(1, 1, value(gated))
		lone.expectClosed()
	})
}

func TestAClientThatDoesNotReadIsDropped(t *testing.T) {
	t.Parallel()
	s := newSite(t, linux.Auto, modbus.TCP{}, func(_ *site, c *Config) { c.WriteTimeout = 300 * time.Millisecond })
	deaf := s.dial()
	require.NoError(t, deaf.SetReadBuffer(1))
	batch := bytes.Repeat(mbwire.AppendMBAP(nil, 1, 1, []byte{3, 0, 0, 0, 125}), 500)
	for range 10000 {
		if _, err := deaf.Write(batch); err != nil {
			break
		}
	}
	s.awaitDropped("stalled", 1)
	s.dial().ask(1, read(9), value(9))
}

func TestAMalformedHeaderClosesThatClientOnly(t *testing.T) {
	t.Parallel()
	s := newSite(t, linux.Auto, modbus.RTU{})
	good := s.dial()
	for _, header := range []string{"GET / HTTP/1.1\r\n", "\x00\x01\x00\x00\x00\x01\x01", "\x00\x01\x00\x00\x00\xff\x01"} {
		bad := s.dial()
		_, err := bad.Write([]byte(header))
		require.NoError(t, err)
		bad.expectClosed()
		good.ask(1, read(9), value(9))
	}
	s.awaitDropped("malformed", 3)
}

func TestIdleClientsAreDroppedButWaitingOnesAreNot(t *testing.T) {
	t.Parallel()
	s := newSite(t, linux.Auto, modbus.RTU{}, func(_ *site, c *Config) { c.IdleTimeout = time.Second })
	waiting, halfway := s.block(), s.dial()
	_, err := halfway.Write([]byte{0, 1, 0})
	require.NoError(t, err)
	halfway.expectClosed()
	s.openGate()
	waiting.expect(1, 1, value(gated))
	waiting.expectClosed()
	s.awaitDropped("idle", 2)
}

func TestClientsBeyondTheLimitAreRefusedQuietly(t *testing.T) {
	t.Parallel()
	s := newSite(t, linux.Auto, modbus.RTU{}, func(_ *site, c *Config) { c.MaxClients = 1 })
	first := s.dial()
	first.ask(1, read(1), value(1))
	for range 20 {
		s.dial().expectClosed()
	}
	require.Equal(t, burst, strings.Count(s.logged(), tooMany.message))
	first.Close()
	s.await("the first has left", func(now Snapshot) bool { return now.Clients == 0 })
	s.dial().ask(1, read(2), value(2))
}

func TestOnlyAllowedAddressesAreServed(t *testing.T) {
	t.Parallel()
	allow := func(network string) *site {
		return newSite(t, linux.Auto, modbus.RTU{}, func(_ *site, c *Config) { c.Allow = []netip.Prefix{netip.MustParsePrefix(network)} })
	}
	allow("127.0.0.2/32").dial().expectClosed()
	allow("127.0.0.0/8").dial().ask(1, read(1), value(1))
}

// starved is a listener that is out of descriptors for its first few calls.
type starved struct {
	net.Listener
	failures int
}

func (l *starved) Accept() (net.Conn, error) {
	if l.failures--; l.failures >= 0 {
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

func TestAnAcceptErrorIsWaitedOut(t *testing.T) {
	t.Parallel()
	start := time.Now()
	s := newSite(t, linux.Auto, modbus.RTU{}, func(s *site, _ *Config) { s.listener = &starved{s.listener, 3} })
	s.dial().ask(1, read(1), value(1))
	require.GreaterOrEqual(t, time.Since(start), 3*acceptPause)
	require.Contains(t, s.logged(), "too many open files")
}

func TestAStopUnderLoadLogsBalancedBooks(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		s := newSite(t, b, modbus.TCP{})
		blocker, waiting := s.block(), s.dial()
		waiting.send(1, 1, read(1))
		s.await("both are live", func(now Snapshot) bool { return now.Device.Live == 2 })
		s.stop()
		blocker.expectClosed()
		waiting.expectClosed()
		require.Contains(t, s.logged(), "msg=stopped balanced=true queued=2 accepted=2 rejected=0 pending=0 completed=0 timed_out=0 cancelled=2 failed=0 live=0")
	})
}
