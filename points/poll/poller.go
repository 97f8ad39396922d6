//go:build linux

package poll

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto"
)

// sweepEvery is how often readings are checked for age, and links for an outage.
const sweepEvery = 500 * time.Millisecond

var (
	errClosed  = fmt.Errorf("%w: the poller is closed", core.ErrClosed)
	errRemoved = fmt.Errorf("%w: it is no longer polled", core.ErrClosed)
)

// Poller polls devices on any number of links.
//
// Locks are taken in this order: the poller's, a scheduler's, and then that of the alarms
// or the update queue or the switchboard.
type Poller struct {
	options     Options
	alarms      alarms
	updates     updateQueue
	switchboard switchboard
	closed      chan struct{}
	running     sync.WaitGroup // its goroutine, and calls of Remap and of sources

	mu    sync.Mutex
	links map[any]*scheduler // by link, or by device if it has none; nil once closed
	clock clockWatch
}

// New starts a poller with no devices. Close it to end its goroutine.
func New(o Options) *Poller {
	p := &Poller{options: o, links: map[any]*scheduler{}, closed: make(chan struct{})}
	p.alarms.timer, p.alarms.epoch = time.NewTimer(0), time.Now()
	p.clock = clockWatch{p.alarms.epoch, timeOfDay(p.alarms.epoch)}
	p.updates.changed = make(chan struct{}, 1)
	p.updates.stepEnded = time.NewTimer(0)
	p.switchboard.timer = time.NewTimer(0)
	p.switchboard.stations, p.switchboard.mail = map[string]*station{}, map[*Device]*mail{}
	p.running.Go(p.run)
	return p
}

// Add starts polling a device on a link, which need not be up. It must have been opened with
// a Modbus protocol, except for a [Config.Source]. The link is nil for a source that needs none,
// and for a map of formulas alone. Devices on one link share its time fairly, and may be added
// in any order, whichever of them a formula names: see [CheckFormulas]. The error wraps [core.ErrInvalid] or [core.ErrClosed].
func (p *Poller) Add(link *linux.Device, c Config) (*Device, error) {
	var protocol proto.Protocol
	if link != nil {
		protocol = link.Protocol()
	}
	if err := c.check(protocol); err != nil {
		return nil, err
	}
	if err := c.Setup.checkUnit(link, c.Unit); err != nil {
		return nil, err
	}
	d, err := newDevice(p, link, c, time.Now())
	if err != nil {
		return nil, invalid(err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.links == nil {
		return nil, errClosed
	}
	key := linkKey(link, d)
	if p.links[key] == nil {
		p.links[key] = newScheduler(link, &p.alarms)
	}
	p.updates.countPolled(+1)
	d.scheduler = p.links[key]
	d.scheduler.add(d)
	return d, nil
}

func linkKey(link *linux.Device, d *Device) any {
	if link == nil {
		return d
	}
	return link
}

// Remove stops polling a device, whose points become unreachable without an update. Its
// link stays open. Removing it again does nothing. Remove waits until a call of the device's
// [Source] has returned, so the source can be added again at once.
func (p *Poller) Remove(d *Device) {
	s, key := d.scheduler, linkKey(d.scheduler.link, d)
	p.mu.Lock()
	if p.links[key] == s && s.remove(d) == 0 {
		delete(p.links, key)
	}
	p.mu.Unlock()
	if source, is := d.reader.(*sourceDevice); is {
		_ = s.await(context.Background(), func() bool { return !source.inCall() }) // which cannot fail
	}
}

// Close removes every device as [Poller.Remove] does, and ends [Poller.Updates]. The links
// stay open. It may be called more than once.
func (p *Poller) Close() {
	p.mu.Lock()
	if p.links != nil {
		for _, s := range p.links {
			for len(s.devices) > 0 {
				s.remove(s.devices[len(s.devices)-1])
			}
		}
		p.links = nil
		close(p.closed)
	}
	p.mu.Unlock()
	p.running.Wait()
}

func (p *Poller) run() {
	sweep := time.NewTicker(sweepEvery)
	defer sweep.Stop()
	var waiting []*Device
	for {
		select {
		case <-p.closed:
			return
		case <-sweep.C:
			p.sweep()
		case <-p.switchboard.timer.C:
			waiting = p.switchboard.takeWaiting(waiting[:0])
			for _, d := range waiting {
				d.scheduler.locked(func() { d.catchUp(time.Now()) })
			}
			clear(waiting)
		case <-p.alarms.timer.C:
			now := time.Now()
			for s := p.alarms.pop(now); s != nil; s = p.alarms.pop(now) {
				s.locked(func() { s.serve(time.Now()) })
			}
		}
	}
}

// sweep depends on no event from the driver, so it works even if a loop is held up.
func (p *Poller) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	stepped := p.options.OnTheClock && p.clock.stepped(now)
	for _, s := range p.links {
		s.mu.Lock()
		if stepped {
			s.followClock(now)
		}
		if s.link != nil && !p.options.EveryReading { // a log has lines only for reads
			s.watchLink(now)
		}
		for _, d := range s.devices {
			d.expire(now)
		}
		s.mu.Unlock()
	}
}
