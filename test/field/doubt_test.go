//go:build linux

package field

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/line"
)

// The reply timeout of a device that plays by itself, and its usual time to answer.
const (
	patient = 500 * time.Millisecond
	usual   = 20 * time.Millisecond
)

var troubled = point{1, 105}

func promptly(_ point, reply string) string {
	time.Sleep(usual)
	return reply
}

// slowSpell makes a device take so many reply timeouts over a point, and over each of
// the requests that follow it, whatever they are.
func slowSpell(from point, timeouts ...float64) func(point, string) string {
	begun := false
	return func(p point, reply string) string {
		begun = begun || p == from
		if begun && len(timeouts) > 0 {
			time.Sleep(time.Duration(timeouts[0] * float64(patient)))
			timeouts = timeouts[1:]
		}
		return promptly(p, reply)
	}
}

func TestOneSlowAnswerShiftsNoReply(t *testing.T) {
	each(t, append([]dialect{atTCP, scpi}, withoutIDs...), func(b *bench) {
		b.play(linux.Options{ReplyTimeout: patient}, forty(), slowSpell(troubled, 2.5)).askAll()
	})
}

func TestAnswerThatIsSlowerThanSeveralHoldsShiftsNoReply(t *testing.T) {
	each(t, []dialect{rtu, scpiTCP}, func(b *bench) {
		b.play(linux.Options{ReplyTimeout: patient}, forty(), slowSpell(troubled, 6.5)).askAll()
		require.NotZero(b, b.dev.Snapshot().Fences)
	})
}

func TestSlowModemWithEchoShiftsNoReply(t *testing.T) {
	each(t, []dialect{withEcho(at), withEcho(atTCP)}, func(b *bench) {
		b.play(linux.Options{ReplyTimeout: patient}, forty(), slowSpell(troubled, 2.4)).askAll()
	})
}

func TestTwoSlowAnswersLeaveNoShift(t *testing.T) {
	t.Parallel()
	for _, second := range []float64{1.5, 2.5} {
		t.Run(fmt.Sprint(second), func(t *testing.T) {
			each(t, []dialect{rtu, scpiTCP}, func(b *bench) {
				b.play(linux.Options{ReplyTimeout: patient}, forty(), slowSpell(troubled, 2.5, second)).askAll()
			})
		})
	}
}

func TestBusyDeviceThatDropsARequestIsNotTakenToAnswerIt(t *testing.T) {
	each(t, withoutIDs, func(b *bench) {
		b.open(linux.Options{})
		owed := b.overdue(pointA)
		busy := true
		e := b.converse(pointB, func(r request) string {
			if busy { // the request is dropped, be it a fence or the command
				busy = false
				return owed
			}
			return b.properReply(pointB)(r)
		})
		if e.Err == nil {
			require.Equal(b, b.answer(pointB), string(e.Payload))
		}
		b.servedAfterLosses(pointC)
		require.False(b, b.dev.Snapshot().InDoubt)
	})
}

func lateReplyInDoubt(b *bench) {
	b.open(linux.Options{})
	owed := b.overdue(pointA)
	testrig.Until(b, "the unit is in doubt", func() bool { return b.dev.Snapshot().InDoubt })
	if b.units {
		require.True(b, b.unit(1).InDoubt)
	}
	b.recover()
	b.outlives(owed, within(long)) // which allows for a carrier that has goroutines of its own
	s := b.dev.Snapshot()
	require.Equal(b, []any{false, uint64(1), uint64(0)}, []any{s.InDoubt, s.CaughtInDoubt, s.Doubtful})
}

func TestLateReplyInDoubtIsCaughtAndTheTrueOneProved(t *testing.T) {
	each(t, withoutIDs, lateReplyInDoubt)
}

func TestOutageShiftsNoReply(t *testing.T) {
	each(t, append([]dialect{mbTCP}, servers...), func(b *bench) {
		d := b.play(linux.Options{ReplyTimeout: patient}, forty(), promptly)
		require.NoError(b, b.do(troubled))
		sockets := []syscall.Conn{d.current().(syscall.Conn), b.listener}
		restored := make(chan struct{})
		restore := []func(){testrig.Blackhole(b, sockets[0]), testrig.Blackhole(b, sockets[1])}
		time.AfterFunc(3*patient, func() {
			defer close(restored)
			restore[0]()
			restore[1]()
		})
		d.askAll()
		<-restored
		require.EqualValues(b, 1, b.dev.Snapshot().Generation)
	})
}

func TestWriteThatTimedOutInAnOutageNeverArrives(t *testing.T) {
	each(t, []dialect{mbTCP, rtuTCP}, func(b *bench) {
		b.start(linux.Options{ConnectTimeout: patient, NoReconnect: true})
		b.ready(1)
		b.readACoil()
		restore := testrig.Blackhole(b, b.far.(syscall.Conn))
		testrig.Blackhole(b, b.listener)
		b.submit(1, "\x06"+words(7, 1), within(brief)).timesOut()
		testrig.Until(b, "the link fails", func() bool { return b.dev.Snapshot().State == core.StateFailed })

		restore()
		b.send("x") // which draws a reset, or else the write
		b.expectHangUp()
	})
}

func TestShortBlockFailsOnlyItsQuery(t *testing.T) {
	each(t, []dialect{scpi, scpiTCP}, func(b *bench) {
		b.open(linux.Options{})
		b.ask(pointA).served()
		e := b.converse(pointB, func(request) string { return "#2201\n2\n3\n4\n5\n6\n7\n8\n9\n" }, within(patient))
		require.Error(b, e.Err)
		for _, p := range forty()[:4] {
			e = b.converse(p, b.properReply(p))
			require.Equal(b, b.answer(p), string(e.Payload), "%v", e.Err)
		}
	})
}

func TestReplyThatKeepsArrivingIsNotLate(t *testing.T) {
	on(t, scpiTCP, func(b *bench) {
		b.open(linux.Options{Protocol: line.SCPI{}})
		block := "#810000000" + strings.Repeat("012345678\n", 1_000_000)
		reply := block + "\n"
		c := b.submit(0, "CURV?", within(2*patient), deadline(ample))
		b.expect("CURV?\n")
		b.trickle(reply, len(block)/100, 30*time.Millisecond)
		require.True(b, block == string(c.ends(core.Completed, nil).Payload))
	})
}

func TestClearEndsTheWaitForAnAbandonedQuery(t *testing.T) {
	each(t, withoutIDs, func(b *bench) {
		b.open(linux.Options{})
		c := b.ask(pointA)
		c.heard()
		c.cancel()
		require.NoError(b, b.dev.Clear(testrig.Context(b)))
		s := b.dev.Snapshot()
		require.Equal(b, []any{core.StateReady, uint32(2), false}, []any{s.State, s.Generation, s.InDoubt})
		b.accept()
		b.ask(pointB).served()

		require.NoError(b, b.dev.Close())
		require.ErrorIs(b, b.dev.Clear(testrig.Context(b)), core.ErrClosed)
	})
}
