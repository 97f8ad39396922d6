package link

import (
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/core"
)

var (
	errRecover = fmt.Errorf("%w: reopened by Recover", core.ErrLinkDown)
	errClear   = fmt.Errorf("%w: reopened by Clear", core.ErrLinkDown)
	errReset   = fmt.Errorf("%w: the connection was reset, since an earlier request was never acknowledged", core.ErrLinkDown)

	errUnacknowledged = errors.New("the peer stopped acknowledging, and what it was sent is lost")
)

// closeEffect is what the closing of a connection does to the awaited replies.
type closeEffect uint8

const (
	// closeKeeps is for a serial server, which hands a late reply to whoever is
	// connected, and for a port that the driver itself reopens.
	closeKeeps closeEffect = iota
	// closeDoubts is for a port that was unplugged. What comes back has usually been
	// reset, so nothing is waited for, but the replies stay owed.
	closeDoubts
	// closeForgets is for a device that is known to have been reset.
	closeForgets
)

// Recover reopens a link that is ready or failed.
func (l *Link) Recover() { l.reopen(errRecover) }

// Clear reopens the link, and forgets what it knew of the device's state.
func (l *Link) Clear() {
	l.changes.addToAll()
	l.conn.onClose = closeForgets
	l.reopen(errClear)
	l.hangUp(false) // even if it was starting
	if l.conn.phase == phaseClosed {
		l.applyCloseEffect()
	}
}

func (l *Link) reopen(cause error) {
	if l.machine.State() == core.StateReady {
		l.machine.Down(cause)
		l.breakSequence()
		l.hangUp(false)
	}
	if l.machine.State() == core.StateFailed {
		l.conn.refused = false
		l.restart()
	}
}

// applyCloseEffect runs with the port closed, when no write is left to be reaped.
func (l *Link) applyCloseEffect() {
	effect := l.conn.onClose
	if l.conn.onClose = closeKeeps; effect == closeKeeps {
		return
	}
	l.window.filter(0, func(f *flight) bool {
		l.rememberLatest(f, false)
		return false
	})
	for i := range l.awaited.accounts {
		a := &l.awaited.accounts[i]
		a.candidate.take()
		if effect == closeForgets {
			l.awaited.clear(a)
		} else if a.waiting() {
			// The start of a reply may be lost unseen. On a bus, frames have checksums
			// that show it; elsewhere its tail can read as several replies.
			a.silent, a.uncounted = true, a.uncounted || !l.rules.Traits.Units
			l.awaited.stopWaiting(a, 0)
			if a.request.Body != nil {
				l.body.timedOut()
			}
		}
	}
	if effect == closeForgets {
		l.body = bodyExchange{}
		l.pacer.forgetTail()
		for u := range unitIndex(len(l.units.entries)) {
			l.health.revive(u)
		}
	}
	l.notify(Notice{Kind: WaitsDropped})
}

// undelivered reports whether a TCP peer has yet to acknowledge the whole of f.
func (l *Link) undelivered(f *flight) bool {
	l.askForAcknowledged()
	return f.sentTo > l.delivery.confirmed
}

// bodyUndelivered reports whether closing now would discard a body or an abort, and
// so leave the device at its prompt.
func (l *Link) bodyUndelivered() bool {
	if l.delivery.lastBody > 0 {
		l.askForAcknowledged()
	}
	return l.delivery.lastBody > 0
}

func (l *Link) askForAcknowledged() {
	var writing int
	if l.output.state == outputWriting {
		writing = len(l.output.rest())
	}
	l.delivery.acknowledged(l.port.Unacknowledged(), writing)
}

// checkDelivery resets a connection on which a request that timed out is still
// unacknowledged. The kernel would go on trying to deliver it for many minutes.
// The device stays ready, unless the reset loses a command that has completed.
func (l *Link) checkDelivery(now core.Time) error {
	if now < l.delivery.checkAt() {
		return nil
	}
	if l.askForAcknowledged(); l.delivery.check(now) {
		return nil
	}
	if l.delivery.completedInKernel() || !l.setup.done() {
		return errUnacknowledged
	}
	for i := range l.window.flights {
		l.giveUp(l.window.flights[i].ticket, errReset)
	}
	for i := range l.awaited.accounts {
		if a := &l.awaited.accounts[i]; a.state == stateConfirming {
			l.giveUp(a.request.Ticket, errReset)
		}
	}
	l.hangUp(false)
	l.breakSequence()
	l.conn.wanted = true
	l.notify(Notice{Kind: ConnectionReset})
	return nil
}
