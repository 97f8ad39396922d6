//go:build linux

package poll

import (
	"errors"
	"math"
	"time"

	"github.com/devsdk/devsdk/points"
)

// A formula's inputs must be of one moment, or a counter that carries between the reads of its
// two parts is off by a whole carry. The reply to one request is of one moment. Inputs from
// several are too, if all but one request are seen to give the same before and after that one.
//
// So a device's replies are numbered, and each value has a stint: the replies from the first to
// the latest that gave it. Inputs are of one moment if their stints overlap. Until they do, the
// input that was read longest ago is read again. For the parts A and B that is A B A, or, if A
// has changed, A B A B. A formula's result has the overlap as its own stint.
//
// Inputs that change with every read never get there. After some rounds a product or a plain
// sum takes them as they are, and a formula that joins parts is invalid.
const mostRounds = 4

var errRestless error = &undecidedError{errors.New("it is in another request than other parts of the value, and they changed each time that they were read")}

// stint is a run of a device's replies, by their numbers. The zero stint is before them all.
type stint struct{ first, last uint64 }

// always is the stint of what fits any moment, such as an input that has no value.
var always = stint{0, math.MaxUint64}

// moments is what [formulas] knows of the order of a device's replies.
type moments struct {
	replies uint64
	stints  []stint       // by index in the map
	turns   []formulaTurn // by job

	// horizon is the last reply before the cycles in progress. A stint is not taken back beyond
	// it: between two cycles a value may have changed and returned.
	horizon uint64

	pass uint64 // counts the calls of settle, in each of which a formula is looked at once
}

// formulaTurn is how far a job's cycle has got with its formulas.
type formulaTurn struct {
	since     uint64 // the last reply before the cycle
	next      int    // among all the formulas
	rounds    int    // of reads that have begun for that one
	roundFrom uint64 // the last reply before the latest of them
}

// taking is how a formula's samples were taken.
type taking struct {
	joining points.Joining
	loose   bool // in this cycle, any samples will do

	stint   stint
	takenAt time.Time

	// These are from the latest look at its inputs.
	pass    uint64
	fits    bool // they are of one moment
	stalest int  // the point that was read longest ago
}

// begin is told that the cycles of some jobs are about to start.
func (fs *formulas) begin(due jobSet) {
	if fs == nil {
		return
	}
	fs.horizon = fs.replies
	for n := range fs.turns {
		if due.has(n) {
			fs.turns[n] = formulaTurn{since: fs.replies}
		} else if fs.device.jobs[n].state == jobReading {
			fs.horizon = min(fs.horizon, fs.turns[n].since)
		}
	}
}

// replied is told of the points whose values one reply has just given.
func (fs *formulas) replied(given []int) {
	if fs == nil {
		return
	}
	fs.replies++
	for _, i := range given {
		s := &fs.stints[i]
		switch {
		case s.last <= fs.horizon:
			s.first = fs.replies
		case s.first <= fs.horizon:
			s.first = s.last
		}
		s.last = fs.replies
	}
}

// settle works out the formulas of a job whose reads have ended. If it cannot go on without
// another read of some point, it returns that point.
func (fs *formulas) settle(j *job, now time.Time) (point int, again bool) {
	if fs == nil {
		return 0, false
	}
	fs.pass++
	for t := &fs.turns[j.number]; t.next < len(fs.all); t.next, t.rounds = t.next+1, 0 {
		f := fs.all[t.next]
		if !f.jobs.has(j.number) {
			continue
		}
		f.loose = false
		common := fs.look(f, now)
		if f.fits && common.last > t.since {
			fs.take(f, common, now)
			continue
		}
		if t.rounds == 0 || fs.stints[f.stalest].last > t.roundFrom {
			t.rounds++
			t.roundFrom = fs.replies
		}
		if t.rounds <= mostRounds {
			return f.stalest, true
		}
		fs.compromise(f, now)
	}
	return 0, false
}

// insists reports whether a job's reads should go before the device's others. Those may read a
// restless input again and again, so that a round never ends with it in the middle.
func (fs *formulas) insists(j *job) bool { return fs != nil && fs.turns[j.number].rounds > 1 }

// stopReading is for a read that settle has asked for, and that cannot be made.
func (fs *formulas) stopReading(j *job) { fs.turns[j.number].rounds = mostRounds + 1 }

// finish ends a job's cycle, with or without the reads that settle would like.
func (fs *formulas) finish(j *job, now time.Time) {
	if fs == nil {
		return
	}
	for _, again := fs.settle(j, now); again; _, again = fs.settle(j, now) {
		fs.stopReading(j)
	}
	fs.turns[j.number] = formulaTurn{since: fs.replies}
	fs.shaken = fs.shaken || fs.recovered
	fs.recovered = false
	fs.sendNews()
}

// look returns the overlap of the stints of a formula's inputs. If there is none, it returns the
// replies between them.
func (fs *formulas) look(f *formula, now time.Time) stint {
	common := always
	for k := range f.inputs {
		s, stalest := fs.stintOf(&f.inputs[k], now)
		if s.last < common.last {
			common.last, f.stalest = s.last, stalest
		}
		common.first = max(common.first, s.first)
	}
	f.pass, f.fits = fs.pass, common.first <= common.last
	if !f.fits {
		return stint{common.last, common.first}
	}
	return common
}

// stintOf also returns the point to read, to make the stint longer.
func (fs *formulas) stintOf(in *input, now time.Time) (_ stint, stalest int) {
	switch {
	case in.formula != nil:
		fs.revisit(in.formula, now)
		return in.formula.stint, in.formula.stalest
	case in.isLocal() && fs.device.points[in.Point].quality == Good:
		return fs.stints[in.Point], in.Point
	}
	return always, 0
}

// revisit is for a formula that has had its turn, and whose inputs may have been read again
// since, for a formula that uses it. Its stint cannot have grown unless the stalest has been, so
// a long chain of formulas is not walked after every read.
func (fs *formulas) revisit(f *formula, now time.Time) {
	if f.pass == fs.pass || f.fits && f.stint.last == fs.stints[f.stalest].last {
		return
	}
	switch common := fs.look(f, now); {
	case !f.fits && !f.loose:
	case f.fits && common.first == f.stint.first: // its samples still hold
		f.stint = common
	default:
		fs.take(f, common, now)
	}
}

// take gives a formula new samples of its own device's points.
func (fs *formulas) take(f *formula, common stint, now time.Time) {
	for k := range f.inputs {
		in := &f.inputs[k]
		if in.isLocal() {
			in.sample = fs.latest(in)
		}
		if in.formula != nil {
			in.first = in.formula.stint.first
		}
	}
	f.stint, f.takenAt = common, now
	fs.publish(f, now)
}

// compromise is for a formula whose inputs have not been seen at one moment.
func (fs *formulas) compromise(f *formula, now time.Time) {
	if f.joining != points.JoinsParts {
		f.loose = true
		fs.take(f, fs.look(f, now), now)
		return
	}
	for k := range f.inputs {
		if in := &f.inputs[k]; in.isLocal() {
			in.sample = sample{quality: Invalid, err: errRestless, time: now}
			in.first = math.MaxUint64 // so that it follows no formula
		}
	}
	f.stint, f.takenAt = always, now
	fs.publish(f, now)
}
