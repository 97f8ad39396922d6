//go:build linux

package history

import (
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site"
)

func TestRecordsAreOnTheClockAndHaveOnlyNewReadings(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, Config{Every: 30 * time.Second})
		vacant := stopwatch(points.Point{Name: "power"}, points.Point{Name: "energy", Every: time.Minute})
		vacant.value = func(int) points.Value { return points.IntValue(0) }
		r.devices = []site.DeviceConfig{device("flat", vacant, time.Second), device("slow", stopwatch(points.Point{Name: "s"}), 2*time.Minute)}
		time.Sleep(7 * time.Second)
		r.runFor(2 * time.Minute)
		assert.ElementsMatch(t, []string{
			"00:00:30 flat power=0 energy=0", "00:00:30 slow s=7",
			"00:01:00 flat power=0 energy=0",
			"00:01:30 flat power=0",
			"00:02:00 flat power=0 energy=0", "00:02:00 slow s=120",
		}, transcript(r.records()))
	})
}

func TestARecordWaitsForAPollThatIsDueButNotForEver(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, Config{Every: time.Minute})
		slow, stuck := stopwatch(points.Point{Name: "s"}), stopwatch(points.Point{Name: "s"})
		slow.takes, stuck.takes = 5*time.Second, 40*time.Second
		r.devices = append(r.devices, device("slow", slow, time.Minute), device("stuck", stuck, time.Minute))
		r.runFor(time.Minute + 35*time.Second)
		assert.Equal(t, []string{"00:01:00 a s=60", "00:01:00 slow s=65", "00:01:00 stuck s=40"}, transcript(r.records()))
	})
}

func TestEachCycleHasARecord(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, Config{Every: EachCycle})
		steady := &meter{points: []points.Point{{Name: "s"}}, takes: 30 * time.Millisecond, value: func(int) points.Value { return points.IntValue(1) }}
		r.devices = []site.DeviceConfig{device("a", steady, 700*time.Millisecond)}
		r.runFor(2 * time.Second)
		assert.Equal(t, []string{"00:00:00.03 a s=1", "00:00:00.73 a s=1", "00:00:01.43 a s=1"}, transcript(r.records()))
	})
}

func TestOnlyAGoodReadingHasAValue(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, Config{})
		m := stopwatch(points.Point{Name: "power"}, points.Point{Name: "tank"})
		m.value = func(point int) points.Value { return []points.Value{points.IntValue(2893), {}}[point] }
		r.devices = []site.DeviceConfig{device("grid", m, time.Second)}
		r.start()
		time.Sleep(20 * time.Second)
		m.silent.Store(true)
		time.Sleep(11 * time.Second)
		r.stop()
		text, err := json.Marshal(r.records())
		require.NoError(t, err)
		assert.Equal(t, `[{"time":"2000-01-01T00:00:15Z","device":"grid","values":{"power":2893},"quality":{"tank":"invalid"}},`+
			`{"time":"2000-01-01T00:00:30Z","device":"grid","values":{},"quality":{"power":"unreachable","tank":"unreachable"}}]`, string(text))
	})
}

func TestACounterSaysWhenItWasReadAndWhereItStartsAfresh(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, Config{Every: time.Minute})
		var base atomic.Int64
		base.Store(500000)
		m := stopwatch(points.Point{Name: "total", Counter: true})
		m.value = func(int) points.Value { return points.IntValue(base.Load() + secondOfDay(time.Now())) }
		r.devices = []site.DeviceConfig{
			device("changed", m, time.Second),
			device("rare", stopwatch(points.Point{Name: "total", Counter: true}), time.Hour),
		}
		r.start()
		time.Sleep(130 * time.Second)
		base.Store(0) // which the poller has accepted by the next record
		time.Sleep(111 * time.Second)
		r.stop()
		assert.ElementsMatch(t, []string{
			"00:01:00 changed total=500060(first)", "00:01:00 rare total=0(first)(-1m0s)",
			"00:02:00 changed total=500120",
			"00:03:00 changed total=180(reset)",
			"00:04:00 changed total=240",
		}, transcript(r.records()))
	})
}

