package link

import (
	"errors"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
)

// maxLinger is how long a stop keeps the link to catch a reply that is owed,
// so that whoever opens the port next does not get it.
const maxLinger = 2 * time.Second

// phase is where the port stands. The device's state is the machine's.
type phase uint8

const (
	phaseClosed phase = iota
	phaseOpening
	phaseUp
	phaseClosing
)

// connection is what the link knows of its present or latest connection.
type connection struct {
	phase    phase
	openedAt core.Time // when the attempt began
	lingerTo core.Time // while stopping

	lastErr error // why the link last failed
	refused bool  // that was before the device had become ready

	// used is set, under ConnectionPerCommand, once it has carried its command.
	used bool

	greets  bool // the device has talked on a new connection while it owed nothing
	replied bool // it has carried a good reply
	wanted  bool // another is to be opened, though the device is ready and may be idle

	// onClose is what becomes of the awaited replies once it has closed.
	onClose closeEffect
}

// LastError returns why the link was last lost or could not be opened.
func (l *Link) LastError() error { return l.conn.lastErr }

// Down reports whether the device is failed, or is retrying a failed attempt.
func (l *Link) Down() bool { return l.machine.State() == core.StateFailed || l.conn.refused }

func (l *Link) open(now core.Time) {
	// A ready device is without a connection only between commands.
	if s := l.machine.State(); s == core.StateStarting || s == core.StateReady && (l.conn.wanted || l.hasWork()) {
		l.conn.phase, l.conn.openedAt, l.conn.wanted = phaseOpening, now, false
		l.port.Open(now.Add(l.rules.ConnectTimeout))
	}
}

// hasWork reports whether something could be written, or must be listened for.
func (l *Link) hasWork() bool {
	_, queued := l.nextQueued()
	return queued || l.body.busy() || l.awaited.anyIn(stateConfirming)
}

// Opened takes the completion of an open.
func (l *Link) Opened(err error, now core.Time) {
	if l.conn.phase != phaseOpening {
		return
	}
	if err == nil {
		err = l.connected(now)
	}
	if err != nil {
		l.fail(err)
	}
}

func (l *Link) connected(now core.Time) error {
	l.conn.phase, l.conn.used, l.conn.replied = phaseUp, false, false
	l.decoder.restart(l.rules.newCodec())
	l.pacer.connected(now, l.patience())
	l.health.connected(now)
	l.timing.connected(now)
	l.awaited.reconnected(now)
	l.delivery.disconnected()
	l.source.requests = 0
	if err := l.setup.start(now); err != nil {
		return err
	}
	l.readyIfSetUp()
	return nil
}

// patience is how long the reply to the latest request may take, with its hold.
func (l *Link) patience() time.Duration {
	if len(l.health.units) == 0 {
		return 0
	}
	timeout := l.health.units[l.written].timeout
	return time.Duration(core.Time(timeout).Add(l.rules.holdAfter(timeout)))
}

// Closed takes the completion of a close.
func (l *Link) Closed(now core.Time) {
	l.conn.phase = phaseClosed
	// What was cut off between two writes has now left, as far as it ever will.
	l.window.filter(0, func(f *flight) bool { return f.stage == stageSent || l.markSent(f, now) })
	l.body.interrupted()
	l.output.reset()
	l.applyCloseEffect()
}

// connectionWorks records a reply, which resets the back-off once the setup is done.
func (l *Link) connectionWorks() {
	if l.setup.done() {
		l.conn.replied = true
		l.redial.worked()
	}
}

// fail gives up the connection, fails every live command, and schedules the next
// attempt.
func (l *Link) fail(cause error) {
	state := l.machine.State()
	l.hangUp(false)
	if state != core.StateStarting && state != core.StateReady {
		return
	}
	l.conn.refused = state == core.StateStarting
	l.conn.lastErr = fmt.Errorf("%w: %s: %w", core.ErrLinkDown, l.rules.Name, cause)
	l.machine.Down(l.conn.lastErr)
	l.breakSequence()
	l.notifyState(l.conn.lastErr)
	l.redial.failed(l.conn.openedAt)
}

