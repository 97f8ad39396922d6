//go:build linux

package site

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/logthrottle"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

const (
	// lookEvery is how often a keeper looks at its device's link, besides after each cycle of polls.
	lookEvery = 500 * time.Millisecond

	// doubtEvery limits what short breaks cost, on a link that has one for each request.
	doubtEvery = 5 * time.Second

	// outageTime is how long a device must be away to count as lost. One that has just been
	// started gets twice that.
	outageTime = 5 * time.Second
)

// keeper writes the repeats and fallbacks of a device's leases. Each request has a goroutine, so
// that none waits for another point's value to show.
type keeper struct {
	device         *Device
	known          *points.Map // the knownMap of its configuration
	log, throttled *slog.Logger
	wake           chan struct{}

	// These belong to the goroutine of run.
	answering bool
	outageAt  time.Time // when a device that does not answer is lost; zero once it is
	contact   contact   // at the latest doubt
	breaks    uint32    // times that the device has stopped answering
	doubtAt   time.Time // the earliest time for the next doubt
}

// contact changes when the device may have rebooted, even if it has had no outage.
type contact struct {
	reconnects, breaks uint32
	points             *points.Map
}

func newKeeper(d *Device, log *slog.Logger) *keeper {
	log = log.With("device", d.Name)
	return &keeper{device: d, known: d.config.knownMap(), log: log, throttled: logthrottle.New(log), wake: make(chan struct{}, 1)}
}

// signal has the keeper look again. It does not block.
func (k *keeper) signal() {
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

// run ends when the device is stopped.
func (k *keeper) run() {
	k.outageAt = time.Now().Add(2 * outageTime)
	for ctx := k.device.running; ctx.Err() == nil; {
		k.look(time.Now())
		next := k.step(time.Now())
		select {
		case <-ctx.Done():
		case <-k.wake:
		case <-time.After(time.Until(next)):
		}
	}
}

func (k *keeper) eachLease(f func(*lease)) {
	for _, l := range k.device.leases {
		f(l)
	}
}

// look tells the leases what has become of the device.
func (k *keeper) look(now time.Time) {
	p, was := k.device.current(), k.answering
	k.answering = p.answering()
	switch {
	case k.answering && !was:
		k.eachLease((*lease).deviceFound)
	case !k.answering && was:
		k.outageAt = now.Add(outageTime)
		k.breaks++
	case !k.answering && !k.outageAt.IsZero() && !now.Before(k.outageAt) && k.missesMuch(p):
		k.outageAt = time.Time{}
		k.eachLease((*lease).deviceLost)
	}
	if k.answering {
		k.checkContact(p, now)
	}
}

// missesMuch reports whether a device that is not answering has done more than lose one reply, or
// wait for its first poll. Either can last long, if polls are slow.
func (k *keeper) missesMuch(p *polling) bool {
	if k.device.linkError() != nil || p.device == nil {
		return true
	}
	silences, hasAnswered := p.device.Silences(), k.contact.points != nil
	return silences > 1 || silences == 0 && hasAnswered
}

func (k *keeper) checkContact(p *polling, now time.Time) {
	c := contact{breaks: k.breaks, points: p.points}
	if link := k.device.Link; link != nil {
		c.reconnects = link.Device.Reconnects()
	}
	switch {
	case k.contact.points == nil || k.outageAt.IsZero(): // the first answer, or one after an outage, which covers all
		k.contact, k.outageAt = c, now
	case c != k.contact && !now.Before(k.doubtAt):
		k.contact, k.doubtAt = c, now.Add(doubtEvery)
		k.eachLease((*lease).doubt)
	}
}

// step starts the writes that are due, and returns when to come again.
func (k *keeper) step(now time.Time) (next time.Time) {
	next = now.Add(lookEvery)
	var due []*duty
	for _, l := range k.device.leases {
		d, at := l.due(now)
		if d != nil {
			due = append(due, d)
		} else if !at.IsZero() {
			next = earlier(next, at)
		}
	}
	for _, b := range k.batches(due) {
		k.device.background.Go(func() { k.carryOut(b) })
	}
	return next
}

func (k *keeper) carryOut(b batch) {
	ctx, cancel := context.WithCancel(k.device.running)
	defer cancel()
	for _, d := range b {
		d.lease.begin(cancel)
	}
	do := k.fallBack
	if b[0].running {
		do = k.repeat
	}
	a := do(ctx, b)
	now := time.Now() // the same for all, so that they are tried again together
	for _, d := range b {
		d.lease.done(d, a, now)
	}
	k.signal()
}

func (k *keeper) repeat(ctx context.Context, b batch) attempt {
	ctx, cancel := context.WithDeadline(ctx, b[0].ends)
	defer cancel()
	// The next repeat must not wait for a value that the device clamps.
	a := k.write(ctx, b, poll.Change{Allow: b.stillDue, GiveWay: func() bool { return true }})
	if a.err != nil && !a.overtaken {
		k.throttled.Warn("a set-point was not repeated", "point", b.points(), "outcome", a.outcome, "error", a.err)
	}
	return a
}

func (k *keeper) fallBack(ctx context.Context, b batch) attempt {
	d := b[0]
	if d.lapsed {
		k.log.Warn("no set-point came within the lease, so the point falls back", "point", b.points(), "lease", d.lease.rules.Lease)
	}
	a := k.write(ctx, b, poll.Change{Allow: b.stillDue})
	switch {
	case a.err == nil && d.debt == fullDebt:
		k.log.Info("fallback", "point", b.points(), "value", b.fallbacks(), "outcome", a.outcome)
	case a.err == nil, a.overtaken:
	case errors.Is(a.err, core.ErrLinkDown), errors.Is(a.err, core.ErrDeadUnit), errors.Is(a.err, errNotStarted): // which have their own lines in the log
	case d.problem == nil || d.problem.Error() != a.err.Error():
		k.throttled.Warn("fallback", "point", b.points(), "value", b.fallbacks(), "outcome", a.outcome, "error", a.err)
	}
	return a
}
