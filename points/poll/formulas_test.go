//go:build linux

package poll_test

import (
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
)

func parsed(text string) *points.Formula {
	f, err := points.ParseFormula(text, nil)
	if err != nil {
		panic(err)
	}
	return f
}

// formulas returns a point with no address for each "name: formula". A name that begins
// with _ is hidden.
func formulas(rows ...string) (list []points.Point) {
	for _, row := range rows {
		name, text, _ := strings.Cut(row, ": ")
		p := points.Point{Name: name, NoAddress: true, Formula: parsed(text)}
		if name[0] == '_' {
			p.Access = points.Hidden
		}
		list = append(list, p)
	}
	return list
}

func hidden(list []points.Point) []points.Point {
	for i := range list {
		list[i].Access = points.Hidden
	}
	return list
}

// holds answers each read with what a function gives for the n-th request, counted from 0.
func holds(value func(n, offset int) int) func(request) loopback.Response {
	n := -1
	return func(r request) loopback.Response {
		n++
		reply := []byte{r.function, byte(2 * r.Count)}
		for offset := int(r.Start.Offset); offset < r.End(); offset++ {
			reply = binary.BigEndian.AppendUint16(reply, uint16(value(n, offset)))
		}
		return loopback.Response{Payload: reply}
	}
}

func TestWhatMakersDoToAValue(t *testing.T) {
	tenths := points.FloatValue(0.1)
	for _, c := range []struct {
		registers map[int]int
		point     points.Point // at the lowest of them
		formula   string
		want      string
	}{
		{map[int]int{78: 1774, 80: 0}, points.Point{Multiplier: tenths}, "x + r80 * 6553.6", "177.4"},
		{map[int]int{1: 738, 900: 68}, points.Point{}, "r900 * 1000 + x", "68738"},
		{map[int]int{1: 4567, 2: 123}, points.Point{}, "r2 * 10000 + x", "1234567"},
		{map[int]int{1: 0x8005}, points.Point{}, "if(x >= 0x8000, 0x8000 - x, x)", "-5"},
		{map[int]int{1: 2, 40: 1}, points.Point{Multiplier: tenths}, "if(r40 == 1, -x, x)", "-0.2"},
		{map[int]int{1: 0x12, 2: 0xabcd, 500: 2}, points.Point{Type: points.Uint32}, "x * pow(10, r500)", "122362900"},
		{map[int]int{1: 1, 2: 2, 3: 3}, points.Point{}, "(x * 65536 + r2) * 65536 + r3", "4295098371"},
	} {
		offsets := slices.Sorted(maps.Keys(c.registers))
		c.point.Name, c.point.Address, c.point.Formula = "v", holding(offsets[0]), parsed(c.formula)
		m := newMeter(t, linux.Options{}, holds(func(_, offset int) int { return c.registers[offset] }))
		for _, cycle := range pollCycles(t, m, poll.Config{Map: mapOf(t, []points.Point{c.point}, hidden(at(offsets[1:]...)))}, 3) {
			assert.Equal(t, "v="+c.want, inShort(cycle.readings), c.formula)
		}
	}
}

// counting is a device whose total rises by a step at each request. Its parts, each below 1000,
// are at some offsets, lowest first.
func counting(step int, offsets ...int) func(request) loopback.Response {
	return holds(func(n, offset int) int {
		total := 998_000 + n*step
		for _, at := range offsets {
			if at == offset {
				return total % 1000
			}
			total /= 1000
		}
		return 0
	})
}

