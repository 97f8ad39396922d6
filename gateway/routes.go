//go:build linux

package gateway

import (
	"maps"
	"slices"

	"github.com/devsdk/devsdk/linux"
)

// routeTable has a target for each unit that a client can ask for.
type routeTable [256]target

// target is a unit on a link. The link is nil where there is no route.
type target struct {
	link *link
	unit uint8
}

func (t target) isBroadcast() bool { return t.unit == 0 && t.link.onBus }

func (t *routeTable) fill(o *Options) error {
	links := map[*linux.Device]*link{}
	var rest *link
	for i, r := range o.Routes {
		if links[r.Device] == nil {
			l, err := newLink(r.Device, o)
			if err != nil {
				return err
			}
			links[r.Device] = l
		}
		if len(r.Units) == 0 {
			if rest != nil {
				return invalid("route %d is the second with no Units, and only one can take all other units", i+1)
			}
			rest = links[r.Device]
		}
		if err := t.add(r, links[r.Device]); err != nil {
			return err
		}
	}
	for unit := range t {
		if t[unit].link == nil {
			t[unit] = target{rest, uint8(unit)}
		}
	}
	if o.Broadcast {
		return t.checkBroadcast()
	}
	return nil
}

func (t *routeTable) add(r Route, l *link) error {
	named := slices.AppendSeq(slices.Clone(r.Units), maps.Keys(r.Map))
	slices.Sort(named)
	for _, unit := range slices.Compact(named) {
		if t[unit].link != nil {
			return invalid("unit %d is on two routes", unit)
		}
		to, mapped := r.Map[unit]
		if !mapped {
			to = unit
		}
		t[unit] = target{l, to}
	}
	return nil
}

// unlisted returns the units that the options keep from clients. A server lets 0 and 255
// through as its own, but behind a gateway they would reach a device.
func unlisted(o *Options) (units [256]bool) {
	for unit := range units {
		units[unit] = len(o.Clients.Units) > 0 && !slices.Contains(o.Clients.Units, uint8(unit))
	}
	for _, r := range o.Routes {
		for unit := range r.Map {
			units[unit] = false
		}
	}
	units[0] = units[0] && !o.Broadcast
	return units
}

// checkBroadcast refuses broadcasts that no request could cause.
func (t *routeTable) checkBroadcast() error {
	switch zero := t[0]; {
	case slices.ContainsFunc(t[:], func(to target) bool { return to.link != nil && to.isBroadcast() }):
		return nil
	case zero.link == nil:
		return invalid("broadcasts need a route for unit 0")
	case zero.unit != 0:
		return invalid("unit 0 cannot be both a broadcast and unit %d", zero.unit)
	}
	return invalid("Modbus TCP has no broadcasts: unit 0 is passed on like any other")
}

// missedLast reports whether a client's unit left its latest request unanswered.
func (t *routeTable) missedLast(unit uint8) bool {
	to := t[unit]
	return to.link != nil && to.link.turns.doubts(to.unit)
}
