package server

import (
	"context"
	"encoding/hex"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

const charTime = 11 * time.Second / 9600

type serialLine struct{ net.Conn }

func (serialLine) Medium() proto.Medium { return proto.Medium{Baud: 9600, CharTime: charTime} }

// master is the other end of a serial line, on synctest's clock.
type master struct {
	client
	calls []string      // what the handler was given
	delay time.Duration // how long the handler takes over each request
}

// onLine serves a store as unit 1. A request for function 65 takes a second.
func onLine(t *testing.T, o Options, test func(*master)) {
	onStream(t, o, func(c net.Conn) net.Conn { return serialLine{c} }, test)
}

func onStream(t *testing.T, o Options, stream func(net.Conn) net.Conn, test func(*master)) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		m, store := &master{client: newClient(t, far)}, newStore(t)
		require.NoError(t, far.SetDeadline(time.Now().Add(time.Hour)))
		o.Units = []uint8{1}
		s, err := New(HandlerFunc(func(ctx context.Context, dst []byte, r *Request) ([]byte, error) {
			m.calls = append(m.calls, fmt.Sprintf("%d %x %t", r.Unit, r.PDU, r.Broadcast))
			time.Sleep(m.delay)
			if r.PDU[0] == 0x41 {
				time.Sleep(time.Second)
			}
			return store.ServeModbus(ctx, dst, r)
		}), o)
		require.NoError(t, err)
		ctx, stop := context.WithCancel(t.Context())
		done := make(chan error, 1)
		go func() { done <- s.ServeStream(ctx, stream(near)) }()
		test(m)
		stop()
		require.NoError(t, <-done)
	})
}

// trickle sends a byte at a time, as a UART delivers them.
func (m *master) trickle(frames ...[]byte) {
	for _, b := range slices.Concat(frames...) {
		time.Sleep(charTime)
		m.send([]byte{b})
	}
}

// expectOnlyAnswer sends a read, and returns how long its reply took. No other reply
// may come first, and the handler may have seen nothing else.
func (m *master) expectOnlyAnswer() time.Duration {
	m.t.Helper()
	m.trickle(rtu(1, "03 0007 0001"))
	start := time.Now()
	m.expect(rtu(1, "03 02 0007"))
	require.Equal(m.t, []string{"1 0300070001 false"}, m.calls)
	m.calls = nil
	return time.Since(start)
}

func TestAReplyKeepsTheGap(t *testing.T) {
	onLine(t, Options{}, func(m *master) {
		require.Equal(t, charTime*7/2, m.expectOnlyAnswer())

		m.trickle(rtu(1, "03 0007 0001"), []byte{0xFF})
		start := time.Now()
		m.expect(rtu(1, "03 02 0007"))
		require.Equal(t, charTime*7/2, time.Since(start), "a stray byte restarts the gap")
	})
}

func TestBroadcastsAreObeyedInSilence(t *testing.T) {
	for p, frame := range map[proto.Protocol]func(uint8, string) []byte{modbus.RTU{}: rtu, modbus.ASCII{}: ascii} {
		onLine(t, Options{Protocol: p}, func(m *master) {
			for _, other := range [][]byte{
				frame(0, "06 0005 0063"), frame(0, "06 0064 0063"), frame(0, "03 0000 0001"), frame(0, "10 0005 0000 00"),
				frame(2, "06 0005 0001"), frame(2, "06 0005 0001"), frame(2, "03 0000 0001"), frame(2, "03 02 0000"),
				frame(1, "83 02"),
			} {
				m.send(other)
				time.Sleep(time.Second)
			}
			m.send(frame(1, "03 0005 0001"))
			m.expect(frame(1, "03 02 0063"))
			require.Equal(t, []string{"0 0600050063 true", "0 0600640063 true", "1 0300050001 false"}, m.calls)
		})
	}
}

// zeroEnded returns unit 2's reply with two registers, whose CRC ends in 0. Less that
// byte, it is a good request.
func zeroEnded() []byte {
	for value := 0; ; value++ {
		if reply := rtu(2, fmt.Sprintf("03 04 0000 %04x", value)); reply[8] == 0 {
			return reply
		}
	}
}

