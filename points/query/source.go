//go:build linux

package query

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/line"
)

// source is an instrument on its link. The poller makes one call of it at a time.
type source struct {
	m        *points.Map
	link     *linux.Device
	unusable error // if set, the fields below are not

	client    line.Client
	dialect   dialect
	mayShift  bool        // so replies wait in a batch
	questions []*question // by point; nil for one that is not read
	distinct  int         // how many different ones there are
	answering bool        // the last query had a reply

	errorQueue question     // SCPI's
	labels     []usualLabel // by point, on plain lines
}

func (s *source) prepare() {
	s.client, s.dialect = line.NewClient(s.link), dialectOf(s.link.Protocol())
	s.errorQueue.query = "SYST:ERR?"
	s.questions = make([]*question, s.m.Len())
	s.labels = make([]usualLabel, s.m.Len())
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
	s.distinct = len(byQuery)
	s.mayShift = mayShift(s.link.Protocol(), s.distinct)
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
	c := cycle{source: s, to: to, alive: s.answering}
	if s.mayShift {
		c.batch.surplus = s.countSurplus()
	}
	return c.runAll(ctx, s.plan(due))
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

// wentUnanswered reports whether a command was sent, and had no reply in time.
func wentUnanswered(err error) bool { return wasSent(err) && errors.Is(err, core.ErrNoReply) }

// wasSent reports whether the instrument may have seen a command that failed.
func wasSent(err error) bool {
	failure, ok := errors.AsType[*core.Error](err)
	return ok && failure.MaybeSent
}
