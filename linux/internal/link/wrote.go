package link

import (
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

var errHalfWritten = errors.New("the device stopped taking bytes in the middle of a request")

// Wrote takes the completion of a write.
func (l *Link) Wrote(n int, err error, now core.Time) {
	l.writing = false
	l.taken += n
	l.recallUntouched(now)

	first := len(l.flying)
	for first > 0 && l.flying[first-1].writing {
		first--
	}
	l.keepFlights(first, func(f *flight) bool { return l.depart(f, now) })
	if l.inSequel && l.taken == len(l.out) {
		if l.inSequel = false; l.written.Held {
			l.hold(l.written, now)
		}
	}

	switch {
	case l.phase != up:
	case err != nil && !errors.Is(err, backend.ErrInterrupted):
		l.lost(fmt.Errorf("write: %w", err), now)
	case l.taken < len(l.out):
		l.finishFrame(now)
	case err != nil && now >= l.writeFrom.Add(l.written.timeout):
		l.strike(l.writeFrom, now) // taking nothing for so long is no better than silence
	}
}

// recallUntouched returns to their queues the commands of which the kernel took
// no byte, to be judged again.
func (l *Link) recallUntouched(now core.Time) {
	for n := len(l.flying); n > 0 && l.flying[n-1].writing && int(l.flying[n-1].start) >= l.taken; n-- {
		f := l.flying[n-1]
		l.setFlights(l.flying[:n-1])
		l.out, l.echo = l.out[:f.start], nil
		l.unsent -= int(f.size)
		if l.ids != nil {
			l.ids.giveBack(f.id)
		}
		l.release(f.queue.unit)
		l.machine.MarkSent(f.ticket, false)
		if l.machine.Wanted(f.ticket, now, nil) {
			l.requeue(f.queue, f.ticket.ID, now)
		}
	}
}

// depart starts f's reply timeout if the kernel has all of it, and reports
// whether f stays in the window.
func (l *Link) depart(f *flight, now core.Time) bool {
	if int(f.end) > l.taken && l.phase == up {
		return true
	}
	// Replies prove that bytes have left, sooner than the baud rate says on a pty.
	l.lineFree = min(max(l.lineFree, now).Add(l.wireTime(int(f.size))), now.Add(l.wireTime(l.unsent)))
	f.writing, f.left, f.due = false, l.lineFree, l.lineFree
	if gap := max(l.Traits.Gap, l.Quirks.Gap); gap > 0 && l.Window > 1 {
		l.notBefore = max(l.notBefore, f.left.Add(gap))
	}
	if f.noReply {
		l.kept = f.left
	}
	switch {
	case f.answered:
		return false
	case !f.noReply:
		f.due = f.left.Add(f.timeout).Add(l.wireTime(int(f.replySize)))
	case f.left <= now:
		l.sent(f, now)
		return false
	}
	l.earliest = min(l.earliest, f.due)
	return true
}

// finishFrame gives a half-written frame one reply timeout, beyond its time on
// the line. No other frame may follow it, so after that the link must go.
func (l *Link) finishFrame(now core.Time) {
	switch {
	case l.finishBy == 0:
		f := &l.flying[len(l.flying)-1]
		l.finishBy = now.Add(f.timeout).Add(l.wireTime(l.unsent))
	case now >= l.finishBy:
		l.drop(errHalfWritten)
	}
}
