// Package link decides what goes on one device's wire and what the bytes that
// come back belong to.
//
// A [Link] coordinates parts that each have their own state and tests, and cannot
// see it:
//
//	sendQueue       order, urgency, turns among units
//	exclusiveUse    a sequence that no other command may come between
//	window          what is on the wire
//	matcher         how a reply names its request; wire ids
//	inputBuffer     bytes, and which arrived before a write
//	heartbeat       which of them only keep the connection alive
//	backlog         which of them are older than the connection
//	damage          how often they were noise
//	outputBuffer    the bytes being written
//	delivery        which of them a TCP peer has acknowledged
//	echo            whether the adapter sends back what is written
//	sourcePort      when a datagram link moves to another port
//	redial          the back-off
//	bodyExchange    a prompt, and the body or abort that must follow it
//	setup           the commands that follow each connect
//	evidence        what explains a failure
//	changes         when a unit's data may have been changed
//
// Three more are packages: replies proves whose each reply is, health knows which
// units are dead, and pacer knows the earliest time for the next write.
//
// Its own methods are in the files whose names begin with link. Most parts are cold: a
// healthy link does not consult them, as link_short.go explains.
//
// Like core it has no clock and makes no system call. The owner serves a link
// in two steps. First it reports completions and calls Tick, and then delivers
// the Mail. Later, with no callback in between, it calls Listen, drains the
// backend if asked to, calls Transmit, submits, and offers the write's
// completion to TakeWrite.
package link

import (
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/link/health"
	"github.com/devsdk/devsdk/linux/internal/link/pacer"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
)

// maxTransfer bounds one read or one batch of writes, and with it the time
// that a device can take from the others in one turn.
const maxTransfer = 64 << 10

// Link is one device's wire. It belongs to the owner.
type Link struct {
	rules   *Rules
	machine *core.Machine
	mail    *Mail
	port    backend.Port
	*scratch

	healthy bool      // the cold parts have nothing to say
	drained bool      // all input has been read, and no callback has run since
	written unitIndex // the unit that was last written to
	news    News

	// These take part in every command.
	units    unitTable
	queue    sendQueue
	window   window
	matcher  matcher
	output   outputBuffer
	input    inputBuffer
	decoder  decoder
	accounts accounts
	health   health.Table
	pacer    pacer.Pacer
	timing   timing
	changes  changes
	delivery delivery

	// These are cold.
	conn      connection
	backlog   backlog
	damage    damage
	exclusive exclusiveUse
	echo      echo
	noted     *evidence   // nil until there has been any
	heartbeat *heartbeat  // nil if there is none
	source    *sourcePort // nil on a stream
	redial    redial
	setup     *setup // nil without commands

	body        bodyExchange
	mending     unitIndex // the unit that needs a fence though no command waits, or noUnit
	fences      uint32    // numbers their tickets
	unencodable *flight   // what Transmit could not encode, for Tick to fail
}

// New returns a link that starts connecting once it has a port. Its events and
// notices go to mail.
func New(r *Rules, m Memory, mail *Mail) (*Link, error) {
	machine, err := core.NewMachine(core.Config{
		Instance: r.Instance, Ingress: r.Ingress, Quota: r.Quota, History: r.History,
		MaxPayload: r.Traits.MaxPayload, Allocate: m.Allocate, AllocateReceivers: m.AllocateReceivers, LargePayloads: m.LargePayloads,
	}, &mail.Events)
	if err != nil {
		return nil, err
	}
	l := &Link{
		rules:     r,
		machine:   machine,
		mail:      mail,
		scratch:   &mail.scratch,
		news:      News{All: true},
		queue:     newSendQueue(r.Quota),
		window:    newWindow(r.Window),
		matcher:   newMatcher(r),
		input:     newInputBuffer(r.firstInput(), r.inputLimit(), r.floodLimit(), r.silence()),
		heartbeat: newHeartbeat(r),
		output:    outputBuffer{batch: r.batchSize(r.Traits.MaxRequest)},
		accounts:  newAccounts(r),
		echo:      newEcho(r),
		health:    health.New(health.Config{DeadAfter: r.DeadAfter, ReopenAfter: r.ReopenAfter, ProbeEvery: r.ProbeEvery}),
		pacer:     pacer.New(r.pauses()),
		mending:   noUnit,
		redial:    newRedial(r),
	}
	l.setup, err = newSetup(r)
	return l, err
}

// Attach gives the link its port.
func (l *Link) Attach(p backend.Port) {
	l.port = p
	l.source = newSourcePort(l.rules, p)
}

// Machine returns the machine that holds the callers' tickets.
func (l *Link) Machine() *core.Machine { return l.machine }

// Changes is linux.Device.Changes. Any goroutine may call it.
func (l *Link) Changes(unit uint8) uint64 { return l.changes.count(unit) }

// noteChange is called when f is written and when it leaves the window.
func (l *Link) noteChange(f *flight) {
	switch {
	case f.plainRead:
	case l.rules.Quirks.AnyUnit:
		l.changes.addToAll()
	default:
		l.changes.add(f.unit)
	}
}

