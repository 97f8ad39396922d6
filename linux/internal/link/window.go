package link

import (
	"time"

	"github.com/devsdk/devsdk/core"
)

// window holds the commands that are on the wire. Each keeps its place until its
// reply or its reply timeout, even if its ticket ends sooner.
type window struct {
	flights []flight // oldest first; the slice slides along store
	store   []flight

	earliest core.Time // no flight is due before this
	bytes    int       // of all flights, which bounds what a serial port has yet to send
}

// flight is one command on the wire.
type flight struct {
	ticket core.Ticket
	lane   lane // that it came from
	stage  stage

	noReply   bool
	plainRead bool // known only while changes are watched
	showsEcho bool // it would not pass for its own reply; known only while that is in question
	id        uint16

	timeout time.Duration
	leftAt  core.Time // when its last byte left, once it is sent
	due     core.Time // when its reply timeout passes, or with noReply when it completes

	sentTo offset // where it ends in the link's output, once it is sent

	start, end int32 // in the output buffer, until it is sent
	size       int32
	replySize  int32 // zero if unknown
}

// stage is how far a flight has come.
type stage uint8

const (
	stageWriting  stage = iota // its write has not been reaped, or took only part of it
	stageAnswered              // its reply came before that; it leaves once the write is reaped
	stageSent                  // the kernel has all of it
)

func (f *flight) awaitsReply() bool { return f.stage != stageAnswered && !f.noReply }

func newWindow(size int) window {
	return window{store: make([]flight, 0, 2*size), earliest: core.Never}
}

func (w *window) len() int { return len(w.flights) }

// add appends a zero flight. The pointer is valid until the window next changes.
func (w *window) add() *flight {
	if len(w.flights) == cap(w.flights) {
		w.flights = append(w.store, w.flights...)
	}
	w.flights = append(w.flights, flight{})
	return w.newest()
}

func (w *window) newest() *flight { return &w.flights[len(w.flights)-1] }

// place records that f is the bytes from start to end of the output buffer.
func (w *window) place(f *flight, start, end int) {
	size := int32(end - max(start, 0))
	w.bytes += int(size - f.size)
	f.stage = stageWriting
	f.start, f.end, f.size = int32(start), int32(end), size
}

// firstUnsent returns the index that follows the last flight that has been sent.
func (w *window) firstUnsent() int {
	i := len(w.flights)
	for i > 0 && w.flights[i-1].stage != stageSent {
		i--
	}
	return i
}

// remove moves the older flights up, so removing the oldest moves none.
func (w *window) remove(i int) {
	w.bytes -= int(w.flights[i].size)
	copy(w.flights[1:], w.flights[:i])
	w.set(w.flights[1:])
}

func (w *window) removeOldest() {
	w.bytes -= int(w.flights[0].size)
	w.set(w.flights[1:])
}

func (w *window) removeNewest() flight {
	f := *w.newest()
	w.bytes -= int(f.size)
	w.set(w.flights[:len(w.flights)-1])
	return f
}

// filter keeps, of the flights from the given index on, those for which keep is true.
func (w *window) filter(from int, keep func(*flight) bool) {
	n := from
	for i := from; i < len(w.flights); i++ {
		if f := &w.flights[i]; keep(f) {
			if n != i {
				w.flights[n] = *f
			}
			n++
		} else {
			w.bytes -= int(f.size)
		}
	}
	w.set(w.flights[:n])
}

// expire removes the flights that were due by the given time, and passes each to
// expired. dueOf may put off a flight's time, but not bring it forward.
func (w *window) expire(by core.Time, dueOf func(*flight) core.Time, expired func(*flight)) {
	w.earliest = core.Never
	w.filter(0, func(f *flight) bool {
		if f.stage != stageSent {
			return true
		}
		if due := dueOf(f); by < due {
			w.earliest = min(w.earliest, due)
			return true
		}
		expired(f)
		return false
	})
}

func (w *window) setDue(f *flight, due core.Time) {
	f.due = due
	w.earliest = min(w.earliest, due)
}

func (w *window) set(flights []flight) {
	w.flights = flights
	if len(flights) == 0 {
		w.flights, w.earliest = w.store, core.Never
	}
}