// A torn total is one that the device never had, or that is out of order.
func TestACounterInPartsIsNeverTorn(t *testing.T) {
	for name, c := range map[string]struct {
		offsets  []int
		own      []string
		receiver []string // of another device
	}{
		"low first":      {[]int{0, 300, 301}, []string{"total: (r301 * 1000 + r300) * 1000 + r0"}, nil},
		"high first":     {[]int{600, 1, 0}, []string{"total: (r0 * 1000 + r1) * 1000 + r600"}, nil},
		"low in between": {[]int{300, 0, 600}, []string{"total: (r600 * 1000 + r0) * 1000 + r300"}, nil},
		"by steps":       {[]int{300, 600, 0}, []string{"_upper: r0 * 1000 + r600", "_scaled: _upper * 1000", "total: _scaled + r300"}, nil},
		"elsewhere":      {[]int{0, 300, 301}, nil, []string{"total: ({m/r301} * 1000 + {m/r300}) * 1000 + {m/r0}"}},
		"elsewhere, by steps": {
			[]int{600, 0, 1},
			[]string{"_upper: r1 * 1000 + r0"},
			[]string{"_scaled: {m/_upper} * 1000", "total: _scaled + {m/r600}"},
		},
		"joined elsewhere, by steps": {
			[]int{600, 0, 1},
			nil,
			[]string{"_upper: {m/r1} * 1000 + {m/r0}", "total: _upper * 1000 + {m/r600}"},
		},
		"scaled elsewhere, by a row": {
			[]int{600, 0, 1},
			nil,
			[]string{"_k: 1000", "_high: {m/r1} * _k * _k", "_middle: {m/r0} * _k", "total: _high + _middle + {m/r600}"},
		},
	} {
		for _, step := range []int{7, 130, 333, 499, 999, 1001} {
			t.Run(fmt.Sprint(name, " ", step), func(t *testing.T) {
				testrig.OnVirtualTime(t, func(t *testing.T) {
					m, p := newMeter(t, linux.Options{}, counting(step, c.offsets...)), newPoller(t, poll.Options{})
					d := add(t, p, m.link, poll.Config{Name: "m", Map: mapOf(t, hidden(at(c.offsets...)), formulas(c.own...))})
					if c.receiver != nil {
						d = add(t, p, nil, poll.Config{Map: mapOf(t, formulas(c.receiver...))})
					}
					passFakeTime(500 * time.Millisecond)
					good, before := 0, len(m.received())
					for range 100 {
						passFakeTime(time.Second)
						after := before + len(m.received())
						if r := d.Readings(nil)[0]; r.Quality == poll.Good {
							total, _ := r.Value.Int64()
							n := (int(total) - 998_000) / step
							require.True(t, (int(total)-998_000)%step == 0 && before <= n && n < after, "%d in requests %d to %d", total, before, after)
							good++
						} else {
							require.Equal(t, poll.Invalid, r.Quality)
							require.ErrorContains(t, r.Err, "they changed each time")
						}
						before = after
					}
					if step <= 130 {
						require.Equal(t, 100, good)
					}
				})
			})
		}
	}
}

func TestInputsAreReadAgainOnlyIfTheyCameApart(t *testing.T) {
	requests := func(list ...[]points.Point) string {
		m := newMeter(t, linux.Options{}, nil)
		var reads []string
		for _, r := range steadyRequests(t, pollCycles(t, m, poll.Config{Map: mapOf(t, list...), Limits: &points.Limits{MaxRead: 3}}, 5)) {
			reads = append(reads, r.String())
		}
		slices.Sort(reads)
		return strings.Join(reads, " ")
	}
	require.Equal(t, "holding:0-1 holding:2-4", requests(at(0, 1, 2, 3, 4), formulas("f: r2 * 10 + r4", "g: r0 * 2")))

	m := newMeter(t, linux.Options{}, nil)
	cycles := pollCycles(t, m, poll.Config{Map: mapOf(t, at(0, 1, 2, 300), formulas("f: r1 * 10 + r300", "g: f + r1"))}, 1)
	require.Equal(t, "[holding:0-2 holding:300 holding:1]", fmt.Sprint(cycles[0].requests))
}

func TestAProductOfInputsThatNeverRestIsGood(t *testing.T) {
	m := newMeter(t, linux.Options{}, holds(func(n, offset int) int { return 1000 + offset + n }))
	list := formulas("product: r0 * r300", "difference: r300 - r0", "parts: r300 * 1000 + r0", "excused: default(r300 * 1000 + r0, 0)")
	for _, c := range pollCycles(t, m, poll.Config{Map: mapOf(t, hidden(at(0, 300)), list)}, 3) {
		require.Regexp(t, `^product=\d+ difference=(299|301) parts:invalid excused:invalid$`, inShort(c.readings))
	}
}

