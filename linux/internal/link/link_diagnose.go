package link

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
	"github.com/devsdk/devsdk/proto"
)

var errInterim = errors.New("only an interim reply")

func (l *Link) evidence() *evidence {
	if l.noted == nil {
		l.noted = &evidence{}
	}
	return l.noted
}

// timeoutCause explains the reply timeout of a request to u that left at leftAt.
func (l *Link) timeoutCause(u unitIndex, request *proto.Request, leftAt core.Time) error {
	h := l.health.Record(u)
	slow := l.health.TakeSlow(u)

	seen := l.evidence().seen
	switch {
	case l.evidence().mismatch != nil:
		return l.diagnose(u, request, &core.Diagnosis{Err: l.evidence().mismatch, Reply: slices.Clone(l.evidence().reply)}, l.input.pending())
	case l.input.echo != nil:
		seen = sawNoEcho
	case l.input.len() > 0:
		seen = max(seen, sawPart)
	case seen == sawNothing:
		return l.silenceCause(u, slow, leftAt)
	}
	d := &core.Diagnosis{Err: fmt.Errorf("%w: %s", l.noReply(u), observed[seen])}
	switch seen {
	case sawOnlyEcho, sawText, sawOtherReply:
		d.Advice = advise("ReplyTimeout", longerTimeout(h.Timeout))
	case sawChangedID:
		d.Advice = enable("Quirks.AnyID")
	case sawZeroID:
		d.Advice = enable("Quirks.ZeroID")
	case sawOtherUnit:
		d.Hint = "check for a second master, and whether that unit is slow"
	case sawStrangeUnit:
		d.Hint, d.Advice = "check the unit number", enable("Quirks.AnyUnit")
	case sawNoEcho:
		d.Hint = "check that the adapter echoes"
		if l.rules.Quirks.Echo {
			d.Advice = []core.Advice{{Option: "Quirks.Echo", Value: "false"}}
		}
	}
	if d.Hint == "" && h.Replies == 0 && (seen == sawOnlyEcho || seen == sawNoise || seen == sawBadDatagram || seen == sawPart) {
		d.Hint = l.rules.Traits.Hint
	}
	return l.diagnose(u, request, d, l.input.pending())
}

// silenceCause is timeoutCause for when nothing at all came back.
func (l *Link) silenceCause(u unitIndex, slow bool, leftAt core.Time) error {
	h := l.health.Record(u)
	s := silence{answered: l.hasAnswered(u), slow: slow}
	if a := l.accounts.of(u); a.Fencing() {
		s.fence = 1
		if !isShaped(l.rules) { // its text is in the message
			s.fence |= crc32.ChecksumIEEE(a.Latest().Payload)
		}
	}
	if !slow {
		s.connectPause = l.timing.connectPause(leftAt)
		s.gap, s.provenGap = l.timing.gaps(leftAt)
	}
	if s.answered || s.slow || l.timing.replies == 0 {
		s.replyTimeout = longerTimeout(h.Timeout)
	}
	return l.evidence().silence(s, func() *core.Diagnosis {
		what, hint := observed[sawNothing], cmp.Or(l.rules.Traits.Hint, "check that the device is on, and speaks this protocol")
		switch {
		case s.slow:
			what, hint = "nothing came in time, and the previous reply was late", ""
		case s.answered:
			what, hint = what+", though the device has answered before", ""
		}
		d := l.diagnose(u, nil, &core.Diagnosis{
			Err: fmt.Errorf("%w: %s", l.noReply(u), what), Hint: hint,
			Advice: slices.Concat(advise("Quirks.Gap", s.gap), advise("Quirks.Gap", s.provenGap),
				advise("Quirks.ConnectPause", s.connectPause), advise("ReplyTimeout", s.replyTimeout)),
		}, nil)
		if s.fence != 0 && !s.answered && !isShaped(l.rules) { // it may not know that query
			d.Advice = slices.Insert(d.Advice, 0, core.Advice{Option: "Fence", Value: "linux.NoFence"})
		}
		return d
	})
}

// noReply returns what to say of u's latest request, which has timed out.
func (l *Link) noReply(u unitIndex) error {
	switch a := l.accounts.of(u); {
	case !a.Fencing():
		return core.ErrNoReply
	case isShaped(l.rules):
		return fmt.Errorf("%w to the fence that had to go first", core.ErrNoReply)
	default:
		return fmt.Errorf("%w to the fence %q, which had to go first", core.ErrNoReply, a.Latest().Payload)
	}
}

// doubtfulCause explains a reply that fits its command and could not be proved.
func (l *Link) doubtfulCause(m *proto.Message) error {
	d := &core.Diagnosis{Err: core.ErrDoubtful, Reply: slices.Clone(m.Payload)}
	if replies.IsInterim(m) {
		d.Err = fmt.Errorf("%w: %w", core.ErrDoubtful, l.refusalIn(m.Payload))
	}
	if !l.accounts.book.HasFences() && !isShaped(l.rules) {
		d.Hint = "if the device has a query with a constant answer, make that its fence"
	}
	return d
}

