//go:build linux

package poll_test

import (
	"errors"
	"fmt"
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

// inverter returns a device that has been read once, and a meter whose log is empty.
func inverter(t *testing.T) (*poll.Device, *meter) {
	const rw = points.ReadWrite
	slot := points.Range{Start: holding(10), Count: 3}
	m := newMeter(t, linux.Options{ReplyTimeout: time.Second}, nil)
	require.NoError(t, m.Holding(1).Set(1, 0xf000, 0, 0xffff))
	d := add(t, newPoller(t, poll.Options{}), m.link, poll.Config{Every: time.Hour, Map: mapOf(t, []points.Point{
		{Name: "limit", Address: holding(0), Access: rw, Multiplier: points.FloatValue(0.1)},
		{Name: "low", Address: holding(1), Access: rw, Bits: points.Bits{First: 0, Count: 4}},
		{Name: "middle", Address: holding(1), Access: rw, Bits: points.Bits{First: 4, Count: 4}},
		{Name: "word", Address: holding(1), Access: rw},
		{Name: "power", Address: holding(2), Access: rw, ScaleFactor: "factor"},
		{Name: "factor", Address: holding(3), Type: points.Int16},
		{Name: "start", Address: holding(10), Access: rw, Group: slot},
		{Name: "end", Address: holding(12), Access: rw, Group: slot},
		{Name: "mode", Address: holding(20), WriteAddress: new(holding(220)), Access: rw, Bits: points.Bits{First: 0, Count: 2}},
		{Name: "password", Address: holding(100), Access: points.WriteOnly, Max: points.IntValue(9999)},
		{Name: "relay 1", Address: modbus.Address{Table: modbus.Coil}, Access: rw},
		{Name: "relay 2", Address: modbus.Address{Table: modbus.Coil, Offset: 1}, Access: rw},
	})})
	passFakeTime(time.Minute)
	m.received()
	return d, m
}

func to(point string, v float64) poll.Assignment {
	return poll.Assignment{Point: point, Value: points.FloatValue(v)}
}

func list(all ...poll.Assignment) []poll.Assignment { return all }

// written returns the function and the address of each write since the last call.
func (m *meter) written() (all []string) {
	for _, r := range writes(m.received()) {
		all = append(all, fmt.Sprint(r.function, "@", r.Start.Offset))
	}
	return all
}

func (m *meter) registers(from uint16, count int) []uint16 {
	values := make([]uint16, count)
	_ = m.Holding(1).Read(from, values)
	return values
}

func TestAdjacentPointsGoInOneRequest(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		d, m := inverter(t)
		for _, set := range [][]poll.Assignment{
			list(to("power", 7.5), to("middle", 2), to("limit", 50), to("low", 1)),
			list(to("end", 22), to("start", 6)),
			list(to("relay 2", 1), to("relay 1", 0)),
		} {
			results, err := d.WriteChange(t.Context(), poll.Change{Set: set})
			require.NoError(t, err)
			for i, a := range set {
				assert.Equal(t, poll.WriteVerified, results[i].Outcome)
				r, _ := d.Reading(a.Point)
				assert.Equal(t, a.Value.Float64(), r.Value.Float64(), a.Point)
			}
		}
		assert.Equal(t, []string{"16@0", "16@10", "15@0"}, m.written())
		assert.Equal(t, []uint16{500, 0xf021, 75}, m.registers(0, 3))
		assert.Equal(t, []uint16{6, 11, 22}, m.registers(10, 3))
	})
}

func TestAChangeWithAnyFaultWritesNothing(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		d, m := inverter(t)
		noFallback := to("power", 1)
		noFallback.Fallback = points.FloatValue(0.05)
		for want, set := range map[string][]poll.Assignment{
			"not adjacent":          list(to("limit", 1), to("power", 1)),
			"none follows":          list(to("limit", 1), to("relay 2", 1)),
			"given twice":           list(to("limit", 1), to("LIMIT", 2)),
			"overlaps":              list(to("low", 1), to("word", 2)),
			`point "low": 16 is`:    list(to("limit", 1), to("low", 16)),
			`"power": the point ca`: list(to("word", 1), to("power", 0.15)),
			"its fallback":          list(noFallback),
			"no point to write":     nil,
		} {
			results, err := d.WriteChange(t.Context(), poll.Change{Set: set, Unlock: list(to("password", 6868))})
			assert.ErrorIs(t, err, core.ErrInvalid)
			assert.ErrorContains(t, err, want)
			assert.Equal(t, make([]poll.Result, len(set)), results)
		}
		assert.Empty(t, m.written())
	})
}

