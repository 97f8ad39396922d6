package owner

import (
	"time"

	"github.com/devsdk/devsdk/core"
)

const (
	// LongestSpin is about what it costs to put a thread to sleep and wake it again in
	// a virtual machine.
	LongestSpin = 100 * time.Microsecond

	// MaxSkips bounds the commands that are not spun for after a spin has failed.
	MaxSkips = 1024
)

// pace is how quickly a device has been answering.
type pace struct {
	askedAt core.Time // zero unless it has yet to answer its latest write
	quick   bool      // its latest answer came within LongestSpin

	// Each spin that fails, whether for the device or for a busy CPU, doubles the number
	// of writes that get none.
	skips, backoff int16
}

// spin keeps the owner awake for the answer of a quick device, which would come before
// a sleep had paid for itself.
type spin struct {
	awaited *pace // that of the latest quick device to be asked, or nil
	begun   bool  // a look for its answer has found nothing
}

// begin follows a write to a quick device.
func (s *spin) begin(p *pace) {
	if p.skips > 0 {
		p.skips--
	} else {
		s.awaited = p
		s.begun = false
	}
}

// heard records input.
func (s *spin) heard(p *pace, now core.Time) {
	if p.askedAt == 0 {
		return
	}
	p.quick, p.askedAt = now < p.askedAt+core.Time(LongestSpin), 0
	switch {
	case s.awaited != p:
	case !p.quick:
		s.fail()
	case s.begun:
		s.awaited, p.backoff = nil, p.backoff/2
	default: // the answer was there at once, which says nothing for spinning
		s.awaited = nil
	}
}

// offered takes the result of [Scheduler.OfferCPU].
func (s *spin) offered(needed bool) {
	s.begun = true
	if needed {
		s.fail()
	}
}

// goesOn reports whether the awaited answer may still come in time.
func (s *spin) goesOn(now core.Time) bool {
	if now >= s.awaited.askedAt.Add(LongestSpin) {
		s.fail()
	}
	return s.awaited != nil
}

func (s *spin) fail() {
	p := s.awaited
	p.backoff = min(2*p.backoff+1, MaxSkips)
	p.skips = p.backoff
	s.awaited = nil
}
