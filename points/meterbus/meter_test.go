//go:build linux

package meterbus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/mbus"
)

// fakeMeter gives the readout that a test has set.
type fakeMeter struct {
	mu      sync.Mutex
	readout []mbus.Telegram // nil while it is silent
	reads   int
}

var errSilent = errors.New("no reply")

func (f *fakeMeter) read(context.Context) ([]mbus.Telegram, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reads++
	if f.readout == nil {
		return nil, errSilent
	}
	return f.readout, nil
}

// next sets the readout, and lets a minute of virtual time pass.
func (f *fakeMeter) next(readout []mbus.Telegram) {
	f.mu.Lock()
	f.readout = readout
	f.mu.Unlock()
	time.Sleep(time.Minute)
	synctest.Wait()
}

// startPolling polls a meter once a minute, and returns between its first two readouts.
func startPolling(t *testing.T, s poll.Source) *poll.Device {
	p := poll.New(poll.Options{})
	t.Cleanup(p.Close)
	d, err := p.Add(nil, poll.Config{Name: "heat", Source: s, Every: time.Minute})
	require.NoError(t, err)
	time.Sleep(20 * time.Second)
	synctest.Wait()
	return d
}

func readingOf(t *testing.T, d *poll.Device, name string) poll.Reading {
	r, err := d.Reading(name)
	require.NoError(t, err)
	return r
}

func TestOneCycleTakesOneReadout(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		meter := &fakeMeter{readout: readoutOf(t, "01 06 09", "01 5B 46")}
		p := poll.New(poll.Options{EveryReading: true, Cycles: 1})
		defer p.Close()
		only := func(p *points.Point) bool { return p.Unit != "" }
		_, err := p.Add(nil, poll.Config{Source: newSource(meter.read), Every: time.Minute, Only: only})
		require.NoError(t, err)
		start := time.Now()
		var got []string
		for _, readings := range p.Updates(t.Context()) {
			for _, r := range readings {
				got = append(got, fmt.Sprint(r.Point.Name, " ", r.Quality, " ", r.Value))
			}
		}
		assert.Equal(t, []string{"energy good 9", "flow_temperature good 70"}, got)
		assert.Equal(t, 1, meter.reads)
		assert.Less(t, time.Since(start), time.Second)
	})
}

// lateSource is slow to give its points, as if other meters had the bus meanwhile.
type lateSource struct {
	*source
	meanwhile func()
}

func (s lateSource) Points() []points.Point {
	list := s.source.Points()
	if len(list) > 0 {
		s.meanwhile()
	}
	return list
}

func TestAnOldReadoutIsNotGivenAsNew(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		meter := &fakeMeter{readout: readoutOf(t, "01 2E 01")}
		later := readoutOf(t, "01 2E 02")
		d := startPolling(t, lateSource{newSource(meter.read), func() {
			meter.readout = later
			time.Sleep(maxHeld + time.Millisecond)
		}})
		assert.Equal(t, "2", readingOf(t, d, "power").Value.String())
	})
}

func TestPointsStayWhileRecordsComeAndGo(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		meter := &fakeMeter{readout: readoutOf(t, "01 06 09  01 2E 01")}
		d := startPolling(t, newSource(meter.read))
		first := d.Map()

		meter.next(readoutOf(t, "01 06 0A"))
		assert.Equal(t, poll.Invalid, readingOf(t, d, "power").Quality)
		assert.Equal(t, "10", readingOf(t, d, "energy").Value.String())

		meter.next(nil)
		assert.ErrorIs(t, readingOf(t, d, "energy").Err, errSilent)

		meter.next(readoutOf(t, "01 2E 02", "01 06 0B"))
		assert.Equal(t, "2", readingOf(t, d, "power").Value.String())
		assert.Same(t, first, d.Map())

		meter.next(readoutOf(t, "01 06 0C  01 5B 46"))
		assert.Equal(t, "70", readingOf(t, d, "flow_temperature").Value.String())
		assert.Equal(t, "12", readingOf(t, d, "energy").Value.String())
	})
}

func TestAnotherMeterGivesAnotherOrigin(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		meter := &fakeMeter{readout: readoutOf(t, "01 06 09  01 2E 01")}
		d := startPolling(t, newSource(meter.read))
		assert.Equal(t, "ABC-12345678-04", readingOf(t, d, "energy").Point.Origin)

		other := readoutOf(t, "01 06 0A")
		other[0].ID = 0x42
		meter.next(other)
		r := readingOf(t, d, "energy")
		assert.Equal(t, poll.Unreachable, r.Quality)
		assert.ErrorContains(t, r.Err, "ABC-00000042-04 answers in place of ABC-12345678-04")

		for range readoutsToSettle - 1 {
			meter.next(other)
		}
		r = readingOf(t, d, "energy")
		assert.Equal(t, "ABC-00000042-04", r.Point.Origin)
		assert.Equal(t, "10", r.Value.String())
		_, err := d.Reading("power")
		assert.Error(t, err)
	})
}

func TestMetersOnOneBusKeepTheirOwnValues(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		bus := testrig.Serve(t, loopback.Options{Protocol: mbus.Protocol{}})
		meter := func(unit uint8, id mbus.ID, first, second string) loopback.Meter {
			readout := [][]byte{fromHex(t, first), fromHex(t, second)}
			return loopback.Meter{Unit: unit, Identity: mbus.Identity{ID: id}, Readout: func() [][]byte { return readout }}
		}
		require.NoError(t, bus.SetMeters(meter(5, 0x11, "01 06 01 1F", "01 16 02"), meter(6, 0x22, "01 06 03 1F", "01 16 04")))
		link := testrig.Open(t, bus.Address(), linux.Options{Protocol: mbus.Protocol{}})

		p := poll.New(poll.Options{EveryReading: true, Cycles: 1})
		defer p.Close()
		for name, m := range map[string]Meter{"a": {Unit: 5}, "b": {ID: "00000022"}, "absent": {Unit: 7}} {
			_, err := p.Add(link, poll.Config{Name: name, Source: m.NewSource(link), Every: time.Minute})
			require.NoError(t, err)
		}
		var got []string
		for _, readings := range p.Updates(t.Context()) {
			for _, r := range readings {
				if r.Point.Counter {
					got = append(got, fmt.Sprint(r.Device, " ", r.Point.Name, " ", r.Value))
				}
			}
		}
		assert.ElementsMatch(t, []string{"a energy 1", "a volume 2", "b energy 3", "b volume 4"}, got)
	})
}

func TestAYoungMeterMayCountInWholeMegawattHours(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		meter := &fakeMeter{readout: readoutOf(t, "01 FB 01 09")}
		d := startPolling(t, newSource(meter.read))
		meter.next(readoutOf(t, "01 FB 01 0A"))
		r := readingOf(t, d, "energy")
		require.NoError(t, r.Err)
		assert.Equal(t, "10000", r.Value.String())
	})
}
