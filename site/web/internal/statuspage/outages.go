//go:build linux

package statuspage

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/site"
)

// pointsPerSecond bounds how many readings [Page.Watch] looks at, and so its cost.
const pointsPerSecond = 20_000

// outage is a time in which none of a device's points can be reached.
type outage struct {
	Since    time.Time // zero unless the device is in one
	Answered bool      // it has been seen to answer; if not, Since is when it was first seen to fail
}

// Age returns how long it has lasted.
func (o outage) Age() string { return age(time.Since(o.Since)) }

// outages remembers when each began, since a reading has only the time of the latest failure.
type outages struct {
	mu       sync.Mutex
	byDevice map[*site.Device]outage
}

// note takes a look at a device into account, and returns what is known of it.
func (all *outages) note(d *site.Device, t *tally) outage {
	failing := t.isUnreachable() || t.all == 0 && isSilent(d)
	all.mu.Lock()
	defer all.mu.Unlock()
	o := all.byDevice[d]
	switch {
	case t.answers():
		o = outage{Answered: true}
	case !failing:
		o.Since = time.Time{}
	case o.Since.IsZero():
		o.Since = cmp.Or(t.presence.Failure.Time, time.Now())
	}
	all.byDevice[d] = o
	return o
}

// isSilent reports whether a device has no points because it does not answer. It may also
// be waiting for its turn, or have answered with something of no use.
func isSilent(d *site.Device) bool {
	err := d.Err()
	if err == nil {
		return d.Status().SourceErr != nil
	}
	silences := []error{core.ErrNoReply, core.ErrDeadUnit, core.ErrLinkDown, modbus.GatewayTargetFailed}
	return slices.ContainsFunc(silences, func(silence error) bool { return errors.Is(err, silence) })
}

// keepOnly forgets the devices that a reload has removed or replaced.
func (all *outages) keepOnly(devices []*site.Device) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.byDevice) <= len(devices) {
		return
	}
	kept := make(map[*site.Device]bool, len(devices))
	for _, d := range devices {
		kept[d] = true
	}
	maps.DeleteFunc(all.byDevice, func(d *site.Device, _ outage) bool { return !kept[d] })
}

// Watch times the outages that begin while nobody has the page open, until ctx ends.
//
// It looks every second, or less often in a large site. Following the site's changes would
// be exact, but would add to the cost of every poll.
func (p *Page) Watch(ctx context.Context, current func() *site.State) {
	var readings []poll.Reading
	for {
		devices, points := current().Devices, 0
		for _, d := range devices {
			readings = d.Readings(readings[:0])
			t := tallyOf(d, readings)
			p.outages.note(d, &t)
			points += t.all
		}
		p.outages.keepOnly(devices)
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Duration(max(1, points/pointsPerSecond)) * time.Second):
		}
	}
}
