//go:build linux

package poll

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// switchboard carries samples from one device to the formulas of others. Each link has a lock
// of its own, and none may be taken under another. So a sender leaves its samples here, and the
// poller's goroutine has the receiver collect them.
type switchboard struct {
	timer *time.Timer // is set while some device has mail

	mu       sync.Mutex
	stations map[string]*station // by [deviceKey]
	mail     map[*Device]*mail   // of the devices that have been added, and are part of a watch
	waiting  []*Device           // for the poller's goroutine
	added    uint32              // devices so far
}

// station is all that goes by one name.
type station struct {
	devices []*Device // which should be one
	watches map[*watch]struct{}
	absence error // as given to [Poller.Absent]
}

// mail is what a device has yet to hear.
type mail struct {
	watches []*watch // its own, as the stations have them
	listed  bool     // among those that are waiting
	rewired bool     // the watches on it have changed, or its map has
}

// Absent says why a device that formulas may name cannot be added yet, as when it must answer
// before its points are known. To them its points are then unreachable, so a default applies;
// until then they wait for it. A nil cause, or adding the device, ends that.
func (p *Poller) Absent(name string, cause error) {
	b := &p.switchboard
	b.mu.Lock()
	defer b.mu.Unlock()
	key := deviceKey(name)
	s := b.station(key)
	if cause == nil && s.absence != nil && len(s.devices) == 0 {
		b.failAll(s, errLeft)
	}
	s.absence = cause
	b.review(key)
}

// errLeft is undecided, since a device is removed and added again whenever its settings change.
var errLeft error = &undecidedError{errRemoved}

func (b *switchboard) station(key string) *station {
	if b.stations[key] == nil {
		b.stations[key] = &station{}
	}
	return b.stations[key]
}

// add enters a device, whose scheduler's lock is held.
func (b *switchboard) add(d *Device) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.added++
	d.serial = b.added
	if key := deviceKey(d.config.Name); key != "" {
		s := b.station(key)
		s.devices, s.absence = append(s.devices, d), nil
	}
	b.connect(d)
}

// remapped is for a device whose formulas are new.
func (b *switchboard) remapped(d *Device) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.disconnect(d)
	b.connect(d)
}

func (b *switchboard) remove(d *Device) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.disconnect(d)
	key := deviceKey(d.config.Name)
	if s := b.stations[key]; s != nil {
		s.devices = slices.DeleteFunc(s.devices, func(other *Device) bool { return other == d })
		b.failAll(s, errLeft)
		b.review(key)
	}
	delete(b.mail, d)
}

func (b *switchboard) connect(d *Device) {
	b.review(deviceKey(d.config.Name))
	if d.formulas == nil {
		return
	}
	b.mailOf(d).watches = d.formulas.watches
	for _, w := range d.formulas.watches {
		s := b.station(w.sender)
		if s.watches == nil {
			s.watches = map[*watch]struct{}{}
		}
		s.watches[w] = struct{}{}
		b.offer(s, w)
	}
}

func (b *switchboard) disconnect(d *Device) {
	m := b.mail[d]
	if m == nil {
		return
	}
	for _, w := range m.watches {
		s := b.stations[w.sender]
		delete(s.watches, w)
		if len(s.devices) == 1 {
			b.post(s.devices[0]).rewired = true
		}
		b.dropIfUnused(w.sender)
	}
	m.watches = nil
}

// review is for a station whose devices have changed.
func (b *switchboard) review(key string) {
	if s := b.stations[key]; s != nil {
		for w := range s.watches {
			b.offer(s, w)
		}
		b.dropIfUnused(key)
	}
}

func (b *switchboard) dropIfUnused(key string) {
	if s := b.stations[key]; len(s.devices) == 0 && len(s.watches) == 0 && s.absence == nil {
		delete(b.stations, key)
	}
}

// offer finds a watch its sender, or tells it why there is none.
func (b *switchboard) offer(s *station, w *watch) {
	for _, d := range s.devices {
		b.post(d).rewired = true
	}
	switch {
	case len(s.devices) > 1:
		b.fail(w, errSharedName)
	case len(s.devices) == 0 && s.absence != nil:
		b.fail(w, s.absence)
	}
}

func (b *switchboard) failAll(s *station, err error) {
	for w := range s.watches {
		b.fail(w, err)
	}
}

func (b *switchboard) fail(w *watch, err error) {
	for k := range w.samples {
		w.samples[k] = sample{err: err, time: time.Now(), period: w.samples[k].period}
	}
	w.fresh = true
	b.post(w.receiver)
}

// send leaves the samples that a device has taken for some watches.
func (b *switchboard) send(from *Device, samplers []*formula) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, f := range samplers {
		w := f.watch
		s := b.stations[w.sender]
		if s == nil || len(s.devices) != 1 {
			continue
		}
		if _, wanted := s.watches[w]; !wanted {
			continue
		}
		for k := range w.samples {
			w.samples[k] = f.inputs[k].sample
			w.samples[k].period = max(w.samples[k].period, from.jobs[f.job].period)
			w.samples[k].senders = mix(w.samples[k].senders, uint64(from.serial))
		}
		w.fresh = true
		b.post(w.receiver)
	}
}

// noteFound records whether a sender has a watch's k-th point, and reports whether it ever had.
func (b *switchboard) noteFound(w *watch, k int, found bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	w.found[k] = w.found[k] || found
	return w.found[k]
}

func (b *switchboard) mailOf(d *Device) *mail {
	if b.mail[d] == nil {
		b.mail[d] = &mail{}
	}
	return b.mail[d]
}

// post has a device collect its mail soon. The wait lets a sum over many meters, which are
// polled together, be worked out once.
func (b *switchboard) post(d *Device) *mail {
	m := b.mailOf(d)
	if m.listed {
		return m
	}
	if len(b.waiting) == 0 {
		b.timer.Reset(gatherStep)
	}
	m.listed, b.waiting = true, append(b.waiting, d)
	return m
}

// takeWaiting appends the devices that have mail.
func (b *switchboard) takeWaiting(dst []*Device) []*Device {
	b.mu.Lock()
	defer b.mu.Unlock()
	dst = append(dst, b.waiting...)
	clear(b.waiting)
	b.waiting = b.waiting[:0]
	return dst
}

// collect gives a device, whose scheduler's lock is held, the samples that have come for it. If
// the watches on it have changed, it returns them.
func (b *switchboard) collect(d *Device) (watches []*watch, rewired bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	m := b.mail[d]
	if m == nil {
		return nil, false
	}
	for _, w := range m.watches {
		if w.fresh {
			d.formulas.receive(w)
		}
	}
	rewired = m.rewired
	m.listed, m.rewired = false, false
	if s := b.stations[deviceKey(d.config.Name)]; rewired && s != nil && len(s.devices) == 1 {
		watches = slices.Collect(maps.Keys(s.watches))
	}
	return watches, rewired
}

// hasMail reports whether a device has yet to collect some.
func (b *switchboard) hasMail(d *Device) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.mail[d] != nil && b.mail[d].listed
}

// sendersOf returns the devices that the formulas of d name. One may be there several times.
func (b *switchboard) sendersOf(d *Device) (senders []*Device) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if m := b.mail[d]; m != nil {
		for _, w := range m.watches {
			senders = append(senders, b.stations[w.sender].devices...)
		}
	}
	return senders
}
