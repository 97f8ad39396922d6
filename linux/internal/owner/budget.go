package owner

import (
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/linux/internal/backend"
)

// budget is how long a sleep may let completions gather. It is suspended from the moment
// that an urgent command is submitted until it has ended, and by [Loop.SuspendBudget].
type budget struct {
	backend backend.Gatherer // nil if it cannot gather

	// The owner's.
	allowed time.Duration // what the backend was last told
	urgent  int           // devices that have an urgent command

	// Shared.
	wanted    atomic.Int64
	suspended atomic.Int32
	gathering atomic.Bool
}

// SetBudget is linux.Loop.SetLatencyBudget. It applies from the next sleep.
func (l *Loop) SetBudget(d time.Duration) {
	if l.budget.backend != nil {
		l.budget.wanted.Store(int64(d))
	}
}

// SuspendBudget lets nothing gather until a matching ResumeBudget. It is for an urgent command
// that cannot be submitted yet. Any goroutine may call it.
func (l *Loop) SuspendBudget() {
	l.budget.suspended.Add(1)
	l.budget.hurry()
}

// ResumeBudget undoes one SuspendBudget.
func (l *Loop) ResumeBudget() { l.budget.suspended.Add(-1) }

func (b *budget) inUse() bool { return b.wanted.Load() > 0 || b.allowed > 0 }

// begin comes before the owner's last look for posts. An urgent poster pushes and then looks
// at gathering. So either it hurries the owner, or the owner sees its post.
func (b *budget) begin() (gathering bool) {
	b.allowed = time.Duration(b.wanted.Load())
	if b.urgent > 0 || b.suspended.Load() > 0 {
		b.allowed = 0
	}
	b.backend.Gather(b.allowed)
	b.gathering.Store(b.allowed > 0)
	if b.suspended.Load() > 0 { // it may have begun too early to see gathering
		b.hurry()
	}
	return b.allowed > 0
}

func (b *budget) end() { b.gathering.Store(false) }

// hurry ends a sleep that gathers. Any goroutine may call it.
func (b *budget) hurry() {
	if b.gathering.Load() && b.gathering.Swap(false) {
		b.backend.Hurry()
	}
}

// count follows each visit to d.
func (b *budget) count(d *Device) {
	switch urgent := d.machine.AnyUrgent(); {
	case urgent == d.urgent:
	case urgent:
		d.urgent = true
		b.urgent++
	default:
		d.urgent = false
		b.urgent--
	}
}
