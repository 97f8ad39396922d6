//go:build linux

package poll_test

import (
	"fmt"
	"math/rand/v2"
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
	"github.com/devsdk/devsdk/proto/modbus"
)

// rules are a meter's undeclared limits.
type rules struct {
	holes   []int
	maxRead int
}

func (u rules) allow(r request) bool {
	return r.Count <= u.maxRead && !slices.ContainsFunc(u.holes, r.touches)
}

func (u rules) byException(r request) loopback.Response {
	if !u.allow(r) {
		return exception(r, modbus.IllegalDataAddress)
	}
	return loopback.Response{}
}

// lineTime is how long a read takes at 9600 8N1, on a meter that thinks for 5 ms.
func lineTime(registers int) time.Duration {
	const char = 10 * time.Second / 9600
	return time.Duration(8+5+2*registers)*char + 7*char + 5*time.Millisecond
}

// optimum returns the least time in which the 32-bit values at some rising offsets can be
// read by someone who knows the rules.
func (u rules) optimum(offsets []int) time.Duration {
	best := make([]time.Duration, len(offsets)+1)
	for end := 1; end <= len(offsets); end++ {
		best[end] = time.Hour
		for first := range end {
			if r := (request{Range: points.Range{Start: holding(offsets[first]), Count: offsets[end-1] + 2 - offsets[first]}}); u.allow(r) {
				best[end] = min(best[end], best[first]+lineTime(r.Count))
			}
		}
	}
	return best[len(offsets)]
}

func wide(offsets []int) []points.Point {
	list := at(offsets...)
	for i := range list {
		list[i].Type = points.Uint32
	}
	return list
}

// requireLearned checks that every value of every cycle is right, and that the ninth and
// tenth cycles are near the optimum.
func requireLearned(t *testing.T, cycles []cycle, u rules, offsets []int) (wire time.Duration) {
	for n, c := range cycles {
		require.Len(t, c.readings, len(offsets))
		for _, r := range c.readings {
			require.True(t, isRight(r), "cycle %d: %s is %v %v: %v", n, r.Point.Name, r.Quality, r.Value, r.Err)
		}
	}
	for _, r := range steadyRequests(t, cycles) {
		require.True(t, u.allow(r), "%v is still being tried", r)
		wire += lineTime(r.Count)
	}
	require.LessOrEqual(t, wire, u.optimum(offsets)*11/10)
	return wire
}

func TestUndeclaredLimitsAreLearnedOnASerialLine(t *testing.T) {
	t.Parallel()
	offsets := slices.Concat(run(0, 22, 2), run(46, 2, 2), []int{52, 56}, run(60, 2, 2), []int{66}, run(70, 9, 2),
		run(100, 4, 2), run(200, 4, 2), []int{224}, run(234, 6, 2), []int{248})
	require.Len(t, offsets, 54)
	u := rules{holes: []int{54, 68, 90, 210, 246}, maxRead: 40}
	for _, refusal := range []string{"exception", "silence"} {
		t.Run(refusal, func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				m := newMeter(t, linux.Options{Protocol: modbus.RTU{}, ReplyTimeout: 150 * time.Millisecond}, func(r request) loopback.Response {
					// The driver itself leaves one of the two gaps between frames.
					const gap = 35 * time.Second / 9600
					response := u.byException(r)
					if response.Delay = lineTime(r.Count) - gap; !u.allow(r) {
						response.Delay, response.Silent = lineTime(0)-gap, refusal == "silence"
					}
					return response
				})
				cycles := pollCycles(t, m, poll.Config{Map: mapOf(t, wide(offsets)), Retries: 1}, 10)
				wire := requireLearned(t, cycles, u, offsets)
				require.EqualValues(t, 1, m.link.Snapshot().Generation, "the trials made the driver reopen the link")
				var took []time.Duration
				for _, c := range cycles {
					took = append(took, c.took.Round(time.Millisecond))
				}
				t.Logf("the optimum is %v and the plan %v on the wire; the cycles took %v", u.optimum(offsets), wire, took)
			})
		})
	}
}

