//go:build linux

package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

// Write implements [poll.Writer].
func (s *source) Write(ctx context.Context, i int, v points.Value) error {
	if s.unusable != nil {
		return s.unusable
	}
	p := s.m.Point(i)
	command, err := s.commandFor(p, v)
	if err != nil {
		return err
	}
	if q := s.questions[i]; q != nil {
		q.forgive() // so that the point is read back
	}
	switch protocol := proto.Underlying(s.link.Protocol()).(type) {
	case line.SCPI:
		return s.writeSCPI(ctx, command)
	case line.AT:
		return s.writeAT(ctx, protocol, command)
	}
	return s.writePlain(ctx, i, command)
}

// commandFor makes all the checks that need nothing from the instrument.
func (s *source) commandFor(p *points.Point, v points.Value) (string, error) {
	if err := p.CheckWrite(v); err != nil {
		return "", fmt.Errorf("%w: %w", core.ErrInvalid, err)
	}
	if raw, _ := p.Unscale(v); isSentinel(raw) {
		return "", fmt.Errorf("%w: to an instrument, %v means infinity or no number", core.ErrInvalid, raw)
	}
	command, err := p.Command(v)
	if err != nil {
		return "", fmt.Errorf("%w: %w", core.ErrInvalid, err)
	}
	// With this value the command may be too long, or have the link's terminator in it.
	_, err = s.link.Protocol().Check(core.Command{Payload: []byte(command)})
	return command, err
}

// markUnsent tells the poller of a command that the instrument has surely not seen.
func markUnsent(err error) error {
	if failure, ok := errors.AsType[*core.Error](err); ok && !failure.MaybeSent {
		return poll.NotSent(err)
	}
	return err
}

func (s *source) writeSCPI(ctx context.Context, command string) error {
	hasQueue, err := s.emptyErrorQueue(ctx)
	switch {
	case err != nil:
		return poll.NotSent(fmt.Errorf("the command was not sent, since emptying the error queue failed: %w", err))
	case !hasQueue:
		return cmp.Or(markUnsent(s.client.Write(ctx, command)), poll.ErrUnacknowledged)
	}
	err = s.client.WriteChecked(ctx, command)
	if _, rejected := errors.AsType[*line.SCPIError](err); rejected {
		return poll.Rejected(err)
	}
	return err
}

// emptyErrorQueue drops the entries that are older than a write, such as those of an ignored
// query, so that they are not held against it. It reports whether the instrument has a queue,
// which a cheap one may lack.
func (s *source) emptyErrorQueue(ctx context.Context) (hasQueue bool, err error) {
	const mostEntries = 256
	q := &s.errorQueue
	if q.rests(time.Now()) {
		return false, nil
	}
	for range mostEntries {
		text, err := s.ask(ctx, q, s.answering)
		switch {
		case err == nil:
		case !q.answered && ctx.Err() == nil && wentUnanswered(err):
			return false, nil
		default:
			return false, err
		}
		entry := withoutHeader(q.query, strings.TrimSpace(text))
		code, _, _ := cutNumber(strings.ReplaceAll(entry, ",", " "))
		switch {
		case code == points.IntValue(0), strings.EqualFold(strings.Trim(entry, `".`), "no error"):
			return true, nil
		case code.IsNone(): // it answers what it does not know, and has no queue
			return false, nil
		}
	}
	// It repeats one answer, which must not keep every write from it.
	q.retryAt = time.Now().Add(longestRest)
	return false, nil
}

func (s *source) writeAT(ctx context.Context, protocol line.AT, command string) error {
	text, err := s.client.Query(ctx, command)
	if err != nil {
		return markUnsent(err)
	}
	_, err = protocol.Lines([]byte(text))
	if _, rejected := errors.AsType[*line.ATError](err); rejected {
		return poll.Rejected(err)
	}
	return err
}

// writePlain cannot know whether the device answers a command. So it always waits for an answer,
// and the driver keeps a late one from being taken for the reply to the next query.
func (s *source) writePlain(ctx context.Context, i int, command string) error {
	text, err := s.client.Query(ctx, command)
	switch {
	case err == nil:
	case ctx.Err() == nil && wentUnanswered(err) && (s.distinct == 0 || s.stillAnswers(ctx, i)):
		return poll.ErrUnacknowledged
	default:
		return markUnsent(err)
	}
	if refused, ok := errors.AsType[refusal](s.dialect(command, text).complaint); ok {
		return poll.Rejected(refused)
	}
	return nil
}

// stillAnswers asks the query of a point, or else any that was last answered. That takes several
// timeouts after a command with no reply, which is more than the poller gives a read-back.
func (s *source) stillAnswers(ctx context.Context, i int) bool {
	for _, q := range slices.Concat(s.questions[i:i+1], s.questions) {
		if q != nil && !q.isSuspect() {
			_, err := s.ask(ctx, q, false)
			return err == nil
		}
	}
	return false
}
