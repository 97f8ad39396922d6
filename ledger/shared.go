package ledger

import (
	"math"
	"sync/atomic"
	"time"
)

// groupSize is the buckets for latencies of which the longest is four times the shortest.
const groupSize = 2 * steps

// Shared is a [Ledger] that one goroutine writes while others read it, and is only for
// runtimes. Each figure is atomic by itself: it is up to the runtime that a reader does
// not combine figures from before and after a change. The zero value is empty.
type Shared struct {
	left                                   atomic.Uint64 // tickets that have left the ingress
	accepted, rejected, live               atomic.Uint64
	completed, timedOut, cancelled, failed atomic.Uint64

	// A group of buckets has memory only once a latency has fallen in it.
	groups [buckets / groupSize]atomic.Pointer[[groupSize]atomic.Uint64]
	sum    atomic.Uint64 // the bits of a float64

	// The writer's.
	latestSum float64
	others    uint64 // last events that were not Completed

	late, duplicate, stale, unknown atomic.Uint64
}

// Record counts a latency, which shows in full once SetBooks has counted its command. It allocates
// at most 14 times in the life of s.
func (s *Shared) Record(d time.Duration) {
	d = max(d, 0)
	i := bucketOf(d)
	group := s.groups[i/groupSize].Load()
	if group == nil {
		group = new([groupSize]atomic.Uint64)
		s.groups[i/groupSize].Store(group)
	}
	group[i%groupSize].Add(1)
	s.latestSum += float64(d)
}

// SetBooks replaces the books.
func (s *Shared) SetBooks(b *Books) {
	s.SetAdmitted(b)
	if s.completed.Load() != b.Completed {
		s.completed.Store(b.Completed)
		s.sum.Store(math.Float64bits(s.latestSum))
	}
	// These only rise, so their total shows whether any has.
	if others := b.Rejected + b.TimedOut + b.Cancelled + b.Failed; others != s.others {
		s.others = others
		s.rejected.Store(b.Rejected)
		s.timedOut.Store(b.TimedOut)
		s.cancelled.Store(b.Cancelled)
		s.failed.Store(b.Failed)
	}
}

// SetAdmitted is SetBooks where no command has had its last event since.
func (s *Shared) SetAdmitted(b *Books) {
	set(&s.left, b.Queued-b.Pending)
	set(&s.accepted, b.Accepted)
	set(&s.live, b.Live)
}

// SetStrays replaces the counts of stray replies.
func (s *Shared) SetStrays(c *Strays) {
	set(&s.late, c.Late)
	set(&s.duplicate, c.Duplicate)
	set(&s.stale, c.Stale)
	set(&s.unknown, c.Unknown)
}

// set looks first, since most figures stay as they are and an atomic store is slow.
func set(figure *atomic.Uint64, value uint64) {
	if figure.Load() != value {
		figure.Store(value)
	}
}

// Load copies s to dst. queued is the number of tickets handed out so far: those that the
// books have yet to see count as pending.
func (s *Shared) Load(dst *Ledger, queued uint64) {
	dst.Books = Books{
		Queued: queued, Accepted: s.accepted.Load(), Rejected: s.rejected.Load(), Pending: queued - s.left.Load(),
		Completed: s.completed.Load(), TimedOut: s.timedOut.Load(), Cancelled: s.cancelled.Load(), Failed: s.failed.Load(),
		Live: s.live.Load(),
	}
	dst.Strays = Strays{Late: s.late.Load(), Duplicate: s.duplicate.Load(), Stale: s.stale.Load(), Unknown: s.unknown.Load()}
	h := &dst.Latency
	*h = Histogram{sum: math.Float64frombits(s.sum.Load())}
	for g := range s.groups {
		group := s.groups[g].Load()
		for i := 0; group != nil && i < groupSize; i++ {
			if n := group[i].Load(); n > 0 {
				h.addToBucket(g*groupSize+i, n)
			}
		}
	}
}
