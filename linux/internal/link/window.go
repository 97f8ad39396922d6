package link

import (
	"time"

	"github.com/devsdk/devsdk/core"
)

// window holds the commands that are on the wire. Each keeps its place until its
// reply or its reply timeout, even if its ticket ends sooner.
type window struct {
	store      []flight
	first, end int // the flights, oldest first, slide along the store

	earliest core.Time // no flight is due before this
	bytes    int       // of all flights, which bounds what a serial port has yet to send
}

// flight is one command on the wire.
type flight struct {
	ticket core.Ticket
	lane   lane // that it came from
	stage  stage

	noReply   bool
	plainRead bool  // known only while changes are watched
	showsEcho bool  // it would not pass for its own reply; known only while that is in question
	unit      uint8 // its number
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

func newWindow(size int) window { return window{store: make([]flight, 2*size-1), earliest: core.Never} }

func (w *window) len() int { return w.end - w.first }

// all returns the flights, oldest first. Pointers to them are valid until the window next changes.
func (w *window) all() []flight { return w.store[w.first:w.end] }

func (w *window) oldest() *flight { return &w.store[w.first] }

func (w *window) newest() *flight { return &w.store[w.end-1] }

// add appends a zero flight.
func (w *window) add() *flight {
	if w.end == len(w.store) {
		w.first, w.end = 0, copy(w.store, w.all())
	}
	f := &w.store[w.end]
	w.end++
	*f = flight{}
	return f
}

// placeNew records that f, which has just been added, is the bytes from start to end of
// the output buffer.
func (w *window) placeNew(f *flight, start, end int) {
	f.start, f.end, f.size = int32(start), int32(end), int32(end-start)
	w.bytes += end - start
}

// placeBody records that f goes on with a body, which is all of the output buffer.
func (w *window) placeBody(f *flight, size int) {
	w.bytes += size - int(f.size)
	f.stage = stageWriting
	f.start = -1 // before the buffer, since f cannot be taken back
	f.end, f.size = int32(size), int32(size)
}

// firstUnsent returns the index that follows the last flight that has been sent.
func (w *window) firstUnsent() int {
	flights := w.all()
	i := len(flights)
	for i > 0 && flights[i-1].stage != stageSent {
		i--
	}
	return i
}

// remove moves the older flights up, so removing the oldest moves none.
func (w *window) remove(i int) {
	flights := w.all()
	removed := flights[i]
	copy(flights[1:], flights[:i])
	flights[0] = removed
	w.removeOldest()
}

func (w *window) removeOldest() {
	w.bytes -= int(w.oldest().size)
	w.first++
	w.restartIfEmpty()
}

func (w *window) removeNewest() flight {
	f := *w.newest()
	w.bytes -= int(f.size)
	w.end--
	w.restartIfEmpty()
	return f
}

// filter keeps, of the flights from the given index on, those for which keep is true.
func (w *window) filter(from int, keep func(*flight) bool) {
	flights, n := w.all(), from
	for i := from; i < len(flights); i++ {
		if f := &flights[i]; keep(f) {
			if n != i {
				flights[n] = *f
			}
			n++
		} else {
			w.bytes -= int(f.size)
		}
	}
	w.end = w.first + n
	w.restartIfEmpty()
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

func (w *window) restartIfEmpty() {
	if w.first == w.end {
		w.first, w.end, w.earliest = 0, 0, core.Never
	}
}
