package link

import "github.com/devsdk/devsdk/core"

// Mail is what a link has for the owner to deliver. The links of a loop share
// one, so the owner empties it after serving each. Payloads in it are valid
// until that link's next Listen.
type Mail struct {
	Events  core.Outbox
	Notices []Notice

	scratch scratch
}

// Notice is news that is not an event of a ticket.
type Notice struct {
	Kind  NoticeKind
	After int // it comes after this many of the events

	State   core.State  // StateChanged
	Routine bool        // StateChanged: an idle connection was closed, and is replaced at once
	Err     error       // StateChanged, UnitDied, SetupRefused, Damaged
	Payload []byte      // Unsolicited
	InDoubt bool        // HoldEnded, FenceAnswered: replies are still owed
	Ticket  core.Ticket // Stray, WentUnanswered
	Name    string      // Stray: late, duplicate, stale or unknown
	Unit    uint8       // every kind that concerns one
}

// NoticeKind says what a Notice reports.
type NoticeKind uint8

// The kinds of notice.
const (
	StateChanged NoticeKind = iota
	Unsolicited
	Stray
	WentUnanswered // a reply timeout, though its ticket may have ended sooner
	UnitDied
	UnitRevived
	HoldEnded
	FenceAnswered
	SetupRefused
	LateReplyCaught // because its unit was in doubt
	Forgiven        // what a unit owed, since no fence works
	WaitsDropped    // by an unplugging or by Clear
	ConnectionReset // because a request was not acknowledged
	Damaged         // input was dropped as noise
)

func (l *Link) notify(n Notice) {
	n.After = len(l.mail.Events)
	l.mail.Notices = append(l.mail.Notices, n)
}

func (l *Link) notifyState(cause error) {
	l.notify(Notice{Kind: StateChanged, State: l.machine.State(), Err: cause})
}

func (l *Link) stray(t core.Ticket) string {
	name := l.machine.Stray(t)
	l.notify(Notice{Kind: Stray, Ticket: t, Name: name})
	return name
}
