package link

import (
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
	"github.com/devsdk/devsdk/proto"
)

// noUnit is the value of Link.mending while no unit needs it.
const noUnit unitIndex = -1

// plan says what to write for t, which is in l.outgoing.
func (l *Link) plan(t core.Ticket, from lane, now core.Time) replies.Step {
	a := l.accounts.of(from.unit)
	c := replies.Command{Payload: l.outgoing.Payload, Timeout: l.outgoing.ReplyTimeout, Unit: l.units.number(from.unit), Urgent: l.outgoing.Urgent}
	step := a.Plan(c, now)
	if step == replies.SendFence {
		a.waiter = t
	}
	if step != replies.Send || l.echo.state != echoUntested || !l.mirrors(c.Payload, c.Unit) {
		return step
	}
	// An adapter's echo of this command would pass for its reply. A read shows whether
	// there is one, with or without a reply of its own.
	if !a.Probe(c, func(read []byte) bool { return !l.mirrors(read, c.Unit) }) {
		return step
	}
	a.waiter = core.Ticket{}
	return replies.SendFence
}

// planMend reports whether to send a fence on behalf of no command, and fills l.outgoing
// for it.
func (l *Link) planMend(now core.Time) bool {
	a := l.accounts.of(l.mending)
	if !a.NeedsMending() || a.Mend(now) != replies.SendFence {
		l.mending = noUnit
		return false
	}
	a.waiter = core.Ticket{}
	l.outgoing = core.Outgoing{ReplyTimeout: a.Timeout(), Deadline: now.Add(a.Timeout())}
	return true
}

// loadFence puts u's fence in l.outgoing, with the times of the command that was there,
// and returns its ticket. No machine knows a ticket with id 0, so ending it does nothing.
func (l *Link) loadFence(u unitIndex) core.Ticket {
	l.outgoing.Payload, l.outgoing.Body = l.accounts.of(u).Fence(), nil
	l.fences++
	return core.Ticket{Instance: l.rules.Instance, Generation: l.fences}
}

// fenceAnswered follows a fence whose wait has ended with some reply.
func (l *Link) fenceAnswered(a *account, verdict replies.Verdict, m *proto.Message, leftAt, now core.Time) {
	l.notify(Notice{Kind: FenceAnswered, Unit: l.units.number(a.unit), InDoubt: a.OwesRequests()})
	if verdict == replies.Reported {
		l.failWith(a.unit, a.waiter, l.evidence.refusal(m.Payload, l.refusedFenceCause))
	}
	l.heardFrom(a.unit, m, leftAt, now)
}

// expectGreeting tells the account of a new socket that the device may greet at any time.
func (l *Link) expectGreeting(now core.Time) {
	r, c := l.rules, &l.conn
	if !r.Traits.LateGreeting || r.Traits.Units || r.LocalPort || r.Datagrams || !r.proved {
		return
	}
	// A fence is cheap, unless it uses up the connection. A wait is not, so after the
	// first it is only for a device that has shown the need.
	a := l.accounts.of(l.unit(0))
	byFence := l.accounts.book.HasFences() && !a.Unfenceable() && !r.Quirks.ConnectionPerCommand && !c.oneShot
	if byFence || c.greeting == greetingUnknown || c.greeting == greetsLate {
		a.Greeting(byFence, now)
	}
	c.greeting = max(c.greeting, greetsNever)
}
