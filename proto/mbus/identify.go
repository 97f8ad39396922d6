package mbus

import (
	"context"
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/core"
)

// confirmations is how many telegrams must give one identity. The mixture of two meters'
// telegrams has the identity of neither, and seldom the right checksum so often.
const confirmations = 3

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
	m, err := confirm(ctx, link, to)
	if err != nil {
		return Meter{}, fmt.Errorf("%v: %w", a, err)
	}
	return m, nil
}

func confirm(ctx context.Context, link Link, to target) (Meter, error) {
	first, err := probe(ctx, link, to)
	for n := 1; n < confirmations && err == nil; n++ {
		var again Meter
		again, err = probe(ctx, link, to)
		if err == nil && again != first {
			err = fmt.Errorf("%w: it was %v, and then %v", ErrUnidentified, first.Identity, again.Identity)
		}
	}
	return first, err
}

// probe returns the meter that the first telegram from an address names.
func probe(ctx context.Context, link Link, to target) (m Meter, err error) {
	acknowledged := false
	err = converse(ctx, link, to, func(c *conversation) error {
		acknowledged = true
		got, err := c.next(ctx)
		if err != nil {
			return err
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
	if !acknowledged && errors.Is(err, core.ErrNoReply) && (!diagnosed || len(d.Seen) == 0) {
		return m, fmt.Errorf("%w: %w", ErrAbsent, err)
	}
	return m, fmt.Errorf("%w: %w", ErrUnidentified, err)
}
