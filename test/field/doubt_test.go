//go:build linux

package field

import (
	"fmt"
	"io"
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

// slowAbout makes a device take the given number of reply timeouts over some points.
func slowAbout(timeouts float64, slow ...point) func(point, string) string {
	return func(p point, reply string) string {
		for _, s := range slow {
			if p == s {
				time.Sleep(time.Duration(timeouts * float64(patient)))
			}
		}
		return promptly(p, reply)
	}
}

func TestOneSlowAnswerShiftsNoReply(t *testing.T) {
	each(t, append([]dialect{atTCP, scpi}, withoutIDs...), func(b *bench) {
		require.Empty(b, b.play(linux.Options{ReplyTimeout: patient}, forty(), slowAbout(2.5, troubled)).askAll())
	})
}

func TestAnswerThatIsSlowerThanSeveralHoldsShiftsNoReply(t *testing.T) {
	each(t, []dialect{rtu, scpiTCP}, func(b *bench) {
		require.Empty(b, b.play(linux.Options{ReplyTimeout: patient}, forty(), slowAbout(6.5, troubled)).askAll())
		require.NotZero(b, b.dev.Snapshot().CaughtInDoubt)
	})
}

func TestSlowModemWithEchoShiftsNoReply(t *testing.T) {
	each(t, []dialect{at, atTCP}, func(b *bench) {
		d := b.play(linux.Options{ReplyTimeout: patient}, forty(), func(p point, reply string) string {
			_, _ = io.WriteString(b.device.current(), b.question(p)+"\r")
			return slowAbout(2.4, troubled)(p, reply)
		})
		require.Empty(b, d.askAll())
	})
}

func TestTwoSlowAnswersLeaveNoShift(t *testing.T) {
	t.Parallel()
	for _, second := range []float64{1.5, 2.5} {
		t.Run(fmt.Sprint(second), func(t *testing.T) {
			each(t, []dialect{rtu, scpiTCP}, func(b *bench) {
				wrong := b.play(linux.Options{ReplyTimeout: patient}, forty(), func(p point, reply string) string {
					return slowAbout(second, point{1, 106})(p, slowAbout(2.5, troubled)(p, reply))
				}).askAll()
				require.Subset(b, []outcome{{wrong: true, doubtful: true}}, wrong)
				require.LessOrEqual(b, len(wrong), 1)
			})
		})
	}
}

func TestBusyDeviceThatDropsARequestCostsOneMarkedReply(t *testing.T) {
	each(t, withoutIDs, func(b *bench) {
		b.open(linux.Options{})
		owed := b.overdue(pointA)
		dropped := b.ask(pointB, within(4*patient))
		dropped.heard()
		b.send(owed)
		require.True(b, dropped.ends(core.Completed, nil).Doubtful)

		next := b.ask(pointC)
		b.send(next.heard())
		e := next.ends(core.Completed, nil)
		require.Equal(b, []any{b.answer(pointC), false}, []any{string(e.Payload), e.Doubtful})
		s := b.dev.Snapshot()
		require.Equal(b, []any{false, uint64(1)}, []any{s.InDoubt, s.Doubtful})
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
	next := b.ask(pointB)
	b.send(owed + next.heard())
	next.right()
	s := b.dev.Snapshot()
	require.Equal(b, []any{false, uint64(1), uint64(0)}, []any{s.InDoubt, s.CaughtInDoubt, s.Doubtful})
}

func TestLateReplyInDoubtIsCaughtAndTheTrueOneBelievedAtOnce(t *testing.T) {
	each(t, withoutIDs, lateReplyInDoubt)
}

func TestOutageShiftsNoReply(t *testing.T) {
	each(t, append([]dialect{mbTCP}, servers...), func(b *bench) {
		d := b.play(linux.Options{ReplyTimeout: patient}, forty(), promptly)
		require.NoError(b, b.do(troubled).err)
		sockets := []syscall.Conn{d.current().(syscall.Conn), b.listener}
		restored := make(chan struct{})
		restore := []func(){testrig.Blackhole(b, sockets[0]), testrig.Blackhole(b, sockets[1])}
		time.AfterFunc(3*patient, func() {
			defer close(restored)
			restore[0]()
			restore[1]()
		})
		require.Empty(b, d.askAll())
		<-restored
		require.EqualValues(b, 1, b.dev.Snapshot().Generation)
	})
}

func TestWriteThatTimedOutInAnOutageNeverArrives(t *testing.T) {
	each(t, []dialect{mbTCP, rtuTCP}, func(b *bench) {
		b.start(linux.Options{ConnectTimeout: patient, NoReconnect: true})
		b.ready(1)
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
		d := b.play(linux.Options{ReplyTimeout: patient}, forty(), func(p point, reply string) string {
			if p == troubled {
				return "#2201\n2\n3\n4\n5\n6\n7\n8\n9\n"
			}
			return promptly(p, reply)
		})
		for _, p := range d.points {
			o := b.do(p)
			require.False(b, o.wrong)
			require.Equal(b, p == troubled, o.err != nil, "%v: %v", p, o.err)
		}
	})
}

func TestReplyThatKeepsArrivingIsNotLate(t *testing.T) {
	on(t, scpiTCP, func(b *bench) {
		b.open(linux.Options{Protocol: line.SCPI{}})
		block := "#810000000" + strings.Repeat("012345678\n", 1_000_000)
		c := b.submit(0, "CURV?", within(2*patient), deadline(ample))
		b.expect("CURV?\n")
		b.trickle(block+"\n", len(block)/100, 30*time.Millisecond)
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
