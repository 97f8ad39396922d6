//go:build linux

package billing

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site/history"
)

var (
	origin = time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)
	energy = &history.Point{Name: "energy", Units: "kWh", Every: 1, Counter: true, Resolution: 0.01}
)

// scene is a history of one point, with its samples in the order of their times.
type scene struct {
	every   time.Duration
	samples []sample
	steps   []history.ClockStep
	now     time.Time
}

// figures gives the statement only the records that it asks for, as a query does.
func (sc scene) figures(t require.TestingT, asked stretch) (all []figure) {
	s := &series{point: energy}
	st := &statement{calendar: calendar{sc.every, time.UTC}, series: []*series{s}, steps: sc.steps, now: sc.now}
	st.emit = func(f figure) error {
		all = append(all, f)
		return nil
	}
	needed := st.cover(asked)
	for _, r := range sc.samples {
		if !r.recorded.Before(needed.from) && (needed.to.IsZero() || r.recorded.Before(needed.to)) {
			require.NoError(t, st.add(s, &r))
			require.LessOrEqual(t, len(s.edges), 6)
		}
	}
	require.NoError(t, st.finish())
	return all
}

// transcript reads records such as "15m 100.5 first", in the order in which they were taken.
func transcript(t *testing.T, text string) (samples []sample) {
	for line := range strings.SplitSeq(text, ",") {
		words := strings.Fields(line)
		since, err := time.ParseDuration(words[0])
		require.NoError(t, err)
		s := sample{id: int64(len(samples) + 1), recorded: origin.Add(since), at: origin.Add(since), point: energy, quality: poll.Good}
		for _, word := range words[1:] {
			switch word {
			case "first", "reset":
				s.mark = history.Mark(word)
			case "invalid":
				s.quality = poll.Invalid
			case "unreachable":
				s.quality = poll.Unreachable
			case "Wh":
				s.point = &history.Point{Units: "Wh", Counter: true, Resolution: 1}
			case "ct":
				s.point = new(*energy)
				s.point.Basis = 1
			case "new":
				s.point = new(*energy)
				s.point.Origin = "12345678"
			case "plain":
				s.point = &history.Point{}
			case "stale":
				s.at = s.at.Add(-5 * time.Minute)
			default:
				s.value, err = points.ParseNumber(word)
				require.NoError(t, err)
				s.total = s.value.Float64()
			}
		}
		samples = append(samples, s)
	}
	slices.SortStableFunc(samples, func(a, b sample) int { return a.recorded.Compare(b.recorded) })
	return samples
}

// results gives each figure's hole, its increase, or else its value.
func results(figures []figure) (all []hole) {
	for _, f := range figures {
		all = append(all, cmp.Or(f.hole, hole(f.increase.String()), hole("="+f.value.String())))
	}
	return all
}

