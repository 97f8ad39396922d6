package link

import (
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
	"github.com/devsdk/devsdk/proto"
)

// hangUpPause is how soon after its reply a device that serves one request hangs up.
const hangUpPause = 50 * time.Millisecond

// noUnit is the value of Link.mending while no unit needs it.
const noUnit unitIndex = -1

// loadProved is the rest of load, for a command whose reply must be proved.
func (l *Link) loadProved(command *core.Live, from lane, now core.Time) (next *core.Live, loaded bool) {
	a, t := l.accounts.of(from.unit), l.request.Ticket
	c := replies.Command{Payload: command.Payload(), Timeout: command.ReplyTimeout(), Unit: l.units.number(from.unit), Urgent: command.Urgent()}
	switch a.Plan(&c, now) {
	case replies.Rest:
		l.putBack(t, from)
		return nil, false
	case replies.SendFence:
		a.waiter, a.probing = t, false
	case replies.Send:
		if !l.echo.needsProbe() || !l.probeEcho(a, &c) {
			return command, true
		}
		a.waiter, a.probing = t, true
	}
	l.putBack(t, from)
	l.loadFence(from.unit)
	return nil, true
}

// probeEcho reports whether a read must go before c, because an adapter's echo of c would
// pass for its reply. The read shows an echo whether or not it is answered.
func (l *Link) probeEcho(a *account, c *replies.Command) bool {
	return l.mirrors(c.Payload, c.Unit) && a.Probe(c, func(read []byte) bool { return !l.mirrors(read, c.Unit) })
}

// loadMend is load for a fence on behalf of no command.
func (l *Link) loadMend(now core.Time) (loaded bool) {
	a := l.accounts.of(l.mending)
	if !a.NeedsMending() || a.Mend(now) != replies.SendFence {
		l.mending = noUnit
		return false
	}
	a.waiter, a.probing = core.Ticket{}, false
	l.outgoing = outgoing{deadline: now.Add(a.Timeout()), timeout: a.Timeout()}
	l.loadFence(l.mending)
	return true
}

// loadFence makes u's fence the request, and keeps the deadline and the reply timeout.
// No machine knows its ticket, whose id is 0, so ending that does nothing.
func (l *Link) loadFence(u unitIndex) {
	l.fences++
	l.request = proto.Request{Ticket: core.Ticket{Instance: l.rules.Instance, Generation: l.fences}, Payload: l.accounts.of(u).Fence()}
}

// fenceAnswered acts on a fence whose wait has ended with some reply.
func (l *Link) fenceAnswered(a *account, verdict replies.Verdict, m *proto.Message, leftAt, now core.Time) {
	l.notify(Notice{Kind: FenceAnswered, Unit: l.units.number(a.unit), InDoubt: a.OwesRequests()})
	if verdict == replies.Reported && !a.probing {
		l.failWith(a.unit, a.waiter, l.evidence().refusal(m.Payload, l.refusedFenceCause))
	}
	l.heardFrom(a.unit, m, leftAt, now)
	first := !l.rules.LocalPort && !l.rules.Datagrams && l.timing.replies == 1 && l.conn.requests == 1
	learning := verdict == replies.Inconclusive && !isShaped(l.rules) // so another fence follows
	if first && !learning && !l.timing.rested {
		// Some devices hang up after one request, so pause. A command written during the
		// hang-up would stay owed, and the next one would need a fence again.
		l.conn.onlyFenced = true
		l.conn.used = l.conn.used || l.conn.oneShot
		l.pacer.Pause(now, hangUpPause)
	}
}

// expectGreeting tells the account of a new socket that the device may greet at any time.
func (l *Link) expectGreeting(now core.Time) {
	r, c := l.rules, &l.conn
	if !r.Traits.LateGreeting || r.Traits.Units || r.LocalPort || r.Datagrams || !r.proved {
		return
	}
	// A fence is cheap, unless it is the connection's only request. Waiting is slow, so after
	// the first connection it is only for a device that greets late, or hangs up after its reply.
	a := l.accounts.of(l.unit(0))
	servesOne := r.Quirks.ConnectionPerCommand || c.oneShot && !l.timing.rested
	byFence := l.accounts.book.HasFences() && !a.Unfenceable() && !servesOne
	if byFence || c.oneShot || c.greeting == greetingUnknown || c.greeting == greetsLate {
		a.Greeting(byFence, now)
	}
	c.greeting = max(c.greeting, greetsNever)
}
