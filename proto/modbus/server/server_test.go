package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

var echo = HandlerFunc(func(_ context.Context, _ []byte, r *Request) ([]byte, error) { return r.PDU, nil })

func TestBadOptionsAreRefusedByName(t *testing.T) {
	for want, o := range map[string]Options{
		"-1 clients":        {MaxClients: -1},
		"pipeline of -1":    {MaxPipeline: -1},
		"write timeout":     {WriteTimeout: -1},
		"handshake timeout": {HandshakeTimeout: -1},
		"entry 0 of Allow":  {Allow: []netip.Prefix{{}}},
		"not line.Plain":    {Protocol: line.Plain{}},
		"swap its CRC":      {Protocol: modbus.RTU{SwapCRC: true}},
		"size of 3 bytes":   {Protocol: modbus.ASCII{RegisterSize: 3}},
		"2 bytes, not 4":    {Protocol: modbus.TCP{RegisterSize: 4}},
	} {
		_, err := New(new(Store), o)
		require.ErrorIs(t, err, core.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
	_, err := New(nil, Options{})
	require.ErrorContains(t, err, "no handler")
}

func TestRequestsAreAnsweredInOrderHoweverTheyAreCut(t *testing.T) {
	eachMode(t, func(t *testing.T, o Options) {
		c := newSite(t, newStore(t), o).dial()
		third := tcp(3, 255, "03 0001 0001")
		c.send(tcp(9, 1, "06 0001 1234"), tcp(9, 0, "03 0000 0000"), third[:9])
		c.expect(tcp(9, 1, "06 0001 1234"))
		c.expect(tcp(9, 0, "83 03"))
		c.send(third[9:])
		c.expect(tcp(3, 255, "03 02 1234"))
	})
}

func TestAFailingHandlerIsExceptionFour(t *testing.T) {
	eachMode(t, func(t *testing.T, o Options) {
		s := newSite(t, HandlerFunc(func(_ context.Context, dst []byte, r *Request) ([]byte, error) {
			switch r.PDU[1] {
			case 0:
				panic("out of cheese")
			case 1:
				return nil, errors.New("disk on fire")
			case 2:
				return dst, nil
			case 3:
				return make([]byte, 254), nil
			}
			return nil, fmt.Errorf("wrapped: %w", modbus.Exception(r.PDU[1]))
		}), o)
		c := s.dial()
		for _, request := range []string{"41 00", "41 01", "41 02", "41 03"} {
			c.ask(request, "c1 04")
		}
		c.ask("41 0a", "c1 0a")
		require.Regexp(t, `(?s)out of cheese.*server_test.go.*disk on fire.*0 bytes.*254 bytes`, s.logged())
		require.Equal(t, map[modbus.Exception]uint64{4: 4, 10: 1}, s.Snapshot().Exceptions)
		require.EqualValues(t, 5, s.Snapshot().Requests)
	})
}

func TestRequestsAreCheckedBeforeTheHandler(t *testing.T) {
	const wideWrite = "06 1388 00010002"
	c := newSite(t, echo, Options{}).dial()
	c.ask("03 00", "83 03")
	c.ask("03 ffff 0002", "83 02")
	c.ask("81", "81 01")
	c.ask(wideWrite, "86 03")
	c.ask("64 0102", "64 0102")
	newSite(t, echo, Options{Protocol: modbus.TCP{RegisterSize: 4, WideFrom: 5000}}).dial().ask(wideWrite, wideWrite)
	newSite(t, echo, Options{Unchecked: true}).dial().ask("03 00", "03 00")
	newSite(t, newStore(t), Options{Unchecked: true}).dial().ask("03 00", "83 03")
}

func TestOnTCPAnotherUnitIsExceptionEleven(t *testing.T) {
	c := newSite(t, echo, Options{Units: []uint8{7}}).dial()
	for unit, reply := range map[uint8]string{7: "41", 0: "41", 255: "41", 8: "c1 0b"} {
		c.send(tcp(1, unit, "41"))
		c.expect(tcp(1, unit, reply))
	}
}

func TestAMalformedHeaderClosesThatClientOnly(t *testing.T) {
	eachMode(t, func(t *testing.T, o Options) {
		s := newSite(t, newStore(t), o)
		good, bad := s.dial(), s.dial()
		bad.send([]byte("GET / HTTP/1.1\r\n"))
		bad.expectClosed()
		good.expectServed()
		s.awaitDropped("malformed", 1)
	})
}

func TestIdleClientsAreDroppedButWaitingOnesAreNot(t *testing.T) {
	eachMode(t, func(t *testing.T, o Options) {
		o.IdleTimeout = time.Second
		g := newGate(t)
		s := newSite(t, g, o)
		waiting := s.dial()
		waiting.send(tcp(1, 1, "41"))
		next(t, g.entered)
		halfway := s.dial()
		halfway.send([]byte{0, 1, 0})
		halfway.expectClosed()
		close(g.opened)
		waiting.expect(tcp(1, 1, "41"))
		waiting.expectClosed()
		s.awaitDropped("idle", 2)
	})
}

// flood sends requests with long replies, and reads none, until it is cut off.
func flood(conn net.Conn) {
	batch := bytes.Repeat(tcp(1, 1, "03 0000 007d"), 500)
	for range 10000 {
		if _, err := conn.Write(batch); err != nil {
			return
		}
	}
}

func TestAClientThatDoesNotReadIsDropped(t *testing.T) {
	eachMode(t, func(t *testing.T, o Options) {
		o.WriteTimeout = 300 * time.Millisecond
		s := newSite(t, newStore(t), o)
		deaf := s.dial()
		require.NoError(t, deaf.tcp().SetReadBuffer(1))
		go flood(deaf)
		s.awaitDropped("stalled", 1)
		s.dial().expectServed()
	})
}

func TestClientsBeyondTheLimitAreRefused(t *testing.T) {
	s := newSite(t, newStore(t), Options{MaxClients: 1})
	first := s.dial()
	first.expectServed()
	s.dial().expectClosed()
	s.awaitDropped("too_many", 1)
	first.Close()
	s.await("the first has left", func(now Snapshot) bool { return now.Clients == 0 })
	s.dial().expectServed()
}

func TestOnlyAllowedAddressesAreServed(t *testing.T) {
	allow := func(network string) *site {
		return newSite(t, newStore(t), Options{Allow: []netip.Prefix{netip.MustParsePrefix(network)}})
	}
	allow("127.0.0.0/8").dial().expectServed()
	allow("::ffff:127.0.0.1/128").dial().expectServed()
	s := allow("127.0.0.2/32")
	s.dial().expectClosed()
	s.awaitDropped("not_allowed", 1)
	require.False(t, s.allows(&net.UnixAddr{Name: "@"}))
}

// starved is a listener that fails for its first few calls.
type starved struct {
	net.Listener
	failures int
}

func (l *starved) Accept() (net.Conn, error) {
	if l.failures--; l.failures >= 0 {
		return nil, errors.New("too many open files")
	}
	return l.Listener.Accept()
}

func TestAnAcceptErrorIsWaitedOut(t *testing.T) {
	t.Parallel()
	start := time.Now()
	s := newSite(t, newStore(t), Options{}, func(l net.Listener) net.Listener { return &starved{l, 2} })
	s.dial().expectServed()
	require.GreaterOrEqual(t, time.Since(start), 2*acceptPause)
	require.Contains(t, s.logged(), "too many open files")
}

func TestAStopEndsHandlersAndClients(t *testing.T) {
	eachMode(t, func(t *testing.T, o Options) {
		g := newGate(t)
		s := newSite(t, g, o)
		quiet, waiting := s.dial(), s.dial()
		waiting.send(tcp(1, 1, "41"), tcp(2, 1, "41"))
		next(t, g.entered)
		s.stop()
		require.Len(t, g.cancelled, 1, "one handler has returned, and no other was called")
		quiet.expectClosed()
		waiting.expectClosed()
		require.Empty(t, s.logged())
		_, err := net.Dial("tcp", s.address)
		require.Error(t, err)
	})
}

func TestServeSaysWhyItEnded(t *testing.T) {
	s, err := New(echo, Options{})
	require.NoError(t, err)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l.Close()
	require.ErrorIs(t, s.Serve(t.Context(), l), net.ErrClosed)

	near, far := net.Pipe()
	far.Close()
	require.ErrorIs(t, s.ServeStream(t.Context(), near), io.EOF)
	_, err = near.Read(nil)
	require.ErrorIs(t, err, io.ErrClosedPipe)
}

func TestARequestFromAStoreMakesNoAllocation(t *testing.T) {
	for name, e := range map[string]struct {
		options        Options
		request, reply []byte
	}{
		"read":      {Options{}, tcp(1, 1, "03 0001 0001"), tcp(1, 1, "03 02 0001")},
		"write":     {Options{}, tcp(1, 1, "0f 0001 0002 01 03"), tcp(1, 1, "0f 0001 0002")},
		"undefined": {Options{}, tcp(1, 1, "03 f000 0001"), tcp(1, 1, "83 02")},
		"rtu":       {Options{Protocol: modbus.RTU{}}, rtu(1, "03 0001 0001"), rtu(1, "03 02 0001")},
		"ascii":     {Options{Protocol: modbus.ASCII{}}, ascii(1, "03 0001 0001"), ascii(1, "03 02 0001")},
	} {
		c, got := newSite(t, newStore(t), e.options).dial(), make([]byte, len(e.reply))
		testalloc.None(t, 200, name, func() {
			_, _ = c.Write(e.request)
			if _, err := io.ReadFull(c.Conn, got); err != nil || !bytes.Equal(got, e.reply) {
				t.Fatalf("%s: got %x, %v", name, got, err)
			}
		})
	}
}
