//go:build linux

package poll

import (
	"errors"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/points"
)

// This file turns a formula's samples into its reading.

// undecidedError is why nothing is known of a point, either way. A default stands in for a
// point that has failed, and not for such a one: at a start, that would pass for a true zero.
type undecidedError struct{ error }

func (e undecidedError) Unwrap() error { return e.error }

func (s *sample) isUndecided() bool {
	_, undecided := errors.AsType[*undecidedError](s.err)
	return undecided || errors.Is(s.err, errWritten)
}

// severity ranks the qualities that are not good.
var severity = [...]int{Invalid: 1, Refused: 2, Unreachable: 3}

func (fs *formulas) evaluate(f *formula, now time.Time) {
	f.period = 0
	for k := range f.inputs {
		f.period = max(f.period, f.inputs[k].period)
	}
	if at := fs.expiry(f); !at.IsZero() && !at.After(now) {
		fs.fail(f, Unreachable, errOverdue, at)
		return
	}
	fs.values = fs.values[:0]
	for k := range f.inputs {
		in := &f.inputs[k]
		if in.quality != Good && in.isUndecided() {
			fs.blame(f, in, now)
			return
		}
		fs.values = append(fs.values, in.value)
	}
	switch r := fs.evaluator.Evaluate(fs.device.config.Map.Point(f.point), fs.values); {
	case len(r.Missing) > 0:
		fs.blame(f, f.worstOf(r.Missing), now)
	case r.Value.IsNone():
		fs.fail(f, Invalid, r.Err, now)
	default:
		fs.store(f, r, now)
	}
}

func (f *formula) worstOf(missing []int) *input {
	worst := &f.inputs[missing[0]]
	for _, k := range missing {
		if in := &f.inputs[k]; severity[in.quality] > severity[worst.quality] {
			worst = in
		}
	}
	return worst
}

// store records a result, with the time of its oldest input.
func (fs *formulas) store(f *formula, r points.Result, now time.Time) {
	d, point := fs.device, fs.device.config.Map.Point(f.point)
	oldest := now
	for k := range f.inputs {
		if in := &f.inputs[k]; in.quality == Good {
			oldest = earlier(oldest, in.time)
		}
	}
	l := f.lineageOfSamples()
	if !l.continues(f.lineage) {
		d.restartTotal(point)
	}
	if point.Counter {
		c := d.counterOf(point)
		c.lag, c.vouched = f.period, l.vouchesSince(f.lineage)
		l.judged = true
	}
	if !point.NoAddress {
		r.Label = d.points[f.point].label
	}
	news := f.result.set(r.Value, r.Label, d.doubt(point, &f.result, r.Value, r.Label, now), oldest)
	if f.result.quality != Good { // so the next is held against the last good one too
		l.senders = f.senders
	}
	f.lineage = l
	fs.report(f, news)
}

// blame gives a formula the quality of an input that it lacks.
func (fs *formulas) blame(f *formula, in *input, now time.Time) {
	if in.time.IsZero() && f.result.time.IsZero() && !fs.device.poller.options.EveryReading {
		return // it has not been read yet, so nor has the result
	}
	err := in.err
	_, named := errors.AsType[*inputError](err)
	switch last, _ := errors.AsType[*inputError](f.result.err); {
	case in.Name == "", named && in.isLocal(): // it is the point's own, or names the first cause
	case last != nil && last.name == in.Name && errors.Is(last.cause, in.err):
		err = last // so that a steady poll allocates nothing
	default:
		err = &inputError{in.Name, in.err}
	}
	fs.fail(f, in.quality, err, now)
}

// inputError is why an input has no value.
type inputError struct {
	name  string
	cause error // nil if the device says that it has no reading
}

func (e *inputError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("its input %.80q has no reading", e.name)
	}
	return fmt.Sprintf("its input %.80q: %v", e.name, e.cause)
}

func (e *inputError) Unwrap() error { return e.cause }

func (fs *formulas) fail(f *formula, q Quality, err error, now time.Time) {
	fs.report(f, f.result.clear(q, err, now))
}

func (fs *formulas) report(f *formula, news bool) {
	if d := fs.device; f.shown && (news || d.poller.options.EveryReading) {
		d.listUpdate(f.point)
	}
}

// expiry returns when a formula's samples of its own device are too old, or zero if it has
// none. Those of other devices are ended by their senders.
func (fs *formulas) expiry(f *formula) time.Time {
	if f.takenAt.IsZero() || f.stint == always {
		return time.Time{}
	}
	return fs.device.expiryFrom(f.takenAt, f.job)
}

// expire ends the results that have grown too old, and returns when the next one will.
func (fs *formulas) expire(now time.Time) (next time.Time) {
	if fs == nil {
		return time.Time{}
	}
	for _, f := range fs.all[:fs.own] {
		switch at := fs.expiry(f); {
		case at.IsZero() || !f.result.ages():
		case at.After(now):
			next = earlier(next, at)
		default:
			fs.fail(f, Unreachable, errOverdue, at)
			fs.shaken = true
		}
	}
	return next
}
