//go:build linux

package mqtt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/logthrottle"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site"
)

// writesAtOnce limits the writes in progress on one link. More would overfill its ingress,
// and could not be replaced by later ones while they wait there.
const writesAtOnce = 8

var (
	errStopping      = errors.New("devsdk is stopping, or changing its MQTT settings")
	errReplaced      = errors.New("the device cannot keep up, so a later set-point for this point replaced it")
	errPointsChanged = errors.New("the device's points have changed")
)

// writer carries out set-points, and gives each one result. Each device that has some has a
// goroutine, which takes them in order.
type writer struct {
	log, throttled *slog.Logger
	timing         timing
	results        *results

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu    sync.Mutex
	lanes map[any]*lane // that have set-points, by their key
}

// lane is the set-points for the devices on one link, or for one device that has none.
type lane struct {
	key    any                     // that link or device
	queues map[*site.Device]*queue // a key is present while its goroutine runs
	turns  chan struct{}           // holds one for each write in progress

	answering atomic.Bool // the latest write was answered by its device
}

func newWriter(log *slog.Logger, t timing) *writer {
	w := &writer{log: log, throttled: logthrottle.New(log), timing: t, results: &results{ready: newSignal()}, lanes: map[any]*lane{}}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	return w
}

// submit takes a set-point with the message that it came in, and never waits.
func (w *writer) submit(s *setPoint, m *message) {
	room, err := w.results.reserve(s.to, m.payload)
	if err != nil {
		w.throttled.Warn("a set-point was dropped without a result", "topic", fmt.Sprintf("%.200s", m.topic), "error", err)
		return
	}
	s.room = room
	if err := cmp.Or(w.stopError(), s.prepare(m)); err != nil {
		w.refuse(err, s)
		return
	}
	replaced, err := w.enqueue(s)
	w.refuse(errReplaced, replaced...)
	if err != nil {
		w.refuse(err, s)
	}
}

// stopError is nil until the writer is closed.
func (w *writer) stopError() error {
	if w.ctx.Err() != nil {
		return errStopping
	}
	return nil
}

func (w *writer) enqueue(s *setPoint) (replaced []*setPoint, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.stopError(); err != nil {
		return nil, err
	}
	var key any = s.device.Link
	if s.device.Link == nil {
		key = s.device
	}
	l := w.lanes[key]
	if l == nil {
		l = &lane{key: key, queues: map[*site.Device]*queue{}, turns: make(chan struct{}, writesAtOnce)}
		w.lanes[key] = l
	}
	q := l.queues[s.device]
	if q == nil {
		q = &queue{}
		l.queues[s.device] = q
		w.workers.Go(func() { w.work(l, s.device) })
	}
	replaced, ok := q.add(s)
	if !ok {
		return replaced, fmt.Errorf("set-points for %d other points are already waiting for this device", maxWaiting)
	}
	return replaced, nil
}

func (w *writer) work(l *lane, d *site.Device) {
	for more := true; more; {
		more = w.takeTurn(l, d)
	}
}

// takeTurn waits for the link, and carries out a device's next set-point. It reports whether
// there was one.
func (w *writer) takeTurn(l *lane, d *site.Device) bool {
	l.turns <- struct{}{}
	defer func() { <-l.turns }()
	s, replaced := w.next(l, d)
	if s == nil {
		return false
	}
	w.refuse(errReplaced, replaced...)
	results, err := w.write(l, s)
	w.finish(s, results, err)
	return true
}

// next forgets a queue that is empty, and then a lane that is.
func (w *writer) next(l *lane, d *site.Device) (s *setPoint, replaced []*setPoint) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// With half of their time gone, the latest set-points can still be written if the rest give way.
	s, replaced = l.queues[d].next(time.Now().Add(-w.timing.writeStart / 2))
	if s == nil {
		delete(l.queues, d)
	}
	if len(l.queues) == 0 {
		delete(w.lanes, l.key)
	}
	return s, replaced
}

func (w *writer) write(l *lane, s *setPoint) ([]poll.Result, error) {
	// A device that clamps a value, or shows it late, takes seconds over a write and yet works.
	// What has waited so long behind it is a point's latest value, on which the point must end.
	waited, limit := time.Since(s.arrived), w.timing.writeStart
	if l.answering.Load() {
		limit = w.timing.lateStart
	}
	switch {
	case w.ctx.Err() != nil:
		return nil, errStopping
	case waited > limit:
		return nil, fmt.Errorf("it waited for more than %v behind other set-points", limit)
	case s.device.Map() != s.points:
		return nil, fmt.Errorf("%w since it arrived", errPointsChanged)
	}
	end := max(waited, w.timing.writeStart) + w.timing.writeEnd
	ctx, cancel := context.WithDeadline(w.ctx, s.arrived.Add(end))
	defer cancel()
	results, err := s.accepted.Write(ctx)
	if !errors.Is(err, core.ErrInvalid) && !errors.Is(err, site.ErrLeaseOver) { // which say nothing about the link
		outcome := poll.Worst(results)
		l.answering.Store(err == nil || outcome == poll.WriteDiffers || outcome == poll.WriteRefused)
	}
	switch {
	case err != nil && w.ctx.Err() != nil:
		err = fmt.Errorf("%w: %w", errStopping, err)
	case err != nil && ctx.Err() != nil:
		err = fmt.Errorf("it was given up %v after it arrived: %w", end.Round(time.Second), err)
	}
	return results, err
}

func (w *writer) refuse(why error, all ...*setPoint) {
	for _, s := range all {
		w.finish(s, nil, why)
	}
}

// finish gives a set-point its one result.
func (w *writer) finish(s *setPoint, results []poll.Result, err error) {
	if s.accepted != nil {
		s.accepted.Drop()
	}
	// Whatever may have reached a device is logged, however often it happens.
	log, level, outcome := w.log, slog.LevelInfo, poll.Worst(results)
	names, values := s.columns()
	attrs := []slog.Attr{
		slog.String("device", s.deviceName), slog.String("point", strings.Join(names, ", ")),
		slog.String("value", strings.Join(values, ", ")), slog.Any("outcome", outcome),
	}
	if outcome == poll.WriteNotSent {
		log = w.throttled
	}
	if err != nil {
		level = slog.LevelWarn
		attrs = append(attrs, slog.Any("error", err))
	}
	log.LogAttrs(context.Background(), level, "set-point", attrs...)
	w.results.add(pendingResult{payload: s.resultPayload(results, err), to: s.to, room: s.room})
}

// close returns once every set-point so far has its result.
func (w *writer) close() {
	w.mu.Lock()
	w.cancel() // under the lock, so that no goroutine starts during the wait
	w.mu.Unlock()
	w.workers.Wait()
}
