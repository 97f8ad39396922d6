//go:build linux

package field

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

// These tests are about when a fence is sent, which one, and what becomes of the command
// that waits for it.

var (
	plain = onPty(plainTCP)

	// converted are the links on which a converter may stand before the unit.
	converted  = []dialect{mbTCP, rtu, rtuTCP}
	fencedText = []dialect{scpi, scpiTCP, at, atTCP, withPlainFence(plain), withPlainFence(plainTCP)}
	fenced     = append([]dialect{mbTCP, rtu, ascii, rtuTCP}, fencedText...)
)

func (b *bench) fencesSent() uint64 { return b.dev.Snapshot().Fences }

// proved checks that nothing is owed, and that nothing was ever taken on trust.
func (b *bench) proved() {
	b.Helper()
	s := b.dev.Snapshot()
	require.False(b, s.InDoubt, "a reply is still owed")
	require.Zero(b, s.Forgiven, "the rule of time was used")
}

// read submits a read of holding registers of unit 1, with any count.
func (b *bench) read(address, count uint16, options ...option) *call {
	b.Helper()
	return b.submit(1, "\x03"+words(address, count), options...)
}

// readServed checks that such a read is the next request, and answers it.
func (b *bench) readServed(address, count uint16) {
	b.Helper()
	c := b.read(address, count)
	answer, _ := b.fenceAnswer(c.payload)
	b.send(b.reply(b.hear(1, c.payload), 1, answer))
	c.gives(answer)
}

func TestLostModbusReplyCostsATimeoutAHoldAndOneFence(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{})
		start := time.Now()
		lost, next := b.ask(pointA, within(brief)), b.ask(pointB)
		lost.heard()
		lost.timesOut()

		fenceReply := next.fenceHeard()
		require.GreaterOrEqual(b, time.Since(start), 2*brief, "the fence did not wait for the hold")
		b.send(fenceReply)
		next.served() // its timeout is too long to pass, so only the fence's reply let it go
		b.ask(pointC).served()
		s := b.dev.Snapshot()
		require.Equal(b, []uint64{1, 0, 1}, []uint64{s.Fences, s.FencesUnanswered, b.unit(1).Timeouts})
		b.proved()
	})
}

func TestLearntFenceIsSentOnceForEachLoss(t *testing.T) {
	each(t, fenced, func(b *bench) {
		b.open(linux.Options{})
		b.overdue(pointA)
		b.servedAfterALoss(pointB)
		learning := b.fencesSent()
		for loss := range uint64(3) {
			b.overdue(pointA)
			c := b.ask(pointB)
			b.send(c.fenceHeard())
			c.served()
			b.ask(pointC).served()
			require.Equal(b, learning+loss+1, b.fencesSent())
		}
		b.proved()
	})
}

func TestCommandWhoseReplyLooksDifferentNeedsNoFence(t *testing.T) {
	each(t, allModbus, func(b *bench) {
		b.open(linux.Options{})
		b.overdue(pointA)
		b.ask(point{2, 1}).served()
		b.readServed(100, 5)
		b.ask(pointB).served() // that reply has done a fence's job
		require.Zero(b, b.fencesSent())
		b.proved()
	})
}

func TestCommandIsNotSentIfItsFenceGetsNoReply(t *testing.T) {
	each(t, fenced, func(b *bench) {
		b.open(linux.Options{})
		b.overdue(pointA)
		c := b.ask(pointB, within(brief))
		fenceReply := c.fenceHeard()
		require.False(b, c.ends(core.TimedOut, core.ErrNoReply).MaybeSent)
		if b.units {
			require.EqualValues(b, 2, b.unit(1).Timeouts)
		}
		b.outlives(fenceReply) // which fails if B is sent more than once
	})
}

func TestFenceIsAReadThatCallersRepeat(t *testing.T) {
	each(t, allModbus, func(b *bench) {
		b.open(linux.Options{})
		b.readServed(900, 7)
		b.readServed(800, 6) // made only once, so it may consume data
		b.readServed(900, 7)
		b.overdue(pointA)
		b.ask(pointB)
		b.hear(1, "\x03"+words(900, 7))
	})
}

func TestFenceIsOtherwiseAPartOfTheBlockedRead(t *testing.T) {
	each(t, allModbus, func(b *bench) {
		b.open(linux.Options{})
		b.overdue(pointA)
		b.ask(pointB)
		b.hear(1, "\x03"+words(pointB.n, 1))
	})
}

// The reply to function 16 does not repeat the values, so both writes have the same.
func TestLateAcknowledgementConfirmsNoOtherWrite(t *testing.T) {
	each(t, allModbus, func(b *bench) {
		b.open(linux.Options{})
		write := func(value uint16) string { return "\x10" + words(7, 1) + "\x02" + words(value) }
		acknowledgement := "\x10" + words(7, 1)
		first := b.submit(1, write(1), within(brief))
		owed := b.reply(b.hear(1, write(1)), 1, acknowledgement)
		first.timesOut()

		second := b.submit(1, write(2))
		fence := b.nextRequest()
		require.Equal(b, "\x03"+words(7, 1), fence.payload)
		b.send(stamped(owed, fence) + b.fenceReply(fence))
		b.send(b.reply(b.hear(1, write(2)), 1, "\x90\x04"))
		second.gives("\x90\x04")
	})
}