// refusedFenceCause explains an interim reply to a fence.
func (l *Link) refusedFenceCause(reply []byte) error {
	return fmt.Errorf("not sent, since the fence before it got %w", l.refusalIn(reply))
}

func (l *Link) refusalIn(interim []byte) error {
	return cmp.Or(l.accounts.book.Refusal(interim), errInterim)
}

// badReplyCause explains why m, which has just been decoded, cannot be used.
func (l *Link) badReplyCause(u unitIndex, request *proto.Request, m *proto.Message, why error) error {
	d := &core.Diagnosis{Err: why, Reply: slices.Clone(m.Payload)}
	if !l.addressed(m.Unit) && !l.isFrom(m, l.units.number(u)) {
		d.Advice = enable("Quirks.AnyUnit")
	}
	return l.diagnose(u, request, d, l.decoder.raw)
}

// fatalCause explains input after which the connection cannot go on.
func (l *Link) fatalCause(why error, now core.Time) error {
	var request *proto.Request
	if l.window.len() > 0 {
		request = l.requestOf(l.window.oldest(), now)
	}
	return l.diagnose(l.written, request, &core.Diagnosis{Err: why}, l.input.pending())
}

// lossCause explains the loss of a connection.
func (l *Link) lossCause(cause error) error {
	if errors.Is(cause, backend.ErrReplaced) {
		return backend.ErrReplaced
	}
	if l.rules.LocalPort || l.rules.Datagrams || l.rules.Quirks.ConnectionPerCommand || !l.conn.oneShot {
		return cause
	}
	return &core.Diagnosis{Err: fmt.Errorf("%w, after one reply", cause), Advice: enable("Quirks.ConnectionPerCommand")}
}

// diagnose adds to d the input that was seen, and the protocol's own explanation.
// more is the input that the evidence has not recorded yet.
func (l *Link) diagnose(u unitIndex, request *proto.Request, d *core.Diagnosis, more []byte) *core.Diagnosis {
	defer l.forgetPayload()
	answered := len(l.units.entries) > 0 && l.health.Record(u).Replies > 0 // a greeting may precede every unit
	f := proto.Failure{Medium: l.rules.Medium, Request: request, Answered: answered, Addressed: l.addressed}
	d.Seen, f.Last = l.evidence().bytes(more)
	p, ok := l.rules.Protocol.(proto.Diagnoser)
	if !ok {
		return d
	}
	own := d.Advice
	d.Advice = nil
	p.Diagnose(&f, d)
	if len(d.Advice) > 0 && len(d.Seen) > 0 {
		// The protocol has recognised what came, so the device is not merely slow.
		own = slices.DeleteFunc(own, func(a core.Advice) bool { return a.Option == "ReplyTimeout" })
	}
	for _, a := range own {
		if !slices.Contains(d.Advice, a) {
			d.Advice = append(d.Advice, a)
		}
	}
	return d
}

func (l *Link) addressed(number uint8) bool {
	_, ok := l.units.find(number)
	return ok
}

// requestOf returns the request of a flight, or nil if its bytes are gone.
func (l *Link) requestOf(f *flight, now core.Time) *proto.Request {
	switch {
	case l.rules.proved && !f.noReply:
		return l.accounts.of(f.lane.unit).Latest()
	case l.describe(f, now):
		return &l.request
	}
	return nil
}

// noteStray records what a reply that ends nothing says about the device. t is the
// ticket that it was traced to.
func (l *Link) noteStray(m *proto.Message, t core.Ticket, now core.Time) {
	l.evidence().record(sawOtherReply, l.decoder.raw)
	if l.window.len() != 1 {
		return
	}
	f := l.window.newest()
	switch {
	case !l.isFrom(m, f.unit) && !l.addressed(m.Unit):
		l.evidence().saw(sawStrangeUnit)
	case !l.isFrom(m, f.unit):
		l.evidence().saw(sawOtherUnit)
	case l.rules.ordered && !l.rules.Quirks.ZeroID, !l.rules.ordered && t != core.Ticket{}:
	case l.rules.Traits.Match != proto.ByID || l.matcher.names(m, &f.ticket, f.id) || l.verify(f, m, now) != nil:
	case m.ID == 0:
		l.evidence().saw(sawZeroID)
	default:
		l.evidence().saw(sawChangedID)
	}
}

func longerTimeout(timeout time.Duration) time.Duration {
	return max(5*min(timeout, time.Hour), 2*time.Second)
}

func advise(option string, d time.Duration) []core.Advice {
	if d == 0 {
		return nil
	}
	return []core.Advice{{Option: option, Value: d.String()}}
}

func enable(option string) []core.Advice { return []core.Advice{{Option: option, Value: "true"}} }
