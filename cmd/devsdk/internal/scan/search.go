//go:build linux

package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/internal/app/owed"
	"github.com/devsdk/devsdk/linux"
)

// openError is a failure to open the link.
type openError struct{ error }

func (e openError) Unwrap() error { return e.error }

// search runs each round at every line setting before the next round at any. But the devices on
// a bus share its setting, so one that has answered gets all its rounds at once.
func (c *command) search(ctx context.Context, rounds []round) error {
	done := make([]int, len(c.lines)) // how many rounds each setting has had
	for r := range rounds {
		for i, l := range c.lines {
			if done[i] > r {
				continue
			}
			n, err := c.visit(ctx, l, rounds[r:], c.place(r, len(rounds), i))
			_, shut := errors.AsType[openError](err)
			switch {
			case errors.Is(err, errEnough):
				return nil
			case shut && r == 0 && c.lineFlags.hasAny() && ctx.Err() == nil && (i > 0 || c.opensOtherwise(ctx)):
				// The port opens at another setting, so it is this one that it lacks.
				c.status.Clear()
				cli.Warn(fmt.Errorf("nothing is tried%s: %w", l.suffix(), err))
				n = len(rounds)
			case err != nil:
				return err
			}
			done[i] += n
		}
	}
	return nil
}

// opensOtherwise reports whether the link opens at one of the likeliest settings but the first.
func (c *command) opensOtherwise(ctx context.Context) bool {
	return slices.ContainsFunc(c.lines[1:min(len(c.lines), settingTiers[0])], func(l line) bool {
		_, err := c.visit(ctx, l, nil, "")
		return err == nil
	})
}

func (c *command) place(round, rounds, setting int) string {
	if len(c.lines) == 1 {
		return ""
	}
	return fmt.Sprintf("; round %d/%d, setting %d/%d", round+1, rounds, setting+1, len(c.lines))
}

// visit opens the link with one setting, and runs the first of the rounds. It goes on with the
// rest if that setting has answered or is the only one, and returns how many it ran.
func (c *command) visit(ctx context.Context, l line, rounds []round, place string) (ran int, err error) {
	where := l.on(c.address).String()
	dev, err := linux.Open(ctx, where, c.options)
	if err != nil {
		return 0, openError{err}
	}
	// A scan leaves a note, but starts from none. Even a late reply shows that its unit is
	// there, and a unit that ignores fences would be missed.
	defer func() {
		_ = dev.Close() // which waits for a reply that is owed, so the next setting cannot get it
		if replies := dev.Owed(); replies != nil || c.leftNote {
			cli.LeaveNote(owed.UserFolder().Find(where), replies)
			c.leftNote = true
		}
	}()
	b := &bus{dev: dev, line: l, cmd: c, place: place}
	for _, run := range rounds {
		if err := run(ctx, b); err != nil {
			return ran, err
		}
		ran++
		if !c.answered[l] && len(c.lines) > 1 {
			break
		}
	}
	return ran, nil
}
