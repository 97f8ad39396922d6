//go:build linux

package poll_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
)

// These tests are of devices that misbehave as real ones do.

func TestAReadingFarOutsideItsBoundsIsInvalid(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, nil)
	n := points.IntValue
	charge := points.Point{Type: points.Int16, Multiplier: points.FloatValue(0.1), Min: n(0), Max: n(100), Labels: []points.Label{{Raw: n(9999), Text: "absent"}}}
	mains := points.Point{Min: n(200), Max: n(250), InvalidRanges: []points.RawRange{{Low: n(260), High: n(269)}}}
	for _, c := range []struct {
		point points.Point
		raw   int
		want  string
	}{
		{charge, 5648, "invalid it went to 564.8, far outside the map's min and max, 0 to 100"},
		{charge, 2001, "invalid it went to 200.1, far outside the map's min and max, 0 to 100"},
		{charge, -1001, "invalid it went to -100.1, far outside the map's min and max, 0 to 100"},
		{charge, 2000, "good 200"},
		{charge, -1000, "good -100"},
		{charge, 9999, "good 999.9"},
		{mains, 0, "good 0"},
		{mains, 259, "good 259"},
		{mains, 260, "invalid "},
		{mains, 269, "invalid "},
		{points.Point{Min: n(5), Max: n(5)}, 900, "good 900"},
		{points.Point{Max: n(5)}, 900, "good 900"},
	} {
		c.point.Name = "p"
		require.NoError(t, m.Holding(1).Set(0, uint16(c.raw)))
		r := pollCycles(t, m, poll.Config{Map: mapOf(t, []points.Point{c.point})}, 1)[0].readings[0]
		got := fmt.Sprint(r.Quality, " ", r.Value)
		if r.Err != nil {
			got += r.Err.Error()
		}
		assert.Equal(t, c.want, got)
	}
}

func TestATotalThatFallsOrJumpsIsInvalid(t *testing.T) {
	t.Parallel()
	raws := []int{1234570, 0, 1270374271, 1234616}
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, func(r request) loopback.Response {
		raw := raws[0]
		raws = raws[1:]
		return leavingOut(func(offset int) int { return raw >> (16 - 16*offset) })(r)
	})
	energy := points.Point{Name: "energy", Type: points.Uint32, Multiplier: points.FloatValue(0.01), Unit: "kWh", Counter: true}
	var got []string
	for _, c := range pollCycles(t, m, poll.Config{Map: mapOf(t, []points.Point{energy})}, 4) {
		got = append(got, fmt.Sprint(c.readings[0].Quality, " ", c.readings[0].Value))
	}
	require.Equal(t, []string{"good 12345.7", "invalid ", "invalid ", "good 12346.16"}, got)
}

func TestTextThatIsPaddedWithFF(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, nil)
	c := poll.Config{Map: mapOf(t, []points.Point{{Name: "serial", Type: points.String, Length: 3}})}
	for registers, want := range map[[3]uint16]string{
		{0x4142, 0x43ff, 0xffff}: "good ABC",
		{0xc3a9, 0x2020, 0xffff}: "good é",
		{0xffff, 0xffff, 0xffff}: "invalid ",
		{0x2020, 0x2020, 0x2020}: "good ",
	} {
		require.NoError(t, m.Holding(1).Set(0, registers[:]...))
		r := pollCycles(t, m, c, 1)[0].readings[0]
		assert.Equal(t, want, fmt.Sprint(r.Quality, " ", r.Value))
	}
}

// swap breaks a meter's connection for a moment.
func swap(t *testing.T, m *meter) {
	generation := m.link.Generation()
	m.Vanish()
	require.NoError(t, m.Return())
	testrig.Until(t, "the link is back", func() bool { return m.link.Generation() > generation && m.link.State() == core.StateReady })
}

func TestAReconnectMakesEveryPointDue(t *testing.T) {
	t.Parallel()
	for _, period := range []time.Duration{5 * time.Millisecond, time.Hour} {
		m := newMeter(t, linux.Options{ReplyTimeout: time.Minute, MaxBackoff: 20 * time.Millisecond}, nil)
		d := add(t, newPoller(t, poll.Options{}), m.link, poll.Config{Map: mapOf(t, at(0), every(time.Hour, at(1000))), Every: period})
		await(t, d, "right", isRight)
		require.NoError(t, m.Holding(1).Set(1000, 7))
		swap(t, m)
		testrig.Until(t, "the serial number is the new one", func() bool { return d.Readings(nil)[1].Value == points.IntValue(7) })
	}
}

