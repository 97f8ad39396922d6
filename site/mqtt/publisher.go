//go:build linux

package mqtt

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"
)

// resultsAtOnce is how many results are published before the readings get a turn.
const resultsAtOnce = 64

// publisher is the loop that does a connection's publishing: the status, results, and the
// devices that have changed. It belongs to the client's goroutine, and outlives connections.
type publisher struct {
	claim   *claim
	changes *changes
	results *results
	mirror  *mirror
	timing  timing

	conditions      *conditions
	legacySetPoints bool // they may write in MQTT 3.1.1

	fetching  *atomic.Pointer[fetching] // the client's
	surveying *atomic.Bool              // likewise

	out *outbox // of the current connection

	// surveyFailed says that the last connection ended while the retained topics were coming.
	surveyFailed bool
}

func newPublisher(c *client) *publisher {
	return &publisher{
		claim: c.claim, changes: c.changes, results: c.writer.results, timing: c.timing, fetching: &c.fetching, surveying: &c.surveying,
		conditions: c.conditions, legacySetPoints: c.settings.LegacySetPoints,
		mirror: &mirror{
			topics: c.topics, discovery: c.discovery, withPoints: !c.settings.NoPoints, deadbands: c.settings.deadbands,
			records: map[string]*record{},
		},
	}
}

// run publishes all state and then its changes, until the connection fails, the prefix is
// lost or ctx ends.
func (p *publisher) run(ctx context.Context, out *outbox) error {
	p.out, p.mirror.out = out, out
	p.mirror.interject = func() error { return p.interject(ctx) }
	p.mirror.reshaped = true // the version may be another
	if err := p.sweep(ctx); err != nil && !errors.Is(err, errStopping) {
		return err
	}
	if err := p.subscribeToObjects(); err != nil {
		return err
	}
	p.changes.repeatAll()
	if err := p.catchUp(ctx); err != nil {
		return err
	}
	// The status comes last, so that nothing from an earlier run counts as current.
	if ctx.Err() == nil {
		if err := out.status.set(online); err != nil {
			return err
		}
	}
	for ctx.Err() == nil {
		if err := p.step(ctx); err != nil {
			return err
		}
	}
	return p.signOff()
}

// step waits for something to do, and does it.
func (p *publisher) step(ctx context.Context) error {
	select {
	case <-p.changes.ready:
		return p.catchUp(ctx)
	case <-p.results.ready:
		p.expectBurst()
		return p.attend()
	case <-time.After(time.Until(p.out.status.due)):
		return p.attend()
	case <-p.claim.overwrite:
		return p.out.status.takeOver()
	case <-p.claim.rival:
		return p.claim.inUse()
	case <-p.out.conn.done():
		return net.ErrClosed
	case <-ctx.Done():
		return nil
	}
}

// attend does what must not wait for the rest of a large site.
func (p *publisher) attend() error {
	if err := p.out.status.renew(); err != nil {
		return err
	}
	return p.results.publish(p.out, resultsAtOnce)
}

// interject keeps the status, results and a stop from waiting for a whole device, which under
// a rate limit may take minutes.
func (p *publisher) interject(ctx context.Context) error {
	switch {
	case p.out.conn.limiter == nil:
		return nil
	case ctx.Err() != nil:
		return errStopping
	}
	return p.attend()
}

// catchUp does the pending work. What an error leaves undone, the next connection does.
func (p *publisher) catchUp(ctx context.Context) error {
	defer p.out.conn.flush()
	defer p.review()
	if err := p.publishChanges(ctx); !errors.Is(err, errStopping) {
		return err
	}
	return nil
}

func (p *publisher) publishChanges(ctx context.Context) error {
	w, devices := p.changes.take()
	if _, err := p.mirror.clearObsolete(&w); err != nil {
		return err
	}
	names := p.mirror.plan(w, devices)
	p.expectBurst()
	for name := range names {
		if ctx.Err() != nil {
			return errStopping
		}
		if err := p.attend(); err != nil {
			return err
		}
		if err := p.mirror.update(name, devices[name]); err != nil {
			return err
		}
	}
	return nil
}

// review reports the problems that depend on which points the site has.
func (p *publisher) review() {
	if !p.mirror.reshaped {
		return
	}
	p.mirror.reshaped = false
	var forbidden error
	if p.out.conn.version == version311 && !p.legacySetPoints && p.mirror.anySettable() {
		forbidden = errLegacySetPoints
	}
	p.conditions.set(troubleSetPoints, forbidden)
	p.conditions.set(troubleDeadband, p.mirror.unusedDeadbands())
}

func (p *publisher) expectBurst() { p.out.pacer.expect(p.mirror.size + p.results.waiting()) }

// signOff leaves nothing on the broker that is marked good or online. The status goes first,
// since a slow subscriber may lose the rest, and last, for one that was already behind.
func (p *publisher) signOff() error {
	if err := p.out.status.set(offline); err != nil {
		return err
	}
	p.expectBurst()
	if err := p.results.publish(p.out, p.results.waiting()); err != nil {
		return err
	}
	if err := p.mirror.withdraw(); err != nil {
		return err
	}
	// That may have taken seconds, in which more set-points have been refused.
	if err := p.results.publish(p.out, p.results.waiting()); err != nil {
		return err
	}
	if err := p.out.status.set(offline); err != nil {
		return err
	}
	return p.out.conn.leave()
}
