//go:build linux

package dsmr

import (
	"context"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/p1"
)

const (
	// reopenAfter is how long a link may carry nothing at all. Since nothing is ever written to
	// it, a bridge that has restarted or hung gives no other sign.
	reopenAfter = time.Minute

	// A link that has never had a telegram is given up early after so much damage in so long.
	// Less of it may be only a port that was opened in the middle of a telegram.
	hopelessDamage = 3
	hopelessAfter  = 3 * time.Second

	// burstPause is the most that lies between telegrams which were held up together.
	burstPause = 300 * time.Millisecond

	// heldFor is how long a telegram stays current while the poller takes its points.
	heldFor = time.Second
)

// source follows one meter. The poller calls it on one goroutine at a time.
type source struct {
	link *linux.Device

	catalog  catalog
	captures captures
	cadence  cadence
	lag      lag

	held       *heldTelegram // the one that changed the points, until the next Read
	quietSince time.Time     // when the link last carried anything, or was reopened
}

type heldTelegram struct {
	entries []poll.Entry
	at      time.Time
}

func (s *source) Points() []points.Point { return s.catalog.list() }

// Read gives each telegram as it comes, until one is overdue or changes the points.
func (s *source) Read(ctx context.Context, _ []int, to *poll.Sink) error {
	if err := s.checkLink(); err != nil {
		return err
	}
	in := listen(s.link)
	defer in.stop()
	if s.quietSince.IsZero() {
		s.quietSince = time.Now()
	}
	to.Talks(s.cadence.current())
	if s.held != nil && time.Since(s.held.at) < heldFor {
		to.PutAll(s.held.entries)
	}
	s.held = nil
	for {
		a, err := s.await(ctx, in)
		if err != nil {
			return err
		}
		telegram := p1.Parse(a.telegram)
		if s.lag.isOld(clockOf(telegram), a.at, &s.cadence) {
			continue
		}
		s.cadence.note(telegram.Version(), a.at)
		entries, changed := s.entriesOf(telegram, a.at)
		if changed {
			s.held = &heldTelegram{entries, a.at}
			to.PointsChanged()
			return nil
		}
		to.Talks(s.cadence.current())
		to.PutAll(entries)
	}
}

// entriesOf returns an entry for each point, and reports whether the telegram has changed the points.
func (s *source) entriesOf(t p1.Telegram, at time.Time) (entries []poll.Entry, changed bool) {
	fields := fieldsOf(t)
	s.captures.judge(fields, clockOf(t), at)
	return s.catalog.enter(fields)
}

func (s *source) checkLink() error {
	if s.link != nil {
		if _, is := proto.Underlying(s.link.Protocol()).(p1.Protocol); is {
			return nil
		}
	}
	return fmt.Errorf("%w: a DSMR meter needs a link that speaks P1", core.ErrInvalid)
}

// await returns the next telegram, or why none came in time.
func (s *source) await(ctx context.Context, in *inbox) (arrival, error) {
	start, down := time.Now(), s.link.UntilDown()
	overdue := time.NewTimer(s.cadence.patience())
	defer overdue.Stop()
	var damage error
	for damaged := 0; ; {
		select {
		case <-ctx.Done():
			return arrival{}, ctx.Err()
		case <-down.Done():
			return arrival{}, s.linkError()
		case <-overdue.C:
			s.reopenIfDead()
			return arrival{}, s.silenceError(damage)
		case a := <-in.arrivals:
			s.quietSince = a.at
			if a.damage == nil {
				return s.skipBurst(ctx, in, a), nil
			}
			s.cadence.interrupt()
			damage = a.damage
			damaged++
			if damaged == hopelessDamage && !s.cadence.hasBegun() {
				overdue.Reset(hopelessAfter - time.Since(start))
			}
		}
	}
}

// skipBurst returns the newest of the telegrams that a stalled network lets go of at once. The
// others would pass for readings of this moment.
func (s *source) skipBurst(ctx context.Context, in *inbox, newest arrival) arrival {
	if !s.cadence.isLate(newest.at) {
		return newest
	}
	for limit := time.After(s.cadence.patience()); ; {
		select {
		case a := <-in.arrivals:
			if a.damage == nil {
				newest = a
			}
			continue
		case <-time.After(burstPause):
		case <-limit:
		case <-ctx.Done():
		}
		return newest
	}
}

func (s *source) reopenIfDead() {
	if time.Since(s.quietSince) >= reopenAfter {
		s.quietSince = time.Now()
		_ = s.link.Recover() // which fails only for a link that is closed
	}
}

func (s *source) linkError() error {
	if err := s.link.Snapshot().LastError; err != nil {
		return err
	}
	return core.ErrLinkDown
}

// silenceError is given the latest damage since the last telegram, or nil.
func (s *source) silenceError(damage error) error {
	traits, _ := p1.Protocol{}.Traits(s.link.Medium()) // which cannot fail
	switch {
	case damage != nil && s.cadence.hasBegun():
		return fmt.Errorf("only damaged input comes: %w", damage)
	case damage != nil:
		return fmt.Errorf("only damaged input comes: %w; %s", damage, traits.Hint)
	case s.cadence.hasBegun():
		return fmt.Errorf("no telegram came for %v; the meter sends only while its request line (pin 2) is high", s.cadence.patience())
	}
	return fmt.Errorf("no telegram came for %v; %s", s.cadence.patience(), traits.Hint)
}
