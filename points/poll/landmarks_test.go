//go:build linux

package poll_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

// model returns a header of two registers, and writable points after it that rely on it.
func model(start, length int) []points.Point {
	header := &points.Landmark{
		Block: points.Block{Start: holding(start), Registers: []uint16{uint16(start), uint16(start + 1)}},
		Mask:  []uint16{0xffff, 0xffff},
	}
	list := at(run(start+2, length, 1)...)
	for i := range list {
		list[i].Landmarks, list[i].Access = []*points.Landmark{header}, points.ReadWrite
	}
	return append(list, points.Point{Address: holding(start), Length: 2, Access: points.Reserved})
}

func TestHeadersCostLittle(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, nil)
	cost := points.SerialCost(9600, 10, 5*time.Millisecond)
	// These are the lengths of a meter's models, an inverter's, and those of IEEE 1547.
	for _, lengths := range [][]int{{65, 105}, {65, 124}, {65, 50, 26, 30, 44, 24, 48}, {65, 153, 50, 17, 65}} {
		var list []points.Point
		var optimum, took time.Duration
		for i, length := range lengths {
			list = append(list, model(1000*i, length)...)
			optimum += time.Duration((length+124)/125)*cost.Request + time.Duration(length)*cost.Register
		}
		for _, r := range steadyRequests(t, pollCycles(t, m, poll.Config{Map: mapOf(t, list), Cost: cost}, 3)) {
			took += cost.Of(r.Range)
		}
		t.Logf("%v: %.3f of the optimum", lengths, took.Seconds()/optimum.Seconds())
		require.LessOrEqual(t, took, optimum*11/10, "%v", lengths)
	}
}

func TestADeviceThatRefusesAReadWithItsHeaderIsCheckedApart(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, rules{maxRead: 10}.byException)
	cycles := pollCycles(t, m, poll.Config{Map: mapOf(t, model(0, 10))}, 6)
	require.Equal(t, []request{read(1, 2, 10), read(1, 0, 2)}, steadyRequests(t, cycles))
	for _, c := range cycles {
		require.True(t, isRight(c.readings[0]))
	}
}

func TestWithoutRemapMovedPointsAreNeitherGoodNorWritten(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, nil)
	c := poll.Config{Unit: 1, Map: mapOf(t, model(0, 3), model(100, 200)), Every: time.Millisecond}
	d := add(t, newPoller(t, poll.Options{}), m.link, c)
	await(t, d, "right", isRight)

	require.NoError(t, m.Holding(1).Set(101, 7))
	result, err := poll.Write(t.Context(), m.link, c, "r300", points.IntValue(1))
	require.Equal(t, poll.WriteNotSent, result.Outcome)
	require.ErrorIs(t, err, poll.ErrMoved)
	require.Empty(t, writes(m.received()))
	awaitCycles(t, d, 2)
	for _, r := range d.Readings(nil) {
		require.Equal(t, r.Point.Address.Offset < 100, r.Quality == poll.Good, r.Point.Name)
	}

	require.NoError(t, m.Holding(1).Set(101, 101))
	await(t, d, "right", isRight)
}

func TestAWriteIsNotVerifiedUnderAChangedHeader(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, nil)
	var written bool
	m.setScript(func(r request) loopback.Response {
		written = written || r.isWrite()
		if written && r.Start.Offset == 0 {
			return loopback.Response{Payload: []byte{3, 4, 9, 9, 9, 9}}
		}
		return loopback.Response{}
	})
	result, err := poll.Write(t.Context(), m.link, poll.Config{Unit: 1, Map: mapOf(t, model(0, 3))}, "r3", points.IntValue(1))
	require.Equal(t, poll.WriteUnknown, result.Outcome)
	require.ErrorIs(t, err, poll.ErrMoved)
}

func TestAnIncompleteMapIsMadeAgainSoonAndAnyAfterAnOutage(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := newMeter(t, linux.Options{ReplyTimeout: time.Minute, MaxBackoff: 20 * time.Millisecond}, nil)
		var latest atomic.Pointer[points.Map]
		latest.Store(mapOf(t, model(0, 1), model(10, 1)))
		p := newPoller(t, poll.Options{})
		d := add(t, p, m.link, poll.Config{
			Map: mapOf(t, model(0, 1)).AsIncomplete("it is starting"), Every: time.Hour,
			Remap: func(context.Context, *points.Map) (*points.Map, error) { return latest.Load(), nil },
		})
		has := func(names ...string) func() bool {
			return func() bool {
				return slices.EqualFunc(d.Readings(nil), names, func(r poll.Reading, name string) bool { return isRight(r) && r.Point.Name == name })
			}
		}
		testrig.Until(t, "the second model is found", has("r2", "r12"))
		nextUpdate(t, p)

		latest.Store(mapOf(t, model(0, 1), model(20, 1)))
		m.Vanish()
		require.NoError(t, m.Return())
		testrig.Until(t, "the third has taken its place", has("r2", "r22"))
		updates := nextUpdate(t, p)
		last := updates[len(updates)-1]
		require.Equal(t, "r12", last.Point.Name)
		require.ErrorIs(t, last.Err, poll.ErrMoved)
	})
}

func TestTheFirstCycleWithANewMapHasATruePeriod(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, nil)
		whole := mapOf(t, at(0, 1))
		d := add(t, newPoller(t, poll.Options{}), m.link, poll.Config{
			Map: mapOf(t, at(0)).AsIncomplete("it is starting"), Every: time.Hour,
			Remap: func(context.Context, *points.Map) (*points.Map, error) { return whole, nil },
		})
		passFakeTime(time.Minute)
		requireShows(t, d, "r0=0 r1=1")
		status := d.Status()
		require.EqualValues(t, 2, status.Cycles)
		require.Less(t, status.Periods[0].Real, time.Minute, "readings age by it")
	})
}
