//go:build linux

package site

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/devsdk/devsdk/internal/sleep"
	"github.com/devsdk/devsdk/points/poll"
)

// This file writes the last fallbacks, at a stop or before a reload removes their leases.

const (
	// lastWriteTime is how long a link may go without delivering one.
	lastWriteTime = 4 * time.Second

	// endingTime bounds them all. With the rest of a stop, it fits the service's TimeoutStopSec.
	endingTime = 12 * time.Second
)

// A slow bus may not have time for all, so it takes them in this order.
const (
	inForce = iota // a set-point may be
	settled        // the point has had its fallback, unless somebody else has changed it
	silent         // the device's timeouts would hold up those that are there
	ranks
)

// ending is the last fallbacks on one link.
type ending struct {
	batches [ranks][]batch
	stalled *time.Timer
	writes  sync.WaitGroup
}

// writeLast carries out the duties of leases that have been closed, on all links at once.
func writeLast(duties []*duty) {
	byKeeper := map[*keeper][]*duty{}
	for _, d := range duties {
		byKeeper[d.lease.keeper] = append(byKeeper[d.lease.keeper], d)
	}
	byLink := map[*Link]*ending{}
	for k, own := range byKeeper {
		link := k.device.Link
		if byLink[link] == nil {
			byLink[link] = &ending{}
		}
		for _, b := range k.batches(own) {
			rank := b.rank()
			byLink[link].batches[rank] = append(byLink[link].batches[rank], b)
		}
	}
	var links sync.WaitGroup
	for _, e := range byLink {
		links.Go(e.run)
	}
	links.Wait()
}

func (b batch) rank() int {
	switch {
	case !b[0].lease.keeper.device.current().answering():
		return silent
	case b.owed():
		return inForce
	}
	return settled
}

// owed reports whether some point is not known to have had its fallback.
func (b batch) owed() bool {
	for _, d := range b {
		if d.debt != noDebt {
			return true
		}
	}
	return false
}

func (e *ending) run() {
	ctx, cancel := context.WithTimeout(context.Background(), endingTime)
	defer cancel()
	e.stalled = time.AfterFunc(lastWriteTime, cancel)
	defer e.stalled.Stop()
	for _, batches := range e.batches {
		var unsent sync.WaitGroup
		for _, b := range batches {
			unsent.Add(1)
			e.writes.Go(func() { e.deliver(ctx, b, sync.OnceFunc(unsent.Done)) })
		}
		unsent.Wait()
	}
	e.writes.Wait()
}

// deliver calls sent once its first attempt has had its turn on the link.
func (e *ending) deliver(ctx context.Context, b batch, sent func()) {
	k := b[0].lease.keeper
	change := poll.Change{Insist: true, Taken: sent}
	a := k.write(ctx, b, change)
	sent()
	for !a.settles() && !a.split && b.worthRetrying() && sleep.For(ctx, firstRetry) == nil {
		a = k.write(ctx, b, change)
	}
	if a.settles() {
		e.stalled.Reset(lastWriteTime)
	}
	switch {
	case a.err == nil:
		k.log.Info("fallback", "point", b.points(), "value", b.fallbacks(), "outcome", a.outcome)
	case a.split:
		for _, d := range b {
			e.writes.Go(func() { e.deliver(ctx, batch{d}, sent) })
		}
	case !b.owed():
		k.log.Warn("the last fallback was not delivered, but an earlier one was", "point", b.points(), "outcome", a.outcome, "error", a.err)
	case a.settles(): // another write would do no better
		for _, d := range b {
			d.lease.abandon(fmt.Errorf("%v: %w", a.outcome, a.err))
		}
	default:
		for _, d := range b {
			if d.debt != noDebt {
				d.undelivered = fmt.Errorf("%v: %w", a.outcome, a.err)
			}
		}
	}
}

// worthRetrying waits for a link or a map only if the point has taken a set-point, so that a
// device which was never there does not slow a stop.
func (b batch) worthRetrying() bool {
	d := b[0].lease.keeper.device
	return b.owed() && (b[0].serial != 0 || d.linkError() == nil && d.Err() == nil)
}

func (l *lease) abandon(cause error) {
	l.keeper.log.Error("the fallback was not delivered and will not be tried again, so a set-point may still be in force", "point", l.point, "error", cause)
}
