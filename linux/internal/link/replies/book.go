package replies

import (
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/fold"
	"github.com/devsdk/devsdk/proto"
)

// Config is what the accounts of a link have in common.
type Config struct {
	Protocol proto.Protocol
	Fence    string // the only one to use, in place of the protocol's
	NoFence  bool

	Holds   bool          // a unit is sent nothing for a while after a timeout
	Hold    time.Duration // for how long; zero for the reply timeout
	IDs     bool          // replies carry ids, which are trusted where no fence works
	OneShot bool          // each connection carries one command, so no fence can go between two
	Echoes  bool          // the adapter echoes, so input after a command without a reply may be its echo
	Sure    bool          // as [proto.Traits.SureFences]
	ByUnit  bool          // the units share one account, though most replies name theirs
}

// Counts are the totals of a link's accounts. The link keeps the first two.
type Counts struct {
	Caught           uint64 // late replies that were dropped after their hold
	Doubtful         uint64 // commands whose reply could not be proved
	Fences           uint64
	FencesUnanswered uint64 // those that are not known to have had their reply
	Forgiven         uint64
	InDoubt          int // accounts whose list is not empty now
}

// Book holds the settings and the totals of a link's accounts, and knows the shapes of
// its protocol.
type Book struct {
	Config
	Counts Counts

	shaper  proto.Shaper // nil unless replies differ by their requests
	fencer  proto.Fencer // nil unless the queries are its own
	queries []string     // fences with a constant answer

	timed int // accounts that are held or resting
}

// NewBook returns the book for a link.
func NewBook(c Config) *Book {
	b := &Book{Config: c}
	b.shaper, _ = c.Protocol.(proto.Shaper)
	fencer, isFencer := c.Protocol.(proto.Fencer)
	switch {
	case c.NoFence || b.shaper != nil:
	case c.Fence != "":
		b.queries = []string{c.Fence}
	case isFencer:
		b.fencer = fencer
		b.queries = fencer.Fences()
		b.queries = b.queries[:min(len(b.queries), proto.MaxFences)]
	}
	return b
}

// NewAccount returns the account of a unit that owes nothing.
func (b *Book) NewAccount() Account { return Account{book: b} }

// HasFences reports whether the link has any fence to try.
func (b *Book) HasFences() bool { return !b.NoFence && (b.shaper != nil || len(b.queries) > 0) }

// AnyTimed reports whether any account is held or resting.
func (b *Book) AnyTimed() bool { return b.timed > 0 }

// Without a Shaper there is one kind of reply for all commands, and one for the answer
// to each query.
var (
	prose    = proto.Shape{Kinds: 1}
	anyShape = proto.Shape{Kinds: ^uint32(0)}

	// junk is input that may read as any number of ordinary replies.
	junk = look{Fits: prose, Own: prose, Endless: true}
)

func queryShape(n int) proto.Shape { return proto.Shape{Kinds: 2 << n} }

// commandShape returns a shape that every reply to a command fits.
func (b *Book) commandShape(payload []byte, unit uint8) proto.Shape {
	if b.shaper != nil {
		return b.shaper.RequestShape(payload)
	}
	s := prose
	for n := range b.queries {
		if b.resembles(payload, n) {
			s.Kinds |= queryShape(n).Kinds
		}
	}
	if b.ByUnit {
		s.Form = uint32(unit) + 1
	}
	return s
}

func (b *Book) resembles(payload []byte, n int) bool {
	if b.fencer != nil {
		return b.fencer.Resembles(payload, n)
	}
	return fold.Contains(payload, b.queries[n])
}

// loose returns what the reply to a fence may look like until one has been seen.
func (b *Book) loose(own proto.Shape) proto.Shape {
	if b.shaper != nil {
		return proto.Shape{Kinds: own.Kinds}
	}
	return union(own, prose)
}

// Refusal returns the error that a reply stands for, or nil.
func (b *Book) Refusal(reply []byte) error {
	if p, ok := b.Protocol.(proto.Refuser); ok {
		return p.Refusal(reply)
	}
	return nil
}

// IsPlainRead reports whether a command changes nothing in a device, and so can be a fence.
func IsPlainRead(protocol proto.Protocol, payload []byte) bool {
	p, ok := protocol.(proto.PlainReader)
	return ok && p.IsPlainRead(payload)
}

// valid reports whether the protocol would take a fence from a caller.
func (b *Book) valid(payload []byte, unit uint8) bool {
	reply, err := b.Protocol.Check(core.Command{Payload: payload, Unit: unit})
	return reply && err == nil
}
