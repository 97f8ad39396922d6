//go:build linux

package poll

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/points"
)

// selection is which points of a map are polled, and how often.
type selection struct {
	polled  []int           // those that are read from the device, which may be for formulas alone
	shown   []int           // those that have readings
	periods []time.Duration // that there are, shortest first

	periodOf []time.Duration // by index in the map, or unused
}

const unused time.Duration = -1

func (c *Config) choose() (selection, error) {
	s := selection{periodOf: c.choosePeriods()}
	for i, point := range c.Map.All() {
		if s.periodOf[i] == unused {
			continue
		}
		s.periods = append(s.periods, s.periodOf[i])
		if !point.NoAddress {
			s.polled = append(s.polled, i)
		}
		if c.shows(point) {
			s.shown = append(s.shown, i)
		}
	}
	if slices.Equal(s.shown, s.polled) {
		s.shown = s.polled // which saves memory
	}
	slices.Sort(s.periods)
	s.periods = slices.Compact(s.periods)
	switch {
	case c.Source != nil && c.Map.Len() == 0, c.unpolled: // the first is read, so that it can find some
		s.periods = append(s.periods, c.periodOf(&points.Point{}))
	case len(s.periods) == 0 && c.Only != nil:
		return s, setting.About("Only", errors.New("it leaves no readable point to poll"))
	case len(s.periods) == 0:
		return s, errors.New("there is no readable point to poll")
	case len(s.periods) > maxPeriods:
		return s, fmt.Errorf("the points have %d different periods, over the limit of %d", len(s.periods), maxPeriods)
	}
	return s, nil
}

func (c *Config) chooses(p *points.Point) bool {
	return p.Access.Readable() && !c.unpolled && (c.Only == nil || c.Only(p))
}

func (c *Config) shows(p *points.Point) bool { return p.Access != points.Hidden && c.chooses(p) }

// choosePeriods gives a point that only formulas need the period of the quickest of them. A
// hidden one that none needs keeps its own, for the formulas of other devices.
func (c *Config) choosePeriods() []time.Duration {
	m, own := c.Map, c.ownPeriods()
	chosen := slices.Repeat([]time.Duration{unused}, m.Len())
	settle := func(i int) {
		if p := m.Point(i); c.shows(p) || chosen[i] == unused && c.chooses(p) {
			chosen[i] = own[i]
		}
	}
	for _, i := range slices.Backward(m.Formulas()) {
		settle(i)
		for _, in := range m.Inputs(i) {
			if in.Point >= 0 {
				chosen[in.Point] = shorter(chosen[in.Point], chosen[i])
			}
		}
	}
	for i := range chosen {
		settle(i)
	}
	return chosen
}

// ownPeriods gives a point that has neither an address nor a period that of its quickest input.
func (c *Config) ownPeriods() []time.Duration {
	m := c.Map
	own := make([]time.Duration, m.Len())
	for i, p := range m.All() {
		own[i] = c.periodOf(p)
	}
	for _, i := range m.Formulas() {
		quickest := unused
		for _, in := range m.Inputs(i) {
			if in.Point >= 0 {
				quickest = shorter(quickest, own[in.Point])
			}
		}
		if p := m.Point(i); p.NoAddress && p.Every == 0 && quickest != unused {
			own[i] = quickest
		}
	}
	return own
}

func shorter(a, b time.Duration) time.Duration {
	if a == unused || b == unused {
		return max(a, b)
	}
	return min(a, b)
}

// periodOf returns the period that p has by itself, which is zero for back to back.
func (c *Config) periodOf(p *points.Point) time.Duration {
	switch {
	case p.Every > 0:
		return p.Every
	case c.Every == 0:
		return time.Second
	}
	return max(c.Every, 0)
}
