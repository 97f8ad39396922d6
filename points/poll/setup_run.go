//go:build linux

package poll

import (
	"context"
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/points/internal/spacing"
	"github.com/devsdk/devsdk/proto/modbus"
)

// setupRun is one attempt to send a [Setup]. Its methods block.
type setupRun struct {
	doer  core.Doer
	pause *spacing.Spacing

	// forWrite makes it urgent, and frees it of the ration: a fallback must not wait, and the
	// write itself wears the unit as much.
	forWrite bool

	epoch   epoch // in which it began
	reached bool  // the unit has answered some command
}

// setupError is a setup that has failed. It hides how the command ended and any refusal, which
// would pass for those of the read or the write that was to follow.
type setupError struct {
	outcome outcome
	err     error
}

func (e *setupError) Error() string { return e.err.Error() }

func (e *setupError) Unwrap() error { return e.err }

func (e *setupError) silent() bool { return e.outcome == silent || e.outcome == absent }

func newSetupError(name string, index int, err error) *setupError {
	result := classifyError(err)
	if failure, ok := errors.AsType[*core.Error](err); ok && failure.Cause != nil {
		err = failure.Cause
	}
	if result == rejected {
		err = errors.New(err.Error())
	}
	return &setupError{result, fmt.Errorf("%s command %d: %w", name, index+1, err)}
}

// send sends the commands of s, but not of the setup before it.
//
// After a silence the driver puts a fence before an ordinary command, and a unit may answer none
// until it has had its setup. So each unanswered fence is followed by an urgent attempt, which
// has none. Its replies may be doubtful, and it is then repeated in the ordinary way.
func (r *setupRun) send(ctx context.Context, s *Setup) error {
	urgent := r.forWrite || s.unit.blocked
	doubtful, err := r.sendAll(ctx, s, urgent)
	if doubtful && err == nil {
		_, err = r.sendAll(ctx, s, false)
	}
	return err
}

func (r *setupRun) sendAll(ctx context.Context, s *Setup, urgent bool) (doubtful bool, _ error) {
	o := &s.options
	for i, pdu := range o.Commands {
		err := r.sendOne(ctx, s.unit, core.Command{Payload: pdu, Unit: s.unit.number, Urgent: urgent})
		switch result := classifyError(err); {
		case result == answered, errors.Is(err, modbus.Acknowledge):
		case urgent && errors.Is(err, core.ErrDoubtful):
			doubtful = true
		case result == rejected && !o.Strict:
			if o.Refused != nil {
				o.Refused(i, err)
			}
		default:
			s.Observe(err)
			return doubtful, newSetupError(o.Name, i, err)
		}
	}
	return doubtful, nil
}

// sendOne repeats the command while the unit says that it is busy.
func (r *setupRun) sendOne(ctx context.Context, u *setupUnit, c core.Command) error {
	err := r.pause.Read(ctx, func() error {
		reply, err := r.doer.Do(ctx, c, nil)
		if err != nil {
			return err
		}
		return modbus.ReplyError(reply)
	})
	failure, failed := errors.AsType[*core.Error](err)
	u.blocked = failed && !failure.MaybeSent && isSilence(err)
	r.reached = r.reached || !isSilence(err) && classifyError(err) != linkLost
	return err
}
