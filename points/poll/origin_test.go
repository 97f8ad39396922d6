//go:build linux

package poll_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

func TestAnotherMeterStartsItsTotalAndItsFormulasAfresh(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		h := newHouse(t, formulas("double: 2 * {heat/energy}"))
		meter := newFakeSource(t, "energy")
		meter.list[0] = points.Point{Name: "energy", Counter: true, Origin: "11111111"}
		require.NoError(t, meter.set(0, points.IntValue(500)))
		d, err := h.Add(nil, poll.Config{Name: "heat", Source: meter})
		require.NoError(t, err)
		passFakeTime(1500 * time.Millisecond)
		requireShows(t, h.sum, "double=1000")
		before, basis := d.Readings(nil)[0], h.sum.Readings(nil)[0].Basis

		// Its total is near enough to pass for a rise of the old meter's.
		meter.locked(func() { meter.list = []points.Point{{Name: "energy", Counter: true, Origin: "22222222"}} })
		require.NoError(t, meter.set(0, points.IntValue(502)))
		meter.latestSink().PointsChanged()
		passFakeTime(3 * time.Second)
		requireShows(t, d, "energy=502")
		require.Equal(t, before.Resets+1, d.Readings(nil)[0].Resets)
		requireShows(t, h.sum, "double=1004")
		require.NotEqual(t, basis, h.sum.Readings(nil)[0].Basis)
	})
}

func TestNoDefaultStandsInWhileAPointOfAnotherMeterIsYetToBeRead(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		h := newHouse(t, formulas("sure: default({heat/w}, 0)"))
		meter, _ := h.add(t, "heat", 500, time.Second)
		passFakeTime(1500 * time.Millisecond)
		meter.locked(func() { meter.list = []points.Point{{Name: "w", Origin: "22222222"}} })
		meter.latestSink().PointsChanged()
		passFakeTime(50 * time.Millisecond)
		requireShows(t, h.sum, "sure:unreachable")
		passFakeTime(time.Second)
		requireShows(t, h.sum, "sure=500")
	})
}

func TestNoDefaultStandsInForASourceThatHasOnlyStartedAfresh(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		h := newHouse(t, formulas("sure: default({heat/w}, 0)"))
		_, d := h.add(t, "heat", 500, time.Second)
		passFakeTime(time.Second)
		requireShows(t, h.sum, "sure=500")

		h.Remove(d)
		meter := newFakeSource(t)
		meter.read = func(context.Context, []int, *poll.Sink) error {
			time.Sleep(10 * time.Second)
			return errSourceFault
		}
		add(t, h.Poller, nil, poll.Config{Name: "heat", Source: meter, Every: time.Hour})
		passFakeTime(9 * time.Second)
		requireShows(t, h.sum, "sure:unreachable")
		passFakeTime(2 * time.Second)
		requireShows(t, h.sum, "sure=0")
	})
}

func TestADefaultStandsInForASourceThatLosesAllItsPoints(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		h := newHouse(t, formulas("sure: default({heat/w}, 0)"))
		meter, _ := h.add(t, "heat", 500, time.Second)
		passFakeTime(1500 * time.Millisecond)
		meter.locked(func() { meter.list = nil })
		meter.latestSink().PointsChanged()
		passFakeTime(time.Second)
		requireShows(t, h.sum, "sure=0")
	})
}

func TestADefaultStandsInForASourceThatFailsBeforeItHasPoints(t *testing.T) {
	for name, formulaFirst := range map[string]bool{"the formula is first": true, "the source is first": false} {
		t.Run(name, func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				meter := newFakeSource(t)
				meter.read = func(context.Context, []int, *poll.Sink) error {
					time.Sleep(time.Second)
					return errSourceFault
				}
				p, _ := startSource(t, poll.Options{}, poll.Config{Name: "heat", Source: meter, Every: time.Hour})
				if !formulaFirst {
					passFakeTime(2 * time.Second)
				}
				m, err := points.NewMap(formulas("plain: {heat/power}", "sure: default({heat/power}, 7)"))
				require.NoError(t, err)
				sum, err := p.Add(nil, poll.Config{Map: m})
				require.NoError(t, err)
				if formulaFirst {
					passFakeTime(500 * time.Millisecond)
					requireShows(t, sum, "plain:unreachable sure:unreachable")
				}
				passFakeTime(time.Second)
				requireShows(t, sum, "plain:unreachable sure=7")
				require.ErrorIs(t, sum.Readings(nil)[0].Err, errSourceFault)
			})
		})
	}
}
