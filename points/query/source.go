//go:build linux

package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

// source is an instrument on its link. The poller makes one call of it at a time.
type source struct {
	m        *points.Map
	link     *linux.Device
	unusable error // if set, the fields below are not

	client    line.Client
	dialect   dialect
	questions []*question // by point; nil for one that is not read
	answering bool        // the last query had a reply

	errorQueue question        // SCPI's
	unanswered map[string]bool // on plain lines, each Set that the device takes in silence
}

func (s *source) prepare() {
	s.client, s.dialect = line.NewClient(s.link), dialectOf(s.link.Protocol())
	s.errorQueue.query = "SYST:ERR?"
	s.unanswered = map[string]bool{}
	s.questions = make([]*question, s.m.Len())
	byQuery := map[string]*question{}
	for i, p := range s.m.All() {
		if p.Query == "" {
			continue
		}
		q := byQuery[p.Query]
		if q == nil {
			q = &question{query: p.Query}
			byQuery[p.Query] = q
		}
		q.lastField = max(q.lastField, p.Field)
		s.questions[i] = q
	}
}

// Points implements [poll.Source].
func (s *source) Points() (list []points.Point) {
	if s.m == nil {
		return nil
	}
	for _, p := range s.m.All() {
		list = append(list, *p)
	}
	return list
}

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

// plan returns the questions to ask, in the map's order. Those that had no reply go last, and
// among them the longest wait goes first, so that each gets its turn.
func (s *source) plan(due []int) (errands []errand) {
	places := map[*question]int{}
	for _, i := range slices.Sorted(slices.Values(due)) {
		q := s.questions[i]
		if q == nil {
			continue
		}
		at, found := places[q]
		if !found {
			at, places[q] = len(errands), len(errands)
			errands = append(errands, errand{question: q})
		}
		errands[at].due = append(errands[at].due, i)
	}
	slices.SortStableFunc(errands, func(a, b errand) int { return a.missedAt.Compare(b.missedAt) })
	return errands
}

// Read implements [poll.Source].
func (s *source) Read(ctx context.Context, due []int, to *poll.Sink) error {
	if s.unusable != nil {
		return s.unusable
	}
	errands := s.plan(due)
	var missed []errand // since the last reply
	alive, retried := s.answering, false
	for n, e := range errands {
		if e.rests(time.Now()) || e.isIgnored() && retried {
			e.fail(to, e.cause)
			continue
		}
		retried = retried || e.isIgnored()
		text, err := s.ask(ctx, e.question, alive)
		switch {
		case err == nil:
			alive, missed = true, nil
			s.deliver(e, text, to)
		case ctx.Err() != nil:
			return ctx.Err()
		case !wasSent(err) || errors.Is(err, core.ErrLinkDown) || errors.Is(err, core.ErrClosed):
			return err
		case !errors.Is(err, core.ErrNoReply):
			e.fail(to, err)
		default:
			e.fail(to, err)
			missed = append(missed, e)
		}
		if len(missed) == s.patience() {
			for _, skipped := range errands[n+1:] {
				skipped.fail(to, fmt.Errorf("not asked, since the instrument seems silent: %w", err))
			}
			return nil
		}
	}
	return nil
}

// patience is how many queries in a row may go unanswered before the rest of a cycle is given
// up. With fences a silent instrument shows sooner, as a query that could not be sent.
func (s *source) patience() int {
	if _, plain := proto.Underlying(s.link.Protocol()).(line.Plain); plain {
		return 2
	}
	return 4
}

// ask sends a query, and records what came of it. Alive says that the instrument has just answered another.
func (s *source) ask(ctx context.Context, q *question, alive bool) (string, error) {
	text, err := s.client.Query(ctx, q.query)
	// The driver has since found out what is owed, so a second reply can be proved.
	if errors.Is(err, core.ErrDoubtful) {
		text, err = s.client.Query(ctx, q.query)
	}
	if err == nil {
		s.answering, q.answered = true, true
		q.forgive()
		return text, nil
	}
	err = fmt.Errorf("%.40q: %w", q.query, err)
	if ctx.Err() == nil && errors.Is(err, core.ErrNoReply) {
		s.answering = false
		if wasSent(err) {
			q.miss(err, alive, s.link.ReplyTimeout())
		}
	}
	return "", err
}

// wasSent reports whether the instrument may have seen a command that failed.
func wasSent(err error) bool {
	failure, ok := errors.AsType[*core.Error](err)
	return ok && failure.MaybeSent
}

func (s *source) deliver(e errand, text string, to *poll.Sink) {
	r := s.dialect(e.query, text)
	for _, i := range e.due {
		v, err := r.value(s.m.Point(i), e.lastField)
		_, refused := errors.AsType[refusal](err)
		switch {
		case refused:
			to.Fail(i, poll.Refused, err)
		case err != nil:
			to.Fail(i, poll.Invalid, err)
		default:
			to.Put(i, v)
		}
	}
}