func TestAResultHasTheWorstQualityOfItsInputs(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := newMeter(t, linux.Options{}, func(r request) loopback.Response {
			if r.touches(2) {
				return exception(r, modbus.IllegalDataAddress)
			}
			return loopback.Response{}
		})
		inputs := hidden(at(1, 2, 3))
		inputs[2].Invalid = []points.Value{points.IntValue(3)}
		list := formulas("a: r1 + r3", "b: r3 + r2", "c: default(r2, 5) + r3", "d: default(b, 7)", "e: 1 / (r1 - 1)", "f: r1 * 2")
		d := add(t, newPoller(t, poll.Options{}), m.link, poll.Config{Map: mapOf(t, inputs, list)})
		passFakeTime(500 * time.Millisecond)
		requireShows(t, d, "a:invalid b:refused c:invalid d=7 e:invalid f=2")
		require.EqualError(t, d.Readings(nil)[0].Err, `its input "r3" has no reading`)
		require.ErrorIs(t, d.Readings(nil)[1].Err, modbus.IllegalDataAddress)
		_, err := d.Reading("r1")
		require.ErrorContains(t, err, "hidden")

		m.setScript(func(request) loopback.Response { return loopback.Response{Silent: true} })
		passFakeTime(10 * time.Second)
		requireShows(t, d, "a:unreachable b:unreachable c:unreachable d=7 e:unreachable f:unreachable")
	})
}

func TestBoundsAndCountingAreForTheResult(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := newMeter(t, linux.Options{}, counting(400, 0, 1, 2))
		list := []points.Point{
			{Name: "total", Address: holding(0), Formula: parsed("x + r1 * 1000 + r2 * 1e6"), Counter: true, Unit: "Wh"},
			{Name: "inside", Address: holding(0), Formula: parsed("1"), Min: points.IntValue(0), Max: points.IntValue(1)},
			{Name: "outside", Address: holding(0), Formula: parsed("x + 5000"), Min: points.IntValue(0), Max: points.IntValue(1000)},
		}
		d := add(t, newPoller(t, poll.Options{}), m.link, poll.Config{Map: mapOf(t, list, hidden(at(1, 2))), Every: 10 * time.Second})
		passFakeTime(time.Second)
		for n := range 10 {
			requireShows(t, d, fmt.Sprintf("total=%d inside=1 outside:invalid", 998_000+400*n))
			passFakeTime(10 * time.Second)
		}
		m.setScript(counting(0, 0, 1, 2))
		passFakeTime(10 * time.Second)
		require.ErrorContains(t, d.Readings(nil)[0].Err, "the total fell")
	})
}

func TestAnInputIsReadWheneverItsFormulaIs(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := newMeter(t, linux.Options{}, nil)
		list := slices.Concat(at(0), every(time.Hour, at(200)), hidden(at(400)), at(600), every(time.Minute, at(800)),
			formulas("quick: r0 + r200", "slow: r800 * 2", "unwanted: r600"), every(30*time.Second, formulas("half: r400")))
		only := func(p *points.Point) bool { return !slices.Contains([]string{"r0", "r600", "unwanted"}, p.Name) }
		d := add(t, newPoller(t, poll.Options{}), m.link, poll.Config{Map: mapOf(t, list), Only: only})
		passFakeTime(59*time.Second + 500*time.Millisecond)
		requireShows(t, d, "r200=200 r800=800 quick=200 slow=1600 half=400")
		reads := map[int]int{}
		for _, r := range m.received() {
			reads[int(r.Start.Offset)]++
		}
		require.Equal(t, map[int]int{0: 120, 200: 60, 400: 2, 800: 1}, reads)
		slow, err := d.Reading("slow")
		require.NoError(t, err)
		require.Equal(t, time.Minute, slow.Period)
	})
}

func TestASlowFormulaFollowsAQuickInputDownAndUp(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		f := newFakeSource(t, "a")
		f.list = append(f.list, every(time.Hour, formulas("f: a + 1"))...)
		_, d := startSource(t, poll.Options{}, poll.Config{Source: f})
		requireShows(t, d, "a=1 f=2")
		require.NoError(t, f.set(0, points.Value{}))
		passFakeTime(time.Second)
		requireShows(t, d, "a:invalid f:invalid")
		require.NoError(t, f.set(0, points.IntValue(5)))
		passFakeTime(2 * time.Second)
		requireShows(t, d, "a=5 f=6")
	})
}

// house has the sources grid and pv, each with a point w, and a device with formulas on them.
type house struct {
	*poll.Poller
	sum *poll.Device
}

func newHouse(t *testing.T, list []points.Point) house {
	p := newPoller(t, poll.Options{})
	return house{p, add(t, p, nil, poll.Config{Name: "house", Map: mapOf(t, list), Every: time.Hour})}
}

