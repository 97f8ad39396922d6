package owner

import (
	"runtime"
	"sync/atomic"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/linux/internal/link"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
)

// board is where the owner shows a device's status to other goroutines. It stores only the
// figures that have changed, and never waits for a reader.
//
// It is a sequence lock. The edition is odd while the owner stores, which takes a moment and
// runs no code of the user's. A reader that finds it odd, or changed by the time it has
// read the rest, reads again. Every field is atomic, so they all see these steps in one order.
type board struct {
	edition atomic.Uint64
	retired atomic.Uint64 // tickets that have had their last event
	units   atomic.Pointer[[]unitBoard]
	ledger  ledger.Shared

	state, generation, condition atomic.Uint32
	inDoubt                      atomic.Bool
	lastError                    sharedError
	panics, damaged              atomic.Uint64
	replies                      sharedCounts
	owed                         atomic.Pointer[[]byte]
}

type unitBoard struct {
	replies, timeouts, late atomic.Uint64
	lastError               sharedError
	dead, held, inDoubt     atomic.Bool
	number                  uint8 // fixed
}

func (b *unitBoard) store(s *link.UnitStatus) {
	set(&b.replies, s.Replies)
	set(&b.timeouts, s.Timeouts)
	set(&b.late, s.Late)
	set(&b.dead, s.Dead)
	set(&b.held, s.Held)
	set(&b.inDoubt, s.InDoubt)
	b.lastError.store(s.LastError)
}

func (b *unitBoard) load() link.UnitStatus {
	return link.UnitStatus{
		Unit: b.number, Dead: b.dead.Load(), Held: b.held.Load(), InDoubt: b.inDoubt.Load(),
		Replies: b.replies.Load(), Timeouts: b.timeouts.Load(), Late: b.late.Load(), LastError: b.lastError.load(),
	}
}

// sharedCounts is a replies.Counts.
type sharedCounts struct{ caught, doubtful, fences, unanswered, forgiven, inDoubt atomic.Uint64 }

func (s *sharedCounts) store(c *replies.Counts) {
	set(&s.caught, c.Caught)
	set(&s.doubtful, c.Doubtful)
	set(&s.fences, c.Fences)
	set(&s.unanswered, c.FencesUnanswered)
	set(&s.forgiven, c.Forgiven)
	set(&s.inDoubt, uint64(c.InDoubt))
}

func (s *sharedCounts) load() replies.Counts {
	return replies.Counts{
		Caught: s.caught.Load(), Doubtful: s.doubtful.Load(), Fences: s.fences.Load(),
		FencesUnanswered: s.unanswered.Load(), Forgiven: s.forgiven.Load(), InDoubt: int(s.inDoubt.Load()),
	}
}

// sharedError is an error of the link's own making, which is a pointer and so can be compared.
type sharedError struct {
	current atomic.Pointer[error]

	// previous is the owner's. A silent unit has two causes in turn, for its commands and
	// for its fences, and must cost no allocation.
	previous *error
}

func (s *sharedError) store(err error) {
	if s.load() == err { //nolint:errorlint // it is the very same error, or another
		return
	}
	next := s.previous
	if next == nil || *next != err { //nolint:errorlint // likewise
		next = new(err)
	}
	s.previous = s.current.Swap(next)
}

func (s *sharedError) load() error {
	if err := s.current.Load(); err != nil {
		return *err
	}
	return nil
}

// set looks first, since an atomic store is slow.
func set[T comparable, A interface {
	Load() T
	Store(T)
}](figure A, value T) {
	if figure.Load() != value {
		figure.Store(value)
	}
}

// publish brings the board up to date. events are those since the last time.
func (d *Device) publish(events core.Outbox) {
	b, books := &d.board, d.machine.Books()
	news := d.link.TakeNews()
	b.edition.Add(1)
	for i := range events {
		if e := &events[i]; e.Event.Kind == core.Completed {
			b.ledger.Record(e.Latency)
		}
	}
	b.ledger.SetBooks(books)
	if news.All {
		d.publishRest()
	} else if units := b.unitList(); len(units) > 0 {
		for i := int(news.First); i <= int(news.Last); i++ {
			units[i].replies.Store(d.link.Replies(i))
		}
	}
	b.edition.Add(1)
	b.retired.Store(books.Queued - books.Pending - books.Live)
}

// publishAccepted is publish where commands have only been accepted since.
func (d *Device) publishAccepted() {
	b := &d.board
	b.edition.Add(1)
	b.ledger.SetAdmitted(d.machine.Books())
	b.edition.Add(1)
}

// publishRest is the part of publish that a healthy link does not need.
func (d *Device) publishRest() {
	b := &d.board
	b.ledger.SetStrays(d.machine.Strays())
	counts, overdue := d.link.Counts()
	b.replies.store(counts)
	set(&b.inDoubt, overdue)
	set(&b.damaged, d.link.Damaged())
	b.lastError.store(d.link.LastError())
	if d.closed() {
		b.owed.Store(new(d.link.Owed()))
	}
	d.publishUnits()
	set(&b.generation, d.machine.Generation())
	set(&b.state, uint32(d.machine.State()))
	set(&b.condition, uint32(d.condition()))
}

func (d *Device) publishUnits() {
	units := d.board.unitList()
	isNew := len(units) != d.link.Units()
	if isNew {
		units = make([]unitBoard, d.link.Units())
	}
	for i := range units {
		status := d.link.Unit(i)
		if isNew {
			units[i].number = status.Unit
		}
		units[i].store(&status)
	}
	if isNew {
		d.board.units.Store(new(units))
	}
}

func (b *board) unitList() []unitBoard {
	if units := b.units.Load(); units != nil {
		return *units
	}
	return nil
}

// read calls load until it has seen one edition whole.
func (b *board) read(load func()) {
	for {
		if edition := b.edition.Load(); edition%2 == 0 {
			load()
			if b.edition.Load() == edition {
				return
			}
		}
		runtime.Gosched() // the owner may need this processor in order to finish
	}
}
