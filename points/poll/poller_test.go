//go:build linux

package poll_test

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func nextUpdate(t *testing.T, p *poll.Poller) []poll.Reading {
	for _, readings := range p.Updates(testrig.Context(t)) {
		return readings
	}
	t.Fatal("no update came")
	return nil
}

func TestEachTableLabelsAndInvalidValues(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{}, nil)
	require.NoError(t, m.Coils(1).Set(9, true))
	require.NoError(t, m.Holding(1).Set(20, 0x4142, 0x4300))
	readings := pollCycles(t, m, poll.Config{Map: mapOf(t, []points.Point{
		{Name: "relay", Address: modbus.Address{Table: modbus.Coil, Offset: 9}},
		{Name: "door", Address: modbus.Address{Table: modbus.Discrete, Offset: 9}},
		{Name: "volts", Address: modbus.Address{Table: modbus.Input, Offset: 3}, Multiplier: points.FloatValue(0.1)},
		{Name: "model", Address: holding(20), Type: points.String, Length: 2},
		{Name: "state", Address: holding(5), Labels: []points.Label{{Raw: points.IntValue(5), Text: "running"}}},
		{Name: "absent", Address: holding(6), Invalid: []points.Value{points.IntValue(6)}},
		{Name: "unwanted", Address: holding(7)},
	}), Only: func(p *points.Point) bool { return p.Name != "unwanted" }}, 1)[0].readings
	var got []string
	for _, r := range readings {
		got = append(got, r.Quality.String()+" "+r.Value.String()+" "+r.Label)
		require.WithinDuration(t, time.Now(), r.Time, testrig.Patience)
	}
	require.Equal(t, []string{"good true ", "good false ", "good 0.3 ", "good ABC ", "good 5 running", "invalid  "}, got)
}

func TestUpdatesAreChangesAndASlowConsumerGetsTheLatest(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, nil)
	p := newPoller(t, poll.Options{})
	d := add(t, p, m.link, poll.Config{Map: mapOf(t, at(0, 1, 2)), Every: time.Millisecond})
	require.Len(t, nextUpdate(t, p), 3)
	for value := range uint16(5) {
		require.NoError(t, m.Holding(1).Set(1, 100+value))
		awaitCycles(t, d, 2)
	}
	changes := nextUpdate(t, p)
	require.Len(t, changes, 1)
	require.Equal(t, points.IntValue(104), changes[0].Value)
}

func TestRemovedDevicesLeaveTheOthersUpdates(t *testing.T) {
	t.Parallel()
	m, p := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, nil), newPoller(t, poll.Options{Cycles: 1})
	var devices []*poll.Device
	for unit := range uint8(6) {
		devices = append(devices, add(t, p, m.link, poll.Config{Unit: unit + 1, Map: mapOf(t, at(0))}))
		await(t, devices[unit], "right", isRight)
	}
	for _, i := range []int{2, 0, 5, 3} {
		p.Remove(devices[i])
	}
	var units []uint8
	for d := range p.Updates(testrig.Context(t)) {
		units = append(units, d.Unit())
	}
	require.Equal(t, []uint8{2, 5}, units)
}

func TestRetriesAreOnRequest(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		for retries, want := range []poll.Quality{poll.Unreachable, poll.Unreachable, poll.Good} {
			var requests atomic.Int32
			m := newMeter(t, linux.Options{}, func(r request) loopback.Response {
				if r == read(1, 5, 1) && requests.Add(1) <= 2 { // the others are fences
					return exception(r, modbus.GatewayPathUnavailable)
				}
				return loopback.Response{}
			})
			c := pollCycles(t, m, poll.Config{Map: mapOf(t, at(5)), Retries: retries}, 1)[0]
			require.Equal(t, want, c.readings[0].Quality)
			require.EqualValues(t, retries+1, requests.Load())
		}
	})
}