func (h house) add(t *testing.T, name string, w int64, every time.Duration) (*fakeSource, *poll.Device) {
	f := newFakeSource(t, "w")
	f.values[0] = points.IntValue(w)
	return f, add(t, h.Poller, nil, poll.Config{Name: name, Source: f, Every: every})
}

func TestAFormulaFollowsOtherDevices(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		h := newHouse(t, formulas("load: {grid/w} + {PV/W}", "sure: {grid/w} + default({pv/w}, 0)"))
		grid, _ := h.add(t, "Grid", 100, time.Second)
		passFakeTime(time.Minute)
		requireShows(t, h.sum, "load:unreachable sure:unreachable") // nothing says yet that the inverter is asleep

		h.Absent("pv", errSourceFault)
		passFakeTime(50 * time.Millisecond)
		requireShows(t, h.sum, "load:unreachable sure=100")
		require.EqualError(t, h.sum.Readings(nil)[0].Err, `its input "PV/W": no answer`)

		start := time.Now()
		pv, inverter := h.add(t, "pv", 20, time.Minute)
		require.NoError(t, grid.set(0, points.IntValue(300)))
		passFakeTime(5 * time.Second)
		requireShows(t, h.sum, "load=320 sure=320")
		require.WithinDuration(t, start, h.sum.Readings(nil)[0].Time, 0, "that of the oldest input")

		pv.locked(func() { pv.read = stayInRead })
		passFakeTime(2 * time.Minute)
		requireShows(t, h.sum, "load:unreachable sure=300")

		h.Remove(inverter) // as at a reload, which is no reason for a default
		passFakeTime(50 * time.Millisecond)
		requireShows(t, h.sum, "load:unreachable sure:unreachable")
		h.add(t, "pv", 40, time.Minute)
		passFakeTime(50 * time.Millisecond)
		requireShows(t, h.sum, "load=340 sure=340")

		h.add(t, "PV", 50, time.Second)
		passFakeTime(2 * time.Minute)
		require.ErrorContains(t, h.sum.Readings(nil)[1].Err, "several devices have that name")
		h.Remove(h.sum)
		requireShows(t, h.sum, "load:unreachable sure:unreachable")
	})
}

func TestADefaultHidesAPointThatHasGoneButNoWrongName(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		h := newHouse(t, formulas("right: default({roof/pv/w}, 0)", "wrong: default({roof/pv/watts}, 0)"))
		h.add(t, "roof", 1, time.Second)
		pv, _ := h.add(t, "roof/pv", 20, time.Second)
		passFakeTime(time.Second)
		requireShows(t, h.sum, "right=20 wrong:unreachable")
		require.ErrorContains(t, h.sum.Readings(nil)[1].Err, `no point "watts"`)

		pv.locked(func() { pv.list = []points.Point{{Name: "state"}} })
		pv.latestSink().PointsChanged()
		passFakeTime(time.Second)
		requireShows(t, h.sum, "right=0 wrong:unreachable")
	})
}

func TestASumStartsAfreshWithAnyOfItsTotals(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		list := formulas("_both: {a/w} + default({b/w}, 0)", "sum: _both")
		list[1].Counter = true
		h := newHouse(t, list)
		a, _ := h.add(t, "a", 1000, time.Second)
		b, second := h.add(t, "b", 5, time.Second)
		step := func(want string, resets uint32) {
			t.Helper()
			passFakeTime(2 * time.Second)
			requireShows(t, h.sum, want)
			require.Equal(t, resets, h.sum.Readings(nil)[0].Resets)
		}
		step("sum=1005", 0)
		require.NoError(t, a.set(0, points.IntValue(1001)))
		step("sum=1006", 0)
		require.NoError(t, b.set(0, points.Value{}))
		step("sum=1001", 1)
		require.NoError(t, b.set(0, points.IntValue(5))) // whose return is no consumption
		step("sum=1006", 2)
		h.Remove(second)
		_, third := h.add(t, "b", 9, time.Second) // as after a reload that changed only its link
		step("sum=1010", 2)
		h.Remove(third)
		scaled := newFakeSource(t, "raw")
		scaled.list = append(scaled.list, formulas("w: raw * 10")...)
		add(t, h.Poller, nil, poll.Config{Name: "b", Source: scaled})
		step("sum=1011", 3)
	})
}

