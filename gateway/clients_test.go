//go:build linux

package gateway

import (
	"net"
	"slices"
	"strings"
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
		s := newSite(t, b, modbus.TCP{}, func(_ *site, c *config) { c.Device.Window = 4 })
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
		s.awaitDevice("the driver has two commands", func(now linux.Snapshot) bool { return now.Queued == 2 })
		s.openGate()
		other.expect(7, 1, value(7))
		for id := range uint16(200) {
			flood.expect(id, 2, value(1000+id))
		}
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
		require.NoError(t, leavers[2].Conn.(*net.TCPConn).SetLinger(0))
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

func TestClientsBeyondTheLimitAreRefusedQuietly(t *testing.T) {
	t.Parallel()
	s := newSite(t, linux.Auto, modbus.RTU{}, func(_ *site, c *config) { c.Clients.MaxClients = 1 })
	first := s.dial()
	first.ask(1, read(1), value(1))
	for range 20 {
		s.dial().expectClosed()
	}
	require.Equal(t, 3, strings.Count(s.logged(), "the limit on clients is reached"))
	first.Close()
	s.await("the first has left", func(now Snapshot) bool { return now.Clients == 0 })
	s.dial().ask(1, read(2), value(2))
}

func TestAStopCancelsTheClientsCommands(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		s := newSite(t, b, modbus.TCP{})
		blocker, waiting := s.block(), s.dial()
		waiting.send(1, 1, read(1))
		s.awaitDevice("both are live", func(now linux.Snapshot) bool { return now.Live == 2 })
		s.stop()
		blocker.expectClosed()
		waiting.expectClosed()
		require.Equal(t, uint64(2), s.device.Snapshot().Cancelled)
		require.NotContains(t, s.logged(), gaveUp)
	})
}

const gaveUp = "a client gave up too soon"

// A unit that has just missed a request makes the next one slow, without a timeout to wait for.
func slowSite(t *testing.T) *site {
	s := newSite(t, linux.Virtual, modbus.TCP{}, func(_ *site, c *config) { c.Device.Quirks.HoldUnits = true })
	s.dial().ask(9, read(absent), refused(3, modbus.GatewayTargetFailed))
	return s
}

func TestAClientThatLeavesAWaitingRequestIsWarnedOf(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		s := slowSite(t)
		c := s.dial()
		c.send(1, 9, read(1))
		s.awaitAsking(1)
		time.Sleep(leastPatience)
		require.NoError(t, c.Close())
		testrig.Until(t, "the warning", func() bool { return strings.Contains(s.logged(), gaveUp) })
		require.Contains(t, s.logged(), "needs=3h")
	})
}

func TestAClientThatAsksAgainUnansweredIsWarnedOfButABurstIsNot(t *testing.T) {
	t.Parallel()
	s := newSite(t, linux.Auto, modbus.TCP{})
	c := s.dial()
	_, err := c.Write(mbwire.AppendMBAP(mbwire.AppendMBAP(nil, 1, 1, read(absent)), 2, 1, read(absent)))
	require.NoError(t, err)
	c.expect(1, 1, refused(3, modbus.GatewayTargetFailed))
	c.expect(2, 1, refused(3, modbus.GatewayTargetFailed))
	time.Sleep(leastPatience)
	c.ask(1, read(1), value(1))
	require.NotContains(t, s.logged(), gaveUp)

	s.block()
	c.send(3, 1, read(absent))
	s.awaitAsking(2)
	time.Sleep(leastPatience)
	c.send(4, 1, read(4))
	s.await("both have arrived", func(now Snapshot) bool { return now.Unanswered == 3 })
	s.openGate()
	c.expect(3, 1, refused(3, modbus.GatewayTargetFailed))
	c.expect(4, 1, value(4))
	require.Contains(t, s.logged(), gaveUp)
}