// machineOf returns the machine that issued t: the setup's or the callers'. Neither
// knows a fence's ticket or the zero one.
func (l *Link) machineOf(t core.Ticket) *core.Machine {
	if t.Instance != l.rules.Instance && l.setup.issued(t) {
		return l.setup.machine
	}
	return l.machine
}

// wanted returns t's command, if somebody waits for it.
func (l *Link) wanted(t core.Ticket, now core.Time) *core.Live {
	return l.machineOf(t).Wanted(t.ID, now)
}

// ticket returns the whole ticket of a command in the send queue.
func (l *Link) ticket(id uint64) core.Ticket {
	return core.Ticket{Instance: l.rules.Instance, Generation: l.machine.Generation(), ID: id}
}

// unit returns the index of a unit, which every part learns of on first use.
func (l *Link) unit(number uint8) unitIndex {
	if u, ok := l.units.find(number); ok {
		return u
	}
	l.healthy = false // so that it is in the news
	l.queue.addUnit()
	l.accounts.addUnit(number)
	l.health.AddUnit()
	return l.units.add(number)
}

// Tick does what is due or was posted: timeouts, cancels, admissions, a stop.
// It reports whether it admitted a command, which need not make any mail.
func (l *Link) Tick(now core.Time) (admitted bool) {
	if l.machine.Slots().Closed() {
		l.stop(now)
	}
	if l.healthy && now < l.window.earliest && l.input.len() == 0 {
		l.machine.Sweep(l.output.expiryClock(now))
	} else {
		l.doWhatIsDue(now)
	}
	admitted = l.machine.Pending() && l.admit(now)
	if !l.healthy {
		if l.conn.phase == phaseClosed {
			l.finishStop(now)
		}
		l.news.All = true
		l.healthy = l.isHealthy()
	}
	return admitted
}

func (l *Link) doWhatIsDue(now core.Time) {
	if l.unencodable != nil {
		l.failUnencodable(now)
	}
	if now >= min(l.window.earliest, l.delivery.checkAt()) || l.input.len() > 0 || l.accounts.book.AnyTimed() || l.setup.ended() {
		if err := l.runTimers(now); err != nil {
			l.fail(err, now)
		}
	}
	if l.awaitsRecord() && l.input.caughtUpAt >= l.sendAt() {
		l.fail(errHalfReceived, now)
	}
	l.machine.Sweep(l.output.expiryClock(now))
	if l.machine.State() != core.StateReady || l.conn.used {
		l.manageConnection(now)
	}
}

// TakeNews returns what has changed since it was last called, up to the latest Tick.
func (l *Link) TakeNews() News {
	news := l.news
	l.news = noNews()
	return news
}

// Listen reports whether the link cannot go on until it has seen all the input
// that has arrived. The owner then drains the backend, and calls Drained if
// that completed nothing for this link.
func (l *Link) Listen(now core.Time) (drain bool) {
	if l.conn.phase != phaseUp || l.healthy && !l.rules.ordered && now < l.window.earliest && l.input.len() == 0 {
		return false
	}
	if l.rules.Datagrams {
		l.renewSourcePort(now)
	}
	if now >= l.silenceDue() || l.rules.ordered && now >= l.sendAt() {
		if !l.input.reading {
			l.port.Read(l.input.startRead(now))
		}
		return true
	}
	return false
}

// Drained says that the link has had all the input that arrived before now.
func (l *Link) Drained(now core.Time) {
	if l.input.reading {
		l.input.caughtUp(now)
		l.drained = true
	}
}

// Transmit starts the operations that the link is ready for, and reports whether a write
// is running. It makes no mail.
func (l *Link) Transmit(now core.Time) (writing bool) {
	switch l.conn.phase {
	case phaseClosed:
		l.open(now)
	case phaseUp:
		if l.healthy && l.input.len() == 0 {
			l.writeShort(now)
		} else {
			l.write(now)
		}
		if !l.input.reading {
			l.port.Read(l.input.startRead(now))
		}
	}
	l.drained = false
	return l.output.state == outputWriting
}

// Next returns when the link must be served even if nothing completes.
func (l *Link) Next() core.Time {
	next := min(l.output.expiryAt(l.machine.Next()), l.window.earliest, l.input.silenceAt())
	if l.healthy && l.queue.waiting == 0 {
		return next
	}
	if l.unencodable != nil {
		return 0
	}
	next = min(next, l.sendAt(), l.delivery.checkAt(), l.manageAt())
	if l.accounts.book.AnyTimed() {
		return min(next, l.firstWaitEnd(replies.Held), l.firstWaitEnd(replies.Resting))
	}
	return next
}

// silenceDue returns when the next timer is due that input could still cancel.
func (l *Link) silenceDue() core.Time {
	due := min(l.window.earliest, l.input.silenceAt())
	if l.accounts.book.AnyTimed() {
		return min(due, l.firstWaitEnd(replies.Resting))
	}
	return due
}
