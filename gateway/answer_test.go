//go:build linux

package gateway

import (
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/modbus/server"
)

func TestRefusals(t *testing.T) {
	const open, readOnly = false, true
	for _, c := range []struct {
		readOnly bool
		want     modbus.Exception
		pdus     string
	}{
		{open, 0, "0300000001 03ffff0001 0600010002 41 2b0d00 0800040000"},
		{open, 1, "00 83 ff00"},
		{open, 2, "03ffff0002 01ff000101 10ffff00020400000000 17ffff000200000001020000 1700000001ffff00020400000000"},
		{open, 3, "03 0300000000 030000007e 03ffff007e 030000000100 1000000001030000 060001 2b0e0900"},
		{readOnly, 0, "0100000001 0200000001 0300000001 0400000001 07 0b 0c 11 180001 140706000100000001 2b0e0100 080000a537 08000b0000 0800120000"},
		{readOnly, 1, "050000ff00 0600010002 0f000000010101 1000000001020000 1500 16000000000000 170000000100000001020000 41"},
		{readOnly, 1, "08 0800010000 0800030000 0800040000 08000a0000 0800140000 2b 2b0d00"},
		{readOnly, 1, "074122010600010002 18000100 14070600010000000100 0800000000010600010002"}, // with a surplus
	} {
		for text := range strings.FieldsSeq(c.pdus) {
			pdu, err := hex.DecodeString(text)
			require.NoError(t, err)
			g := &Gateway{options: Options{ReadOnly: c.readOnly}}
			require.Equal(t, c.want, g.refusal(&server.Request{PDU: pdu}, target{new(link), 1}), "%s, read-only %v", text, c.readOnly)
		}
	}
}

func TestARefusedRequestIsAnsweredAndNeverSent(t *testing.T) {
	t.Parallel()
	s := newSite(t, linux.Auto, modbus.RTU{}, func(_ *site, c *config) { c.ReadOnly = true })
	c := s.dial()
	c.ask(1, modbus.AppendWriteRegister(nil, 1, 0), refused(6, modbus.IllegalFunction))
	c.ask(1, []byte{3, 0, 2, 0, 0}, refused(3, modbus.IllegalDataValue))
	c.ask(0, read(3), refused(3, modbus.GatewayPathUnavailable))
	c.ask(1, read(1), value(1))
	require.Equal(t, []uint16{1}, s.addresses())
}

func TestWideRegistersAndPaddingPassThrough(t *testing.T) {
	exchanges := []struct{ request, sent, want string }{
		{"0302da0001", "0304000186a0", "0304000186a0"},
		{"0302db0001", "0304000186a1ff", "0304000186a1"},
		{"0302dc0001", "830200", "8302"},
		{"101b5900010441200000", "101b590001", "101b590001"},
		{"061b5941200000", "061b5941200000", "061b5941200000"},
		{"101b590001024120", "", "9003"},
	}
	unhex := func(s string) []byte { b, _ := hex.DecodeString(s); return b }
	device := func(r loopback.Request) (response loopback.Response) {
		for _, e := range exchanges {
			if e.request == hex.EncodeToString(r.Payload) {
				response.Payload = unhex(e.sent)
			}
		}
		return response
	}
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		for _, p := range []proto.Protocol{
			modbus.TCP{RegisterSize: 4, Lenient: true}, modbus.RTU{RegisterSize: 4, Lenient: true}, modbus.ASCII{RegisterSize: 4, Lenient: true},
		} {
			peer := testrig.Serve(t, loopback.Options{Protocol: p, Handler: device})
			c := newSite(t, b, p, func(_ *site, c *config) { c.Address = peer.Address() }).dial()
			for _, e := range exchanges {
				c.ask(1, unhex(e.request), unhex(e.want))
			}
		}
	})
}

func TestUnitZero(t *testing.T) {
	write := []byte{16, 0, 5, 0, 1, 2, 0, 77}
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		plain := newSite(t, b, modbus.ASCII{})
		plain.dial().ask(0, write, refused(16, modbus.GatewayPathUnavailable))

		mapped := newSite(t, b, modbus.RTU{}, func(_ *site, c *config) { c.Routes[0].Map = map[uint8]uint8{0: 4} })
		mapped.dial().ask(0, write, write[:5])
		require.Equal(t, []uint16{77, 5}, []uint16{mapped.peer.Holding(4).Get(5), mapped.peer.Holding(1).Get(5)})

		bus := newSite(t, b, modbus.RTU{}, func(_ *site, c *config) { c.Broadcast = true }).dial()
		bus.ask(0, write, write[:5])
		bus.ask(0, read(5), refused(3, modbus.GatewayPathUnavailable))
		bus.ask(8, read(5), value(77))
	})
}

func TestFailuresBecomeExceptionsAndAreNotResent(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		s := newSite(t, b, modbus.TCP{})
		c := s.dial()
		c.ask(1, read(misfit), refused(3, modbus.GatewayTargetFailed))
		c.ask(1, read(hangUp), refused(3, modbus.GatewayPathUnavailable))
		c.ask(1, []byte{0x41, 0, 1}, refused(0x41, modbus.IllegalFunction)) // the device's own
		require.Equal(t, []uint16{misfit, hangUp, 1}, s.addresses())
		require.Equal(t, map[modbus.Exception]uint64{10: 1, 11: 1}, s.Snapshot().Exceptions)
	})
}

