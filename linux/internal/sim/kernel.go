package sim

import (
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

// kernel is the state behind the simulator's [backend.Backend].
type kernel struct {
	started  []func()     // operations not yet submitted
	finished []*operation // and not yet reaped
	woken    bool
	waiting  bool // in a Wait that may sleep

	reading   core.Time // the owner's latest, of the clock
	calledOn  *device   // whose callback has run since then
	calling   bool      // a callback is acting, and not some other goroutine during it
	writing   bool      // a write is started and not submitted
	drainedAt core.Time
	asleep    bool // with no timer, and nothing to come that could wake it
	idleTurns int
}

// Now implements [backend.Backend].
func (s *sim) Now() core.Time {
	s.maybeStall()
	s.reading, s.calledOn = s.now, nil
	return s.now
}

func (s *sim) maybeStall() {
	if d := s.lag(stall); d > 0 {
		s.logf("", "the owner stalls for %v", d)
		s.pass(d)
	}
}

func (d *device) newPort(id int) backend.Port {
	d.port.id = id
	return &d.port
}

// Wake implements [backend.Backend].
func (s *sim) Wake() { s.woken = true }

// Wait implements [backend.Backend].
func (s *sim) Wait(dst []backend.Completion, now, until core.Time) []backend.Completion {
	s.devices[0].expect(until == 0 || now == s.reading && s.calledOn == nil, nil, "a sleep was timed by a clock reading older than a callback")
	if until > s.now && !s.woken {
		for _, d := range s.devices {
			d.checkSleep(until)
		}
	}
	s.submit()
	switch {
	case until <= s.now || until == core.Never:
	case s.strikes(earlyTimer):
		until = s.now.Add(max(1, s.upTo(time.Duration(until-s.now))))
	default:
		until = until.Add(s.lag(lateTimer))
	}
	s.waiting = true
	defer func() { s.waiting = false }()
	for s.err == nil && !s.woken && !slices.ContainsFunc(s.finished, s.visible) && s.now < until {
		switch {
		case s.step(until):
		case until == core.Never:
			s.asleep = true
			return dst
		default:
			s.now = until
		}
	}
	if s.woken {
		s.woken, s.idleTurns = false, 0
	}
	return s.reap(dst, s.visible)
}

// Submit implements [backend.Backend].
func (s *sim) Submit(dst []backend.Completion) []backend.Completion {
	s.submit()
	return s.reap(dst, s.visible)
}

// Drain implements [backend.Backend]. It hurries the reads, and nothing else.
func (s *sim) Drain(dst []backend.Completion) []backend.Completion {
	s.submit()
	s.drainedAt = s.now
	for _, d := range s.devices {
		d.port.tryRead()
	}
	dst = s.reap(dst, func(o *operation) bool { return o.Op == backend.Read || s.visible(o) })
	s.maybeStall()
	return dst
}

func (s *sim) submit() {
	for _, start := range s.started {
		start()
	}
	s.started, s.writing = s.started[:0], false
	s.pass(0)
}

// visible reports whether o can be reaped. A close comes after all else.
func (s *sim) visible(o *operation) bool {
	return o.visibleAt <= s.now && (o.Op != backend.Close || o.port.idle())
}

// reap hands over, in any order, the completions that are ready.
func (s *sim) reap(dst []backend.Completion, ready func(*operation) bool) []backend.Completion {
	s.Shuffle(len(s.finished), func(i, j int) { s.finished[i], s.finished[j] = s.finished[j], s.finished[i] })
	s.finished = slices.DeleteFunc(s.finished, func(o *operation) bool {
		if !ready(o) {
			return false
		}
		o.port.reaped(o)
		dst, s.idleTurns = append(dst, o.Completion), 0
		return true
	})
	return dst
}
