//go:build linux

package field

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
)

func TestConnectPauseFollowsEveryConnect(t *testing.T) {
	each(t, []dialect{mbTCP, rtu}, func(b *bench) {
		const pause = 200 * time.Millisecond
		for _, connect := range []func(){
			func() { b.open(linux.Options{Quirks: linux.Quirks{ConnectPause: pause}}) },
			b.recover,
		} {
			start := time.Now()
			connect()
			b.ask(pointA).served()
			require.GreaterOrEqual(b, time.Since(start), pause)
		}
	})
}

// gap measures from just before one reply to just after the next request.
func (b *bench) gap() time.Duration {
	b.Helper()
	first, next := b.ask(pointA), b.ask(pointB)
	reply := first.heard()
	time.Sleep(brief) // a gap counted from the request would be partly spent
	start := time.Now()
	b.send(reply)
	next.served()
	return time.Since(start)
}

func TestGapRunsFromTheReply(t *testing.T) {
	each(t, []dialect{mbTCP, rtu, scpiTCP}, func(b *bench) {
		b.open(linux.Options{Quirks: linux.Quirks{Gap: 3 * brief}})
		require.GreaterOrEqual(b, b.gap(), 3*brief)
	})
}

func TestConnectionPerCommand(t *testing.T) {
	each(t, []dialect{mbTCP, rtuTCP, scpiTCP}, func(b *bench) {
		b.open(linux.Options{Quirks: linux.Quirks{ConnectionPerCommand: true}})
		for i, c := range []*call{b.ask(pointA), b.ask(pointB), b.ask(pointC)} {
			if i > 0 {
				b.accept()
			}
			b.send(c.heard())
			if i == 1 {
				b.far.Close() // such devices often hang up first
			} else {
				b.expectHangUp()
			}
			c.right()
		}
		require.EqualValues(b, 1, b.dev.Snapshot().Generation)
	})
}

func TestConnectionPerCommandKeepsTheHold(t *testing.T) {
	on(t, rtuTCP, func(b *bench) {
		b.open(linux.Options{Hold: ample, Quirks: linux.Quirks{ConnectionPerCommand: true}})
		b.overdue(pointA)
		b.blocked(pointB)
	})
}

func TestAnyUnit(t *testing.T) {
	each(t, allModbus, func(b *bench) {
		b.open(linux.Options{Quirks: linux.Quirks{AnyUnit: true}})
		for _, unit := range []uint8{1, 9, 255, 0} {
			c := b.ask(pointA)
			b.send(b.reply(b.hear(1, b.question(pointA)), unit, b.answer(pointA)))
			c.right()
		}
	})
}

func TestAnyUnitHoldsTheWholeBus(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{Hold: ample, Quirks: linux.Quirks{AnyUnit: true}})
		b.overdue(point{2, 1})
		b.waitsFor(b.reply("", 1, b.answer(point{2, 1})))
	})
}

func zeroID(reply string) string { return "\x00\x00" + reply[2:] }

func TestZeroIDIsRefusedByDefault(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		b.open(linux.Options{})
		c := b.ask(pointA)
		b.send(zeroID(c.heard()))
		b.strays(1)
		c.cancel()
	})
}

func TestZeroIDBringsHolds(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		b.open(linux.Options{Hold: ample, Quirks: linux.Quirks{ZeroID: true}})
		c := b.ask(pointC)
		b.send(zeroID(c.heard()))
		c.right()
		b.waitsFor(zeroID(b.overdue(pointA)))
	})
}

func TestHoldQuirkDropsALateReplyWithTheNewestID(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		b.open(linux.Options{Hold: ample, Quirks: linux.Quirks{HoldUnits: true}})
		owed := b.overdue(pointA)
		held, other := b.ask(pointB), b.ask(point{2, 1})
		reply := other.heard()
		b.send(reply[:2] + owed[2:] + reply)
		other.right()
		held.served()
	})
}

func TestEchoIsNotTheReply(t *testing.T) {
	each(t, append([]dialect{scpi}, buses...), func(b *bench) {
		b.open(linux.Options{Quirks: linux.Quirks{Echo: true}})
		for _, size := range []int{1, 5, 100} {
			c := b.ask(pointA)
			b.trickle("\x00"+b.request("", 1, b.question(pointA))+c.heard(), size, time.Millisecond)
			c.right()
		}
	})
}

func TestEchoedWriteGetsTheDevicesOwnAnswer(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{Quirks: linux.Quirks{Echo: true}})
		write := "\x06" + words(7, 1)
		for _, answer := range []string{write, "\x86\x02", write} {
			all, one := b.submit(0, write), b.submit(1, write)
			b.hear(0, write)
			b.send(b.request("", 0, write))
			all.gives("")
			b.hear(1, write)
			b.send(b.request("", 1, write) + b.reply("", 1, answer))
			one.gives(answer)
		}
	})
}

func TestSetupRunsAfterEveryConnect(t *testing.T) {
	each(t, []dialect{at, atTCP}, func(b *bench) {
		b.start(linux.Options{Setup: []core.Command{{Payload: []byte("ATE0")}, {Payload: []byte("AT+CMGF=1")}}})
		for generation := uint32(1); generation <= 2; generation++ {
			if generation > 1 {
				require.NoError(b, b.dev.Recover())
				b.accept()
			}
			b.expect("ATE0\r")
			b.send("ATE0\r\r\nOK\r\n")
			b.expect("AT+CMGF=1\r")
			require.Equal(b, core.StateStarting, b.dev.Snapshot().State)
			b.send("\r\nOK\r\n")
			b.ready(generation)
			b.ask(pointA).served()
		}
		require.EqualValues(b, 2, b.dev.Snapshot().Queued)
	})
}

func TestSetupWaitsForTheReplyThatIsOwed(t *testing.T) {
	on(t, rtuTCP, func(b *bench) {
		setup := b.question(pointC)
		b.start(linux.Options{Hold: ample, Setup: []core.Command{{Unit: 1, Payload: []byte(setup)}}})
		b.send(b.reply(b.hear(1, setup), 1, b.answer(pointC)))
		b.ready(1)
		owed := b.overdue(pointA)
		b.far.Close()
		b.accept()
		b.send(owed)
		b.hear(1, setup)
		b.strays(1)
		require.Equal(b, core.StateStarting, b.dev.Snapshot().State)
	})
}

func TestUnansweredSetupFailsTheLink(t *testing.T) {
	on(t, atTCP, func(b *bench) {
		b.start(linux.Options{NoReconnect: true, Setup: []core.Command{{Payload: []byte("ATE0"), ReplyTimeout: brief}}})
		testrig.Until(b, "the link fails", func() bool { return b.dev.Snapshot().State == core.StateFailed })
		require.ErrorContains(b, b.dev.Snapshot().LastError, "setup command 1")
	})
}

func TestLateReplyBeforeAnEchoIsDropped(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{Hold: ample, Quirks: linux.Quirks{Echo: true}})
		echo := func(p point) string { return b.request("", p.unit, b.question(p)) }
		slow := b.ask(pointA, within(brief))
		owed := slow.heard()
		b.send(echo(pointA))
		slow.timesOut()

		other := b.ask(point{2, 1})
		b.send(owed + echo(other.point) + other.heard())
		other.right()
	})
}

func TestHoldQuirkHoldsAfterException11(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		b.open(linux.Options{Hold: ample, Quirks: linux.Quirks{HoldUnits: true}})
		b.absent(pointA)
		b.waitsFor(mbap("id", 1, b.answer(pointA)))
	})
}
