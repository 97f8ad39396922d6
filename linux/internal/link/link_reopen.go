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
func (l *Link) Recover(now core.Time) { l.reopen(errRecover, now) }

// Clear reopens the link, and forgets what it knew of the device's state.
func (l *Link) Clear(now core.Time) {
	l.changes.addToAll()
	l.conn.onClose = closeForgets
	l.reopen(errClear, now)
	l.hangUp(false, now) // even if it was starting
	if l.conn.phase == phaseClosed {
		l.applyCloseEffect()
	}
}

func (l *Link) reopen(cause error, now core.Time) {
	if l.machine.State() == core.StateReady {
		l.machine.Down(cause)
		l.breakSequence()
		l.hangUp(false, now)
	}
	if l.machine.State() == core.StateFailed {
		l.conn.refused = false
		l.restart()
	}
}

// applyCloseEffect runs with the port closed, when no write is left to be reaped.
func (l *Link) applyCloseEffect() {
	effect := l.conn.onClose
	l.conn.onClose = closeKeeps
	switch effect {
	case closeKeeps:
		return
	case closeDoubts:
		for i := range l.accounts.all {
			l.accounts.all[i].Release()
		}
	case closeForgets:
		for i := range l.accounts.all {
			l.accounts.all[i].Forget()
		}
		l.accounts.notes = nil
		l.body = bodyExchange{}
		for u := range unitIndex(len(l.units.entries)) {
			l.health.Revive(u)
		}
	}
	l.notify(Notice{Kind: WaitsDropped})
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
	l.askForAcknowledged()
	if l.delivery.check(now) {
		return nil
	}
	if l.delivery.completedInKernel() || !l.setup.done() {
		return errUnacknowledged
	}
	for i := range l.window.all() {
		l.giveUp(l.window.all()[i].ticket, errReset)
	}
	l.hangUp(false, now)
	l.breakSequence()
	l.conn.wanted = true
	l.notify(Notice{Kind: ConnectionReset})
	return nil
}
