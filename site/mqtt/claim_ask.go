//go:build linux

package mqtt

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"time"
)

// subscriptions are what both connections must have, for hear to be of use.
func (c *claim) subscriptions(storedStatus bool) []subscription {
	return []subscription{{filter: c.topics.status(), stored: storedStatus}, {filter: c.topics.claim()}}
}

// acquire returns nil when nobody else has the prefix. It calls blocked whenever somebody has.
func (c *claim) acquire(ctx context.Context, conn *connection, blocked func()) error {
	if err := conn.subscribe(c.subscriptions(true)...); err != nil {
		return err
	}
	if c.now() == absent {
		if err := c.askFirst(ctx, conn); err != nil {
			return err
		}
	}
	for c.now() == waiting {
		if err := c.awaitSilence(ctx, conn, blocked); err != nil {
			return err
		}
		c.stopWaiting()
		if err := c.ask(ctx, conn); err != nil {
			return err
		}
	}
	return nil
}

// awaitSilence returns when the other site has given no sign for long enough.
func (c *claim) awaitSilence(ctx context.Context, conn *connection, blocked func()) error {
	for {
		blocked()
		silence := c.timing.grace
		if c.lastStatus().online { // so it may only be between two renewals
			silence = c.timing.expiry
		}
		if heard, err := c.listen(ctx, conn, silence); !heard {
			return err
		}
	}
}

// ask puts the question, and returns when an answer has come or is no longer expected.
func (c *claim) ask(ctx context.Context, conn *connection) error {
	c.echo.lower()
	switch err := conn.confirm(c.note("")); {
	case err == nil:
		conn.awaitEcho(c.echo, c.timing.echo) // no answer can come before it
	case !errors.Is(err, errRefused):
		return err
	}
	_, err := c.listen(ctx, conn, c.timing.answer)
	return err
}

// askFirst is ask for a site that has not been watching the status.
func (c *claim) askFirst(ctx context.Context, conn *connection) error {
	if err := c.ask(ctx, conn); err != nil || c.now() == waiting {
		return err
	}
	// The retained status proves nothing, but it can be a reason to listen for longer.
	status, more := c.lastStatus(), c.timing.lateAnswer
	if c.now() == absent {
		conn.log.Warn("the MQTT broker does not pass on claims, so a second site with this prefix is noticed late or never: let this client read and write the topic", "topic", c.topics.claim())
		more = c.timing.grace // in which a holder renews its status
	}
	if c.isOther(status.mark.site) || status.online && status.mark.run != c.self.run {
		_, err := c.listen(ctx, conn, more)
		return err
	}
	return nil
}

// listen reports whether another site gave a sign of life within a time.
func (c *claim) listen(ctx context.Context, conn *connection, limit time.Duration) (heard bool, err error) {
	select {
	case <-c.rival:
		return true, nil
	case <-time.After(limit):
		return false, nil
	case <-conn.done():
		return false, net.ErrClosed
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// answer replies to other sites' questions on a connection, until that or ctx ends. It has a
// goroutine to itself, so that a busy publisher does not look dead.
func (c *claim) answer(ctx context.Context, conn *connection) {
	for {
		select {
		case run := <-c.questions:
			if conn.postNow(c.note(run)) != nil {
				return
			}
			conn.log.Warn("another site wants this prefix, and is kept off it: give each site its own `prefix`", "prefix", c.topics.prefix)
		case <-conn.done():
			return
		case <-ctx.Done():
			return
		}
	}
}

// note returns the answer to a run's question, or for "" the site's own question.
func (c *claim) note(answers string) *message {
	payload, _ := json.Marshal(claimNote{From: c.self.run, Answers: answers}) // strings cannot fail
	return &message{kind: kindClaim, topic: c.topics.claim(), payload: payload, mark: c.self}
}
