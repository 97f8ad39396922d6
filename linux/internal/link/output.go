package link

import (
	"time"

	"github.com/devsdk/devsdk/core"
)

// reapGrace is how long deadlines wait for a timed-out write to be reaped. Only
// its completion tells which of its commands the kernel took.
const reapGrace = 20 * time.Millisecond

// outputBuffer is the link's own copy of the bytes being written. Between writes,
// all that can remain of it is the rest of a single frame.
type outputBuffer struct {
	buf   []byte // it grows to the longest write
	taken int    // by the kernel
	batch int    // no frame is added to a buffer longer than this

	requests int       // in the latest batch
	earliest core.Time // of their deadlines

	startedAt core.Time // of the latest write
	deadline  core.Time // of the latest write
	state     outputState
	mute      bool // one of its requests has no reply, and so ends once it has left

	// A frame that cannot be taken back, because it is half written or is a body,
	// must be finished by a fixed time.
	committed bool
	finishBy  core.Time
}

type outputState uint8

const (
	outputIdle    outputState = iota
	outputWriting             // the kernel has the buffer
	outputPartial             // a write ended inside a frame
)

func (o *outputBuffer) reset() {
	o.buf, o.taken = o.buf[:0], 0
	o.state, o.committed = outputIdle, false
	o.earliest, o.mute = core.Never, false
}

func (o *outputBuffer) full() bool { return len(o.buf) > o.batch }

// rest returns the bytes that the kernel has not taken.
func (o *outputBuffer) rest() []byte { return o.buf[o.taken:] }

func (o *outputBuffer) commit(finishBy core.Time) { o.committed, o.finishBy = true, finishBy }

// startWrite returns the bytes to write.
func (o *outputBuffer) startWrite(now, deadline core.Time) []byte {
	o.state, o.startedAt, o.deadline = outputWriting, now, deadline
	return o.rest()
}

// endWrite follows a write's completion, once the frames that it did not touch
// have been cut off.
func (o *outputBuffer) endWrite() {
	o.state = outputIdle
	if o.taken < len(o.buf) {
		o.state = outputPartial
	}
}

// expiryClock returns the time by which to judge commands' deadlines. It delays
// expiry by up to reapGrace while a timed-out write is unreaped, so that
// MaybeSent is exact. Deadlines earlier than the write's do not wait.
func (o *outputBuffer) expiryClock(now core.Time) core.Time {
	if o.state == outputWriting && now < o.deadline.Add(reapGrace) {
		return min(now, o.deadline-1)
	}
	return now
}

// expiryAt is the inverse: when a command's deadline will take effect.
func (o *outputBuffer) expiryAt(deadline core.Time) core.Time {
	if o.state == outputWriting && deadline >= o.deadline {
		return max(deadline, o.deadline.Add(reapGrace))
	}
	return deadline
}
