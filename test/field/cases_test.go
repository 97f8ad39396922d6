//go:build linux

package field

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
)

// Each case here comes from a public bug report or fails in a widely used client.

// late answers A only once it has timed out and B is waiting.
func late(b *bench) {
	b.open(linux.Options{Hold: ample})
	owed := b.overdue(pointA)
	next := b.ask(pointB)
	b.send(owed)
	next.servedPastALateReply()
	b.ask(pointC).served()
	require.EqualValues(b, 1, b.dev.Snapshot().Late)
}

func TestTCPLate(t *testing.T) { on(t, mbTCP, late) }

func TestRTULate(t *testing.T) { each(t, buses, late) }

func TestTCPDuplicate(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		b.open(linux.Options{})
		var previous string
		for _, p := range []point{pointA, pointB, pointC} {
			c := b.ask(p)
			reply := c.heard()
			b.send(previous + reply)
			c.right()
			previous = reply
		}
		require.EqualValues(b, 2, b.dev.Snapshot().Duplicate)
	})
}

func timeoutInsideAFrame(b *bench) {
	b.open(linux.Options{Hold: ample})
	first := b.ask(pointA, within(brief))
	reply := first.heard()
	b.send(reply[:4])
	first.timesOut()
	next := b.ask(pointB)
	b.send(reply[4:])
	next.servedPastALateReply()
	b.ask(pointC).served()
	require.EqualValues(b, 1, b.dev.Snapshot().Generation)
}

func TestTCPTimeoutInsideAFrame(t *testing.T) { on(t, mbTCP, timeoutInsideAFrame) }

func TestTimeoutInsideAFrameWithoutIDs(t *testing.T) { each(t, withoutIDs, timeoutInsideAFrame) }

func TestRTUUSBBatches(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{})
		pdu := "\x03\x3c" + strings.Repeat("0123456789", 6) // 65 bytes in RTU
		for _, pause := range []time.Duration{30 * time.Millisecond, 80 * time.Millisecond} {
			c := b.submit(1, "\x03"+words(0, 30))
			b.hear(1, "\x03"+words(0, 30))
			b.trickle(b.reply("", 1, pdu), 24, pause)
			c.gives(pdu)
		}
	})
}

// surrounded reads three points whose replies come between other bytes.
func (b *bench) surrounded(before, after string) {
	b.Helper()
	for _, p := range []point{pointA, pointB, pointC} {
		c := b.ask(p)
		b.send(before + c.heard() + after)
		c.right()
	}
}

func TestRTUNoise(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{})
		for _, noise := range []string{"\x00", "\xff", "\x01", "\x01\x03", "\x01\x03\x04", "\x01\x83", "\x07\x03\xfa", ":01"} {
			b.surrounded(noise, noise)
		}
	})
}

func TestRTUAnotherUnit(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{})
		b.surrounded(b.reply("", 9, b.answer(point{9, 9})), "")
		b.strays(3)
	})
}

func TestRTUEcho(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{Quirks: linux.Quirks{Echo: true}})
		write := "\x06" + words(7, 1234)
		c := b.submit(1, write, within(5*brief))
		b.hear(1, write)
		b.send(b.request("", 1, write))
		c.timesOut()
	})
}

// The living keep their rate because the dead unit is sent next to nothing: after
// the timeouts that condemn it, one probe in fifteen reply timeouts.
func TestRTUDeadUnit(t *testing.T) {
	on(t, rtu, func(b *bench) {
		const dead, condemning, probes = 5, 3, 2
		b.open(linux.Options{})
		var silences []time.Time // none is later than its request
		for round := uint16(0); len(silences) < condemning+probes; round++ {
			b.bePatient()
			for unit := uint8(1); unit <= 10; unit++ {
				if unit != dead {
					b.ask(point{unit, round}).served()
					continue
				}
				asked, c := time.Now(), b.ask(point{unit, round}, within(brief))
				e := testrig.Next(b, c.events)
				if errors.Is(e.Err, core.ErrDeadUnit) {
					continue
				}
				require.ErrorIs(b, e.Err, core.ErrNoReply)
				require.EqualValues(b, dead, b.nextRequest().unit) // the command, or its fence
				if n := len(silences); n >= condemning {
					require.GreaterOrEqual(b, time.Since(silences[n-1]), (1+15+1)*brief)
				}
				silences = append(silences, asked)
			}
		}
		require.True(b, b.unit(dead).Dead)
		require.EqualValues(b, 1, b.dev.Snapshot().Generation)
	})
}

func TestSCPILate(t *testing.T) {
	each(t, []dialect{scpi, scpiTCP}, func(b *bench) {
		b.open(linux.Options{Hold: ample})
		voltage := b.submit(0, "MEAS:VOLT?", within(brief))
		b.expect("MEAS:VOLT?\n")
		voltage.timesOut()
		current := b.submit(0, "MEAS:CURR?")
		b.blocked(pointA, urgent)
		b.send("230.1\n")
		b.expect("MEAS:CURR?\n")
		b.send("0.512\n")
		current.gives("0.512")
	})
}

func TestATInterleaved(t *testing.T) {
	on(t, at, func(b *bench) {
		b.open(linux.Options{})
		b.chat("AT+CSQ", "\r\n+CSQ: 20,99\r\n\r\nRING\r\n\r\nOK\r\n", "+CSQ: 20,99\nOK")
		b.unsolicited("RING")
	})
}
