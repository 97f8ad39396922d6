//go:build linux

package poll_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

// newTalker returns a source whose points a and b count its cycles, and have a formula for their sum.
func newTalker(t *testing.T, interval time.Duration) *fakeSource {
	f := newFakeSource(t, "a", "b")
	sum, err := points.ParseFormula("a + b", nil)
	require.NoError(t, err)
	f.list = append(f.list, points.Point{Name: "sum", Formula: sum, NoAddress: true})
	f.read = func(ctx context.Context, _ []int, to *poll.Sink) error {
		to.Talks(interval)
		for n := int64(1); ; n++ {
			select {
			case <-time.After(interval):
				to.PutAll([]poll.Entry{{Point: 0, Value: points.IntValue(n)}, {Point: 1, Value: points.IntValue(n)}})
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return f
}

func logOf(t *testing.T, p *poll.Poller) (log []string) {
	start := time.Now()
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	for _, readings := range p.Updates(ctx) {
		log = append(log, fmt.Sprint(time.Since(start), " ", inShort(readings)))
	}
	require.NoError(t, ctx.Err())
	return log
}

func TestTalkerHasItsFormulasAndEndsItsCycleAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ended atomic.Int32
		c := poll.Config{Source: newTalker(t, 10*time.Second), CycleEnded: func() { ended.Add(1) }}
		p, _ := startSource(t, poll.Options{EveryReading: true, Cycles: 2}, c)
		require.Equal(t, []string{"10s a=1 b=1 sum=2", "20s a=2 b=2 sum=4"}, logOf(t, p))
		require.EqualValues(t, 2, ended.Load())
	})
}

func TestTalkerAgesByItsIntervalAndIsNeverDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newTalker(t, 10*time.Second)
		f.read = func(ctx context.Context, due []int, to *poll.Sink) error {
			to.Talks(10 * time.Second)
			to.PutAll([]poll.Entry{{Point: 0, Value: points.IntValue(1)}, {Point: 1, Err: errSourceFault}})
			return stayInRead(ctx, due, to)
		}
		_, d := startSource(t, poll.Options{}, poll.Config{Source: f})
		passFakeTime(20 * time.Second)
		requireShows(t, d, "a=1 b:invalid sum:invalid")
		require.Equal(t, 10*time.Second, d.Readings(nil)[0].Period)
		require.False(t, d.Due(time.Now()))
		passFakeTime(time.Second)
		requireShows(t, d, "a:unreachable b:unreachable sum:unreachable")
	})
}

func TestTalkerWithALongerPeriodGivesOneCycleInEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := poll.Config{Source: newTalker(t, 7*time.Second), Every: time.Minute}
		p, _ := startSource(t, poll.Options{EveryReading: true, Cycles: 3}, c)
		require.Equal(t, []string{"7s a=1 b=1 sum=2", "1m3s a=9 b=9 sum=18", "2m6s a=18 b=18 sum=36"}, logOf(t, p))

		_, d := startSource(t, poll.Options{}, c)
		passFakeTime(61 * time.Second)
		require.True(t, d.Due(time.Now()), "so that a record for this minute waits")
		passFakeTime(2 * time.Second)
		require.False(t, d.Due(time.Now()))
	})
}

func TestTalkerThatFailsIsSoonListeningAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newTalker(t, time.Second)
		f.read = func(_ context.Context, _ []int, to *poll.Sink) error {
			to.Talks(time.Second)
			to.PutAll([]poll.Entry{{Point: 0, Value: points.IntValue(1)}})
			time.Sleep(time.Second)
			return errSourceFault
		}
		_, d := startSource(t, poll.Options{}, poll.Config{Source: f, Every: time.Hour, Retries: 2})
		passFakeTime(time.Second)
		requireShows(t, d, "a:unreachable b:unreachable sum:unreachable")
		passFakeTime(100 * time.Millisecond)
		require.Equal(t, poll.Good, d.Readings(nil)[0].Quality)
	})
}

func TestTalkersShareALinkWithOtherSources(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		link, p := newMeter(t, linux.Options{}, nil).link, newPoller(t, poll.Options{})
		one := add(t, p, link, poll.Config{Source: newTalker(t, time.Second)})
		two := add(t, p, link, poll.Config{Source: newTalker(t, time.Second)})
		asked := add(t, p, link, poll.Config{Source: newFakeSource(t, "a")})
		passFakeTime(9500 * time.Millisecond)
		_, err := asked.Write(t.Context(), "a", points.IntValue(2))
		require.NoError(t, err)
		requireShows(t, one, "a=9 b=9 sum=18")
		p.Remove(one)
		passFakeTime(time.Second)
		requireShows(t, two, "a=10 b=10 sum=20")
		requireShows(t, asked, "a=2")
	})
}

func TestLogGetsTheCycleOfASlowSourceWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFakeSource(t, "a", "b")
		f.read = func(ctx context.Context, _ []int, to *poll.Sink) error {
			to.PutAll([]poll.Entry{{Point: 0, Value: points.IntValue(5)}})
			time.Sleep(time.Second)
			return f.give(ctx, []int{1}, to)
		}
		p, _ := startSource(t, poll.Options{EveryReading: true, Cycles: 1}, poll.Config{Source: f})
		require.Equal(t, []string{"1s a=5 b=1"}, logOf(t, p))
	})
}

func TestTalkerWhosePointsCannotBeUsedSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newTalker(t, time.Second)
		p, d := startSource(t, poll.Options{EveryReading: true, Cycles: 1}, poll.Config{Source: f})
		f.locked(func() { f.list = newFakeSource(t, "a", "a").list })
		f.latestSink().PointsChanged()
		logOf(t, p)
		require.ErrorContains(t, d.Status().SourceErr, "same name")
	})
}

func TestTalkerThatProvesQuickerIsNotKeptWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newTalker(t, 900*time.Millisecond)
		talk := f.read
		f.read = func(ctx context.Context, due []int, to *poll.Sink) error {
			if len(f.reads()) > 1 {
				return talk(ctx, due, to)
			}
			to.Talks(time.Minute)
			to.PointsChanged()
			return nil
		}
		p, _ := startSource(t, poll.Options{EveryReading: true, Cycles: 2}, poll.Config{Source: f, Every: 2 * time.Second})
		require.Equal(t, []string{"1s a=1 b=1 sum=2", "2.8s a=3 b=3 sum=6"}, logOf(t, p))
	})
}
