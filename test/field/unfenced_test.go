//go:build linux

package field

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
)

// Where no fence works, the driver waits for a silence and then forgives what is owed.
// That rule of time can be wrong, so these tests also check where it is not used.

// mostTries is more commands than it should take to find that no fence works.
const mostTries = 24

// untilServed repeats a read of p until it succeeds, which must be with p's own value.
func (b *bench) untilServed(p point, try func() core.Event) {
	b.Helper()
	for range mostTries {
		if e := try(); e.Err == nil {
			require.Equal(b, b.answer(p), string(e.Payload))
			return
		}
	}
	require.FailNow(b, "service has not resumed")
}

// exactly returns the part of a device that is silent to all but the read of p.
func (b *bench) exactly(p point) func(request) string {
	return func(r request) string {
		if r.payload != b.question(p) {
			return ""
		}
		return b.reply(r.id, r.unit, b.answer(p))
	}
}

func (b *bench) forgiven() uint64 { return b.dev.Snapshot().Forgiven }

func TestLossWithoutFencesCostsOneDoubtfulReplyAndASilence(t *testing.T) {
	each(t, append([]dialect{plain, plainTCP}, withoutIDs...), func(b *bench) {
		var o linux.Options
		if !b.lacksFences {
			o.Fence = linux.NoFence
		}
		b.open(o)
		b.overdue(pointA)
		var repliedAt time.Time
		e := b.converse(pointB, func(r request) string {
			repliedAt = time.Now()
			return b.exactly(pointB)(r)
		})
		b.doubts(e, pointB)

		e = b.converse(pointC, func(r request) string {
			// The unit seems to have taken a timeout and a hold, and is given half as much again.
			require.GreaterOrEqual(b, time.Since(repliedAt), 3*brief)
			return b.exactly(pointC)(r)
		})
		require.Equal(b, b.answer(pointC), string(e.Payload), "%v", e.Err)
		require.Equal(b, []uint64{0, 1}, []uint64{b.fencesSent(), b.forgiven()})
	})
}

func TestLateReplyWithoutFencesIsCountedAndNothingIsForgiven(t *testing.T) {
	each(t, []dialect{plain, plainTCP}, func(b *bench) {
		b.open(linux.Options{})
		owed := b.overdue(pointA)
		c := b.ask(pointB)
		b.send(owed + c.heard())
		c.right()
		b.proved()
	})
}

func TestUnitThatIsSilentToEveryFenceIsServedAgain(t *testing.T) {
	each(t, []dialect{rtu, mbTCP, scpi, at, withPlainFence(plain)}, func(b *bench) {
		b.open(linux.Options{})
		b.overdue(pointA)
		b.untilServed(pointB, func() core.Event { return b.converse(pointB, b.exactly(pointB)) })
		b.ask(pointC).served()
		require.EqualValues(b, 1, b.forgiven())

		// It may only have been slow, so the next incident begins with a fence again.
		b.overdue(pointA)
		c := b.ask(pointB)
		b.send(c.fenceHeard())
		c.servedAfterFences()
		require.EqualValues(b, 1, b.forgiven())
	})
}

func TestModemThatRefusesBothFencesIsServedAgain(t *testing.T) {
	each(t, []dialect{at, withEcho(at), atTCP}, func(b *bench) {
		b.open(linux.Options{})
		b.overdue(pointA)
		play := func(r request) (echo string) {
			if b.echoes {
				echo = r.payload + "\r"
			}
			if r.payload != b.question(pointB) {
				return echo + modem("ERROR")
			}
			return echo + b.properReply(pointB)(r)
		}
		b.untilServed(pointB, func() core.Event { return b.converse(pointB, play) })
		b.ask(pointC).served()
	})
}

func TestAbsentUnitIsForgivenNothing(t *testing.T) {
	each(t, []dialect{rtu, scpi, plain}, func(b *bench) {
		b.open(linux.Options{ReopenAfter: -1})
		owed := b.overdue(pointA)
		letThrough := 0
		for range 12 {
			if b.missed(pointB).payload == b.question(pointB) {
				letThrough++
			}
		}
		require.NotZero(b, letThrough, "only a command can tell it from a unit that ignores fences")
		require.Zero(b, b.forgiven())

		e := b.converse(pointC, func(request) string {
			reply := owed
			owed = ""
			return reply
		})
		require.Error(b, e.Err)
		b.untilServed(pointC, func() core.Event { return b.converse(pointC, b.properReply(pointC)) })
	})
}

func TestUnitThatHasAnsweredTwoFencesIsNeverForgiven(t *testing.T) {
	each(t, []dialect{rtu, mbTCP, scpi, at}, func(b *bench) {
		b.open(linux.Options{ReopenAfter: -1})
		b.overdue(pointA)
		b.servedAfterALoss(pointB)

		// The fence that it knows is now owed between two commands, so another is needed.
		b.overdue(pointA)
		b.missed(pointA)
		b.missed(pointA, urgent)
		b.servedAfterLosses(pointB)

		b.overdue(pointA)
		for range mostTries / 2 {
			require.Error(b, b.converse(pointB, b.exactly(pointB)).Err)
		}
		b.servedAfterLosses(pointB)
		b.proved()
	})
}

func TestModbusTCPWithoutFencesTrustsItsIDs(t *testing.T) {
	t.Parallel()
	for name, o := range map[string]linux.Options{"turned off": {Fence: linux.NoFence}, "a wider window": {Window: 2}} {
		t.Run(name, func(t *testing.T) {
			on(t, mbTCP, func(b *bench) {
				b.open(o)
				owed := b.overdue(pointA)
				c := b.ask(pointB)
				b.send(owed + c.heard())
				c.right()
				b.overdue(pointA)
				b.ask(pointC).served()
			})
		})
	}
}