// lost takes an error from a read or a write.
func (l *Link) lost(cause error, now core.Time) {
	l.endProbations(now)
	cause = l.lossCause(cause, now)
	if l.rules.LocalPort {
		l.conn.onClose = max(l.conn.onClose, closeDoubts)
	}
	idle := l.machine.State() == core.StateReady && l.window.len() == 0
	switch {
	case idle && l.rules.Quirks.ConnectionPerCommand && !l.body.busy() && (l.conn.used || !l.hasWork()):
		l.hangUp(false) // no command needed it
	case idle && l.redial.routine(l.conn.replied, l.conn.openedAt, now):
		l.redial.worked()
		l.fail(cause)
		l.mail.Notices[len(l.mail.Notices)-1].Routine = true
	default:
		l.fail(cause)
	}
}

// hangUp closes the port. Unless it is orderly, unsent bytes go with it.
func (l *Link) hangUp(orderly bool) {
	l.setup.abandon()
	if l.conn.phase != phaseOpening && l.conn.phase != phaseUp {
		return
	}
	for i := range l.window.flights {
		l.noteChange(&l.window.flights[i])
	}
	if l.bodyUndelivered() {
		l.body.lost()
	}
	l.conn.phase = phaseClosing
	l.port.Close(orderly && l.delivery.completedInKernel())
	l.delivery.disconnected()
	if l.awaited.anyWaiting() {
		l.pacer.cutOff()
	}
	if l.midReply() || l.input.partial {
		l.awaited.inputLost()
	}
	l.input.consume(l.input.len())
	l.input.partial = false
	l.stopExpectingEcho()
	l.decoder.gathered = 0
	l.pacer.inMessage(false, 0)

	// Where a late reply could pass for another's, its flight stays in the window:
	// a serial server hands replies to whoever is connected.
	l.window.filter(0, func(f *flight) bool {
		stays := l.rules.ordered && !f.noReply
		if !stays {
			l.rememberLatest(f, true)
		}
		return stays
	})
	l.matcher.disconnected()
}

func (l *Link) restart() {
	err := l.machine.Restart()
	if errors.Is(err, core.ErrExhausted) {
		l.conn.lastErr = err
		l.redial.giveUp()
	}
	l.notifyState(err)
}

func (l *Link) stop(now core.Time) {
	if l.machine.State() < core.StateStopping {
		l.machine.Stop()
		l.setup.abandon()
		l.conn.lingerTo = now.Add(maxLinger)
		l.notifyState(nil)
	}
}

// manageConnection restarts a failed device, and closes a connection whose work
// is done.
func (l *Link) manageConnection(now core.Time) {
	switch l.machine.State() {
	case core.StateFailed:
		if now >= l.redial.at {
			l.restart()
		}
	case core.StateStopping:
		if l.conn.phase != phaseUp || !l.lingers(now) {
			l.hangUp(true)
		}
	default:
		needed := l.window.len() > 0 || l.body.busy() || l.output.state != outputIdle || l.awaited.anyIn(stateConfirming)
		if l.conn.used && l.conn.phase == phaseUp && !needed {
			l.hangUp(true)
		}
	}
}

// manageAt returns when manageConnection is next needed.
func (l *Link) manageAt() core.Time {
	switch s := l.machine.State(); {
	case s == core.StateFailed:
		return l.redial.at
	case s == core.StateStopping && l.awaited.anyWaiting() && l.conn.phase != phaseClosing:
		return l.conn.lingerTo
	}
	return core.Never
}

// lingers reports whether a stop must wait for a reply. It does so even with no
// connection, since a serial server would hand the reply to the next one.
func (l *Link) lingers(now core.Time) bool { return l.awaited.anyWaiting() && now < l.conn.lingerTo }

func (l *Link) finishStop(now core.Time) {
	if l.conn.phase == phaseClosed && l.machine.State() == core.StateStopping && !l.lingers(now) {
		if l.machine.Finish(); l.machine.State() == core.StateClosed {
			l.notifyState(nil)
		}
	}
}
