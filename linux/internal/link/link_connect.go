package link

import (
	"errors"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
	"github.com/devsdk/devsdk/proto"
)

// maxLinger is how long a stop keeps the link to catch a reply that is owed,
// so that whoever opens the port next does not get it.
const maxLinger = 2 * time.Second

// phase is the state of the port. The machine has the state of the device.
type phase uint8

const (
	phaseClosed phase = iota
	phaseOpening
	phaseUp
	phaseClosing
)

// connection is what the link knows of its present or latest connection.
type connection struct {
	openedAt core.Time // when the attempt began
	quietBy  core.Time // input before this time came with no silence before it
	lingerTo core.Time // while stopping
	requests uint64    // written to it, or from the present source port
	lastErr  error     // why the link last failed

	phase   phase
	refused bool // the last failure came before the device was ready

	// used says that the device serves one request on a connection, and this one has had it.
	used bool

	greeting  greeting
	firstLine firstLine

	onlyFenced bool // it has carried one fence, and nothing else
	oneShot    bool // the device closed the previous connection after one reply
	replied    bool // it has carried a good reply
	wanted     bool // another is to be opened, though the device is ready and may be idle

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
		l.conn.phase, l.conn.openedAt = phaseOpening, now
		l.conn.wanted = false
		l.port.Open(now.Add(l.rules.ConnectTimeout))
	}
}

// hasWork reports whether something could be written, or must be listened for.
func (l *Link) hasWork() bool {
	_, queued := l.nextQueued()
	return queued || l.body.busy()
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
		l.fail(err, now)
	}
}

func (l *Link) connected(now core.Time) error {
	l.conn.phase = phaseUp
	l.conn.used, l.conn.replied, l.conn.onlyFenced = false, false, false
	l.decoder.restart(l.rules.newCodec())
	l.pacer.Connected(now)
	l.health.Connected(now)
	l.timing.connected(now)
	l.conn.expectFirstLine(l.rules, now)
	l.backlog = newBacklog(l.rules, now)
	l.expectGreeting(now)
	if l.rules.LocalPort || l.timing.rested { // otherwise a probe could be the connection's only request
		l.echo.forget()
	}
	l.delivery.disconnected()
	l.conn.requests = 0
	if err := l.setup.start(0, now); err != nil {
		return err
	}
	l.readyIfSetUp()
	return nil
}

// Closed takes the completion of a close.
func (l *Link) Closed() {
	l.conn.phase = phaseClosed
	l.body.interrupted()
	l.output.reset()
	l.message = proto.Message{} // the loop's scratch must not keep this link's input alive
	l.applyCloseEffect()
}

// fail gives up the connection, fails every live command, and schedules the next
// attempt.
func (l *Link) fail(cause error, now core.Time) {
	state := l.machine.State()
	l.hangUp(false, now)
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
	l.endGreetingWait(now)
	l.conn.oneShot = l.setup.done() && l.timing.closedAfterOneReply(l.window.len() > 0, now)
	cause = l.lossCause(cause)
	if l.rules.LocalPort {
		l.conn.onClose = max(l.conn.onClose, closeDoubts)
	}
	idle := l.machine.State() == core.StateReady && l.window.len() == 0
	switch {
	case idle && l.rules.Quirks.ConnectionPerCommand && !l.body.busy() && (l.conn.used || !l.hasWork()):
		l.hangUp(false, now) // no command needed it
	case idle && l.conn.onlyFenced && l.conn.requests == 1:
		l.hangUp(false, now) // the command that waits has yet to have its turn
		l.conn.wanted = true
	case idle && l.redial.routine(l.conn.replied, l.conn.openedAt, now):
		l.redial.worked()
		l.fail(cause, now)
		l.mail.Notices[len(l.mail.Notices)-1].Routine = true
	default:
		l.fail(cause, now)
	}
}

// hangUp closes the port. Unless it is orderly, unsent bytes are discarded.
func (l *Link) hangUp(orderly bool, now core.Time) {
	l.healthy = false
	l.setup.abandon()
	if l.conn.phase != phaseOpening && l.conn.phase != phaseUp {
		return
	}
	for i := range l.window.all() {
		l.noteChange(&l.window.all()[i])
	}
	if l.bodyUndelivered() {
		l.body.lost()
	}
	l.conn.phase = phaseClosing
	l.port.Close(orderly && l.delivery.completedInKernel())
	l.delivery.disconnected()
	l.abandonReplies(now)
	l.input.consume(l.input.len())
	l.input.partial = false
	l.stopExpectingEcho(now)
	l.decoder.gathered = 0
	l.pacer.InMessage(false, 0)
	l.window.filter(0, func(f *flight) bool {
		l.rememberLatest(f, true)
		return false
	})
	l.matcher.ids.settleAll()
}

// abandonReplies stops waiting on a connection that is closing. Its replies stay owed, since
// a serial server hands them to whoever is connected, perhaps without their first bytes.
func (l *Link) abandonReplies(now core.Time) {
	for i := range l.accounts.all {
		a := &l.accounts.all[i]
		if a.awaited() || l.midReply() || l.input.partial {
			a.inputLost(now)
		}
		if a.State() != replies.OnWire {
			continue
		}
		a.TimedOut(now)
		l.leftOwed(a)
		f := l.window.newest()
		if f.showsEcho {
			l.echo.hints++ // the device may hang up at every read
		}
		timeoutAt := now.Add(f.timeout)
		if f.stage == stageSent {
			timeoutAt = max(f.due, now)
		}
		a.Hold(timeoutAt)
		if l.rules.ordered && l.rules.Traits.Units && l.conn.onClose == closeKeeps {
			l.pacer.Pause(now, time.Duration(timeoutAt-now)) // the bus may be carrying the reply
		}
	}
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
		l.healthy = false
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
			l.hangUp(true, now)
		}
	default:
		needed := l.window.len() > 0 || l.body.busy() || l.output.state != outputIdle
		if l.conn.used && l.conn.phase == phaseUp && !needed {
			l.hangUp(true, now)
		}
	}
}

// manageAt returns when manageConnection is next needed.
func (l *Link) manageAt() core.Time {
	switch s := l.machine.State(); {
	case s == core.StateFailed:
		return l.redial.at
	case s == core.StateStopping && l.awaitsLateReply() && l.conn.phase != phaseClosing:
		return l.conn.lingerTo
	}
	return core.Never
}

// lingers reports whether a stop must wait for a reply. It does so even with no
// connection, since a serial server would hand the reply to the next one.
func (l *Link) lingers(now core.Time) bool { return l.awaitsLateReply() && now < l.conn.lingerTo }

func (l *Link) awaitsLateReply() bool { return l.rules.ordered && l.accounts.anyAwaited() }

// finishStop completes a stop. The port must be closed.
func (l *Link) finishStop(now core.Time) {
	if l.machine.State() == core.StateStopping && !l.lingers(now) {
		l.machine.Finish()
		if l.machine.State() == core.StateClosed {
			l.notifyState(nil)
		}
	}
}