func TestUndeclaredLimitsAreLearnedForAnyMeter(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, nil)
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			dice := rand.New(rand.NewPCG(seed, 0))
			u, gaps, holes := rules{maxRead: 2 + dice.IntN(124)}, dice.Float64(), dice.Float64()
			var offsets []int
			for next, n := 0, 1+dice.IntN(150); len(offsets) < n; next += 2 {
				if dice.Float64() < gaps*gaps {
					gap := 1 + dice.IntN(16)
					if dice.Float64() < holes {
						u.holes = append(u.holes, next+dice.IntN(gap))
					}
					next += gap
				}
				offsets = append(offsets, next)
			}
			m.setScript(u.byException)
			c := poll.Config{Map: mapOf(t, wide(offsets)), Cost: points.SerialCost(9600, 10, 5*time.Millisecond)}
			requireLearned(t, pollCycles(t, m, c, 10), u, offsets)
		})
	}
}

func TestWithOverlapsAndScaleFactorsJustWhatCannotBeReadIsRefused(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, nil)
	require.NoError(t, m.Holding(1).Set(0, make([]uint16, 100)...))
	for seed := range uint64(40) {
		dice := rand.New(rand.NewPCG(seed, 1))
		u := rules{maxRead: 4 + dice.IntN(60), holes: []int{dice.IntN(80), dice.IntN(160), dice.IntN(160)}}
		list := at(dice.IntN(80), 80)
		for i := range 40 {
			p := points.Point{Name: fmt.Sprint("p", i), Address: holding(dice.IntN(80)), Type: []points.Type{points.Uint16, points.Uint32, points.Uint64}[dice.IntN(3)]}
			if dice.IntN(4) == 0 {
				p.ScaleFactor = list[dice.IntN(2)].Name
			}
			list = append(list, p)
		}
		m.setScript(u.byException)
		c := poll.Config{Map: mapOf(t, list)}
		for n, cycle := range pollCycles(t, m, c, 4) {
			require.Len(t, cycle.readings, len(list))
			for i, r := range cycle.readings {
				want := poll.Refused
				if u.allow(request{Range: c.Map.Span(i)}) {
					want = poll.Good
				}
				require.Equal(t, want, r.Quality, "seed %d, cycle %d: %v", seed, n, c.Map.Span(i))
			}
		}
	}
}

func TestABadRowCostsOneValueUntilItIsMended(t *testing.T) {
	t.Parallel()
	for _, bad := range []int{0, 7} {
		for _, silence := range []bool{false, true} {
			t.Run(fmt.Sprint(bad, silence), func(t *testing.T) {
				testrig.OnVirtualTime(t, func(t *testing.T) {
					m := newMeter(t, linux.Options{ReplyTimeout: 150 * time.Millisecond}, func(r request) loopback.Response {
						response := rules{holes: []int{bad}, maxRead: 125}.byException(r)
						response.Silent = silence && r.touches(bad)
						return response
					})
					d := add(t, newPoller(t, poll.Options{}), m.link, poll.Config{Map: mapOf(t, at(run(0, 12, 1)...)), Every: 10 * time.Millisecond})
					await(t, d, "right, but for the bad one", func(r poll.Reading) bool {
						if int(r.Point.Address.Offset) == bad {
							return r.Quality == poll.Refused && r.Value.IsNone() && r.Err != nil
						}
						return isRight(r)
					})
					m.setScript(nil)
					await(t, d, "right", isRight)
					awaitCycles(t, d, 2)
					m.received()
					awaitCycles(t, d, 2)
					require.Equal(t, 12, m.received()[0].Count, "it is read in one piece again")
				})
			})
		}
	}
}