func TestFailedPollsAreElevenAndDoNotFillTheLog(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		s := newSite(t, b, modbus.RTU{}, func(_ *site, c *config) {
			c.Device.ReplyTimeout, c.Deadline, c.Device.ReopenAfter = 2*time.Millisecond, time.Hour, 1
			c.Device.MaxBackoff = time.Millisecond
		})
		c := s.dial()
		for range 20 {
			c.ask(3, read(silent), refused(3, modbus.GatewayTargetFailed))
		}
		s.awaitDevice("each has timed out", func(now linux.Snapshot) bool { return now.Units[0].Timeouts == 20 })
		require.LessOrEqual(t, strings.Count(s.logged(), "\n"), 3)
	})
}

// A converter's exception 11 starts a hold without a timeout to wait for.
func TestAHeldUnitBlocksNoOther(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		s := newSite(t, linux.Virtual, modbus.TCP{}, func(_ *site, c *config) { c.Device.Quirks.HoldUnits = true })
		s.dial().ask(9, read(absent), refused(3, modbus.GatewayTargetFailed))
		for range 5 {
			s.dial().send(1, 9, read(1))
		}
		s.awaitAsking(5)
		s.dial().ask(1, read(2), value(2))
		require.Equal(t, []uint16{absent, 2}, s.addresses())
	})
}

func TestARequestThatWaitsTooLongIsBusyAndUnsent(t *testing.T) {
	t.Parallel()
	s := newSite(t, linux.Auto, modbus.TCP{}, func(_ *site, c *config) { c.Deadline = 20 * time.Millisecond })
	for range s.turns.depth {
		s.turns.join(1)
		defer s.turns.leave(1, true)
	}
	s.dial().ask(1, read(1), refused(3, modbus.ServerDeviceBusy))
	require.Empty(t, s.addresses())
}

func TestADeviceThatIsAbsentAppearsVanishesAndReturns(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		s := newSite(t, b, modbus.RTU{}, func(s *site, _ *config) { s.peer.Vanish() })
		c := s.dial()
		for range 2 {
			c.ask(1, read(1), refused(3, modbus.GatewayPathUnavailable))
			s.awaitLinkUp(false)

			require.NoError(t, s.peer.Return())
			s.awaitLinkUp(true)
			c.ask(1, read(2), value(2))
			s.peer.Vanish()
		}
	})
}

func TestAnIdleCloseIsNoErrorEvenDuringTheBackOff(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		device := listen(t)
		defer device.Close()
		s := newSite(t, b, modbus.TCP{}, func(_ *site, c *config) {
			c.Address, c.Device.MinBackoff = device.Addr().String(), c.Device.MaxBackoff
		})
		for range 2 {
			conn, err := device.Accept()
			require.NoError(t, err)
			conn.Close()
		}
		testrig.Until(t, "the second close is seen", func() bool {
			now := s.device.Snapshot()
			return now.Generation > 2 || now.Generation == 2 && now.State == core.StateFailed
		})
		c := s.dial()
		c.send(1, 1, read(5))

		conn, err := device.Accept()
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.SetDeadline(time.Now().Add(testrig.Patience)))
		r, err := readFrame(conn)
		require.NoError(t, err)
		_, err = conn.Write(mbwire.AppendMBAP(nil, r.id, 1, value(5)))
		require.NoError(t, err)
		c.expect(1, 1, value(5))
	})
}

func TestADeviceThatHangsUpAtOnceIsUnhealthy(t *testing.T) {
	taken := listen(t)
	defer taken.Close()
	s := newSite(t, linux.Auto, modbus.TCP{}, func(_ *site, c *config) {
		c.Address, c.Device.MinBackoff, c.Device.MaxBackoff = taken.Addr().String(), time.Hour, time.Hour
	})
	conn, err := taken.Accept()
	require.NoError(t, err)
	s.awaitLinkUp(true)
	require.NoError(t, conn.Close())
	s.awaitLinkUp(false)
}

func TestARefusedBroadcastIsLoggedWithItsRemedy(t *testing.T) {
	s := newSite(t, linux.Auto, modbus.RTU{})
	s.dial().ask(0, read(1), refused(3, modbus.GatewayPathUnavailable))
	require.Contains(t, s.logged(), "Route.Map")
}

func TestOnlyPlainReadsAreRetried(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		s := newSite(t, linux.Virtual, modbus.TCP{}, func(_ *site, c *config) { c.Retries, c.Device.ReplyTimeout = 4, 2*time.Second })
		c := s.dial()
		c.ask(1, read(flaky), value(flaky))
		require.Equal(t, uint64(4), s.Snapshot().Retries)
		c.ask(1, read(misfit), refused(3, modbus.GatewayTargetFailed))
		require.Equal(t, 5, s.count(misfit))

		c.ask(1, modbus.AppendWriteRegister(nil, hangUp, 1), refused(6, modbus.GatewayPathUnavailable))
		c.ask(1, []byte{23, misfit >> 8, misfit & 0xFF, 0, 1, 0, 1, 0, 1, 2, 0, 0}, refused(23, modbus.GatewayTargetFailed))
		require.Equal(t, []int{1, 6}, []int{s.count(hangUp), s.count(misfit)})
	})
}

// Exception 6 would say that the device had not seen the request.
func TestARetryThatRunsOutOfTimeKeepsTheFirstFailure(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		s := newSite(t, linux.Virtual, modbus.TCP{}, func(_ *site, c *config) {
			c.Retries, c.Deadline, c.Device.Quirks.HoldUnits = 1, 2*time.Second, true
		})
		s.dial().ask(1, read(absent), refused(3, modbus.GatewayTargetFailed))
		require.Equal(t, 1, s.count(absent))
	})
}
