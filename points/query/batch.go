//go:build linux

package query

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/points/internal/spacing"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

// Nothing in a line says which query it answers. One line too many, such as a greeting or
// a copy, is taken for a reply, and each later reply then goes to the query after its own. That
// only shows when the asking stops, and the last reply is left over. So replies are kept back
// in a batch until a pause has brought no further line.

// leastPause allows for the delays of a network, or of a USB adapter.
const leastPause = 20 * time.Millisecond

var errSurplus = fmt.Errorf("%w: the device sent more lines than it was asked for; "+
	"if it streams, set it to answer on request, and if its replies have several lines, name their final one", core.ErrDoubtful)

// answer is the line that came after a query.
type answer struct {
	errand
	text               string
	askedAt, repliedAt time.Time
}

// batch is the answers that are kept back.
type batch struct {
	answers []answer
	surplus uint64 // the link's count, from before the first was asked for
}

// countSurplus returns how many lines have come while no reply was owed.
func (s *source) countSurplus() uint64 {
	strays := s.link.Snapshot().Strays
	return strays.Duplicate + strays.Unknown
}

// mayShift reports whether a line too many could give a point the value of another. A modem's
// reply has a final line, and SCPI has no stream, so a lone query there gets only its own answers.
func mayShift(p proto.Protocol, queries int) bool {
	switch proto.Underlying(p).(type) {
	case line.SCPI:
		return queries > 1
	case line.Plain:
		return true
	}
	return false
}

// take delivers an answer, or adds it to the batch. That ends after a reply
// timeout, so that a long cycle does not make its first readings old.
func (c *cycle) take(ctx context.Context, a answer) error {
	if !c.mayShift {
		c.deliver(a.errand, a.text)
		return nil
	}
	c.batch.answers = append(c.batch.answers, a)
	if time.Since(c.batch.answers[0].askedAt) < c.link.ReplyTimeout() {
		return nil
	}
	return c.release(ctx)
}

// release waits for as long as the true reply to the last query could take, and ends the batch.
func (c *cycle) release(ctx context.Context) error {
	answers := c.batch.answers
	if len(answers) == 0 {
		return nil
	}
	last := answers[len(answers)-1]
	usual := cmp.Or(last.took, last.repliedAt.Sub(answers[0].askedAt))
	pause := min(usual+usual/4+leastPause, c.link.ReplyTimeout())
	if err := spacing.Sleep(ctx, pause-time.Since(last.repliedAt)); err != nil {
		return err
	}
	surplus := c.countSurplus()
	for _, a := range answers {
		if surplus == c.batch.surplus {
			a.took = a.repliedAt.Sub(a.askedAt)
			c.deliver(a.errand, a.text)
		} else {
			c.doubted = append(c.doubted, a.errand)
		}
	}
	c.batch = batch{answers[:0], surplus}
	return nil
}