func TestALostLinkEndsEveryValueAndItsReturnBringsThemBack(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: 200 * time.Millisecond, MaxBackoff: 100 * time.Millisecond}, nil)
	d := add(t, newPoller(t, poll.Options{}), m.link, poll.Config{Map: mapOf(t, at(0), every(time.Hour, at(1000))), Every: poll.BackToBack})
	await(t, d, "right", isRight)
	m.Vanish()
	await(t, d, "unreachable", isUnreachable)
	start := time.Now()
	awaitCycles(t, d, 4)
	require.GreaterOrEqual(t, time.Since(start), 100*time.Millisecond, "the poller spins")
	require.NoError(t, m.Return())
	await(t, d, "right", isRight)
}

func TestAnOutageBetweenTwoCyclesIsSeenAndSoIsItsEnd(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := newMeter(t, linux.Options{ReplyTimeout: 200 * time.Millisecond, MaxBackoff: 100 * time.Millisecond}, nil)
		p := newPoller(t, poll.Options{})
		add(t, p, m.link, poll.Config{Map: mapOf(t, at(0)), Every: time.Hour, Retries: 100})
		require.True(t, isRight(nextUpdate(t, p)[0]))
		m.Vanish()
		lost := nextUpdate(t, p)[0]
		require.Equal(t, poll.Unreachable, lost.Quality)
		require.ErrorIs(t, lost.Err, core.ErrLinkDown)
		require.NoError(t, m.Return())
		start := time.Now()
		require.True(t, isRight(nextUpdate(t, p)[0]))
		require.Less(t, time.Since(start), 25*time.Second, "it was not read until the usual retry")
	})
}

func TestAValueWithTheLongestPeriodDoesNotExpire(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{}, nil)
	p := newPoller(t, poll.Options{})
	for _, every := range []time.Duration{math.MaxInt64, math.MaxInt64/2 + 1} {
		d := add(t, p, m.link, poll.Config{Map: mapOf(t, at(0)), Every: every})
		require.True(t, isRight(nextUpdate(t, p)[0]))
		require.True(t, isRight(d.Readings(nil)[0]))
	}
}

func TestAValueExpiresWhenItsReadsAreNotMade(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := newMeter(t, linux.Options{ReplyTimeout: 250 * time.Millisecond, Deadline: time.Hour}, nil)
		p := newPoller(t, poll.Options{})
		d := add(t, p, m.link, poll.Config{Map: mapOf(t, at(0)), Every: 10 * time.Millisecond})
		require.True(t, isRight(nextUpdate(t, p)[0]))
		require.NoError(t, m.link.Exclusive(t.Context(), func(doer core.Doer) error {
			err := modbus.NewClient(doer, 1).WriteRegister(t.Context(), 50, 1)
			await(t, d, "unreachable", isUnreachable)
			require.ErrorContains(t, nextUpdate(t, p)[0].Err, "overdue")
			return err
		}))
		await(t, d, "right", isRight)
	})
}

// A busy device can drop a request and answer the one before.
func TestALateReplyIsNeitherStoredNorLearnedFrom(t *testing.T) {
	t.Parallel()
	for name, late := range map[string][]byte{"value": {3, 2, 0xde, 0xad}, "exception": {0x83, 2}} {
		t.Run(name, func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				var requests int
				m := newMeter(t, linux.Options{Protocol: modbus.RTU{}, ReplyTimeout: 200 * time.Millisecond}, func(request) loopback.Response {
					if requests++; requests == 4 {
						return loopback.Response{Payload: late}
					}
					return loopback.Response{Silent: requests == 3}
				})
				cycles := pollCycles(t, m, poll.Config{Map: mapOf(t, at(0, 1000)), Cost: points.SerialCost(9600, 10, 0)}, 2)
				require.True(t, isUnreachable(cycles[1].readings[0]))
				require.True(t, isRight(cycles[1].readings[1]), "%+v", cycles[1].readings[1])
				require.Positive(t, m.link.Snapshot().Fences)
			})
		})
	}
}