func TestANewHistoryLeavesOutWhatWasReadLongBeforeIt(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, Config{})
		r.devices = []site.DeviceConfig{device("a", stopwatch(points.Point{Name: "s"}, points.Point{Name: "hourly", Every: time.Hour}), time.Second)}
		r.start()
		time.Sleep(20 * time.Second)
		r.config.Keep = time.Hour
		require.NoError(t, r.site.Apply(t.Context(), site.Config{Devices: r.devices, Outputs: []site.Output{New(r.config)}}))
		time.Sleep(11 * time.Second)
		r.stop()
		assert.Equal(t, []string{"00:00:15 a s=15 hourly=0", "00:00:30 a s=30"}, transcript(r.records()))
	})
}

func TestOldRecordsKeepTheirPointsWhenAMapChanges(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, Config{})
		r.runFor(15 * time.Second)
		r.devices = []site.DeviceConfig{device("a", stopwatch(points.Point{Name: "new"}, points.Point{Name: "s"}), time.Second)}
		r.runFor(15 * time.Second)
		assert.Equal(t, []string{"00:00:15 a s=15", "00:00:30 a new=30 s=30"}, transcript(r.records()))
	})
}

func TestAClockThatIsPutBackOverwritesNothing(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, Config{})
		midnight := time.Now().UTC()
		r.start()
		time.Sleep(39500 * time.Millisecond)
		r.shift.Store(int64(-30 * time.Second))
		time.Sleep(36500 * time.Millisecond)
		r.stop()
		// And again over a restart, which is a step that nobody sees.
		r.shift.Store(int64(-60 * time.Second))
		r.runFor(15 * time.Second)
		assert.Equal(t, []string{
			"00:00:15 a s=15", "00:00:15.001 a s=45", "00:00:30 a s=30", "00:00:30.001 a s=60", "00:00:30.002 a s=90", "00:00:45 a s=75",
		}, transcript(r.records()))

		reader, err := Open(r.config.File)
		require.NoError(t, err)
		defer reader.Close()
		steps, err := reader.ClockSteps()
		require.NoError(t, err)
		require.Len(t, steps, 1)
		assert.Equal(t, midnight, steps[0].Since)
		assert.WithinDuration(t, midnight.Add(40*time.Second), steps[0].Until, time.Second)
		assert.Equal(t, -30*time.Second, steps[0].Size)
	})
}

func TestAStepAfterADayCastsNoDoubtOnThatDay(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		var shift time.Duration
		c := newClock(func(t time.Time) time.Time { return t.Add(shift) })
		time.Sleep(25 * time.Hour)
		shift = -time.Hour
		now, step := c.look()
		assert.Equal(t, ClockStep{Since: now.wall, Until: now.wall.Add(time.Hour), Size: -time.Hour}, step)
	})
}

// A suspend stops the monotonic clock, so it looks like a step of the time of day.
func TestNoReadingIsRecordedOnTheOtherSideOfASuspend(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, Config{})
		r.devices = []site.DeviceConfig{device("a", stopwatch(points.Point{Name: "total", Counter: true}), 20*time.Second)}
		r.start()
		time.Sleep(25500 * time.Millisecond)
		r.shift.Store(int64(8 * time.Hour))
		time.Sleep(21 * time.Second)
		r.stop()
		assert.Equal(t, []string{"00:00:15 a total=0(first)", "08:00:45 a total=40"}, transcript(r.records()))
	})
}

func TestARecordDoesNotWaitThroughASuspend(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, Config{Every: time.Minute})
		slow := stopwatch(points.Point{Name: "s"})
		slow.takes = 5 * time.Second
		r.devices = []site.DeviceConfig{device("a", slow, time.Minute)}
		r.start()
		time.Sleep(62 * time.Second) // the record waits for the poll
		r.shift.Store(int64(8 * time.Hour))
		time.Sleep(65 * time.Second)
		r.stop()
		assert.Equal(t, []string{"08:02:00 a s=125"}, transcript(r.records()))
	})
}

