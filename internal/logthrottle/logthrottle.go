// Package logthrottle keeps a flapping link or an insistent stranger from filling a log.
package logthrottle

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// A message is logged at most burst times in a period.
const (
	burst  = 3
	period = time.Minute
)

// New returns a logger that passes each kind of line to next at most three times a
// minute. The next line of a kind says how many were left out. Debug lines were asked
// for, and all pass.
func New(next *slog.Logger) *slog.Logger { return slog.New(newThrottle(next.Handler())) }

type throttle struct {
	slog.Handler
	seen *topics
}

// topics is bounded, since messages are constants and there are 256 units.
type topics struct {
	mu      sync.Mutex
	tallies map[topic]tally
}

type topic struct{ message, unit string }

type tally struct {
	since           time.Time
	logged, omitted int
}

func newThrottle(next slog.Handler) throttle {
	return throttle{next, &topics{tallies: map[topic]tally{}}}
}

func (t throttle) WithAttrs(attrs []slog.Attr) slog.Handler {
	return throttle{t.Handler.WithAttrs(attrs), t.seen}
}

func (t throttle) WithGroup(name string) slog.Handler {
	return throttle{t.Handler.WithGroup(name), t.seen}
}

func (t throttle) Handle(ctx context.Context, r slog.Record) error {
	if r.Level >= slog.LevelInfo {
		omitted, ok := t.seen.admit(topicOf(r), r.Time)
		if !ok {
			return nil
		}
		if omitted > 0 {
			r = r.Clone()
			r.AddAttrs(slog.Int("omitted", omitted))
		}
	}
	return t.Handler.Handle(ctx, r)
}

func topicOf(r slog.Record) topic {
	t := topic{message: r.Message}
	for a := range r.Attrs {
		if a.Key == "unit" {
			t.unit = a.Value.String()
		}
	}
	return t
}

func (s *topics) admit(about topic, now time.Time) (omitted int, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tallies[about]
	if now.Sub(t.since) >= period {
		t, omitted = tally{since: now}, t.omitted
	}
	if ok = t.logged < burst; ok {
		t.logged++
	} else {
		t.omitted++
	}
	s.tallies[about] = t
	return omitted, ok
}