// Each reply holds its address and when its request came, so a reading shows whose it is
// and how old.
func TestNoReadingIsAnothersOrStaleOnABadLink(t *testing.T) {
	t.Parallel()
	const timeout = 40 * time.Millisecond
	for name, protocol := range map[string]linux.Options{"tcp": {}, "rtu": {Protocol: modbus.RTU{}}} {
		t.Run(name, func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				var requests int
				protocol.ReplyTimeout = timeout
				m := newMeter(t, protocol, func(r request) loopback.Response {
					requests++
					response := loopback.Response{Payload: []byte{3, 4, 0, byte(r.Start.Offset / 1000), byte(requests >> 8), byte(requests)}}
					switch requests % 41 {
					case 9, 37:
						response.Silent = true
					case 17:
						response.Delay = timeout * 3 / 2 // within the hold
					case 28:
						response.Delay = timeout * 5 / 2 // beyond it
					}
					return response
				})
				var good, latest uint64
				for _, c := range pollCycles(t, m, poll.Config{Map: mapOf(t, wide(run(0, 4, 1000)))}, 40) {
					before := latest
					for _, r := range c.readings {
						n, _ := r.Value.Uint64()
						if r.Quality != poll.Good {
							require.True(t, r.Value.IsNone())
							continue
						}
						require.EqualValues(t, r.Point.Address.Offset/1000, n>>16, "it is another point's")
						require.Greater(t, n&0xffff, before, "it is from an earlier cycle")
						good, latest = good+1, max(latest, n&0xffff)
					}
				}
				require.Greater(t, good, uint64(40))
				require.Less(t, good, uint64(160))
			})
		})
	}
}

func TestDevicesComeAndGoWhileItRuns(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, nil)
	p, c := newPoller(t, poll.Options{}), poll.Config{Unit: 1, Map: mapOf(t, at(0, 1000)), Every: poll.BackToBack}
	stays := add(t, p, m.link, c)
	var consumer sync.WaitGroup
	consumer.Go(func() {
		for range p.Updates(context.Background()) {
		}
	})
	c.Unit = 2
	for i := range 100 {
		d := add(t, p, m.link, c)
		if i%2 == 0 {
			await(t, d, "right", isRight)
		}
		p.Remove(d)
		p.Remove(d)
		require.ErrorIs(t, d.Readings(nil)[0].Err, core.ErrClosed)
		_, err := d.Write(t.Context(), "r0", points.IntValue(1))
		require.ErrorIs(t, err, core.ErrClosed)
	}
	awaitCycles(t, stays, 3)
	for r := range countNext(t, m, 20) {
		require.EqualValues(t, 1, r.unit)
	}
	p.Close()
	consumer.Wait()
	require.True(t, isUnreachable(stays.Readings(nil)[0]))
	_, err := p.Add(m.link, c)
	require.ErrorIs(t, err, core.ErrClosed)
}

func TestAddRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	p, one := newPoller(t, poll.Options{}), mapOf(t, at(0))
	rtu := newMeter(t, linux.Options{Protocol: modbus.RTU{}}, nil).link
	periods := at(run(0, 65, 1)...)
	for i := range periods {
		periods[i].Every = time.Duration(i+1) * time.Second
	}
	for cause, c := range map[string]poll.Config{
		"no map":            {Unit: 1},
		"broadcast":         {Map: one},
		"period":            {Unit: 1, Map: one, Every: -time.Second},
		"retries":           {Unit: 1, Map: one, Retries: -1},
		"no readable point": {Unit: 1, Map: one, Only: func(*points.Point) bool { return false }},
		"limit of 64":       {Unit: 1, Map: mapOf(t, periods)},
	} {
		_, err := p.Add(rtu, c)
		require.ErrorIs(t, err, core.ErrInvalid)
		require.ErrorContains(t, err, cause)
	}
	frames := testrig.Open(t, testrig.Serve(t, loopback.Options{}).Address(), linux.Options{})
	_, err := p.Add(frames, poll.Config{Map: one})
	require.ErrorContains(t, err, "not Modbus")
}
