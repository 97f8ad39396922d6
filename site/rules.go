//go:build linux

package site

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/devsdk/devsdk/internal/app/pattern"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

// Rules say how a point's set-points are written and looked after.
type Rules struct {
	// Lease, unless zero, is how long a set-point holds, from its arrival. The point then gets
	// its Fallback, which is typed as a set-point is. It also gets that at a start, at
	// [Site.Close], before [Site.Apply] removes the lease, and when the device returns with no
	// lease running.
	Lease    time.Duration
	Fallback string

	// Repeat, unless zero, is how often the value is written again while its lease runs.
	Repeat time.Duration

	// Round and IfChanged are as in [poll.Assignment].
	Round, IfChanged bool
}

// Setting is a value for a point, typed as for devsdk write --map.
type Setting struct{ Point, Value string }

// Check finds the mistakes in the rules for a point. The map is nil if it is not known yet.
func (r Rules) Check(m *points.Map, point string) error {
	switch {
	case r.Lease < 0 || r.Repeat < 0:
		return errors.New("a lease or a repeat cannot be negative")
	case r.Lease > 0 && r.Fallback == "":
		return errors.New("a lease needs a fallback, which the point gets when the lease ends")
	case r.Lease == 0 && r.Fallback != "":
		return errors.New("a fallback needs a lease, which says how long a set-point holds")
	case r.Lease == 0 && r.Repeat > 0:
		return errors.New("repeat needs a lease, or an old set-point would be renewed for ever")
	case r.Repeat > 0 && r.Repeat >= r.Lease:
		return fmt.Errorf("repeat, %v, must be shorter than the lease, %v", r.Repeat, r.Lease)
	case r.Repeat > 0 && r.IfChanged:
		return errors.New("repeat writes a value that has not changed, and if-changed forbids that")
	case m == nil:
		return nil
	}
	p, err := pattern.Writable(m, point)
	switch {
	case err != nil:
		return err
	case r.IfChanged && !p.Access.Readable():
		return errors.New("if-changed needs a point that can be read, and this one is write-only")
	case r.Lease == 0:
		return nil
	}
	a, err := r.assign(p, r.Fallback)
	if err == nil {
		err = poll.Change{Set: []poll.Assignment{a}}.Check(m)
	}
	if err != nil {
		return fmt.Errorf("fallback: %w", err)
	}
	return nil
}

// assign parses a value for a point that has these rules.
func (r Rules) assign(p *points.Point, text string) (poll.Assignment, error) {
	v, err := p.Parse(text)
	return poll.Assignment{Point: p.Name, Value: v, Round: r.Round, IfChanged: r.IfChanged}, err
}

// CheckUnlock finds the mistakes in one of [DeviceConfig.Unlock]. No error shows its value.
func CheckUnlock(m *points.Map, s Setting) error {
	unlock, err := parseUnlock(m, []Setting{s})
	if err != nil {
		return err
	}
	return poll.Change{Unlock: unlock}.Check(m)
}

func parseUnlock(m *points.Map, settings []Setting) (unlock []poll.Assignment, err error) {
	for _, s := range settings {
		p, err := pattern.Writable(m, s.Point)
		if err != nil {
			return nil, fmt.Errorf("unlock: %w", err)
		}
		v, err := p.Parse(s.Value)
		if err != nil {
			return nil, fmt.Errorf("unlock: point %.80q: the point cannot take its value, which is not shown", p.Name)
		}
		unlock = append(unlock, poll.Assignment{Point: p.Name, Value: v})
	}
	return unlock, nil
}

func (c *DeviceConfig) hasRules() bool { return len(c.Rules) > 0 || len(c.Unlock) > 0 }

// checkRules finds the mistakes in Rules and Unlock. The map is nil if it is not known yet.
func (c *DeviceConfig) checkRules(m *points.Map) error {
	var errs []error
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(c.Rules)) {
		err, key := c.Rules[name].Check(m, name), pointKey(m, name)
		switch {
		case !slices.Contains(c.Writable, name):
			err = errors.New("it has rules, but is not in the writable list")
		case seen[key]:
			err = errors.New("it has rules twice")
		}
		seen[key] = true
		if err != nil {
			errs = append(errs, fmt.Errorf("point %.80q: %w", name, err))
		}
	}
	for _, s := range c.Unlock {
		if m != nil {
			errs = append(errs, CheckUnlock(m, s))
		}
	}
	return errors.Join(errs...)
}

// pointKey is equal for two names that stand for one point, or that may once the map is known.
func pointKey(m *points.Map, name string) string {
	if m != nil {
		if i, err := m.Index(name); err == nil {
			return m.Point(i).Name
		}
	}
	return strings.ToLower(strings.TrimSpace(name))
}
