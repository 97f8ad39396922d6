//go:build linux

package linux

import (
	"context"
	"fmt"

	"github.com/devsdk/devsdk/core"
)

// Ping wakes the owner and waits until it has finished a turn, for a health check
// or a watchdog. It sends nothing and waits for no device, so only an owner that
// is held up, as by a callback or a log handler that blocks, makes ctx end first.
// The other errors are [core.ErrClosed] and [core.ErrOwnerContext].
func (l *Loop) Ping(ctx context.Context) error {
	if l.onOwner() {
		return core.ErrOwnerContext
	}
	if err := l.bubble.CheckCaller("loop"); err != nil {
		return err
	}
	answered := l.turnEnded.join() // before the wake-up, so that the turn it causes answers
	l.wake()
	select {
	case <-answered:
		return nil
	case <-l.done:
		return core.ErrClosed
	case <-ctx.Done():
		return fmt.Errorf("the owner does not respond: %w", ctx.Err())
	}
}
