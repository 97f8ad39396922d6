package link

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/devsdk/devsdk/core"
)

// maxLinger is how long a stop keeps the link to catch a reply that is owed,
// so that whoever opens the port next does not get it.
const maxLinger = 2 * time.Second

var errRecover = fmt.Errorf("%w: reopened by Recover", core.ErrLinkDown)

// phase is where the port stands. The device's state is the machine's.
type phase uint8

const (
	closed phase = iota
	opening
	up
	closing
)

type connection struct {
	phase     phase
	openedAt  core.Time // when the latest attempt began
	restartAt core.Time // while failed
	lingerTo  core.Time // while stopping
	backoff   time.Duration
	random    *rand.Rand

	fault   error // a reason to drop the link, found where that cannot be done
	lastErr error // why it was last dropped
	refused bool  // the latest attempt failed before the device was ready

	spent bool      // it has carried its one command, under that quirk
	kept  core.Time // unless zero, when a command with no reply left that may still be in the kernel

	setupDone   int         // how many of the setup commands
	setupTicket core.Ticket // of the one that is running
	setupSerial uint64
}

// LastError returns why the link was last lost or could not be opened.
func (l *Link) LastError() error { return l.lastErr }

// Down reports whether the device is failed, or is retrying a failed attempt.
func (l *Link) Down() bool {
	return l.machine.State() == core.StateFailed || l.refused
}

func (l *Link) open(now core.Time) {
	// A ready device is without a connection only between commands.
	if s := l.machine.State(); s == core.StateStarting || s == core.StateReady && (l.sequel != nil || l.pick() != nil) {
		l.phase, l.openedAt = opening, now
		l.port.Open(now.Add(l.ConnectTimeout))
	}
}

// Opened takes the completion of an open.
func (l *Link) Opened(err error, now core.Time) {
	switch {
	case l.phase != opening:
	case err != nil:
		l.drop(err)
	default:
		l.phase, l.codec = up, l.Protocol.NewCodec()
		l.notBefore = max(l.notBefore, now.Add(l.Quirks.ConnectPause))
		l.spent, l.kept, l.setupDone, l.strikes = false, 0, 0, streak{last: now}
		if l.waryUntil == core.Never { // but only for as long as that reply could come
			l.waryUntil = now.Add(l.written.timeout).Add(l.holdOf(l.written))
		}
		l.readyIfSetUp()
	}
}

func (l *Link) readyIfSetUp() {
	if l.setupDone == len(l.Setup) && l.machine.State() == core.StateStarting {
		l.machine.Up()
		l.refused = false
		l.notifyState(nil)
	}
}

// Closed takes the completion of a close.
func (l *Link) Closed(now core.Time) {
	l.phase = closed
	// What was cut off between two writes has now left, as far as it ever will.
	l.keepFlights(0, func(f *flight) bool { return !f.writing || l.depart(f, now) })
	if l.inSequel && l.written.owes {
		l.sequel = l.written // the device still waits for the end of a body
	}
	l.inSequel = false
	l.out, l.taken = l.out[:0], 0
}

// Recover reopens a link that is ready or failed.
func (l *Link) Recover() {
	if l.machine.State() == core.StateReady {
		l.machine.Down(errRecover)
		l.hangUp(false)
	}
	if l.machine.State() == core.StateFailed {
		l.refused = false
		l.restart()
	}
}

// drop gives up the connection and fails every live command.
func (l *Link) drop(cause error) {
	state := l.machine.State()
	l.hangUp(false)
	if state != core.StateStarting && state != core.StateReady {
		return
	}
	l.refused = state == core.StateStarting
	l.lastErr = fmt.Errorf("%w: %s: %w", core.ErrLinkDown, l.Name, cause)
	l.machine.Down(l.lastErr)
	l.notifyState(l.lastErr)

	// The back-off runs from the start of the attempt, so a connection that
	// outlasted it is replaced at once.
	jittered := l.backoff - time.Duration(l.random.Int64N(int64(l.backoff/2)+1))
	l.restartAt = l.openedAt.Add(jittered)
	l.backoff = max(min(l.backoff, l.MaxBackoff/2)*2, l.MinBackoff)
	if l.NoReconnect {
		l.restartAt = core.Never
	}
}

// lost takes an error from a read or a write.
func (l *Link) lost(cause error, now core.Time) {
	idle := l.machine.State() == core.StateReady && len(l.flying) == 0
	switch {
	case idle && l.Quirks.ConnectionPerCommand && l.sequel == nil && !l.inSequel && (l.spent || l.pick() == nil):
		l.hangUp(false) // no command needed it
	case idle && !l.NoReconnect && now >= l.openedAt.Add(l.MinBackoff):
		// Many devices close a connection that is not in use.
		l.backoff = 0
		l.drop(cause)
		l.mail.Notices[len(l.mail.Notices)-1].Routine = true
	default:
		l.drop(cause)
	}
}

// hangUp closes the port. Unless it is orderly, unsent bytes go with it.
func (l *Link) hangUp(orderly bool) {
	l.fault, l.setupTicket = nil, core.Ticket{}
	if l.phase != opening && l.phase != up {
		return
	}
	l.phase = closing
	l.port.Close(orderly && l.kept != 0)
	if l.owed > 0 {
		// A reply's start may be lost unseen, and its tail then reads as several
		// replies if it is a block that holds the terminator. Only a pause ends that.
		l.waryUntil = core.Never
	}
	if l.start < len(l.in) || l.gathered > 0 {
		l.spoilOwed()
	}
	l.use(len(l.in) - l.start)
	l.abandonFlights()
}

func (l *Link) restart() {
	err := l.machine.Restart()
	if errors.Is(err, core.ErrExhausted) {
		l.lastErr, l.restartAt = err, core.Never
	}
	l.notifyState(err)
}

func (l *Link) stop(now core.Time) {
	if l.machine.State() < core.StateStopping {
		l.machine.Stop()
		l.setupTicket, l.lingerTo = core.Ticket{}, now.Add(maxLinger)
		l.notifyState(nil)
	}
}

// manage restarts a failed device, and closes a connection whose work is done.
func (l *Link) manage(now core.Time) {
	switch l.machine.State() {
	case core.StateFailed:
		if now >= l.restartAt {
			l.restart()
		}
	case core.StateStopping:
		if l.phase != up || !l.lingers(now) {
			l.hangUp(true)
		}
	default:
		if l.spent && l.phase == up && len(l.flying) == 0 && l.sequel == nil && !l.inSequel {
			l.hangUp(true)
		}
	}
}

func (l *Link) manageAt() core.Time {
	switch s := l.machine.State(); {
	case s == core.StateFailed:
		return l.restartAt
	case s == core.StateStopping && l.owed > 0 && l.phase != closing:
		return l.lingerTo
	}
	return core.Never
}

// lingers reports whether a stop must wait. It does so even with no connection,
// since a serial server would hand the reply to the next one.
func (l *Link) lingers(now core.Time) bool { return l.owed > 0 && now < l.lingerTo }

func (l *Link) finish(now core.Time) {
	if l.phase == closed && l.machine.State() == core.StateStopping && !l.lingers(now) {
		if l.machine.Finish(); l.machine.State() == core.StateClosed {
			l.notifyState(nil)
		}
	}
}
