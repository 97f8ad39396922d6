package link_test

import (
	"io"
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

// fake is a backend with one port, on which all that can happen does so at once.
type fake struct {
	note func(format string, args ...any)

	now, horizon core.Time // Wait sleeps no further than the horizon
	grain        core.Time // unless zero, a sleep is rounded up to a multiple of it
	resting      bool      // it has reached it, with nothing to do
	done         []backend.Completion

	refuse, hungUp, flood bool
	outage                bool // what is written is not acknowledged
	unacknowledged        int
	room                  int           // bytes that the kernel will still take
	tardy                 time.Duration // how long after its deadline a write is interrupted

	// If lagging, a write's completion comes only with the Submit that follows the next input.
	lagging           bool
	withheld, overdue []backend.Completion

	input, reading, writing []byte
	writeBy                 core.Time
}

func (f *fake) Now() core.Time           { return f.now }
func (f *fake) newPort(int) backend.Port { return f }
func (*fake) Wake()                      {}
func (f *fake) Read(buf []byte)          { f.reading = buf }

func (f *fake) Write(buf []byte, deadline core.Time) {
	f.writing, f.writeBy = buf, deadline.Add(f.tardy)
}

func (f *fake) Open(core.Time) {
	f.note("open")
	if f.hungUp = false; f.refuse {
		f.complete(backend.Open, 0, io.ErrClosedPipe)
	} else {
		f.complete(backend.Open, 0, nil)
	}
}

func (f *fake) Unacknowledged() int { return f.unacknowledged }

func (*fake) Backlog() backend.Backlog { return backend.Backlog{} }

func (f *fake) Close(drain bool) {
	if drain {
		f.note("drain")
	}
	f.note("close")
	if f.reading != nil {
		f.complete(backend.Read, 0, backend.ErrInterrupted)
	}
	if f.writing != nil {
		f.complete(backend.Write, 0, backend.ErrInterrupted)
	}
	f.input, f.reading, f.writing, f.unacknowledged = nil, nil, nil, 0
	f.complete(backend.Close, 0, nil)
}

func (f *fake) complete(op backend.Op, n int, err error) {
	f.done = append(f.done, backend.Completion{Op: op, N: n, Err: err})
}

func (f *fake) Wait(dst []backend.Completion, _, until core.Time) []backend.Completion {
	if dst = f.Drain(dst); len(dst) > 0 {
		return dst
	}
	if f.writing != nil {
		until = min(until, f.writeBy)
	}
	if f.grain != 0 && until < f.horizon {
		until = (until + f.grain - 1) / f.grain * f.grain
	}
	f.now, f.resting = max(f.now, min(until, f.horizon)), until > f.horizon
	return f.Drain(dst)
}

func (f *fake) Submit(dst []backend.Completion) []backend.Completion {
	dst = append(dst, f.overdue...)
	f.overdue = nil
	return f.Drain(dst)
}

func (f *fake) Drain(dst []backend.Completion) []backend.Completion {
	f.write()
	f.read()
	dst, f.done = append(dst, f.done...), f.done[:0]
	return dst
}

func (f *fake) write() {
	switch n := min(len(f.writing), f.room); {
	case n > 0:
		f.note("> %s", f.writing[:n])
		f.room -= n
		if f.outage {
			f.unacknowledged += n
		}
		if f.lagging {
			f.withheld = []backend.Completion{{Op: backend.Write, N: n}}
		} else {
			f.complete(backend.Write, n, nil)
		}
	case f.writing != nil && f.now >= f.writeBy:
		f.complete(backend.Write, 0, backend.ErrInterrupted)
	default:
		return
	}
	f.writing = nil
}

func (f *fake) read() {
	switch {
	case f.reading == nil:
		return
	case f.flood: // fills every read, a thousand times a second
		f.now = f.now.Add(ms)
		f.resting = f.now >= f.horizon
		f.complete(backend.Read, copy(f.reading, slices.Repeat([]byte("*"), len(f.reading))), nil)
	case len(f.input) > 0:
		n := copy(f.reading, f.input)
		f.input = f.input[n:]
		f.overdue, f.withheld = f.withheld, nil
		f.complete(backend.Read, n, nil)
	case f.hungUp:
		f.complete(backend.Read, 0, io.EOF)
	default:
		return
	}
	f.reading = nil
}
