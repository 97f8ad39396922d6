//go:build linux

package loopback_test

import (
	"math/bits"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/framewire"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestParseFaults(t *testing.T) {
	for typed, clean := range map[string]string{
		"":                               "none",
		" None ":                         "none",
		"late=0.01,drop=1":               "drop=1,late=0.01",
		" DROP = 1 % ; dup:.5 split=0, ": "drop=0.01,duplicate=0.5",
		"corrupt=0.7%,stale=1e-3,split=0.1,disconnect=0.2": "corrupt=0.007,stale=0.001,split=0.1,disconnect=0.2",
	} {
		f, err := loopback.ParseFaults(typed)
		require.NoError(t, err)
		require.Equal(t, clean, f.String())
	}
	for typed, message := range map[string]string{
		"lose=1":        "not one of drop, late",
		"drop":          "from 0 to 1",
		"drop=5":        "from 0 to 1",
		"drop=-1":       "from 0 to 1",
		"drop=nan":      "from 0 to 1",
		"drop=0,01":     "not one of",
		"drop=0,drop=1": "twice",
	} {
		_, err := loopback.ParseFaults(typed)
		require.ErrorIs(t, err, core.ErrInvalid)
		require.ErrorContains(t, err, message)
	}
}

func faulty(t *testing.T, name string, f loopback.Faults) client {
	return dial(t, start(t, loopback.Options{Protocol: exchanges[name].protocol, Faults: f}))
}

func TestADroppedRequestIsActedOn(t *testing.T) {
	var d *loopback.Device
	d = start(t, loopback.Options{Protocol: modbus.RTU{}, Faults: loopback.Faults{Drop: 1}, Handler: func(r loopback.Request) loopback.Response {
		if r.Payload[0] == mbwire.ReadHolding {
			_ = d.SetFaults(loopback.Faults{})
		}
		return loopback.Response{}
	}})
	dial(t, d).ask(rtu(1, "06 0000 1234")+rtu(1, "03 0000 0001"), rtu(1, "03 02 1234"))
}

func TestLate(t *testing.T) {
	const by = 20 * time.Millisecond
	for _, e := range exchanges {
		c := dial(t, start(t, loopback.Options{Protocol: e.protocol, Faults: loopback.Faults{Late: 1}, LateBy: by}))
		began := time.Now()
		c.ask(e.request, e.reply)
		require.GreaterOrEqual(t, time.Since(began), by)
	}
}

func TestUnitsOvertakeAndLinesDoNot(t *testing.T) {
	dial(t, start(t, loopback.Options{Protocol: modbus.RTU{}, Handler: func(r loopback.Request) loopback.Response {
		return loopback.Response{Delay: time.Duration(r.Unit-1) * time.Hour}
	}})).ask(rtu(2, "03 0002 0001")+rtu(1, "03 0001 0001"), rtu(1, "03 02 0001"))

	dial(t, start(t, loopback.Options{Protocol: line.Plain{}, Handler: func(r loopback.Request) loopback.Response {
		return loopback.Response{Delay: time.Duration(len(r.Payload)-1) * time.Millisecond}
	}})).ask("a\nslow\nb\n", "a\nslow\nb\n")
}

func TestALateReplyNeverLandsInsideASplitOne(t *testing.T) {
	c := dial(t, start(t, loopback.Options{Faults: loopback.Faults{Late: 0.5, Split: 1}, LateBy: time.Millisecond}))
	request := framed(1, "ping")
	c.ask(strings.Repeat(request, 100), strings.Repeat(request, 100))
}

func TestDuplicate(t *testing.T) {
	for _, name := range []string{"frame", "tcp", "rtu", "ascii", "line", "scpi"} {
		e := exchanges[name]
		faulty(t, name, loopback.Faults{Duplicate: 1}).ask(e.request, e.reply+e.reply)
	}
	faulty(t, "frame", loopback.Faults{Duplicate: 1, Split: 1}).ask(framed(1, "a"), framed(1, "a")+framed(1, "a"))
}

func TestADuplicateWithoutAnIDArrivesWholeOrNotAtAll(t *testing.T) {
	faulty(t, "line", loopback.Faults{Duplicate: 1, Split: 1}).ask("a\r\nb\r\n", "a\r\nb\r\n")
	long := strings.Repeat("x", 800) + "\r\n"
	c := faulty(t, "line", loopback.Faults{Duplicate: 1})
	c.ask(long, long)
	c.ask("b\r\n", "b\r\nb\r\n")
}

