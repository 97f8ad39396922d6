package link

import (
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
)

var errHalfWritten = errors.New("the device stopped taking bytes in the middle of a request")

// Departed returns the bytes of a write that Wrote has yet to be told of.
func (l *Link) Departed(n int) []byte { return l.output.rest()[:n] }

// TakeWrite is Wrote for a write that succeeded, if no Tick need follow: it makes no mail, and
// leaves no used connection to close. It reports whether it has taken the completion.
func (l *Link) TakeWrite(n int, now core.Time) bool {
	switch o := &l.output; {
	case n != len(o.buf)-o.taken:
		return false
	case l.healthy:
		l.wroteShort(now)
	case o.mute || l.conn.phase != phaseUp || l.conn.used || l.setup.ended():
		return false
	default:
		l.Wrote(n, nil, now)
	}
	return true
}

// Wrote takes the completion of a write.
func (l *Link) Wrote(n int, err error, now core.Time) {
	l.healthy = false
	if err != nil && l.packetFailed(err, now) {
		return
	}
	l.output.taken += n
	l.delivery.taken += offset(n)
	if l.output.taken < len(l.output.buf) {
		l.requeueUntouched(now)
	}
	l.output.endWrite()
	l.window.filter(l.window.firstUnsent(), func(f *flight) bool {
		halfWritten := int(f.end) > l.output.taken && l.conn.phase == phaseUp
		return halfWritten || l.markSent(f, now)
	})
	if l.body.state == bodyWriting && l.output.state == outputIdle {
		l.body.written()
		l.delivery.lastBody = l.delivery.taken
		if a := l.accounts.of(l.body.unit); a.State() == replies.Held {
			a.Hold(now) // the device has yet to answer that
		}
	}

	if l.conn.phase != phaseUp {
		return
	}
	if err != nil && !errors.Is(err, backend.ErrInterrupted) {
		l.lost(fmt.Errorf("write: %w", err), now)
	} else if err := l.afterWrite(err != nil, now); err != nil {
		l.fail(err, now)
	}
}

// afterWrite returns an error if the connection cannot go on after this write.
func (l *Link) afterWrite(interrupted bool, now core.Time) error {
	switch o := &l.output; {
	case o.state == outputPartial && !o.committed:
		// No other frame may follow a half-written one. It gets one reply timeout
		// to finish, beyond its time on the line.
		o.commit(now.Add(l.window.newest().timeout).Add(l.pacer.WireTime(l.window.bytes)))
	case o.state == outputPartial && now >= o.finishBy:
		return errHalfWritten
	case o.state == outputIdle && interrupted && now >= o.startedAt.Add(l.health.Record(l.written).Timeout):
		// The kernel took nothing for a whole reply timeout, which counts like a missed reply.
		return l.reopenIf(l.health.ConnectionMissed(o.startedAt, now))
	}
	return l.continueSetup(now)
}

// requeueUntouched returns to the queue the commands of which the kernel took no
// byte, to be judged again.
func (l *Link) requeueUntouched(now core.Time) {
	for l.window.len() > 0 && l.window.newest().stage != stageSent && int(l.window.newest().start) >= l.output.taken {
		f := l.window.removeNewest()
		l.output.buf = l.output.buf[:f.start]
		l.input.echo, l.echo.watched = nil, nil
		if a := l.accounts.of(f.lane.unit); a.State() == replies.OnWire {
			a.Withdraw()
			l.body.withdrawn(a.unit)
			l.decoder.stale = true
		}
		if c := l.machineOf(f.ticket).Find(f.ticket); c != nil {
			c.MarkUnsent()
		}
		switch {
		case f.ticket.Instance != l.rules.Instance || l.wanted(f.ticket, now) == nil:
		case !f.lane.exclusive:
			l.makeRoomInQueue(now)
			l.queue.pushFront(f.lane, f.ticket.ID)
		case l.exclusive.running != 0 && f.ticket.ID >= l.exclusive.firstID:
			l.exclusive.push(f.ticket.ID, f.lane.unit)
		default:
			l.machine.Fail(f.ticket, ErrSequenceBroken)
		}
	}
}

// markSent starts the reply timeout of a flight that the kernel has taken, and
// reports whether it stays in the window.
func (l *Link) markSent(f *flight, now core.Time) bool {
	f.leftAt = l.pacer.Sent(int(f.size), l.window.bytes, now)
	f.sentTo = l.delivery.taken - offset(max(l.output.taken-int(f.end), 0))
	if f.stage == stageAnswered {
		return false
	}
	f.stage = stageSent
	if !f.noReply {
		l.window.setDue(f, f.leftAt.Add(f.timeout).Add(l.pacer.WireTime(int(f.replySize))))
		return true
	}
	l.delivery.lastUnanswered = f.sentTo
	if f.leftAt <= now {
		l.completeWithoutReply(f, now)
		return false
	}
	l.window.setDue(f, f.leftAt)
	return true
}

func (l *Link) completeWithoutReply(f *flight, now core.Time) {
	l.retire(f, false, now)
	l.pacer.Pause(now, l.decoder.pause())
	l.machineOf(f.ticket).Complete(f.ticket, nil, now)
}
