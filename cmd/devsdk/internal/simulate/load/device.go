//go:build linux

package load

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
)

// device is a link, and the lanes that wait for it to come back.
type device struct {
	*linux.Device

	// The owner's.
	first    chan<- error // hears how the first attempt to connect went
	connects int

	down atomic.Bool // changes under mu, and is read without it for each command

	mu     sync.Mutex
	since  time.Time // while down
	parked []*lane
}

// connect opens the devices and waits for each one's first attempt.
func (r *run) connect(ctx context.Context, loop *linux.Loop) (err error) {
	first := make(chan error, len(r.Addresses))
	for _, address := range r.Addresses {
		d, o := &device{first: first}, r.Options
		o.Ingress, o.Quota, o.OnState = r.Depth, r.Depth, d.changed
		d.Device, err = loop.Open(address, o)
		if err != nil {
			return err
		}
		r.devices = append(r.devices, d)
	}
	for range r.devices {
		select {
		case err = <-first:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *device) changed(_ *linux.Device, state core.State, cause error) {
	if state == core.StateReady {
		d.connects++
		for _, l := range d.setUp() {
			l.submit()
		}
	} else {
		d.setDown()
	}
	if d.first != nil {
		d.first <- cause
		d.first = nil
	}
}

func (d *device) setUp() (parked []*lane) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.down.Store(false)
	parked, d.parked = d.parked, nil
	return parked
}

func (d *device) setDown() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.down.Swap(true) {
		d.since = time.Now()
	}
}

// suspect looks at the state early: a lost link's endings come before the news
// of its loss, and would otherwise all be followed by rejections.
func (d *device) suspect() {
	if !d.down.Load() && d.Snapshot().State != core.StateReady {
		d.setDown()
	}
}

// park keeps l until the device is ready, unless it is by now.
func (d *device) park(l *lane) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.down.Load() {
		d.parked = append(d.parked, l)
	}
	return d.down.Load()
}

// outage is how long the device has been down, or zero.
func (d *device) outage() time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.down.Load() {
		return 0
	}
	return time.Since(d.since)
}
