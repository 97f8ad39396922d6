//go:build linux

package poll

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/devsdk/devsdk/points"
)

// watch is what some formulas need of one other device, its sender. The sender takes the samples
// as it does for a formula of its own, so that they are of one moment, and sends them through
// the [switchboard].
type watch struct {
	// Fixed.
	receiver *Device
	sender   string // its name, in lower case
	names    []string
	joining  points.Joining
	targets  []target // which are guarded by the receiver's lock

	// Guarded by the switchboard's lock.
	samples []sample
	fresh   bool   // the receiver has yet to take them
	found   []bool // for each name, whether some map of the sender has had it
}

// target is the input that a sample is for.
type target struct {
	formula *formula
	input   *input
}

// watchesOf returns the watches for a device's formulas. Each input is in one of them, for each
// device that it could be of. Both a device's name and a point's may have slashes, and which
// devices there are is not known yet.
func watchesOf(d *Device, all []*formula) (watches []*watch) {
	type key struct {
		team   *team
		sender string
	}
	teams, byKey := teamsOf(all), map[key]*watch{}
	for _, f := range all {
		for k := range f.inputs {
			in := &f.inputs[k]
			if in.isLocal() {
				continue
			}
			t := teams[f].whole()
			for sender, point := range splits(in.Name) {
				w := byKey[key{t, sender}]
				if w == nil {
					w = &watch{receiver: d, sender: sender, joining: t.joining}
					byKey[key{t, sender}] = w
					watches = append(watches, w)
				}
				w.add(point, target{f, in})
			}
		}
	}
	return watches
}

func (w *watch) add(name string, t target) {
	w.names = append(w.names, name)
	w.targets = append(w.targets, t)
	w.samples = append(w.samples, sample{})
	w.found = append(w.found, false)
}

// splits yields each way to read a name as DEVICE/POINT, the longest device first. That one is
// meant, among those that exist. The device is in lower case.
func splits(name string) func(yield func(device, point string) bool) {
	return func(yield func(device, point string) bool) {
		for at := strings.LastIndexByte(name, '/'); at > 0; at = strings.LastIndexByte(name[:at], '/') {
			if !yield(deviceKey(name[:at]), strings.TrimSpace(name[at+1:])) {
				return
			}
		}
	}
}

func deviceKey(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// catchUp is called by the poller's goroutine when the switchboard has something for a device.
func (d *Device) catchUp(now time.Time) {
	watches, rewired := d.poller.switchboard.collect(d)
	if d.stage == deviceRemoved || d.stage == deviceFinished {
		return
	}
	if rewired {
		d.serveWatches(watches, now)
	}
	d.announce()
	if rewired {
		d.scheduler.serve(now)
	}
}

// receive takes what has been sent for a watch.
func (fs *formulas) receive(w *watch) {
	for k, t := range w.targets {
		if len(w.sender) >= t.input.sender {
			t.input.sample, t.input.sender, t.formula.news = w.samples[k], len(w.sender), true
		}
	}
	w.fresh, fs.shaken = false, true
}

// serveWatches has a device take samples for these watches, and for no others.
func (d *Device) serveWatches(watches []*watch, now time.Time) {
	if d.formulas == nil {
		d.formulas = newFormulas(d)
	}
	fs := d.formulas
	served := map[*watch]*formula{}
	for _, f := range fs.all[fs.own:] {
		served[f.watch] = f
	}
	fs.all = slices.Delete(fs.all, fs.own, len(fs.all))
	for _, w := range watches {
		f := served[w]
		if f == nil {
			f = fs.newSampler(w, now)
		}
		fs.all = append(fs.all, f)
	}
	for n := range fs.turns {
		fs.turns[n].next = min(fs.turns[n].next, fs.own)
	}
	fs.findNeeds()
	fs.sendNews()
	d.reader.replan()
}

// newSampler returns the formula that takes the samples for a watch.
func (fs *formulas) newSampler(w *watch, now time.Time) *formula {
	d := fs.device
	f := &formula{watch: w, job: int8(len(d.jobs) - 1)}
	for k, name := range w.names {
		i, err := d.config.findInput(name, func(i int) bool { return d.points[i].job != notPolled })
		in := fs.newInput(points.Input{Point: i, Name: name})
		switch wasFound := d.poller.switchboard.noteFound(w, k, err == nil); {
		case err == nil:
			f.job = min(f.job, d.points[i].job)
		case d.config.Map.Len() == 0 && d.absence == nil: // a source has yet to find its points
		case wasFound: // as when an inverter leaves a model out at night
			in.sample = sample{err: errGone, time: now}
		case d.config.Map.Len() > 0:
			in.sample = sample{err: &undecidedError{err}, time: now}
		default:
			in.sample = sample{err: d.absence, time: now}
		}
		f.inputs = append(f.inputs, in)
	}
	f.joining = w.joining
	if f.joining == points.JoinsEquals && !haveEqualSteps(d.config.Map, f.inputs) {
		f.joining = points.JoinsParts
	}
	if len(f.inputs) == 1 {
		fs.take(f, always, now)
		return f
	}
	fs.publish(f, now)
	d.jobs[f.job].missed = true
	d.startNow(now)
	return f
}

// markAbsent is for a source that has failed before it found any points. To the formulas of
// other devices they are then all unreachable, so that a default applies.
func (d *Device) markAbsent(cause error, now time.Time) {
	d.absence = cause
	fs := d.formulas
	if fs == nil {
		return
	}
	for _, f := range fs.all[fs.own:] {
		for k := range f.inputs {
			f.inputs[k].sample = sample{err: cause, time: now}
		}
		fs.publish(f, now)
	}
	fs.sendNews()
}

// haveEqualSteps holds each input against its neighbours.
func haveEqualSteps(m *points.Map, inputs []input) bool {
	for k := 1; k < len(inputs); k++ {
		a, b := &inputs[k-1], &inputs[k]
		if !a.isLocal() || !b.isLocal() || !m.HaveEqualSteps(a.Point, b.Point) {
			return false
		}
	}
	return true
}

// findInput returns the point that another device's formula names, or else -1.
func (c *Config) findInput(name string, isPolled func(i int) bool) (int, error) {
	i, err := c.Map.Index(name)
	if err != nil {
		return -1, err
	}
	if err := c.Map.Point(i).CheckInput(); err != nil {
		return -1, err
	}
	if !isPolled(i) {
		return -1, fmt.Errorf("point %.80q is not among those that its device polls", name)
	}
	return i, nil
}

// sendNews sends all at once, so that a receiver never has half of a cycle.
func (fs *formulas) sendNews() {
	if len(fs.outbox) > 0 {
		fs.device.poller.switchboard.send(fs.device, fs.outbox)
		clear(fs.outbox)
		fs.outbox = fs.outbox[:0]
	}
}

var errSharedName error = &undecidedError{errors.New("several devices have that name")}
