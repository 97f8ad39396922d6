//go:build linux

package poll

import (
	"slices"
	"time"

	"github.com/devsdk/devsdk/points"
)

// formulas works out a device's formulas, and gives inputs to those of other devices. It is
// guarded by the scheduler's lock. A device that has neither has a nil one.
//
// A formula never reads a point's latest value, which in the middle of a cycle may not fit the
// others. It works on samples, which it takes all together as its cycle ends (see moment.go),
// or is sent by another device (see watch.go). Only bad news reaches it at once.
type formulas struct {
	device *Device

	// all has the map's formulas, each after those that it needs, and then the watches' ones.
	all     []*formula
	own     int        // how many are the map's
	byPoint []*formula // by index in the map
	needs   []jobSet   // for each point, the jobs whose formulas need it

	watches   []*watch   // its formulas' requests to other devices
	outbox    []*formula // the watches' ones that have news to send
	shaken    bool       // a quality has changed, and the samples may not show that yet
	recovered bool       // some input has become good since the last cycle ended
	moments

	evaluator points.Evaluator
	values    []points.Value
}

// formula is one of the map's, or else takes the samples for another device's watch.
type formula struct {
	point int    // unless it is for a watch
	watch *watch // or nil
	job   int8   // whose period it has
	jobs  jobSet // in whose cycles it is worked out: that one, and those of its users

	inputs []input
	news   bool // a sample has changed since it was last published
	taking

	result      pointState
	shown       bool
	fingerprint uint64        // of its point
	lineage                   // of its latest result
	period      time.Duration // the longest of its inputs from other devices
}

// input is where one of a formula's values comes from, and its latest sample.
type input struct {
	points.Input
	formula *formula // of that point, unless this is x
	sample

	own    lineage // that of the point itself, unless it has a formula
	first  uint64  // of the stint that formula had, when the sample was taken
	sender int     // for a point of another device, the length of that device's name
}

func (in *input) isLocal() bool { return in.Point >= 0 }

// sample is a copy of a reading.
type sample struct {
	value   points.Value
	time    time.Time
	err     error
	quality Quality

	lineage
	period time.Duration // at which another device renews it
}

func newFormulas(d *Device) *formulas {
	m := d.config.Map
	fs := &formulas{device: d, byPoint: make([]*formula, m.Len()), needs: make([]jobSet, m.Len())}
	fs.moments = moments{stints: make([]stint, m.Len()), turns: make([]formulaTurn, len(d.jobs))}
	for _, i := range m.Formulas() {
		if d.points[i].job == notPolled {
			continue
		}
		f := &formula{point: i, job: d.points[i].job, result: pointState{err: errNotYet}, shown: d.shows(i)}
		f.joining, f.fingerprint = m.Joining(i), m.Point(i).Fingerprint()
		for _, in := range m.Inputs(i) {
			f.inputs = append(f.inputs, fs.newInput(in))
		}
		fs.all, fs.byPoint[i] = append(fs.all, f), f
	}
	fs.own = len(fs.all)
	fs.watches = watchesOf(d, fs.all)
	fs.findNeeds()
	return fs
}

func (fs *formulas) newInput(from points.Input) input {
	in := input{Input: from, sample: sample{err: errNotYet}}
	if !in.isLocal() {
		return in
	}
	in.formula = fs.byPoint[in.Point] // which is still nil for x
	if p := fs.device.config.Map.Point(in.Point); in.formula == nil {
		in.own = lineage{basis: p.Fingerprint(), judged: p.Counter && p.Formula == nil}
	}
	return in
}

// findNeeds has each input read in the cycles of the formulas that need it, whatever its own
// period. Half of a counter from an hour ago would not fit the other half.
func (fs *formulas) findNeeds() {
	clear(fs.needs)
	for _, f := range fs.all {
		f.jobs = 1 << f.job
	}
	for _, f := range slices.Backward(fs.all) {
		for _, in := range f.inputs {
			if in.formula != nil {
				in.formula.jobs |= f.jobs
			} else if in.isLocal() {
				fs.needs[in.Point] |= f.jobs
			}
		}
	}
}

// of returns the formula of point i, or nil.
func (fs *formulas) of(i int) *formula {
	if fs == nil {
		return nil
	}
	return fs.byPoint[i]
}

// changed is told that the reading of point i has another value, or another quality too.
// Good news can wait for the cycle's end, and so costs one pass over the formulas, not one for
// each reply.
func (fs *formulas) changed(i int, quality bool) {
	if fs == nil {
		return
	}
	fs.stints[i] = stint{}
	switch {
	case !quality || fs.needs[i] == 0:
	case fs.device.points[i].quality == Good:
		fs.recovered = true
	default:
		fs.shaken = true
	}
}

// latest returns what a local input has now.
func (fs *formulas) latest(in *input) sample {
	if f := in.formula; f != nil {
		return sampleOf(&f.result, f.lineage, f.period)
	}
	return sampleOf(&fs.device.points[in.Point], in.own, 0)
}

func sampleOf(p *pointState, l lineage, period time.Duration) sample {
	l.resets += uint64(p.resets)
	l.judged = l.judged && p.label == ""
	return sample{value: p.value, time: p.time, err: p.err, quality: p.quality, lineage: l, period: period}
}

// spread brings the formulas up to date between their cycles.
func (fs *formulas) spread() {
	if fs == nil || !fs.shaken {
		return
	}
	now := time.Now()
	for _, f := range fs.all {
		for k := range f.inputs {
			if in := &f.inputs[k]; in.isLocal() {
				fs.follow(f, in)
			}
		}
		if f.news {
			fs.publish(f, now)
		}
	}
	fs.shaken = false
	fs.sendNews()
}

// follow renews a sample if that cannot mix two moments.
func (fs *formulas) follow(f *formula, in *input) {
	latest, j := fs.latest(in), &fs.device.jobs[f.job]
	switch {
	case latest.isLike(&in.sample):
	case latest.quality != Good, in.formula != nil && in.formula.stint.first == in.first:
		in.sample, f.news = latest, true
	case in.quality != Good && j.state != jobReading: // it is back, so a slow formula should not wait
		j.missed = true
	}
}

func (s *sample) isLike(other *sample) bool {
	if s.quality != Good {
		return s.quality == other.quality && s.isUndecided() == other.isUndecided()
	}
	return other.quality == Good && s.value == other.value && s.time.Equal(other.time) && s.lineage == other.lineage
}

// publish gives a formula's result from its samples, or has a watch's samples sent.
func (fs *formulas) publish(f *formula, now time.Time) {
	f.news = false
	if f.watch != nil {
		fs.outbox = append(fs.outbox, f)
		return
	}
	fs.evaluate(f, now)
}

// stop leaves no result good, here or in another device's formulas.
func (fs *formulas) stop(now time.Time) {
	if fs == nil {
		return
	}
	for _, f := range fs.all[:fs.own] {
		fs.fail(f, Unreachable, errRemoved, now)
	}
	fs.all, fs.own, fs.outbox = nil, 0, nil
}