func TestAnUnlockComesFirstAndItsFailureStopsTheWrite(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		d, m := inverter(t)
		change := poll.Change{Set: list(to("low", 1)), Unlock: list(to("password", 6868), to("middle", 3))}
		_, err := d.WriteChange(t.Context(), change)
		require.NoError(t, err)
		assert.Equal(t, []string{"6@100", "6@1", "6@1"}, m.written())
		assert.EqualValues(t, 0xf031, m.Holding(1).Get(1), "the write keeps the bits of the unlock")

		m.setScript(func(r request) loopback.Response { return loopback.Response{Silent: r.isWrite()} })
		results, err := d.WriteChange(t.Context(), change)
		assert.ErrorContains(t, err, `unlock: point "password"`)
		assert.Equal(t, poll.WriteNotSent, results[0].Outcome)
		assert.Equal(t, []string{"6@100"}, m.written())

		change.Unlock = list(to("password", 68680))
		_, err = d.WriteChange(t.Context(), change)
		require.ErrorIs(t, err, core.ErrInvalid)
		assert.NotContains(t, err.Error(), "6868")
	})
}

func TestIfChangedGoesByAFreshRead(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		d, m := inverter(t)
		var taken int
		change := poll.Change{Set: list(to("limit", 0.04)), Unlock: list(to("password", 1)), Taken: func() { taken++ }}
		change.Set[0].IfChanged, change.Set[0].Round = true, true
		write := func() poll.Outcome {
			results, _ := d.WriteChange(t.Context(), change)
			return results[0].Outcome
		}
		assert.Equal(t, poll.WriteVerified, write())
		assert.Empty(t, m.written())

		require.NoError(t, m.Holding(1).Set(0, 9))
		assert.Equal(t, poll.WriteVerified, write())
		assert.Equal(t, []string{"6@100", "6@0"}, m.written())

		m.setScript(func(r request) loopback.Response { return loopback.Response{Silent: !r.isWrite()} })
		assert.Equal(t, poll.WriteNotSent, write())
		assert.Empty(t, m.written())
		assert.Equal(t, 2, taken)
	})
}

func TestAPointIsWrittenAtItsWriteAddressAndReadAtTheOther(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		d, m := inverter(t)
		result, _ := d.Write(t.Context(), "mode", points.IntValue(3))
		assert.Equal(t, poll.Result{Outcome: poll.WriteDiffers, Value: points.IntValue(0)}, result)
		assert.EqualValues(t, 20|3, m.Holding(1).Get(220))

		time.AfterFunc(time.Second, func() { _ = m.Holding(1).Set(20, m.Holding(1).Get(220)) })
		_, err := d.Write(t.Context(), "mode", points.IntValue(2))
		require.NoError(t, err)
		r, _ := d.Reading("mode")
		assert.Equal(t, points.IntValue(2), r.Value)
		assert.Equal(t, []string{"6@220", "6@220"}, m.written())
	})
}

func TestAChangeToASource(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		f := newFakeSource(t, "a", "key")
		f.list[0].Type = points.Int16
		_, d := startSource(t, poll.Options{}, poll.Config{Source: f, Every: time.Hour})
		change := poll.Change{Set: list(to("a", 4.6)), Unlock: list(to("key", 7))}
		change.Set[0].Round, change.Set[0].IfChanged = true, true
		for range 2 {
			results, err := d.WriteChange(t.Context(), change)
			require.NoError(t, err)
			assert.Equal(t, poll.Result{Outcome: poll.WriteVerified, Value: points.IntValue(5)}, results[0])
		}
		change.Set, change.Allow = list(to("a", 1)), func() error { return errors.New("too late") }
		_, err := d.WriteChange(t.Context(), change)
		assert.EqualError(t, err, "too late")
		assert.ErrorContains(t, d.CheckChange(poll.Change{Set: list(to("a", 1), to("key", 1))}), "one point at a time")
		f.locked(func() { assert.Equal(t, 2, f.writes) })
	})
}
