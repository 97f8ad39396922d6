//go:build linux

package poll

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
)

// This file is about whether a link's devices are still there, and still the same ones.

// refreshEvery bounds how often a short break makes every point due. Some devices close each
// idle connection, and some lines lose many replies.
const refreshEvery = 30 * time.Second

var errLinkSilent = errors.New("no unit on the link answers")

// contact is what a scheduler knows of its link.
type contact struct {
	downSince time.Time // zero while the link is up
	outage    bool      // watchLink has seen the link down, and not yet up again

	generation uint32 // of the connection that the readings come from, or 0

	knockAt time.Time // the earliest time for a write to a unit that is asleep

	replies uint64
	silence // since the latest of them
}

// silence tells a link that has stopped answering, such as a gateway that hangs, from units
// that have. Waiting for each unit to time out would leave old values good for too long. So
// once two have stopped, a third is asked next, as a witness for all the rest.
type silence struct {
	silent     int // devices that have left a read unanswered
	stopped    int // those of them that had been answering
	witness    *Device
	silenceErr error // once the link is taken to be silent
}

// presence is what contact knows of one device.
type presence struct {
	answering   bool   // it has answered since it last left a read unanswered
	silences    int    // requests in a row that it has left unanswered, with those of writes
	silentUntil uint64 // it counts as silent until the link has had so many replies

	// After a break, however short, another device may have taken the address.
	broken    breakKind // the worst since the last refresh
	refreshAt time.Time // the earliest time for the next
}

type breakKind uint8

const (
	noBreak breakKind = iota
	lostReply
	reconnect
)

// connecting reports whether to wait for a link that is down. It gets one reply timeout to
// come up, so that neither a start nor a quick reconnect costs a cycle.
func (s *scheduler) connecting(now time.Time) bool {
	if s.link == nil {
		return false
	}
	if state := s.link.State(); state != core.StateStarting && state != core.StateFailed || len(s.devices) == 0 {
		s.downSince = time.Time{}
		return false
	}
	if s.downSince.IsZero() {
		s.downSince = now
	}
	return now.Sub(s.downSince) < s.link.ReplyTimeout()
}

// linkError returns why the link is down, or nil. A link is ready a moment before it is up.
func (s *scheduler) linkError() error {
	if s.link == nil || s.link.State() == core.StateReady || s.link.Up() {
		return nil
	}
	return cmp.Or(s.link.Snapshot().LastError, core.ErrLinkDown)
}

// watchLink ends the readings of a link that has gone down between two cycles, and has
// them read again as soon as it is back.
func (s *scheduler) watchLink(now time.Time) {
	if s.link.Up() {
		if s.link.State() == core.StateReady {
			s.downSince = time.Time{} // or else the next outage would be timed from the last
		}
		switch {
		case s.outage:
			s.outage = false
			s.startAll(now)
			s.serve(now)
		case s.reconnected():
			s.serve(now)
		}
		return
	}
	if s.connecting(now) || s.downSince.IsZero() || s.outage {
		return
	}
	s.outage, s.generation = true, 0
	cause := cmp.Or(s.link.Snapshot().LastError, core.ErrLinkDown)
	for _, d := range s.devices {
		// A unit's read is about to fail by itself, but a source's may never return.
		if d.stage == devicePolling && (d.nextJob() == nil || d.config.Source != nil) {
			d.discardAll(cause, now)
		}
	}
	s.serve(now)
}

func (s *scheduler) startAll(now time.Time) {
	for _, d := range s.devices {
		d.startNow(now)
	}
}

// startNow makes the device's next cycle due, unless a log wants them at their times.
func (d *Device) startNow(now time.Time) {
	if !d.poller.options.EveryReading {
		d.cycleBy(now)
	}
}

// reconnected reports a new connection, once, and tells the devices of it.
func (s *scheduler) reconnected() bool {
	if s.generation == 0 || s.generation == s.link.Generation() || s.link.State() != core.StateReady {
		return false
	}
	s.generation = s.link.Generation()
	for _, d := range s.devices {
		d.presence.broken = reconnect
	}
	return true
}

// refresh doubts all that is known of a device, if there has been a break. It returns when to
// come again, if it is too soon for that.
func (d *Device) refresh(now time.Time) (next time.Time) {
	p := &d.presence
	switch {
	case p.broken == noBreak:
		return time.Time{}
	case now.Before(p.refreshAt):
		return p.refreshAt
	case p.broken == reconnect && d.config.Source == nil: // a meter's battery may pay for each read
		d.startNow(now)
	}
	p.broken, p.refreshAt = noBreak, now.Add(refreshEvery)
	for n := range d.jobs {
		d.jobs[n].missed = true
	}
	d.reader.distrust(false, now)
	return time.Time{}
}

// heard records a reply from a device.
func (s *scheduler) heard(d *Device, generation uint32, now time.Time) {
	if s.silenceErr != nil {
		s.startAll(now)
	}
	s.generation = cmp.Or(s.generation, generation)
	s.replies++
	s.silence = silence{}
	d.presence.answering, d.presence.silences = true, 0
}

// missed records that a device did not answer a read that it had no reason to refuse.
func (s *scheduler) missed(d *Device, cause error, now time.Time) {
	d.presence.silences++
	if d.presence.silentUntil <= s.replies {
		d.presence.silentUntil = s.replies + 1
		s.silent++
	}
	if d.presence.answering {
		d.presence.answering = false
		d.presence.broken = max(d.presence.broken, lostReply)
		s.stopped++
	}
	switch {
	case s.silenceErr != nil || len(s.devices) < 2:
	case s.silent >= len(s.devices) || d == s.witness:
		s.loseAll(cause, now)
	case s.stopped >= 2 && s.witness == nil && !d.poller.options.EveryReading: // a log has lines only for reads
		s.witness = s.chooseWitness(d)
		if s.witness == nil {
			s.loseAll(cause, now)
			return
		}
		s.witness.cycleBy(now)
	}
}

// chooseWitness returns an answering device that is unlikely to have stopped for the same
// reason as d, as inverters do at dusk: one of another kind, or else one far from it.
func (s *scheduler) chooseWitness(d *Device) (witness *Device) {
	n, at, best := len(s.devices), slices.Index(s.devices, d), 0
	for i, other := range s.devices {
		unlikeness := max(i-at, at-i)
		if other.config.Map.Len() != d.config.Map.Len() {
			unlikeness += n
		}
		if other.presence.answering && other.stage == devicePolling && unlikeness > best {
			witness, best = other, unlikeness
		}
	}
	return witness
}

func (s *scheduler) loseAll(cause error, now time.Time) {
	s.witness, s.silenceErr = nil, fmt.Errorf("%w: %w", errLinkSilent, cause)
	for _, d := range s.devices {
		if d.presence.answering && d.stage == devicePolling {
			d.discardAll(s.silenceErr, now)
		}
	}
}
