//go:build linux

package poll

import (
	"slices"
	"sync"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
)

// connectPoll is how often a link that is connecting is looked at.
const connectPoll = 10 * time.Millisecond

// scheduler shares one link among its devices' jobs. It submits only what the link can
// send at once, so the link's other users never wait behind a backlog of polls.
//
// The order is that of start-time fair queuing. Each job has a tag on a virtual clock,
// which rises by its period for each cycle, and the lowest tag goes next. On a full link
// that clock runs slow, and so every period stretches by the same factor.
type scheduler struct {
	link   *linux.Device // nil for a source that has none
	window int
	alarms *alarms
	alarm  alarm

	mu                sync.Mutex
	devices           []*Device     // changed under the poller's lock too
	shortest          time.Duration // of all their periods
	healthy, troubled int           // reads in flight
	idle              bool          // no job is active
	remapping         bool          // a call of Remap is in progress
	writes            writeShare
	contact

	// The link's sources take turns.
	caller     *sourceDevice // whose call has the turn, or nil
	writeTurn  chan struct{} // is full while a write is next, or under way
	writeWaits bool          // for the call to end, so no poll may start another

	clock      time.Duration // virtual: the highest tag that has been served
	backToBack time.Duration // the latest tag given to a job with no period
	entered    uint64
}

// turn is a job's place in the order.
type turn struct {
	tag      time.Duration // of its next read
	stride   time.Duration // what each read adds to the tag
	nextTag  time.Duration // the least for its next cycle
	sequence uint64        // decides between equal tags
}

func (j *job) before(other *job) bool {
	return j.tag < other.tag || j.tag == other.tag && j.sequence < other.sequence
}

func newScheduler(link *linux.Device, a *alarms) *scheduler {
	s := &scheduler{link: link, window: 1, alarms: a, writeTurn: make(chan struct{}, 1)}
	if link != nil {
		s.window = link.Capabilities().Window
	}
	s.alarm = a.newAlarm(s)
	return s
}

func (s *scheduler) add(d *Device) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.devices = append(s.devices, d)
	d.poller.switchboard.add(d)
	s.devicesChanged()
}

// remove stops a device, and returns how many are left.
func (s *scheduler) remove(d *Device) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.devices, d); i >= 0 {
		s.devices = slices.Delete(s.devices, i, i+1)
		d.stop(time.Now())
		if d == s.witness {
			s.witness = nil
		}
		s.devicesChanged()
	}
	return len(s.devices)
}

// devicesChanged finds the shortest period again, and has the poller's goroutine serve the link.
func (s *scheduler) devicesChanged() {
	for i, d := range s.devices {
		if period := d.jobs[0].period; i == 0 || period < s.shortest {
			s.shortest = period
		}
	}
	s.alarms.set(&s.alarm, time.Now())
}

// enter gives a job its turn, for a cycle of so many reads.
func (s *scheduler) enter(j *job, reads int) {
	switch {
	case j.period == 0:
		// These jobs go in rotation. Together they count as asking for half the link, and
		// also take whatever the others leave.
		s.backToBack = max(s.backToBack, s.clock) + 2*j.lastBusy
		j.tag = s.backToBack
	case j.missed && j.number > 0: // it goes along with the device's quickest
		j.tag = max(s.clock, j.device.jobs[0].tag)
	default:
		j.tag = max(s.clock, j.tag, j.nextTag)
	}
	// A long cycle lets quicker jobs in between its reads, but is not spread over hours.
	s.entered++
	j.stride, j.nextTag, j.sequence = min(j.period/time.Duration(max(reads, 1)), s.shortest), j.tag+j.period, s.entered
}

// submitFunc is one of the two ways to submit a command to a link.
type submitFunc func(*linux.Device, core.Command) (core.Ticket, error)

// serve starts the cycles that are due, sends what there is room for, and sets the alarm.
// Any goroutine may call it.
func (s *scheduler) serve(now time.Time) { s.serveWith((*linux.Device).Submit, now) }

// serveWith is serve with a choice of how to submit. The choice is passed down and never
// stored, so that a callback's way cannot reach another goroutine.
func (s *scheduler) serveWith(submit submitFunc, now time.Time) {
	if s.connecting(now) {
		s.alarms.set(&s.alarm, now.Add(connectPoll))
		return
	}
	s.reconnected()
	for {
		var wakeAt time.Time
		for _, d := range s.devices {
			wakeAt = earlier(wakeAt, d.startDue(now))
		}
		j, readyAt := s.next(now)
		if j == nil {
			if s.idle {
				s.resetClock()
			}
			s.alarms.set(&s.alarm, earlier(s.alarms.onGrid(wakeAt, s.shortest), readyAt))
			return
		}
		s.clock = max(s.clock, j.tag)
		j.tag += j.stride
		j.device.reader.send(j, submit, now)
	}
}

// next returns the job whose read can go now, and when a unit's pause ends, if one is
// waited for. It also sets idle.
func (s *scheduler) next(now time.Time) (next *job, readyAt time.Time) {
	s.idle = true
	for _, d := range s.devices {
		j := d.nextJob()
		if j == nil {
			continue
		}
		s.idle = false
		switch held, until := d.reader.heldBack(now); {
		case held:
			readyAt = earlier(readyAt, until)
		case d == s.witness:
			return j, readyAt
		case next == nil || j.before(next):
			next = j
		}
	}
	return next, readyAt
}

// resetClock is for an idle link, on which no job is ahead of another.
func (s *scheduler) resetClock() {
	s.clock, s.backToBack = 0, 0
	for _, d := range s.devices {
		for n := range d.jobs {
			d.jobs[n].turn = turn{}
		}
	}
}
