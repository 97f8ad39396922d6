//go:build linux

package site

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/internal/app/pattern"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

var (
	errNotStarted = errors.New("its points are not known yet")
	errStopped    = errors.New("a reload changed or removed the device")
)

// Device is a named source of values. Its methods may be called from any goroutine.
type Device struct {
	Name string
	Link *Link // nil for a source that has none
	Unit uint8

	// Place says where it is on its link, such as "unit 5". It is empty if that has only one.
	Place string

	config  DeviceConfig
	leases  map[string]*lease // by the names in config.Rules; nil if it has none
	keeper  *keeper           // of those, or nil
	polling atomic.Pointer[polling]
	shown   atomic.Bool // it has been in a State, so its configuration was not taken back

	running    context.Context // ends when the site stops the device
	cancel     context.CancelFunc
	background sync.WaitGroup // discovery, and the keeper of its leases
	writing    sync.RWMutex   // each write holds it for reading, so that a stop can wait for them
}

// polling is a device's points, or else why it has none. It is replaced as a whole.
type polling struct {
	device   *poll.Device
	points   *points.Map
	writable map[*points.Point]string // by which name the configuration knows each
	misfit   error                    // why the rules or the unlock do not fit the points
	err      error
}

func (s *Site) startDevice(c DeviceConfig, link *Link) (*Device, error) {
	d := &Device{Name: c.Name, Link: link, Unit: c.Poll.Unit, Place: c.place(), config: c}
	d.running, d.cancel = context.WithCancel(context.Background())
	d.polling.Store(&polling{err: errNotStarted})
	for name, rules := range c.Rules {
		if rules.Lease == 0 {
			continue
		}
		if d.leases == nil {
			d.leases, d.keeper = map[string]*lease{}, newKeeper(d, s.log)
		}
		d.leases[name] = newLease(d.keeper, name, rules)
	}
	c.Poll.Setup = s.deviceSetup(&c, link)
	if c.Source != nil {
		c.Poll.Source = c.Source.NewSource(link.device())
	}
	if c.Discover != nil {
		d.background.Go(func() { s.discover(d, c.Poll) })
	} else if err := s.poll(d, c.Poll); err != nil {
		d.cancel()
		return nil, fmt.Errorf("device %q: %w", c.Name, err)
	}
	return d, nil
}

// poll starts to poll a device whose points are known. Its first update may go unrecognised,
// so the caller tells the outputs of it afterwards.
func (s *Site) poll(d *Device, c poll.Config) (err error) {
	c.Name = d.Name
	c.CycleEnded = func() {
		s.tell(cycles, d)
		if d.keeper != nil {
			d.keeper.signal()
		}
	}
	c.Only, err = d.config.choose(c)
	if err != nil {
		return err
	}
	polled, err := s.poller.Add(d.Link.device(), c)
	if err != nil {
		return err
	}
	m := polled.Map()
	p := d.pollingOf(polled, m)
	d.polling.Store(p)
	if p.misfit != nil {
		s.log.Warn("some set-points cannot be taken", "cause", p.misfit)
	}
	s.polled.Store(polled, d)
	for _, name := range d.config.Writable {
		if _, err := pattern.Writable(m, name); err != nil && m.Len() > 0 { // a source may find its points later
			s.log.Warn("a point in writable cannot be written", "device", d.Name, "cause", err)
		}
	}
	return nil
}

// choose returns the Only of p. It leaves out the points of the unlock, whose readings would
// publish it, unless they are also asked for by name.
func (c *DeviceConfig) choose(p poll.Config) (_ func(*points.Point) bool, err error) {
	only := p.Only
	if len(c.Only) > 0 {
		only, err = pattern.Choose(c.Only, readable(p))
	}
	if err != nil || len(c.Unlock) == 0 {
		return only, err
	}
	secret := map[string]bool{}
	for _, s := range c.Unlock {
		secret[pointKey(p.Map, s.Point)] = true
	}
	for _, name := range slices.Concat(c.Writable, c.Only) {
		delete(secret, pointKey(p.Map, name))
	}
	return func(point *points.Point) bool {
		return !secret[pointKey(p.Map, point.Name)] && (only == nil || only(point))
	}, nil
}

// readable returns the names of the points that c could poll.
func readable(c poll.Config) (names []string) {
	switch {
	case c.Map != nil:
		return pattern.Readable(c.Map)
	case c.Source != nil:
		for _, p := range c.Source.Points() {
			names = append(names, p.Name)
		}
	}
	return names
}