func TestSplit(t *testing.T) {
	c, request := faulty(t, "frame", loopback.Faults{Split: 1}), framed(1, "ping")
	for whole := true; whole; { // until the client is quick enough to see a first part
		c.send(request)
		n, err := c.Read(make([]byte, len(request)))
		require.NoError(t, err)
		c.expect(request[n:])
		whole = n == len(request)
	}
}

func TestCorruptOnlyWhereAChecksumShowsIt(t *testing.T) {
	valid := map[string]func([]byte) bool{
		"frame": func(b []byte) bool { _, ok := framewire.Next(b); return ok },
		"rtu":   mbwire.ValidRTU,
		"ascii": func(b []byte) bool { _, _, ok := mbwire.DecodeASCII(b); return ok },
	}
	for name, e := range exchanges {
		c := faulty(t, name, loopback.Faults{Corrupt: 1})
		for range 100 {
			if valid[name] == nil {
				c.ask(e.request, e.reply)
				continue
			}
			c.send(e.request)
			got, flipped := c.read(len(e.reply)), 0
			for i := range got {
				flipped += bits.OnesCount8(got[i] ^ e.reply[i])
			}
			require.Equal(t, 1, flipped)
			require.False(t, valid[name](got))
		}
	}
}

func TestStale(t *testing.T) {
	stale := loopback.Faults{Stale: 1}
	c, seen := faulty(t, "frame", stale), map[core.Ticket]bool{}
	for range 20 {
		c.send(framed(1, "a"))
		f := framewire.Frame(c.read(framewire.Overhead + 1))
		require.Equal(t, []byte{^byte('a')}, f.Payload())
		seen[f.Ticket()] = true
		c.expect(framed(1, "a"))
	}
	require.Equal(t, map[core.Ticket]bool{{Instance: 9, ID: 1}: true, {Instance: ^uint64(9), Generation: 1, ID: 1}: true}, seen)

	const read, value, poison = "03 0001 0001", "03 02 0001", "03 02 fffe"
	c = faulty(t, "tcp", stale)
	c.ask(mbap(1, 1, read), mbap(1, 1, value))
	c.ask(mbap(2, 1, read), mbap(1, 1, poison)+mbap(2, 1, value))
	c.ask(mbap(2, 1, read), mbap(2, 1, value))

	c = faulty(t, "rtu", stale)
	c.ask(rtu(247, read), rtu(246, poison)+rtu(247, value))
	c.ask(rtu(1, read), rtu(246, poison)+rtu(1, value))

	e := exchanges["ascii"]
	faulty(t, "ascii", stale).ask(e.request, string(mbwire.AppendASCII(nil, 247, unhex("03 02 ff9b")))+e.reply)
	faulty(t, "line", stale).ask("a\r\nb\r\n", "a\r\nb\r\n")
}

func TestStaleNeverBorrowsAnIDThatIsOwed(t *testing.T) {
	dial(t, start(t, loopback.Options{Protocol: modbus.TCP{}, Faults: loopback.Faults{Stale: 1}, Handler: func(r loopback.Request) loopback.Response {
		return loopback.Response{Delay: time.Duration(r.Unit) * time.Hour}
	}})).ask(mbap(1, 1, "03 0001 0001")+mbap(2, 0, "03 0001 0001"), mbap(2, 0, "03 02 0001"))
}

func TestDisconnect(t *testing.T) {
	for _, link := range links {
		d := start(t, loopback.Options{Link: link, Faults: loopback.Faults{Disconnect: 1}})
		c := dial(t, d)
		c.send(framed(1, "a"))
		c.expectHangUp()
		require.NoError(t, d.SetFaults(loopback.Faults{}))
		dial(t, d).ask(framed(2, "b"), framed(2, "b"))
	}
}

func TestTheSeedDecides(t *testing.T) {
	run := func(seed uint64) []byte {
		c := dial(t, start(t, loopback.Options{Seed: seed, Faults: loopback.Faults{Corrupt: 0.5}}))
		requests := strings.Repeat(framed(1, "a"), 50)
		c.send(requests)
		return c.read(len(requests))
	}
	require.Equal(t, run(1), run(1))
	require.NotEqual(t, run(1), run(2))
}