func TestASmallStepOfTheClockCostsNoRecord(t *testing.T) {
	for step, want := range map[time.Duration]string{2 * time.Second: "00:15:00 a s=", -2 * time.Second: "00:15:00 a s=902"} {
		t.Run(step.String(), func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				r := newRig(t, Config{Every: 15 * time.Minute})
				r.start()
				time.Sleep(15*time.Minute - time.Second/2)
				r.shift.Store(int64(step))
				time.Sleep(time.Minute)
				r.stop()
				lines := transcript(r.records())
				require.Len(t, lines, 1)
				assert.Contains(t, lines[0], want)
			})
		})
	}
}

func TestANewMapRepeatsNoReadingAndHidesNoReset(t *testing.T) {
	start := time.Unix(0, 0)
	read := func(at time.Duration, resets uint32) []poll.Reading { // each with points of its own
		return []poll.Reading{
			{Point: &points.Point{Name: "hourly"}, Time: start.Add(time.Second), Quality: poll.Good, Value: points.IntValue(1)},
			{Point: &points.Point{Name: "total", Counter: true}, Time: start.Add(at), Quality: poll.Good, Value: points.IntValue(2), Resets: resets},
		}
	}
	readings := read(time.Minute, 0)
	old := newTrack("a", readings, start)
	old.appendData(nil, readings, start.Add(time.Minute))
	readings = read(time.Hour, 1)
	renewed := newTrack("a", readings, start)
	renewed.goOnFrom(old)
	data, _ := renewed.appendData(nil, readings, start.Add(time.Hour))
	assert.JSONEq(t, `[null,{"value":2,"mark":"reset"}]`, string(data))
}

func TestAFormulaIsRecordedFromTheReadingsOfItsTick(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		f, err := points.ParseFormula("{a/s} + {rare/s}", nil)
		require.NoError(t, err)
		m, err := points.NewMap([]points.Point{{Name: "sum", NoAddress: true, Formula: f}})
		require.NoError(t, err)
		slow := stopwatch(points.Point{Name: "s"})
		slow.takes = 2 * time.Second
		r := newRig(t, Config{Every: time.Minute})
		r.devices = []site.DeviceConfig{
			{Name: "house", Poll: poll.Config{Map: m}},
			device("a", slow, time.Minute),
			device("rare", stopwatch(points.Point{Name: "s"}), time.Hour), // so the sum's time stays
		}
		r.runFor(2*time.Minute + 5*time.Second)
		lines := slices.DeleteFunc(transcript(r.records()), func(line string) bool { return !strings.Contains(line, "house") })
		assert.Equal(t, []string{"00:01:00 house sum=62", "00:02:00 house sum=122"}, lines)
		for _, record := range r.records() {
			if record.Layout.Device == "house" {
				assert.InDelta(t, 3600, record.Layout.Points[0].Every, 0, "the period of its slowest input")
			}
		}
	})
}

func TestALayoutTellsWhenTheRatioBehindASumHasChanged(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		total := func(text string, ct int64) points.Point {
			f, err := points.ParseFormula(text, map[string]points.Value{"ct": points.IntValue(ct)})
			require.NoError(t, err)
			return points.Point{Name: "total", NoAddress: true, Formula: f, Counter: true}
		}
		m, err := points.NewMap([]points.Point{total("{a/total}", 0)})
		require.NoError(t, err)
		r := newRig(t, Config{Every: time.Minute})
		for _, ct := range []int64{40, 40, 41} {
			meter := stopwatch(points.Point{Name: "s"}, total("s * ct", ct))
			r.devices = []site.DeviceConfig{{Name: "house", Poll: poll.Config{Map: m}}, device("a", meter, time.Second)}
			r.runFor(time.Minute)
		}
		var bases []uint64
		for _, record := range r.records() {
			if record.Layout.Device == "house" {
				bases = append(bases, record.Layout.Points[0].Basis)
			}
		}
		require.Len(t, bases, 3)
		assert.Equal(t, bases[0], bases[1])
		assert.NotEqual(t, bases[1], bases[2])
	})
}