func TestASecondReconnectWaitsItsTurn(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute, MaxBackoff: 20 * time.Millisecond}, nil)
	p := newPoller(t, poll.Options{EveryReading: true})
	d := add(t, p, m.link, poll.Config{Map: mapOf(t, at(0), every(time.Hour, at(1))), Every: poll.BackToBack})
	var sizes []int
	for n := range uint64(5) {
		// The poller waits for its readings to be taken, so no read is lost.
		testrig.Until(t, "the cycle has ended", func() bool { return d.Status().Cycles > n })
		if n == 1 || n == 2 {
			swap(t, m)
		}
		sizes = append(sizes, len(nextUpdate(t, p)))
	}
	require.Equal(t, []int{2, 1, 2, 1, 1}, sizes)
}

// impatient answers exception 6 to a request that comes too soon after the last.
func impatient(pause time.Duration, refusals *atomic.Int32) func(request) loopback.Response {
	var last time.Time
	return func(r request) loopback.Response {
		if time.Since(last) < pause {
			refusals.Add(1)
			return exception(r, modbus.ServerDeviceBusy)
		}
		last = time.Now()
		return loopback.Response{}
	}
}

func TestADeviceThatNeedsAPauseGetsIt(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		var refusals atomic.Int32
		m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, impatient(100*time.Millisecond, &refusals))
		for n, c := range pollCycles(t, m, poll.Config{Map: mapOf(t, at(0, 1000, 2000))}, 10) {
			for _, r := range c.readings {
				require.True(t, isRight(r), "cycle %d: %+v", n, r)
			}
		}
		require.Less(t, refusals.Load(), int32(10), "the pause is not kept")

		d := add(t, newPoller(t, poll.Options{}), m.link, poll.Config{Map: settings(t).Map, Every: poll.BackToBack})
		awaitCycles(t, d, 6)
		m.received()
		for _, name := range []string{"limit", "low"} {
			result, err := d.Write(t.Context(), name, points.IntValue(5))
			require.Equal(t, poll.WriteVerified, result.Outcome, "%v", err)
		}
		require.Len(t, writes(m.received()), 2)
	})
}

func TestAWriteThatFindsTheDeviceBusyIsNotRepeated(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, func(r request) loopback.Response { return exception(r, modbus.ServerDeviceBusy) })
	result, _ := poll.Write(t.Context(), m.link, settings(t), "limit", points.IntValue(1))
	require.Equal(t, poll.WriteRefused, result.Outcome)
	require.Len(t, m.received(), 1)
}

func TestAHangUpIsLearntLikeAnyRefusal(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		for _, bad := range []int{0, 7} {
			u, offsets := rules{holes: []int{bad, 13}, maxRead: 8}, slices.Concat(run(0, 12, 1), run(14, 3, 1))
			m := newMeter(t, linux.Options{ReplyTimeout: 10 * time.Second, MinBackoff: time.Millisecond}, func(r request) loopback.Response {
				return loopback.Response{HangUp: !u.allow(r)}
			})
			cycles := pollCycles(t, m, poll.Config{Map: mapOf(t, at(offsets...))}, 8)
			for _, r := range cycles[len(cycles)-1].readings {
				if int(r.Point.Address.Offset) == bad {
					require.Equal(t, poll.Refused, r.Quality, "%v", r.Err)
				} else {
					require.True(t, isRight(r), "%d is bad: %s is %+v", bad, r.Point.Name, r)
				}
			}
		}
	})
}

func TestADeviceThatTakesOneRequestOnAConnectionRefusesNothing(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		var requests int
		o := linux.Options{ReplyTimeout: 10 * time.Second, MinBackoff: time.Millisecond, Window: 2} // so that no fence takes a turn
		m := newMeter(t, o, func(request) loopback.Response {
			requests++
			return loopback.Response{HangUp: requests%2 == 0}
		})
		for _, c := range pollCycles(t, m, poll.Config{Map: mapOf(t, at(0, 1000))}, 10) {
			for _, r := range c.readings {
				require.True(t, isRight(r) || isUnreachable(r), "%+v", r)
			}
		}
	})
}

// bus polls thirty units, of which the last is of another kind.
func bus(t *testing.T, m *meter) (devices []*poll.Device) {
	p := newPoller(t, poll.Options{})
	for unit := range uint8(30) {
		list := at(run(0, 1+int(unit)/29, 1)...)
		devices = append(devices, add(t, p, m.link, poll.Config{Unit: unit + 1, Map: mapOf(t, list), Every: 100 * time.Millisecond}))
	}
	for _, d := range devices {
		await(t, d, "right", isRight)
	}
	return devices
}

