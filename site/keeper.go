//go:build linux

package site

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/logthrottle"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

const (
	// lookEvery is how often a keeper looks at its device's link, besides after each cycle of polls.
	lookEvery = 500 * time.Millisecond

	// doubtEvery limits what reconnects cost, on a link that has one for each request.
	doubtEvery = 5 * time.Second

	// firstAnswerTime is how long a device that has just been started may take to answer,
	// before it counts as lost.
	firstAnswerTime = 10 * time.Second

	// lastWriteTime bounds the fallbacks of a stop or a reload, which all run at once.
	lastWriteTime = 4 * time.Second
)

// keeper writes a lease's repeats and fallbacks. Each has a goroutine, so that it never waits
// for another point's value to show.
type keeper struct {
	*lease
	log, throttled *slog.Logger

	cancel context.CancelFunc
	done   chan struct{}

	// These belong to the goroutine.
	answering  bool
	answerBy   time.Time // zero once the device has been found or lost
	connection connection
	doubtAt    time.Time // the earliest time for the next doubt
}

// connection changes when the device may have rebooted, even if it has missed no poll.
type connection struct {
	reconnects uint32
	points     *points.Map
}

// keep starts a keeper, which runs until the lease's device is stopped.
func keep(l *lease, log *slog.Logger) *keeper {
	log = log.With("device", l.device.Name, "point", l.point)
	ctx, cancel := context.WithCancel(l.device.running)
	k := &keeper{lease: l, log: log, throttled: logthrottle.New(log), cancel: cancel, done: make(chan struct{})}
	k.answerBy = time.Now().Add(firstAnswerTime)
	l.device.background.Go(func() {
		defer close(k.done)
		k.run(ctx)
	})
	return k
}

func (k *keeper) run(ctx context.Context) {
	for ctx.Err() == nil {
		k.look()
		wait := lookEvery
		if next := k.step(ctx); !next.IsZero() {
			wait = min(wait, time.Until(next))
		}
		select {
		case <-ctx.Done():
		case <-k.wake:
		case <-time.After(wait):
		}
	}
}

// look tells the lease what has become of the device.
func (k *keeper) look() {
	p := k.device.current()
	answering := p.answering()
	switch {
	case answering && !k.answering:
		k.answerBy = time.Time{}
		k.deviceFound()
	case !answering && (k.answering || !k.answerBy.IsZero() && time.Now().After(k.answerBy)):
		k.answerBy = time.Time{}
		k.deviceLost()
	}
	now := connection{points: p.points}
	if link := k.device.Link; link != nil {
		now.reconnects = link.Device.Reconnects()
	}
	switch {
	case !answering || !k.answering: // its return covers any reconnect
		k.connection = now
	case now != k.connection && !time.Now().Before(k.doubtAt):
		k.connection, k.doubtAt = now, time.Now().Add(doubtEvery)
		k.doubt()
	}
	k.answering = answering
}

// step makes the write that is due, if there is one, and returns when to come again.
func (k *keeper) step(ctx context.Context) (next time.Time) {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	d, next := k.due(time.Now(), interrupt)
	switch {
	case d == nil:
	case d.running:
		k.repeat(ctx, d)
	default:
		k.fallBack(ctx, d)
	}
	return next
}

func (k *keeper) repeat(ctx context.Context, d *duty) {
	ctx, cancel := context.WithDeadline(ctx, d.ends)
	defer cancel()
	result, err := k.write(ctx, func(p *points.Point) (poll.Change, error) {
		value := d.value
		value.Point, value.Fallback, value.IfChanged = p.Name, points.Value{}, false
		// The next repeat must not wait for a value that the device clamps.
		return poll.Change{Set: []poll.Assignment{value}, ReadBackOnce: true, Allow: func() error { return k.stillDue(d) }}, nil
	})
	if err != nil && ctx.Err() == nil && !errors.Is(err, errOutdated) {
		k.throttled.Warn("a set-point was not repeated", "outcome", result.Outcome, "error", err)
	}
}

func (k *keeper) fallBack(ctx context.Context, d *duty) {
	if d.lapsed {
		k.log.Warn("no set-point came within the lease, so the point falls back", "lease", k.rules.Lease)
	}
	result, err := k.writeFallback(ctx, d.debt, func() error { return k.stillDue(d) })
	switch {
	case err == nil && d.debt == fullDebt:
		k.log.Info("fallback", "value", k.rules.Fallback, "outcome", result.Outcome)
	case err == nil:
	case ctx.Err() != nil || errors.Is(err, errOutdated):
		return
	case errors.Is(err, core.ErrLinkDown), errors.Is(err, errNotStarted): // which have their own lines in the log
	case d.problem == nil || d.problem.Error() != err.Error():
		k.throttled.Warn("fallback", "value", k.rules.Fallback, "outcome", result.Outcome, "error", err)
	}
	k.fellBack(d, settles(result, err), err)
}

// settles reports whether the device has accepted a write, so that another would do no better.
func settles(r poll.Result, err error) bool { return err == nil || r.Outcome == poll.WriteDiffers }

func (k *keeper) writeFallback(ctx context.Context, why debt, allow func() error) (poll.Result, error) {
	return k.write(ctx, func(p *points.Point) (poll.Change, error) {
		value, err := k.rules.assign(p, k.rules.Fallback)
		value.IfChanged = value.IfChanged || why == debtIfChanged && p.Access.Readable()
		return poll.Change{Set: []poll.Assignment{value}, Allow: allow}, err
	})
}

// write finds the point in the device's present map, and makes a change to it, with the unlock.
func (k *keeper) write(ctx context.Context, changeTo func(*points.Point) (poll.Change, error)) (poll.Result, error) {
	p := k.device.current()
	point, err := p.pointToWrite(k.point)
	if err != nil {
		return poll.Result{}, err
	}
	change, err := changeTo(point)
	if err != nil {
		return poll.Result{}, err
	}
	change.Unlock, err = parseUnlock(p.points, k.device.config.Unlock)
	if err != nil {
		return poll.Result{}, err
	}
	results, err := k.device.write(ctx, p.device, change)
	return results[0], err
}

// end closes the lease, and writes the fallback for the last time.
func (k *keeper) end(ctx context.Context) {
	safe := k.close()
	k.cancel()
	<-k.done
	worthTrying := func() bool { return k.device.linkError() == nil && k.device.Err() == nil }
	if k.device.Link != nil && worthTrying() && !k.device.current().answering() {
		sleep(ctx, lastWriteTime/4) // its timeouts would hold up the units that are there
	}
	result, err := k.writeFallback(ctx, fullDebt, nil)
	for !safe && !settles(result, err) && worthTrying() && sleep(ctx, firstRetry) {
		result, err = k.writeFallback(ctx, fullDebt, nil)
	}
	switch {
	case err == nil:
		k.log.Info("fallback", "value", k.rules.Fallback, "outcome", result.Outcome)
	case safe:
		k.log.Warn("the last fallback was not delivered, but an earlier one was", "outcome", result.Outcome, "error", err)
	default:
		k.abandon(fmt.Errorf("%v: %w", result.Outcome, err))
	}
}

func (k *keeper) abandon(cause error) {
	k.log.Error("the fallback was not delivered and will not be tried again, so a set-point may still be in force", "error", cause)
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