func TestOtherUnitsTrafficIsSkippedWhole(t *testing.T) {
	// These hold a good write for unit 1, and a good broadcast, in their data.
	data := hex.EncodeToString(slices.Concat(rtu(1, "06 0007 dead"), rtu(0, "06 0007 dead")))
	request, reply := rtu(2, "03 0000 0008"), rtu(2, "03 10"+data)
	damaged := slices.Clone(reply)
	damaged[len(damaged)-1] ^= 1
	for name, traffic := range map[string][][]byte{
		"a reply":                 {request, reply},
		"a damaged reply":         {request, damaged},
		"a reply after a glitch":  {rtu(9, "03 0000 0008"), {0}, rtu(9, "03 10"+data)},
		"a reply to a missed one": {reply},
		"a write":                 {rtu(2, "10 0000 0008 10"+data), rtu(2, "10 0000 0008")},
		"an exception":            {request, rtu(2, "83 02")},
		"no reply":                {request, request},
		"a reply like a request":  {rtu(2, "03 0000 0002"), zeroEnded()},
	} {
		t.Run(name, func(t *testing.T) {
			onLine(t, Options{}, func(m *master) {
				m.trickle(traffic...)
				require.Equal(t, charTime*7/2, m.expectOnlyAnswer())
				m.send(traffic...)
				require.Equal(t, charTime*7/2, m.expectOnlyAnswer())
			})
		})
	}
}

func TestAReplyThatIsCutShortIsNotSearched(t *testing.T) {
	onLine(t, Options{}, func(m *master) {
		m.trickle(rtu(2, "03 0000 0008"), unhex("02 03 10"), rtu(0, "06 0007 dead"))
		time.Sleep(time.Second)
		m.expectOnlyAnswer()
	})
}

func TestARequestIsFoundAfterNoise(t *testing.T) {
	cutShort := rtu(1, "10 0000 007b f6"+strings.Repeat("00", 246))[:20]
	for _, noise := range [][]byte{{0}, {0xFF, 0xFF}, cutShort, rtu(1, "03 0007 0001")[:5], rtu(2, "64 01"), []byte(strings.Repeat("A", 900))} {
		onLine(t, Options{}, func(m *master) {
			m.send(noise)
			require.LessOrEqual(t, m.expectOnlyAnswer(), 50*time.Millisecond, "after %x", noise)
			m.send(noise)
			time.Sleep(time.Second)
			require.Equal(t, charTime*7/2, m.expectOnlyAnswer(), "a pause after %x", noise)
		})
	}
}

func TestAnUnknownFunctionEndsAtAPause(t *testing.T) {
	onLine(t, Options{}, func(m *master) {
		pdu := hex.EncodeToString(rtu(1, "64 01")[1:]) + "02" // its start is a good frame too
		m.trickle(rtu(1, pdu))
		m.expect(rtu(1, "e4 01"))
		require.Equal(t, []string{"1 " + pdu + " false"}, m.calls)
	})
}

func TestNoReplyIsSentOnceTheMasterHasMovedOn(t *testing.T) {
	onLine(t, Options{}, func(m *master) {
		m.send(rtu(1, "41"))
		time.Sleep(500 * time.Millisecond)
		m.send(rtu(1, "03 0007 0001"))
		m.expect(rtu(1, "03 02 0007"))

		m.calls = nil
		m.send(rtu(1, "06 0007 dead"), rtu(2, "03 0000 0001"))
		m.expectOnlyAnswer()
	})
}

func TestAReplyIsWithheldWhenTheNextRequestCameAByteAtATime(t *testing.T) {
	onLine(t, Options{}, func(m *master) {
		m.send(rtu(1, "41"))
		time.Sleep(time.Second / 2)
		m.trickle(rtu(1, "03 0007 0001"))
		m.expect(rtu(1, "03 02 0007"))
	})
}

// RTU has no id by which a master behind a serial server could reject a late reply.
func TestOnASocketABurstIsAnsweredButNotARequestThatWasGivenUp(t *testing.T) {
	onStream(t, Options{Protocol: modbus.RTU{}}, func(c net.Conn) net.Conn { return c }, func(m *master) {
		m.send(rtu(1, "03 0001 0001"))
		m.send(rtu(1, "03 0002 0001"))
		m.expect(rtu(1, "03 02 0001"))
		m.expect(rtu(1, "03 02 0002"))

		for _, request := range []string{"41", "03 0006 0001"} {
			m.send(rtu(1, request))
			time.Sleep(300 * time.Millisecond)
		}
		m.send(rtu(1, "03 0007 0001"))
		time.Sleep(time.Second)
		m.expect(rtu(1, "03 02 0007"))
	})
}

func TestRTUAndASCIIOnASocket(t *testing.T) {
	t.Parallel()
	for p, frame := range map[proto.Protocol]func(uint8, string) []byte{modbus.RTU{}: rtu, modbus.ASCII{}: ascii} {
		s := newSite(t, newStore(t), Options{Protocol: p, IdleTimeout: time.Second})
		quiet, c := s.dial(), s.dial()
		c.send(frame(3, "06 0001 0002"), frame(4, "03 0001 0001"), frame(5, "64"))
		require.NoError(t, c.tcp().CloseWrite())
		c.expect(slices.Concat(frame(3, "06 0001 0002"), frame(4, "03 02 0002"), frame(5, "e4 01")))
		c.expectClosed()
		quiet.expectClosed()
		s.awaitDropped("idle", 1)
	}
}
