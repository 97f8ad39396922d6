//go:build linux

package poll_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
)

func slow(request) loopback.Response { return loopback.Response{Delay: 3 * time.Millisecond} }

// countNext counts each of the next n requests that a meter receives.
func countNext(t *testing.T, m *meter, n int) map[request]int {
	m.received()
	var log []request
	testrig.Until(t, "the requests have come", func() bool {
		log = append(log, m.received()...)
		return len(log) >= n
	})
	counts := map[request]int{}
	for _, r := range log[:n] {
		counts[r]++
	}
	return counts
}

func read(unit uint8, offset, count int) request {
	return request{unit, 3, points.Range{Start: holding(offset), Count: count}}
}

func every(period time.Duration, list []points.Point) []points.Point {
	for i := range list {
		list[i].Every = period
	}
	return list
}

func TestEveryBlockIsReadEquallyOftenOnAFullBus(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		for _, period := range []time.Duration{5 * time.Millisecond, poll.BackToBack} {
			m := newMeter(t, linux.Options{Protocol: modbus.RTU{}, ReplyTimeout: time.Minute}, slow)
			p := newPoller(t, poll.Options{})
			var d *poll.Device
			for unit := range uint8(3) {
				d = add(t, p, m.link, poll.Config{Unit: unit + 1, Map: mapOf(t, at(run(0, 6, 1000)...)), Every: period})
			}
			awaitCycles(t, d, 2)
			counts := slices.Collect(maps.Values(countNext(t, m, 18*15)))
			require.Len(t, counts, 18)
			require.GreaterOrEqual(t, slices.Min(counts), 14, "%v", counts)
			require.LessOrEqual(t, slices.Max(counts), 16, "%v", counts)
			if status := d.Status(); period > 0 {
				require.Greater(t, status.Load, 10.0)
				require.Equal(t, period, status.Periods[0].Asked)
				require.Greater(t, status.Periods[0].Real, 10*period)
			}
			p.Close()
		}
	})
}

func TestPeriodsStretchInProportion(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, slow)
		p := newPoller(t, poll.Options{})
		add(t, p, m.link, poll.Config{Unit: 1, Map: mapOf(t, every(time.Millisecond, at(0)), every(4*time.Millisecond, at(1000, 2000)))})
		awaitCycles(t, add(t, p, m.link, poll.Config{Unit: 2, Map: mapOf(t, at(0)), Every: 2 * time.Millisecond}), 2)
		counts := countNext(t, m, 240)
		for r, want := range map[request]int{read(1, 0, 1): 120, read(2, 0, 1): 60, read(1, 1000, 1): 30, read(1, 2000, 1): 30} {
			require.InDelta(t, want, counts[r], 3, "%v", counts)
		}
	})
}

func TestPointsThatAreDueTogetherShareARead(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, nil)
	cycles := pollCycles(t, m, poll.Config{Map: mapOf(t, at(0, 1), every(time.Hour, at(2, 3)))}, 3)
	require.Equal(t, []request{read(1, 0, 4), read(1, 0, 2), read(1, 0, 2)}, slices.Concat(cycles[0].requests, cycles[1].requests, cycles[2].requests))
	require.Len(t, cycles[0].readings, 4)
	require.Len(t, cycles[2].readings, 2)
}

func TestBackToBackLeavesRoomForOtherPeriods(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, slow)
		add(t, newPoller(t, poll.Options{}), m.link, poll.Config{Map: mapOf(t, at(0), every(30*time.Millisecond, at(1000))), Every: poll.BackToBack})
		counts := countNext(t, m, 100)
		require.GreaterOrEqual(t, counts[read(1, 1000, 1)], 5)
		require.GreaterOrEqual(t, counts[read(1, 0, 1)], 5)
	})
}

func TestBackToBackIsNotStarvedByPeriodsThatFillTheLink(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, slow)
		d := add(t, newPoller(t, poll.Options{}), m.link, poll.Config{Map: mapOf(t, at(0), every(time.Millisecond, at(1000))), Every: poll.BackToBack})
		awaitCycles(t, d, 12)
	})
}

func TestAPeriodIsNeverCutShort(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := newMeter(t, linux.Options{}, nil)
		start := time.Now()
		awaitCycles(t, add(t, newPoller(t, poll.Options{}), m.link, poll.Config{Map: mapOf(t, at(0)), Every: 50 * time.Millisecond}), 5)
		require.GreaterOrEqual(t, time.Since(start), 200*time.Millisecond)
	})
}

func TestAnAbsentUnitLeavesTheBusToTheOthersAndIsFoundWhenItReturns(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		o := linux.Options{Protocol: modbus.RTU{}, ReplyTimeout: 100 * time.Millisecond, ProbeEvery: 500 * time.Millisecond}
		m := newMeter(t, o, func(r request) loopback.Response { return loopback.Response{Silent: r.unit == 2} })
		p, blocks := newPoller(t, poll.Options{}), mapOf(t, at(run(0, 6, 1000)...))
		absent := add(t, p, m.link, poll.Config{Unit: 2, Map: blocks, Every: poll.BackToBack})
		present := add(t, p, m.link, poll.Config{Unit: 1, Map: blocks, Every: poll.BackToBack})
		awaitCycles(t, absent, 2)
		await(t, absent, "unreachable", isUnreachable)
		await(t, present, "right", isRight)
		var wasted int
		for r, n := range countNext(t, m, 100) {
			wasted += n * int(r.unit-1)
		}
		require.Less(t, wasted, 20)
		m.setScript(nil)
		await(t, absent, "right", isRight)
	})
}
