package owner

import (
	"math"
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/linux/internal/link"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
)

// Status is a device as the owner last left it.
type Status struct {
	Ledger     ledger.Ledger
	State      core.State
	Generation uint32
	LastError  error
	Panics     uint64
	Damaged    uint64
	Replies    replies.Counts
	InDoubt    bool
	Units      []link.UnitStatus
}

// Condition is what a caller that waits needs to know of a device's state.
type Condition uint32

// The conditions.
const (
	Connecting Condition = iota // and nothing says yet that it will fail
	Ready
	Down      // failed, or retrying a failed attempt
	Exhausted // failed in its last generation
	Stopped
)

// condition is for the owner.
func (d *Device) condition() Condition {
	switch state := d.machine.State(); {
	case state == core.StateReady:
		return Ready
	case state >= core.StateStopping:
		return Stopped
	case state == core.StateFailed && d.machine.Generation() == math.MaxUint32:
		return Exhausted
	case d.link.Down():
		return Down
	}
	return Connecting
}

// Status returns the latest status.
func (d *Device) Status() Status {
	var s Status
	b := &d.board
	b.read(func() {
		b.ledger.Load(&s.Ledger, d.machine.Slots().Queued())
		s.State, s.Generation, s.LastError = d.State(), d.Generation(), d.LastError()
		s.Panics, s.Replies, s.InDoubt = b.panics.Load(), b.replies.load(), b.inDoubt.Load()
		s.Damaged = b.damaged.Load()
		units := b.unitList()
		s.Units = slices.Grow(s.Units[:0], len(units))
		for i := range units {
			s.Units = append(s.Units, units[i].load())
		}
	})
	return s
}

// Replies returns the latest status's Replies.
func (d *Device) Replies() (counts replies.Counts) {
	d.board.read(func() { counts = d.board.replies.load() })
	return counts
}

// State returns the latest state.
func (d *Device) State() core.State { return core.State(d.board.state.Load()) }

// Generation returns the latest generation.
func (d *Device) Generation() uint32 { return d.board.generation.Load() }

// LastError returns why the link was last lost or could not be opened.
func (d *Device) LastError() error { return d.board.lastError.load() }

// Owed is linux.Device.Owed. The caller must not change it.
func (d *Device) Owed() []byte {
	if owed := d.board.owed.Load(); owed != nil {
		return *owed
	}
	return nil
}

// Condition returns the latest condition, allowing for a stop, Recover or Clear that
// the owner has yet to see.
func (d *Device) Condition() Condition {
	// The owner clears these after it has published, so they are read first.
	recovering := d.recovering.Load() || d.clears.Load() > 0
	switch c := Condition(d.board.condition.Load()); {
	case d.Stopping():
		return Stopped
	case recovering && c != Exhausted:
		return Connecting
	default:
		return c
	}
}

// Room reports whether a command submitted now would find a place of the quota.
func (d *Device) Room() bool {
	retired := d.board.retired.Load()
	return d.machine.Slots().Queued()-retired < uint64(d.rules.Quota)
}
