package mbus

import (
	"context"
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbuswire"
)

var (
	// ErrAbsent is wrapped by the error for an address at which nothing at all answers.
	ErrAbsent = errors.New("no meter answers")

	// ErrUnidentified is wrapped by the error for an address at which something answers and
	// gives no sound identity, as when two meters share it.
	ErrUnidentified = errors.New("something answers, but does not say what it is")
)

// Meter is a meter that has been found.
type Meter struct {
	Identity

	// Unit is the address in its telegram. That is usually its primary address, but a meter
	// that was asked by secondary address may send 0 or 253.
	Unit uint8
}

// Identify returns the meter at an address, even if its records cannot be read. An error
// that is not the link's wraps [ErrAbsent] or [ErrUnidentified].
func Identify(ctx context.Context, link Link, a Address) (Meter, error) {
	to, err := a.target()
	if err != nil {
		return Meter{}, err
	}
	m, err := probe(ctx, link, to)
	if err != nil {
		return Meter{}, fmt.Errorf("%v: %w", a, err)
	}
	return m, nil
}

// probe returns the meter that the first telegram from an address names.
func probe(ctx context.Context, link Link, to target) (m Meter, err error) {
	// New meters all have one primary address, so such an address starts as a suspect.
	trials := damageCost
	if to.unit == mbuswire.Selected {
		trials = 0
	}
	err = converse(ctx, link, to, func(c *conversation) error {
		got, err := c.peek(ctx)
		if err != nil {
			return err
		}
		if trials > 0 {
			trials--
			return errUnconfirmed
		}
		if !got.named() {
			return fmt.Errorf("%w: %w", core.ErrBadReply, got.unreadable)
		}
		m = Meter{Identity: got.Identity, Unit: got.fields[addressField]}
		return nil
	})
	if ctx.Err() != nil || !errors.Is(err, core.ErrNoReply) && !errors.Is(err, core.ErrBadReply) {
		return m, err
	}
	d, diagnosed := errors.AsType[*core.Diagnosis](err)
	_, acknowledged := errors.AsType[*telegramError](err)
	if !acknowledged && errors.Is(err, core.ErrNoReply) && (!diagnosed || len(d.Seen) == 0) {
		return m, fmt.Errorf("%w: %w", ErrAbsent, err)
	}
	return m, fmt.Errorf("%w: %w", ErrUnidentified, err)
}
