package link

import (
	"errors"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// This file is about the input that answers no command.

// longestBacklog ends the wait for a pause, in case a device makes none.
const longestBacklog = 5 * time.Second

var errNoise = errors.New("the input had a bad checksum or no valid form")

// backlog is the input that a serial server or an adapter kept while nobody was connected.
// It comes at once, so it has ended at the first pause.
type backlog struct {
	endsAt, limit core.Time
}

func newBacklog(r *Rules, connectedAt core.Time) backlog {
	if r.Datagrams {
		return backlog{}
	}
	return backlog{connectedAt.Add(r.Traits.Backlog), connectedAt.Add(max(longestBacklog, r.Traits.Backlog))}
}

func (b *backlog) lasts(now core.Time) bool { return now < b.endsAt }

// heard is told of each arrival of input.
func (b *backlog) heard(r *Rules, now core.Time) {
	if b.lasts(now) {
		b.endsAt = min(now.Add(r.Traits.Backlog), b.limit)
	}
}

// damage counts the input that was dropped as noise.
type damage struct {
	count  uint64
	endsAt position // of the latest noise, or zero
}

// Damaged is linux.Snapshot.Damaged.
func (l *Link) Damaged() uint64 { return l.damage.count }

// noteNoise takes n bytes of noise at the start of the pending input. Most codecs give it a byte
// at a time, so a run of it counts once, unless the codec names each piece.
func (l *Link) noteNoise(m *proto.Message, n int) {
	continues := l.damage.endsAt != 0 && l.damage.endsAt == l.input.position
	l.damage.endsAt = l.input.position + position(n)
	cause := m.Err
	if cause == nil {
		if continues {
			return
		}
		cause = errNoise
	}
	l.damage.count++
	l.notify(Notice{Kind: Damaged, Err: cause})
}