// stamped returns a late reply with the id of a newer request, as a cheap converter sends it.
func stamped(reply string, newest request) string { return newest.id + reply[len(newest.id):] }

func TestUrgentCommandWaitsForNoFenceAndIsNoSuccess(t *testing.T) {
	each(t, fenced, func(b *bench) {
		b.open(linux.Options{})
		owed := b.overdue(pointA)
		var first request
		e := b.converse(pointB, func(r request) string {
			if first != (request{}) {
				return b.fenceReply(r)
			}
			first = r
			return stamped(owed, r)
		}, urgent)
		require.Equal(b, b.question(pointB), first.payload)
		b.doubts(e, pointA)
	})
}

// doubts checks that a command has failed with a reply that it could not prove, p's.
func (b *bench) doubts(e core.Event, p point) {
	b.Helper()
	require.ErrorIs(b, e.Err, core.ErrDoubtful)
	require.Equal(b, []any{core.Failed, true, 0}, []any{e.Kind, e.MaybeSent, len(e.Payload)})
	d, ok := errors.AsType[*core.Diagnosis](e.Err)
	require.True(b, ok, e.Err)
	require.Equal(b, b.answer(p), string(d.Reply))
}

// No urgent command waits for a fence, so the driver must send one between them.
func TestTrafficThatIsAllUrgentRecovers(t *testing.T) {
	each(t, append([]dialect{plain}, fenced...), func(b *bench) {
		d := b.play(linux.Options{ReplyTimeout: patient}, forty()[:12], dropping(troubled))
		d.askAll(urgent)
		require.NotZero(b, b.dev.Snapshot().Doubtful)
		require.False(b, b.dev.Snapshot().InDoubt)
	})
}

// dropping makes a device leave a point unanswered, once.
func dropping(lost point) func(point, string) string {
	dropped := false
	return func(p point, reply string) string {
		if p == lost && !dropped {
			dropped = true
			return ""
		}
		return promptly(p, reply)
	}
}

func TestBlockingCallIsGivenNoDoubtfulReply(t *testing.T) {
	on(t, rtu, func(b *bench) {
		b.open(linux.Options{Fence: linux.NoFence, ReplyTimeout: long})
		owed := b.overdue(pointA)
		values, done := make([]uint16, 2), make(chan error, 1)
		go func() { done <- modbus.NewClient(b.dev, 1).ReadHolding(testrig.Context(b), pointB.n, values) }()
		b.hear(1, b.question(pointB))
		b.send(owed)
		require.Error(b, testrig.Next(b, done))
		require.Equal(b, []uint16{0, 0}, values)
	})
}

func TestUnitsShareTheirDoubtUnderAnyUnit(t *testing.T) {
	each(t, allModbus, func(b *bench) {
		b.open(linux.Options{Quirks: linux.Quirks{AnyUnit: true}})
		owed := b.overdue(point{2, 1})
		c := b.ask(pointB)
		fence := b.nextRequest()
		b.send(stamped(owed, fence) + b.fenceReply(fence))
		c.servedAfterFences()
		b.proved()
	})
}

// reopened closes the driver and opens another, as the next process would, with the note
// that the first has left.
func (b *bench) reopened(o linux.Options) {
	b.Helper()
	require.NoError(b, b.dev.Close())
	o.Owed = b.dev.Owed()
	b.open(o)
}

func TestNextProcessIsNotGivenTheReplyThatWasOwed(t *testing.T) {
	each(t, append([]dialect{plain, plainTCP}, fenced...), func(b *bench) {
		b.open(linux.Options{})
		owed := b.overdue(pointA)
		require.Nil(b, b.dev.Owed(), "the device is still open")
		b.reopened(linux.Options{})
		b.outlives(owed)
		require.NoError(b, b.dev.Close())
		require.Nil(b, b.dev.Owed())
	})
}

// Each process runs one command, so only the notes can add up to a recovery.
func TestOneCommandForEachProcessRecoversFromALoss(t *testing.T) {
	t.Parallel()
	for name, answersFences := range map[string]bool{"fences answered": true, "fences ignored": false} {
		t.Run(name, func(t *testing.T) {
			each(t, []dialect{rtu, mbTCP, scpi, at, plain}, func(b *bench) {
				o := linux.Options{ReopenAfter: -1}
				b.open(o)
				b.overdue(pointA)
				play := b.properReply(pointB)
				if !answersFences {
					play = b.exactly(pointB)
				}
				b.untilServed(pointB, func() core.Event {
					b.reopened(o)
					return b.converse(pointB, play)
				})
			})
		})
	}
}

func TestNoteThatIsNotOneIsIgnored(t *testing.T) {
	on(t, rtu, func(b *bench) {
		b.open(linux.Options{})
		b.overdue(pointA)
		require.NoError(b, b.dev.Close())
		note := b.dev.Owed()
		for _, damaged := range [][]byte{note[:len(note)/2], []byte("null"), []byte(`{"Shaped":true,"Units":{"1":{}}}`)} {
			b.open(linux.Options{Owed: damaged})
			b.ask(pointB).served()
			require.NoError(b, b.dev.Close())
		}
	})
}
