//go:build linux

package poll_test

import (
	"encoding/binary"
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
)

// leavingOut answers reads with the values of the addresses that it has, one after another.
func leavingOut(value func(offset int) int, lacks ...int) func(request) loopback.Response {
	return func(r request) loopback.Response {
		if r.isWrite() {
			return loopback.Response{}
		}
		reply := []byte{r.function, byte(2 * r.Count)}
		for offset := int(r.Start.Offset); len(reply) < 2+2*r.Count; offset++ {
			if !slices.Contains(lacks, offset) {
				reply = binary.BigEndian.AppendUint16(reply, uint16(value(offset)))
			}
		}
		return loopback.Response{Payload: reply}
	}
}

func ownAddress(offset int) int { return offset }

func TestAGapThatMovesValuesIsNeverCrossedAndTheOthersAre(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, nil)
	for seed := range uint64(30) {
		dice := rand.New(rand.NewPCG(seed, 2))
		var offsets, lacks []int
		for next := range 100 {
			switch dice.IntN(12) {
			case 0:
				lacks = append(lacks, next)
			case 1, 2, 3:
			default:
				offsets = append(offsets, next)
			}
		}
		m.setScript(leavingOut(ownAddress, lacks...))
		cycles := pollCycles(t, m, poll.Config{Map: mapOf(t, at(offsets...))}, 8)
		for n, c := range cycles {
			for _, r := range c.readings {
				require.True(t, isRight(r), "seed %d, cycle %d: %s is %v %v", seed, n, r.Point.Name, r.Quality, r.Value)
			}
		}
		needed := 1
		for k := range offsets[1:] {
			if slices.ContainsFunc(lacks, func(l int) bool { return offsets[k] < l && l < offsets[k+1] }) {
				needed++
			}
		}
		require.Len(t, steadyRequests(t, cycles), needed, "seed %d", seed)
	}
}

func TestZerosProveNoGap(t *testing.T) {
	t.Parallel()
	var awake atomic.Bool
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, leavingOut(func(offset int) int {
		if awake.Load() {
			return offset
		}
		return 0
	}, 2))
	p := newPoller(t, poll.Options{})
	d := add(t, p, m.link, poll.Config{Map: mapOf(t, at(0, 1, 3, 4, 5)), Every: time.Millisecond})
	awaitCycles(t, d, 10)
	awake.Store(true)
	awaitCycles(t, d, 2)
	for _, r := range d.Readings(nil) {
		require.True(t, isRight(r), "%s is %v", r.Point.Name, r.Value)
	}
}

func TestAValueFurtherOnProvesAGapBeforeZeros(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, leavingOut(func(offset int) int { return map[int]int{9: 2301}[offset] }))
	cycles := pollCycles(t, m, poll.Config{Map: mapOf(t, at(0, 3, 4, 7, 8, 9))}, 5)
	require.Equal(t, []request{read(1, 0, 10)}, steadyRequests(t, cycles))
}

func TestGapsAreProvedAgainForAnotherDevice(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: 10 * time.Second, MaxBackoff: 20 * time.Millisecond}, nil)
	p := newPoller(t, poll.Options{})
	d := add(t, p, m.link, poll.Config{Map: mapOf(t, at(0, 1, 3, 4)), Every: 5 * time.Millisecond})
	testrig.Until(t, "the gap is crossed", func() bool { return slices.Contains(m.received(), read(1, 0, 5)) })
	awaitCycles(t, d, 2)
	m.Vanish()
	m.setScript(leavingOut(ownAddress, 2))
	require.NoError(t, m.Return())
	for until := d.Status().Cycles + 20; d.Status().Cycles < until; time.Sleep(100 * time.Microsecond) {
		for _, r := range d.Readings(nil) {
			require.True(t, isRight(r) || isUnreachable(r), "%s is %v", r.Point.Name, r.Value)
		}
	}
	await(t, d, "right", isRight)
}

func TestEveryPointAndGapIsInDoubtAfterALostReply(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := newMeter(t, linux.Options{ReplyTimeout: 500 * time.Millisecond}, nil)
		p := newPoller(t, poll.Options{EveryReading: true})
		add(t, p, m.link, poll.Config{Map: mapOf(t, at(0, 1, 3, 4), every(time.Hour, at(1000))), Every: poll.BackToBack, Retries: 1})
		for crossings := 0; crossings < 3; nextUpdate(t, p) {
			if slices.Contains(m.received(), read(1, 0, 5)) {
				crossings++
			}
		}
		var lost bool
		m.setScript(func(r request) loopback.Response {
			response := leavingOut(ownAddress, 2)(r)
			response.Silent, lost = !lost, true
			return response
		})
		for slowRead := false; !slowRead; {
			for _, r := range nextUpdate(t, p) {
				require.True(t, isRight(r) || isUnreachable(r), "%s is %v", r.Point.Name, r.Value)
				slowRead = slowRead || r.Point.Name == "r1000"
			}
		}
	})
}

func TestAValueBehindAGapIsNotTakenForItsLikeNeighbour(t *testing.T) {
	t.Parallel()
	dice := rand.New(rand.NewPCG(1, 3))
	// The value is always even, and its neighbour odd.
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, leavingOut(func(offset int) int {
		return min(offset, 1) * (2300 + 2*dice.IntN(5) + offset%2)
	}, 1))
	c := poll.Config{Map: mapOf(t, []points.Point{{Name: "factor"}, {Name: "volts", Address: holding(2), ScaleFactor: "factor"}})}
	for range 20 {
		require.Equal(t, poll.Refused, pollCycles(t, m, c, 1)[0].readings[1].Quality)
	}
}

func TestTheGapsOfAMeterWhoseValuesNeverRestAreProved(t *testing.T) {
	t.Parallel()
	dice, offsets := rand.New(rand.NewPCG(1, 4)), run(0, 20, 3)
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, leavingOut(func(offset int) int {
		return []int{0x4366 + dice.IntN(2), dice.Int(), 0}[offset%3] // as a float is
	}))
	require.Len(t, steadyRequests(t, pollCycles(t, m, poll.Config{Map: mapOf(t, wide(offsets))}, 8)), 1)
}

func TestAScaleFactorBeyondAGap(t *testing.T) {
	t.Parallel()
	c := poll.Config{Unit: 1, Map: mapOf(t, []points.Point{
		{Name: "power", Address: holding(0), ScaleFactor: "factor", Access: points.ReadWrite},
		{Name: "factor", Address: holding(2), Type: points.Int16},
	})}
	for _, lacks := range [][]int{nil, {1}} {
		var reads atomic.Int32
		values := func(offset int) int { return []int{1234 + int(reads.Add(1))%3, 0, -1, 0, 0}[offset] }
		t.Run(fmt.Sprint("lacking ", lacks), func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, leavingOut(values, lacks...))
				for _, cycle := range pollCycles(t, m, c, 3) {
					power := cycle.readings[0]
					require.Equal(t, "-1", cycle.readings[1].Value.String())
					if lacks == nil {
						require.InDelta(t, 123.5, power.Value.Float64(), 0.11)
					} else {
						require.Equal(t, poll.Refused, power.Quality)
						require.ErrorContains(t, power.Err, "moves values")
					}
				}
				m.received()
				result, _ := poll.Write(t.Context(), m.link, c, "power", points.IntValue(100))
				require.Equal(t, lacks != nil, result.Outcome == poll.WriteNotSent)
				require.Equal(t, lacks != nil, len(writes(m.received())) == 0)
			})
		})
	}
}