func TestAGatewayThatHangsEndsEveryValueWithinAFewTimeouts(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := newMeter(t, linux.Options{ReplyTimeout: 300 * time.Millisecond}, nil)
		devices := bus(t, m)
		m.setScript(func(request) loopback.Response { return loopback.Response{Silent: true} })
		m.received()
		testrig.Until(t, "the link is silent", func() bool { return devices[0].Status().LinkErr != nil })
		require.LessOrEqual(t, len(m.received()), 7)
		for _, d := range devices {
			require.True(t, isUnreachable(d.Readings(nil)[0]))
		}
		m.setScript(nil)
		for _, d := range devices {
			await(t, d, "right", isRight)
		}
		require.NoError(t, devices[0].Status().LinkErr)
	})
}

func TestUnitsThatFallAsleepTogetherAreNotTakenForTheLink(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, nil)
		devices := bus(t, m)
		m.setScript(func(r request) loopback.Response {
			if r.unit < 30 {
				return exception(r, modbus.GatewayTargetFailed)
			}
			return loopback.Response{}
		})
		testrig.Until(t, "the sleeping units are unreachable", func() bool {
			require.True(t, isRight(devices[29].Readings(nil)[0]))
			return !slices.ContainsFunc(devices[:29], func(d *poll.Device) bool { return isRight(d.Readings(nil)[0]) })
		})
	})
}

func TestPollsKeepAShareOfAFloodedLink(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := newMeter(t, linux.Options{Protocol: modbus.RTU{}, ReplyTimeout: time.Minute}, func(request) loopback.Response {
			return loopback.Response{Delay: 10 * time.Millisecond}
		})
		p := newPoller(t, poll.Options{})
		written := add(t, p, m.link, settings(t))
		add(t, p, m.link, poll.Config{Unit: 2, Map: mapOf(t, at(0)), Every: time.Millisecond})
		ctx, cancel := context.WithCancel(t.Context())
		var writers sync.WaitGroup
		defer writers.Wait()
		defer cancel()
		for _, name := range []string{"limit", "relay"} {
			writers.Go(func() {
				for ctx.Err() == nil {
					_, _ = written.Write(ctx, name, points.IntValue(1))
				}
			})
		}
		testrig.Until(t, "the writes have begun", func() bool { return len(writes(m.received())) > 0 })
		polls := countNext(t, m, 200)[read(2, 0, 1)]
		require.Greater(t, polls, 30)
		require.Less(t, polls, 170)
	})
}

// lagging is a device that shows a written register only after so many reads.
func lagging(t *testing.T, reads int) *meter {
	var shown, latest, wait int
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Handler: func(r loopback.Request) loopback.Response {
		if r.Payload[0] == 6 {
			latest, wait = int(r.Payload[4]), reads
			return loopback.Response{}
		}
		if wait--; wait < 0 {
			shown = latest
		}
		return loopback.Response{Payload: []byte{3, 2, 0, byte(shown)}}
	}})
	return &meter{Device: peer, link: testrig.Open(t, peer.Address(), linux.Options{Protocol: modbus.TCP{}, ReplyTimeout: time.Minute})}
}

func TestAValueThatShowsLateIsVerifiedAndNotUndone(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := lagging(t, 4)
		c := poll.Config{Unit: 1, Map: mapOf(t, []points.Point{
			{Name: "one", Type: points.Bool, Bits: points.Bits{First: 1, Count: 1}, Access: points.ReadWrite},
			{Name: "two", Type: points.Bool, Bits: points.Bits{First: 2, Count: 1}, Access: points.ReadWrite},
		})}
		var writers sync.WaitGroup
		for _, name := range []string{"one", "two"} {
			writers.Go(func() {
				result, err := poll.Write(t.Context(), m.link, c, name, points.BoolValue(true))
				assert.Equal(t, poll.WriteVerified, result.Outcome, "%v", err)
			})
		}
		writers.Wait()
		require.EqualValues(t, 6, m.Holding(1).Get(0))
	})
}

func TestAWriteWhoseCallerHasGoneIsNotUndoneEither(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		var shown atomic.Bool
		ctx, cancel := context.WithCancel(t.Context())
		m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, func(r request) loopback.Response {
			switch {
			case r.isWrite() && ctx.Err() == nil:
				cancel()
				time.AfterFunc(300*time.Millisecond, func() { shown.Store(true) })
			case !r.isWrite() && !shown.Load():
				return loopback.Response{Payload: []byte{3, 2, 0, 1}}
			}
			return loopback.Response{}
		})
		result, _ := poll.Write(ctx, m.link, settings(t), "high", points.IntValue(7))
		require.Equal(t, poll.WriteUnknown, result.Outcome)
		_, err := poll.Write(t.Context(), m.link, settings(t), "low", points.IntValue(9))
		require.NoError(t, err)
		require.EqualValues(t, 7<<8|9, m.Holding(1).Get(1))
	})
}

