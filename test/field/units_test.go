//go:build linux

package field

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestUnitsTakeTurnsAndUrgentCommandsOvertake(t *testing.T) {
	each(t, allModbus, func(b *bench) {
		b.open(linux.Options{})
		first := b.ask(point{1, 0})
		reply := first.heard()
		a1, a2, a3 := b.ask(point{1, 1}), b.ask(point{1, 2}), b.ask(point{1, 3})
		b1, b2, c1 := b.ask(point{2, 1}), b.ask(point{2, 2}), b.ask(point{3, 1})
		u1, u2 := b.ask(point{1, 8}, urgent), b.ask(point{1, 9}, urgent)
		b.send(reply)
		first.right()
		for _, c := range []*call{u1, u2, b1, c1, a1, b2, a2, a3} {
			c.served()
		}
	})
}

// kill lets unit 1 die beside a living unit 2.
func (b *bench) kill(o linux.Options) {
	b.Helper()
	o.DeadAfter = 2
	b.open(o)
	b.ask(point{2, 1}).served()
	b.overdue(pointA)
	require.False(b, b.unit(1).Dead)
	b.missed(pointA)
	require.True(b, b.unit(1).Dead)
}

// revive has a unit answer an urgent write, whose reply looks like none that it owes.
func (b *bench) revive(unit uint8) {
	b.Helper()
	write := "\x06" + words(7, 1)
	c := b.submit(unit, write, urgent)
	b.send(b.reply(b.hear(unit, write), unit, write))
	c.gives(write)
}

func TestDeadUnitIsSentOnlyUrgentCommands(t *testing.T) {
	each(t, allModbus, func(b *bench) {
		b.kill(linux.Options{ProbeEvery: ample})
		require.False(b, b.ask(pointB).ends(core.Failed, core.ErrDeadUnit).MaybeSent)
		b.revive(1)
		b.ask(pointB).served()
	})
}

func TestProbeRevivesADeadUnit(t *testing.T) {
	each(t, allModbus, func(b *bench) {
		b.kill(linux.Options{ProbeEvery: brief})
		time.Sleep(brief)
		b.ask(pointB).servedAfterFences()
		require.False(b, b.unit(1).Dead)
	})
}

func TestDeadUnitsTimeoutsDoNotReopenTheLink(t *testing.T) {
	each(t, []dialect{mbTCP, rtuTCP}, func(b *bench) {
		b.kill(linux.Options{ProbeEvery: ample, ReopenAfter: 3})
		for range 4 {
			c := b.ask(pointA, urgent, within(brief))
			c.heard()
			c.timesOut()
		}
		b.ask(point{2, 2}).served()
	})
}

func (b *bench) absent(p point) {
	b.Helper()
	c := b.ask(p)
	b.send(b.reply(b.hear(p.unit, b.question(p)), p.unit, "\x83\x0b"))
	c.gives("\x83\x0b")
}

// refusal returns the exception with which a device refuses r.
func refusal(r request, code modbus.Exception) string {
	return string([]byte{r.payload[0] | 0x80, byte(code)})
}

func TestException11CountsTowardsADeadUnit(t *testing.T) {
	each(t, allModbus, func(b *bench) {
		b.open(linux.Options{Hold: time.Millisecond, ProbeEvery: ample})
		b.ask(point{2, 1}).served()
		b.absent(pointA)
		for range 2 {
			c := b.ask(pointA)
			fence := b.nextRequest()
			b.send(b.reply(fence.id, 1, refusal(fence, modbus.GatewayTargetFailed)))
			require.False(b, c.ends(core.Failed, modbus.GatewayTargetFailed).MaybeSent)
		}
		b.ask(pointA).ends(core.Failed, core.ErrDeadUnit)
		b.ask(point{2, 2}).served()
	})
}

func TestException11StartsAHold(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{Hold: ample})
		b.absent(pointA)
		b.waitsFor(b.reply("", 1, b.answer(pointA)))
	})
}

func TestOtherExceptionsAreOrdinaryReplies(t *testing.T) {
	each(t, allModbus, func(b *bench) {
		b.open(linux.Options{Hold: ample})
		b.ask(point{2, 1}).served()
		for _, pdu := range []string{"\x83\x01", "\x83\x02", "\x83\x04", "\x83\x06", "\x83\x63"} {
			c := b.ask(pointA)
			b.send(b.reply(b.hear(1, b.question(pointA)), 1, pdu))
			c.gives(pdu)
		}
		require.Zero(b, b.unit(1).Timeouts)
	})
}

func TestBroadcastHasNoReplyAndATurnaround(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{})
		write, start := "\x06"+words(7, 1), time.Now()
		all, next := b.submit(0, write), b.ask(pointA)
		b.hear(0, write)
		all.gives("")
		next.served()
		require.GreaterOrEqual(b, time.Since(start), 100*time.Millisecond)
	})
}

func TestReservedSerialUnitsAreAllowed(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{})
		for _, unit := range []uint8{247, 248, 255} {
			c := b.ask(point{unit, 1})
			b.send("\xff" + c.heard() + "\xff")
			c.right()
		}
	})
}