// stopDevice leaves no write in the link's queue, since the link may stay open.
func (s *Site) stopDevice(d *Device) {
	d.cancel()
	d.background.Wait()
	s.poller.Absent(d.Name, nil)
	if polled := d.polling.Load().device; polled != nil {
		s.poller.Remove(polled)
		s.polled.Delete(polled)
	}
	d.awaitWrites() // the poller refuses any later one
}

func (d *Device) pollingOf(polled *poll.Device, m *points.Map) *polling {
	p := &polling{device: polled, points: m, writable: map[*points.Point]string{}}
	for _, name := range d.config.Writable {
		point, err := pattern.Writable(m, name)
		if _, ruled := d.config.Rules[name]; err == nil && (ruled || p.writable[point] == "") {
			p.writable[point] = name
		}
	}
	if err := d.config.checkRules(m); err != nil && m.Len() > 0 { // a source may find its points later
		p.misfit = fmt.Errorf("device %q: %w", d.Name, err)
	}
	return p
}

// current follows the poller, which may have made the map again.
func (d *Device) current() *polling {
	p := d.polling.Load()
	if p.device == nil {
		return p
	}
	m := p.device.Map()
	if m == p.points {
		return p
	}
	renewed := d.pollingOf(p.device, m)
	d.polling.CompareAndSwap(p, renewed)
	return renewed
}

// Err returns why the device has no points, as when a SunSpec inverter has not been
// reached yet. It is nil once there are some, whether or not they can be read.
func (d *Device) Err() error { return d.polling.Load().err }

// Map returns the device's points, polled or not, or nil while [Device.Err] is set. That of
// a SunSpec device can change at any time.
func (d *Device) Map() *points.Map { return d.current().points }

// Readings appends the latest reading of each point that is polled, in the order of the map.
func (d *Device) Readings(dst []poll.Reading) []poll.Reading {
	if p := d.polling.Load(); p.device != nil {
		return p.device.Readings(dst)
	}
	return dst
}

// Status returns the device's periods and its link's load. It is zero while there are no points.
func (d *Device) Status() poll.Status {
	if p := d.polling.Load(); p.device != nil {
		return p.device.Status()
	}
	return poll.Status{}
}

// Due is [poll.Device.Due]. It is false while there are no points.
func (d *Device) Due(by time.Time) bool {
	p := d.polling.Load()
	return p.device != nil && p.device.Due(by)
}

// Writable reports whether [Device.Write] may write the named point.
func (d *Device) Writable(point string) bool {
	_, err := d.current().pointToWrite(point)
	return err == nil
}

// Write sets a point to a value, typed as for devsdk write --map, and reads it back. It
// refuses a point that is not listed as writable, follows the point's [Rules], and does not
// wait for a link that is down. It ends early if the site stops the device. The result and the
// error are those of [poll.Write].
func (d *Device) Write(ctx context.Context, point, text string) (poll.Result, error) {
	s, err := d.Accept(Setting{point, text})
	if err != nil {
		return poll.Result{}, err
	}
	results, err := s.Write(ctx)
	return results[0], err
}

// write is the way of every write to the device. It returns a result for each point.
func (d *Device) write(ctx context.Context, polled *poll.Device, change poll.Change) ([]poll.Result, error) {
	if err := d.linkError(); err != nil {
		return make([]poll.Result, len(change.Set)), err
	}
	d.writing.RLock()
	defer d.writing.RUnlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.running, cancel)()
	results, err := polled.WriteChange(ctx, change)
	if err != nil && d.running.Err() != nil {
		err = fmt.Errorf("%w: %w", errStopped, err)
	}
	return results, err
}

// linkError returns why the device's link is down, or nil.
func (d *Device) linkError() error {
	if d.Link == nil || d.Link.Device.Up() {
		return nil
	}
	return d.Link.downError()
}

// awaitWrites returns when those that are in progress have ended.
func (d *Device) awaitWrites() {
	d.writing.Lock()
	defer d.writing.Unlock()
}

func (p *polling) pointToWrite(name string) (*points.Point, error) {
	if p.err != nil {
		return nil, p.err
	}
	point, err := pattern.Writable(p.points, name)
	if err != nil {
		return nil, err
	}
	if _, listed := p.writable[point]; !listed {
		return nil, fmt.Errorf("point %.80q is not in the device's writable list", point.Name)
	}
	return point, nil
}

func (p *polling) answering() bool { return p.device != nil && p.device.Answering() }