func TestAWriteDoesNotOvertakeOneThatWaitsForItsRegister(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m, c := lagging(t, 4), settings(t)
		var writers sync.WaitGroup
		defer writers.Wait()
		writers.Go(func() { _, _ = poll.Write(t.Context(), m.link, c, "low", points.IntValue(9)) })
		testrig.Until(t, "the first write has been sent", func() bool { return m.Holding(1).Get(1) == 9 })
		writers.Go(func() { _, _ = poll.Write(t.Context(), m.link, c, "high", points.IntValue(7)) })
		testrig.Until(t, "the second has its place", func() bool { return poll.Claims(m.link) == 2 || m.Holding(1).Get(1) != 9 })
		_, _ = poll.Write(t.Context(), m.link, c, "reset", points.IntValue(1))
		require.EqualValues(t, 7<<8|9, m.Holding(1).Get(1))
	})
}

func TestAWriteThatWaitsIsNotSentAfterItsDeviceIsRemoved(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		m := lagging(t, 1000)
		p := newPoller(t, poll.Options{})
		c := settings(t)
		c.Only = func(p *points.Point) bool { return p.Name == "low" }
		d := add(t, p, m.link, c)
		await(t, d, "good", func(r poll.Reading) bool { return r.Quality == poll.Good })
		var writers sync.WaitGroup
		writers.Go(func() { _, _ = poll.Write(t.Context(), m.link, c, "low", points.IntValue(9)) })
		testrig.Until(t, "the first write has been sent", func() bool { return m.Holding(1).Get(1) == 9 })
		writers.Go(func() {
			_, err := d.Write(t.Context(), "high", points.IntValue(7))
			assert.ErrorIs(t, err, core.ErrClosed)
		})
		testrig.Until(t, "the second has its place", func() bool { return poll.Claims(m.link) == 2 })
		p.Remove(d)
		writers.Wait()
		require.EqualValues(t, 9, m.Holding(1).Get(1))
	})
}

func TestAWriteIsNotSentIfTheLinkDropsAfterItsRead(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"low", "power"} {
		m := newMeter(t, linux.Options{ReplyTimeout: time.Minute, Deadline: time.Hour, MaxBackoff: 20 * time.Millisecond}, nil)
		// Another sequence is let in during the first read, and has the link while it drops.
		var other sync.WaitGroup
		inside := make(chan struct{})
		var once sync.Once
		m.setScript(func(request) loopback.Response {
			once.Do(func() {
				other.Go(func() {
					_ = m.link.Exclusive(t.Context(), func(sequence core.Doer) error {
						close(inside)
						err := modbus.NewClient(sequence, 1).ReadHolding(t.Context(), 50, make([]uint16, 1))
						generation := m.link.Generation()
						m.Vanish()
						assert.NoError(t, m.Return())
						testrig.Until(t, "the link is reopened", func() bool { return m.link.Generation() > generation })
						return err
					})
				})
				<-inside
			})
			return loopback.Response{}
		})
		result, err := poll.Write(t.Context(), m.link, settings(t), name, points.IntValue(0))
		other.Wait()
		require.Equal(t, poll.WriteNotSent, result.Outcome)
		require.ErrorIs(t, err, core.ErrLinkDown)
		require.Empty(t, writes(m.received()))
	}
}

func TestARefusalOfFunction6NamesTheSetting(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, func(r request) loopback.Response { return exception(r, modbus.IllegalFunction) })
	result, err := poll.Write(t.Context(), m.link, settings(t), "limit", points.IntValue(1))
	require.Equal(t, poll.WriteRefused, result.Outcome)
	require.ErrorIs(t, err, modbus.IllegalFunction)
	require.ErrorContains(t, err, "try WriteMultiple = true")
}

func TestAGroupIsWrittenWhole(t *testing.T) {
	t.Parallel()
	m := newMeter(t, linux.Options{ReplyTimeout: time.Minute}, nil)
	group := points.Range{Start: holding(10), Count: 3}
	c := poll.Config{Unit: 1, Map: mapOf(t, []points.Point{{Name: "p", Address: holding(11), Access: points.ReadWrite, Group: group}})}
	_, err := poll.Write(t.Context(), m.link, c, "p", points.IntValue(95))
	require.NoError(t, err)
	require.Equal(t, []request{{1, 16, group}}, writes(m.received()))
	got := make([]uint16, 3)
	require.NoError(t, m.Holding(1).Read(10, got))
	require.Equal(t, []uint16{10, 95, 12}, got)
}