func TestCheckFormulas(t *testing.T) {
	notR2 := func(p *points.Point) bool { return p.Name != "r2" }
	others := []poll.Config{
		{Name: "Meter", Map: mapOf(t, at(1, 2), hidden(at(3)), []points.Point{{Name: "serial", Type: points.String, Length: 1}}), Only: notR2},
		{Name: "later"},
		{Name: "loop", Map: mapOf(t, formulas("a: b", "b: default({own/f}, 0)"))},
	}
	for text, want := range map[string]string{
		"{meter/r1} + {later/any} + {own/g}": "",
		"{meter/r3}":                         "",
		"{metre/r1}":                         `"metre/r1" is no point of its own map, nor DEVICE/POINT for any device`,
		"{meter/r9}":                         `device "Meter": the map has no point "r9"`,
		"{meter/r2}":                         `device "Meter": point "r2" is not among those that its device polls`,
		"{meter/serial}":                     `device "Meter": point "serial" is a string, and no number`,
		"{loop/a}":                           `it depends on itself, by way of "own/f"`,
	} {
		got := ""
		for _, fault := range poll.CheckFormulas(append([]poll.Config{{Name: "own", Map: mapOf(t, formulas("f: "+text, "g: 1"))}}, others...)) {
			got += fault.Err.Error()
		}
		assert.Equal(t, want, got)
	}
}

func TestASteadyPollWithFormulasAllocatesNothing(t *testing.T) {
	inputs := hidden(at(1, 2, 900))
	inputs[1].Invalid = []points.Value{points.IntValue(2)}
	own := formulas("split: (r900 * 65536 + r1) / 7", "total: split * pow(10, r1)", "lacking: r2 + r1", "undefined: 1 / (r1 - 1)")
	own[1].Counter = true
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		p := newPoller(t, poll.Options{})
		add(t, p, quietLink(t, b), poll.Config{Name: "m", Map: mapOf(t, inputs, own), Every: time.Millisecond})
		d := add(t, p, nil, poll.Config{Map: mapOf(t, formulas("sum: {m/total} + {m/r900} + default({m/r2}, 1)", "lacking: {m/lacking}"))})
		var all []poll.Reading
		var latest time.Time
		next := func() {
			for all = d.Readings(all[:0]); all[0].Quality != poll.Good || all[0].Time.Equal(latest); all = d.Readings(all[:0]) {
				time.Sleep(time.Millisecond)
			}
			latest = all[0].Time
		}
		testrig.Until(t, "the sum is good", func() bool { return d.Readings(nil)[0].Quality == poll.Good })
		next()
		testalloc.None(t, 10, "a cycle", next)
		require.Equal(t, poll.Invalid, all[1].Quality)
	})
}

// BenchmarkFormulas gives the time that one cycle takes for each formula.
func BenchmarkFormulas(b *testing.B) {
	for _, shape := range []struct{ name, formula string }{{"apart", "r%[2]d * 40 / 3"}, {"chained", "f%[1]d + r%[2]d / 10"}} {
		for _, n := range []int{100, 1000, 10000} {
			b.Run(fmt.Sprint(shape.name, "/", n), func(b *testing.B) {
				rows := []string{"f0: 0"}
				for i := 1; i <= n; i++ {
					rows = append(rows, fmt.Sprintf("f%d: ", i)+fmt.Sprintf(shape.formula, i-1, i))
				}
				p := newPoller(b, poll.Options{EveryReading: true})
				add(b, p, newMeter(b, linux.Options{}, nil).link, poll.Config{Map: mapOf(b, hidden(at(run(1, n, 1)...)), formulas(rows...)), Every: poll.BackToBack})
				next, stop := iter.Pull2(p.Updates(b.Context()))
				defer stop()
				next()
				for b.Loop() {
					_, readings, _ := next()
					require.Equal(b, poll.Good, readings[n].Quality)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/formula")
			})
		}
	}
}

// rising adds a source with a total, and returns a function that raises it.
func (h house) rising(t *testing.T, name string, counter bool, every time.Duration) (rise func(by int64)) {
	f, total := newFakeSource(t, "w"), int64(100)
	f.list[0].Unit, f.list[0].Counter = "kWh", counter
	f.values[0] = points.IntValue(total)
	add(t, h.Poller, nil, poll.Config{Name: name, Source: f, Every: every})
	return func(by int64) {
		total += by
		require.NoError(t, f.set(0, points.IntValue(total)))
	}
}

// Each meter's rise is that of a quarter of an hour, however soon it follows the other's.
func TestASumOfMetersThatRiseSeldomStaysGood(t *testing.T) {
	for name, c := range map[string]struct {
		counter bool
		every   time.Duration
	}{
		"polled seldom":  {false, 15 * time.Minute},
		"updated seldom": {true, 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				list := formulas("_both: {a/w} + {b/w}", "sum: _both")
				list[1].Unit, list[1].Counter = "kWh", true
				h := newHouse(t, list)
				a := h.rising(t, "a", c.counter, c.every)
				passFakeTime(2 * time.Second)
				b := h.rising(t, "b", c.counter, c.every)
				passFakeTime(time.Second)
				for n := range 4 {
					passFakeTime(15*time.Minute - 5*time.Second)
					a(1)
					b(60)
					passFakeTime(5 * time.Second)
					requireShows(t, h.sum, fmt.Sprint("sum=", 261+61*n))
					require.Zero(t, h.sum.Readings(nil)[0].Resets)
				}
			})
		})
	}
}

