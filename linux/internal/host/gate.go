//go:build linux

package host

import (
	"context"
	"errors"
	"time"
)

// driverLimit is how long a call that should have returned is left in a port's
// driver before the link goes on without it. A USB adapter that has stopped
// answering can hold one for many seconds, and nothing interrupts that.
const driverLimit = time.Second

var errDriverStuck = errors.New("open timed out: the port's driver does not respond")

// gate holds a token from the start of an open until that fails or its close returns. So
// however often a stuck driver is tried, it blocks only one thread.
type gate chan struct{}

func newGate() gate { return make(gate, 1) }

// openThrough calls open once g is free, and returns at most driverLimit after ctx has
// ended. If the open succeeds later than that, its result is given to discard.
func openThrough[T any](ctx context.Context, g gate, open func(context.Context) (T, error), discard func(T)) (T, error) {
	select {
	case g <- struct{}{}:
	case <-ctx.Done():
		return *new(T), errDriverStuck
	}
	try := func() (T, error) {
		opened, err := open(ctx)
		if err != nil {
			<-g
		}
		return opened, err
	}
	extended, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(driverLimit, giveUp) })
	defer stop()
	return orAbandon(extended, errDriverStuck, try, func(late T) {
		discard(late)
		<-g
	})
}

// close is callDriver for the call that closes what was opened through g.
func (g gate) close(call func()) {
	callDriver(func() {
		call()
		<-g
	})
}

// callDriver runs call, and waits at most driverLimit for it to return.
func callDriver(call func()) {
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		call()
	}()
	select {
	case <-returned:
	case <-time.After(driverLimit):
	}
}
