//go:build linux

package query

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

// errand is a question, and the points that are due from its reply.
type errand struct {
	*question
	due []int
}

func (e errand) fail(to *poll.Sink, err error) {
	for _, i := range e.due {
		to.Fail(i, poll.Unreachable, err)
	}
}

// cycle is one Read. A query with no reply may be one that the instrument ignores, which must cost
// the others little. Or the instrument may be silent, and then the others are not worth asking.
type cycle struct {
	*source
	to *poll.Sink

	alive   bool // the instrument answered in this cycle, or just before it
	gave    bool // it did in this one
	misses  int  // in a row
	retried bool // a query has been missed again, though the instrument is alive

	// lost is the first query that was missed after a good try. Its points are left to the
	// poller, which may have retries for them.
	lost *errand

	batch   batch
	doubted []errand // those of batches that had a line too many
}

// runAll asks once more for what was doubted, since a greeting or a copy seldom comes again.
func (c *cycle) runAll(ctx context.Context, errands []errand) error {
	for range 2 {
		for _, e := range errands {
			if err := c.run(ctx, e); err != nil {
				return err
			}
		}
		if err := c.release(ctx); err != nil {
			return err
		}
		errands, c.doubted = c.doubted, nil
	}
	for _, e := range errands {
		e.fail(c.to, errSurplus)
	}
	return c.end()
}

// run returns an error if the rest of the cycle is to be given up.
func (c *cycle) run(ctx context.Context, e errand) error {
	suspect := e.isSuspect()
	if e.rests(time.Now()) || suspect && c.retried {
		e.fail(c.to, e.cause)
		return nil
	}
	askedAt := time.Now()
	text, err := c.ask(ctx, e.question, c.alive)
	if err == nil {
		c.alive, c.gave, c.misses = true, true, 0
		return c.take(ctx, answer{e, text, askedAt, time.Now()})
	}
	if err := c.release(ctx); err != nil {
		return err
	}
	switch {
	case ctx.Err() != nil, !wasSent(err), errors.Is(err, core.ErrLinkDown), errors.Is(err, core.ErrClosed):
		return err
	case !errors.Is(err, core.ErrNoReply):
		e.fail(c.to, err)
		return nil
	case !suspect && c.lost == nil:
		c.lost = &e
	default:
		e.fail(c.to, err)
	}
	c.retried = c.retried || suspect && c.alive
	c.misses++
	if c.misses == c.patience() {
		return fmt.Errorf("the instrument seems silent: %w", err)
	}
	return nil
}

// patience is how many queries in a row may go unanswered. With fences a silent instrument
// shows sooner, as a query that could not be sent.
func (c *cycle) patience() int {
	if _, plain := proto.Underlying(c.link.Protocol()).(line.Plain); plain {
		return 2
	}
	return 4
}

func (c *cycle) end() error {
	switch {
	case c.lost == nil:
		return nil
	case c.gave || c.distinct == 1:
		return c.lost.cause
	}
	// An error with no readings would make the points of other periods unreachable too.
	c.lost.fail(c.to, c.lost.cause)
	return nil
}

func (c *cycle) deliver(e errand, text string) {
	r := c.dialect(e.query, text)
	entries := make([]poll.Entry, 0, len(e.due))
	for _, i := range e.due {
		v, err := r.value(c.m.Point(i), e.lastField)
		if err == nil && r.freeForm {
			err = r.checkLabel(c.m.Point(i), &c.labels[i])
		}
		if _, refused := errors.AsType[refusal](err); refused {
			c.to.Fail(i, poll.Refused, err)
		} else {
			entries = append(entries, poll.Entry{Point: i, Value: v, Err: err})
		}
	}
	c.to.PutAll(entries)
}