func TestARefusedPointHasOneReadingInEachCycleAndFewRequests(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, rules{holes: []int{1}, maxRead: 125}.byException)
	var asked int
	for _, c := range pollCycles(t, m, poll.Config{Map: mapOf(t, at(0, 1, 2))}, 50) {
		require.Len(t, c.readings, 3)
		require.True(t, isRight(c.readings[0]) && isRight(c.readings[2]))
		require.ErrorIs(t, c.readings[1].Err, modbus.IllegalDataAddress)
		asked += len(slices.DeleteFunc(c.requests, func(r request) bool { return !r.touches(1) }))
	}
	require.Less(t, asked, 15)
}

func TestFaultsTeachNothing(t *testing.T) {
	t.Parallel()
	faults := map[string]func(request) loopback.Response{
		"silence":                    func(request) loopback.Response { return loopback.Response{Silent: true} },
		"hang-up":                    func(request) loopback.Response { return loopback.Response{HangUp: true} },
		"silence behind a converter": func(r request) loopback.Response { return exception(r, modbus.GatewayTargetFailed) },
	}
	for _, code := range []modbus.Exception{5, 6, 10} {
		// Short reads work, so this would pass for a limit if the code were believed.
		faults[code.Error()] = func(r request) loopback.Response {
			if r.Count > 1 {
				return exception(r, code)
			}
			return loopback.Response{}
		}
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				m := newMeter(t, linux.Options{ReplyTimeout: 100 * time.Millisecond}, fault)
				d := add(t, newPoller(t, poll.Options{}), m.link, poll.Config{Map: mapOf(t, at(0, 1, 4, 5, 8, 9)), Every: 10 * time.Millisecond})
				awaitCycles(t, d, 5)
				for _, r := range d.Readings(nil) {
					require.True(t, isUnreachable(r), "%+v", r)
				}
				m.setScript(nil)
				await(t, d, "right", isRight)
				awaitCycles(t, d, 2)
				m.received()
				awaitCycles(t, d, 3)
				require.True(t, slices.ContainsFunc(m.received(), func(r request) bool { return r.Count == 10 }))
			})
		})
	}
}

func TestSilenceThatAConverterReportsIsLearnedFrom(t *testing.T) {
	t.Parallel()
	u, offsets := rules{holes: []int{21}, maxRead: 8}, slices.Concat(run(0, 10, 2), run(22, 3, 2))
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, func(r request) loopback.Response {
		if !u.allow(r) {
			return exception(r, modbus.GatewayTargetFailed)
		}
		return loopback.Response{}
	})
	requireLearned(t, pollCycles(t, m, poll.Config{Map: mapOf(t, wide(offsets))}, 10), u, offsets)
}

func TestOneLostReplyOrPassingExceptionTeachesNothing(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		for _, silence := range []bool{false, true} {
			var requests atomic.Int32
			m := newMeter(t, linux.Options{ReplyTimeout: 300 * time.Millisecond}, func(r request) (response loopback.Response) {
				if requests.Add(1) == 1 {
					response = exception(r, modbus.ServerDeviceFailure)
					response.Silent = silence
				}
				return response
			})
			cycles := pollCycles(t, m, poll.Config{Map: mapOf(t, at(0, 1, 4, 5, 9))}, 4)
			require.Equal(t, 10, steadyRequests(t, cycles)[0].Count)
		}
	})
}

func TestStatedLimitsAndReservedRowsHoldForTrialsToo(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{}, rules{holes: []int{3, 14}, maxRead: 3}.byException)
	offLimits := []points.Point{{Address: holding(6), Access: points.Reserved, Length: 1}, {Name: "reset", Address: holding(12), Access: points.WriteOnly}}
	c := poll.Config{Map: mapOf(t, at(0, 1, 2, 4, 5, 7, 8, 9, 10, 11, 13, 15, 18), offLimits), Limits: &points.Limits{MaxRead: 4, MaxGap: 1}}
	for _, c := range pollCycles(t, m, c, 4) {
		require.Len(t, c.readings, 13)
		for _, r := range c.readings {
			require.True(t, isRight(r), "%+v", r)
		}
		for _, r := range c.requests {
			require.True(t, rules{holes: []int{6, 12, 16, 17}, maxRead: 4}.allow(r), "%v", r)
		}
	}
}
