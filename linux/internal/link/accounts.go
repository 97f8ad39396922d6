package link

import (
	"encoding/json"
	"math"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
	"github.com/devsdk/devsdk/proto"
)

// nowhere is a position after every byte of the input.
const nowhere position = math.MaxUint64

// accounts has an account of replies for each unit. Those of a link whose replies are
// not proved stay idle.
type accounts struct {
	book *replies.Book

	// shared is set where a reply need not name its unit, so that all have one account.
	shared bool
	all    []account // by unit

	notes map[uint8]json.RawMessage // from an earlier process, of units not yet addressed
}

// account adds to a unit's replies what the link knows of its latest request.
type account struct {
	replies.Account

	from     position  // input that begins before this is not its reply
	deadline core.Time // of its command
	unit     unitIndex
	aborted  bool // the device was told to drop it, in place of its body

	probing bool        // it is a fence that only looks for an echo, so it need not be answered
	waiter  core.Ticket // for a fence, the command that fails if it gets no reply
	lost    core.Ticket // the latest command whose reply stayed owed, to name late replies
}

func newAccounts(r *Rules) accounts {
	return accounts{
		book: replies.NewBook(replies.Config{
			Protocol: r.Protocol, Fence: r.Fence, NoFence: r.Fence == NoFence,
			Holds: r.ordered, Hold: r.Hold, IDs: r.Match == proto.ByID,
			OneShot: r.Quirks.ConnectionPerCommand,
			Echoes:  r.Quirks.Echo,
			Sure:    r.Traits.SureFences && r.Fence != NoFence,
			ByUnit:  r.Traits.UnitlessReplies && !r.Quirks.AnyUnit,
		}),
		shared: r.Quirks.AnyUnit || r.Traits.UnitlessReplies,
		notes:  readNote(r),
	}
}

func (s *accounts) addUnit(number uint8) {
	if s.shared && len(s.all) > 0 {
		return
	}
	s.all = append(s.all, account{Account: s.book.NewAccount(), unit: unitIndex(len(s.all))})
	if saved, ok := s.notes[number]; ok {
		delete(s.notes, number)
		_ = s.all[len(s.all)-1].Restore(saved) // a note that cannot be used is ignored
	}
}

// of returns u's account. The pointer is valid until a unit is added.
func (s *accounts) of(u unitIndex) *account {
	if s.shared {
		u = 0
	}
	return &s.all[u]
}

// anyAwaited reports whether any reply is still within its timeout or its hold.
func (s *accounts) anyAwaited() bool {
	for i := range s.all {
		if s.all[i].awaited() {
			return true
		}
	}
	return false
}

// inputLost tells every account that part of a reply may have been lost.
func (s *accounts) inputLost(now core.Time) {
	for i := range s.all {
		s.all[i].inputLost(now)
	}
}

func (a *account) inputLost(now core.Time) {
	a.from = nowhere
	a.InputLost(now)
}

// awaited reports whether the reply to the latest request is within its timeout or its hold.
func (a *account) awaited() bool { return a.State() == replies.OnWire || a.State() == replies.Held }

// accepts reports whether input that begins at p could answer the latest request.
func (a *account) accepts(p position) bool { return a.awaited() && p >= a.from }

// owes reports whether the reply to any request may come.
func (a *account) owes() bool { return a.State() == replies.OnWire || a.OwesRequests() }

// overdue reports whether a reply is owed beyond its hold.
func (a *account) overdue() bool { return a.State() != replies.Held && a.OwesRequests() }