func TestQuarterHours(t *testing.T) {
	for _, c := range []struct {
		name, records string
		want          []hole
	}{
		{"exact", "0 0.1, 15m 0.3, 30m 0.3", []hole{"0.2", "0"}},
		{"beyond a float", "0 18446744073709551610, 15m 18446744073709551615, 30m 18446744073709551614", []hole{"5", holeFell}},
		{"downwards", "0 0, 15m -1.5, 30m -4, 45m -3", []hole{"1.5", "2.5", holeFell}},
		{"the nearest", "0 1, 14m10s 2, 14m50s 3, 15m20s 4, 30m 6", []hole{"2", "3"}},
		{"the nearest good", "0 1, 15m unreachable, 15m30s 3, 30m 6", []hole{"2", "3"}},
		{"too far", "0 1, 13m59s 2, 16m1s 3, 30m 4, 45m 6", []hole{holeNoEnd, holeNoStart, "2"}},
		{"read long before its record", "0 1, 15m 2 stale, 30m 4", []hole{holeNoEnd, holeNoStart}},
		{"read at the boundary", "0 1, 20m 2 stale, 30m 4", []hole{"1", "2"}},
		{"unreachable", "0 1, 15m unreachable, 30m 4", []hole{"unreachable at its end", "unreachable at its start"}},
		{"a restart inside", "0 1, 1m 2, 9m 3 first, 15m 4", []hole{"3"}},
		{"a restart at the boundary", "0 1, 15m 2 first, 30m 4", []hole{"1", "2"}},
		{"a reset that hides", "0 1, 5m 2 reset, 15m 4, 30m 5", []hole{holeReset, "1"}},
		{"a reset at the boundary", "0 9, 15m 2 reset, 30m 5", []hole{holeReset, "3"}},
		{"a fall that hides", "0 5, 5m 1, 10m 6, 15m 7", []hole{holeFell}},
		{"other units", "0 1, 15m 2000 Wh, 30m 2500 Wh", []hole{holeRedefined, "500"}},
		{"another meter", "0 20, 9m 21 first new, 15m 22 new, 30m 24 new", []hole{holeOtherMeter, "2"}},
		{"another ratio", "0 20, 9m 21 first ct, 15m 22 ct, 30m 24 ct", []hole{holeOtherBasis, "2"}},
		{"a sum with one old input", "0 10 ct, 15m15s 20 ct, 20m 25 ct stale, 30m 30 ct", []hole{"10", "10"}},
		{"a sum with one old input, alone", "0 10 ct, 20m 25 ct stale, 30m 30 ct", []hole{holeNoEnd, holeNoStart}},
		{"a sum with one old input, after a restart", "0 10 ct, 1m 11 ct first, 6m 20 ct stale, 15m 30 ct", []hole{"20"}},
		{"a jump in a gap", "0 1, 1m 2, 2m 3, 14m 900, 15m 901, 30m 902", []hole{holeJumped, "1"}},
		{"a large meter", "0 1, 1m 100, 2m 200, 14m 1400 first, 15m 1500", []hole{"1499"}},
		{"a first that is low", "0 50, 15m 40 first, 30m 52, 45m 53", []hole{holeFell, holeUnconfirmed, "1"}},
		{"a first that is a little high", "0 50, 15m 60 first, 16m invalid, 30m 61, 45m 62", []hole{holeUnconfirmed, holeUnconfirmed, "1"}},
		{"a first that falls back", "0 50, 15m 60 first, 30m 52 first, 45m 53", []hole{holeUnconfirmed, holeFell, holeUnconfirmed}},
		{"a first with nothing after", "0 50, 15m 60 first", []hole{holeUnconfirmed}},
		{"a zero that stays", "-9h 50, -8h 0 first, 0 0, 15m 0, 30m 52, 45m 53", []hole{holeUnconfirmed, holeUnconfirmed, "1"}},
		{"a zero with nothing before", "-1m 0 first, 0 0, 1m 300, 15m 301", []hole{holeJumped}},
		{"a low first that stays", "-30m 90, -29m 7 first, -1m 7, 0 7, 1m 7, 2m 90, 15m 91, 30m 92", []hole{holeJumped, "1"}},
		{"a low level that was accepted", "-30m 90, -14m 7 reset, -1m 7, 0 7, 1m 7, 2m 90, 15m 91, 30m 92", []hole{holeJumped, "1"}},
		{"a new meter in a vacant flat", "-30m 50, -20m 7 first, 0 7, 15m 7", []hole{"0"}},
		{
			"a clock that was put back", "0 1, 15m 2, 30m 3, 14m 4 first, 29m 5, 45m 6, 60m 7",
			[]hole{holeDisorder, holeDisorder, holeDisorder, "1"},
		},
		{"a plain point", "0 9 plain, 15m 3 plain, 30m invalid plain", []hole{"=3", "invalid at its end", holeNoEnd}},
	} {
		sc := scene{every: 15 * time.Minute, samples: transcript(t, c.records), now: origin.Add(day)}
		asked := stretch{origin, origin.Add(time.Duration(len(c.want)) * sc.every)}
		assert.Equal(t, c.want, results(sc.figures(t, asked)), c.name)
	}
}

func TestOnlyALargeStepOfTheClockMakesAHole(t *testing.T) {
	sc := scene{every: 15 * time.Minute, samples: transcript(t, "0 1, 15m 2, 30m 3, 45m 4"), now: origin.Add(day)}
	for size, want := range map[time.Duration]hole{-time.Minute: "1", -61 * time.Second: holeClockStep} {
		sc.steps = []history.ClockStep{{Since: origin.Add(20 * time.Minute), Until: origin.Add(22 * time.Minute), Size: size}}
		assert.Equal(t, []hole{"1", want, "1"}, results(sc.figures(t, stretch{origin, origin.Add(45 * time.Minute)})))
	}
}

func TestAPeriodRunsUntilNoNearerReadingCanCome(t *testing.T) {
	sc := scene{every: 15 * time.Minute, samples: transcript(t, "0 1, 14m30s 2, 14m45s 3"), now: origin.Add(15*time.Minute + time.Second)}
	assert.Equal(t, []hole{holeRunning, holeRunning}, results(sc.figures(t, stretch{from: origin})))
	sc.now = origin.Add(20 * time.Minute)
	assert.Equal(t, []hole{"2", holeRunning}, results(sc.figures(t, stretch{origin, origin.Add(week)})))
}

func TestDecadesWithoutRecordsAreOneHole(t *testing.T) {
	sc := scene{every: 15 * time.Minute, samples: transcript(t, "-480000h 1, 0 2, 15m 3"), now: origin.Add(20 * time.Minute)}
	figures := sc.figures(t, stretch{from: sc.samples[0].at})
	require.Less(t, len(figures), 20)
	assert.Contains(t, results(figures), holeNoRecords)
	assert.Equal(t, []hole{holeNoStart, "1", holeRunning}, results(figures[len(figures)-3:]))
	for i, f := range figures[1:] {
		assert.Equal(t, figures[i].to, f.from)
	}
}

func TestPeriodsThatMissTheRecordsGetAdvice(t *testing.T) {
	for every, want := range map[time.Duration]string{time.Minute: "finer than the 10m0s", 15 * time.Minute: "no multiple of the 10m0s", time.Hour: "^$"} {
		s := &series{point: energy}
		st := &statement{calendar: calendar{every, time.UTC}, series: []*series{s}}
		for _, r := range transcript(t, "0 1, 10m 2, 20m 3, 60m 4, 100m 5") {
			s.spacing.add(&r)
		}
		assert.Regexp(t, want, misfitAdvice(st))
	}
}