func TestASumDoubtsTheFirstTotalOfAMeterThatIsAddedAgain(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		list := formulas("sum: {a/w}")
		list[0].Counter = true
		h := newHouse(t, list)
		for _, c := range []struct {
			total int64
			want  string
		}{{100, "sum=100"}, {101, "sum=101"}, {9e9, "sum:invalid"}, {102, "sum=102"}} {
			f := newFakeSource(t, "w")
			f.list[0].Counter, f.values[0] = true, points.IntValue(c.total)
			d := add(t, h.Poller, nil, poll.Config{Name: "a", Source: f})
			passFakeTime(5 * time.Second)
			requireShows(t, h.sum, c.want)
			h.Remove(d)
		}
	})
}

func TestAPlainSumOfAnotherDevicesRestlessPointsIsGood(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := newMeter(t, linux.Options{}, holds(func(n, _ int) int { return n }))
		list := at(0, 300, 600)
		list[2].Multiplier = points.IntValue(65536)
		h := newHouse(t, formulas("plain: {m/r0} - {m/r300}", "weighted: {m/r0} + {m/r600}", "scaled: {m/r0} + {m/r300} * 1000"))
		add(t, h.Poller, m.link, poll.Config{Name: "m", Map: mapOf(t, list)})
		passFakeTime(2500 * time.Millisecond)
		require.Regexp(t, `^plain=-?\d+ weighted:invalid scaled:invalid$`, inShort(h.sum.Readings(nil)))
	})
}

// It is not parallel, so that the process's time is its own.
func TestTheFirstCycleOfALargeMapTakesLinearTime(t *testing.T) {
	cpuTime := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano())
	}
	cost := func(n int) time.Duration {
		var own, others []string
		for i := range n {
			own = append(own, fmt.Sprintf("_f%d: r%d * 2", i, i))
			others = append(others, fmt.Sprintf("_g%d: {m/_F%d}", i, i)) // which must be found in another case
		}
		start := cpuTime()
		synctest.Test(t, func(t *testing.T) {
			m, h := newMeter(t, linux.Options{}, nil), newHouse(t, formulas(append(others, "shown: _g999")...))
			list := mapOf(t, hidden(at(run(0, n, 1)...)), formulas(own...))
			add(t, h.Poller, m.link, poll.Config{Name: "m", Map: list, Limits: &points.Limits{MaxRead: 2}, Every: time.Hour})
			passFakeTime(time.Minute)
			requireShows(t, h.sum, "shown=1998")
		})
		return cpuTime() - start
	}
	require.Less(t, cost(16_000), 3*8*cost(2_000)+time.Second)
}

func TestAQuickerPollOfOnePartDoesNotKeepTheWholeFromSettling(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		total := counting(1, 0, 300, 600)
		m := newMeter(t, linux.Options{}, func(r request) loopback.Response {
			reply := total(r)
			reply.Delay = 60 * time.Millisecond
			return reply
		})
		whole := every(2*time.Second, formulas("total: (r600 * 1000 + r300) * 1000 + r0"))
		d := add(t, newPoller(t, poll.Options{}), m.link, poll.Config{Map: mapOf(t, whole, at(0), hidden(at(300, 600))), Every: 100 * time.Millisecond})
		for range 10 {
			passFakeTime(2 * time.Second)
			require.NoError(t, d.Readings(nil)[0].Err)
		}
	})
}
