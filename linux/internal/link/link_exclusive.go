package link

import (
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
)

// ErrSequenceBroken ends a command whose exclusive sequence is over.
var ErrSequenceBroken = fmt.Errorf("%w: it was reopened during the exclusive sequence", core.ErrLinkDown)

// EndSequence ends the exclusive sequences up to the given number.
func (l *Link) EndSequence(number uint64) {
	if !l.exclusive.end(number) {
		return
	}
	l.machine.Reserve(false)
	if l.exclusive.queued {
		l.machine.Fail(l.ticket(l.exclusive.pop()), ErrSequenceBroken)
	}
}

// breakSequence is for a link that is being reopened, which may reset the device.
func (l *Link) breakSequence() { l.EndSequence(l.exclusive.running) }

func (l *Link) enqueueInSequence(a *core.Admission, u unitIndex) {
	if a.Sequence <= l.exclusive.over {
		l.machine.Fail(a.Ticket, ErrSequenceBroken)
		return
	}
	if a.Sequence != l.exclusive.running {
		l.healthy = false
		l.EndSequence(a.Sequence - 1)
		l.exclusive.begin(a.Sequence, a.Ticket.ID)
		l.machine.Reserve(true)
	}
	l.exclusive.push(a.Ticket.ID, u)
}

// nextQueued returns where the next of the callers' commands comes from.
func (l *Link) nextQueued() (lane, bool) {
	e := &l.exclusive
	if e.running == 0 && len(l.queue.units) == 1 { // the usual case, with no turns to take
		return lane{urgent: l.queue.urgent > 0}, l.queue.waiting > 0 && l.accounts.all[0].State() == replies.Idle
	}
	if e.running == 0 || l.queue.anyBefore(e.before()) {
		return l.queue.next(e.before(), l.standingOf)
	}
	return lane{unit: e.unit, urgent: true, exclusive: true}, e.queued && l.standingOf(e.unit) != standingBlocked
}
