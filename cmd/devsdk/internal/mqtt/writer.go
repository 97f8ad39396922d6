//go:build linux

package mqtt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/advice"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/report"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/site"
	"github.com/devsdk/devsdk/internal/logthrottle"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

const (
	maxPayload    = 4 << 10 // bytes in a set-point
	maxReplyRoute = 8 << 10 // bytes in its topic and correlation data, which its result repeats
	maxWaiting    = 256     // set-points for one device, behind the one in progress
	maxUnanswered = 8192    // set-points whose result has not gone to the broker
)

// writer carries out set-points, and holds their results for the publisher. Each device that
// has some has a goroutine, which takes them in order.
type writer struct {
	log, throttled *slog.Logger
	timing         timing
	ready          signal // there are results

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu         sync.Mutex
	waiting    map[string][]*setPoint // by the device's name; a key is present while its goroutine runs
	results    []*paho.Publish
	unanswered int
}

type setPoint struct {
	device  *site.Device
	text    string
	arrived time.Time

	// Its result, as far as that is known, and where it goes.
	deviceName  string
	line        report.Write
	resultTopic string
	correlation []byte
}

func newWriter(log *slog.Logger, t timing) *writer {
	w := &writer{log: log, throttled: logthrottle.New(log), timing: t, ready: newSignal(), waiting: map[string][]*setPoint{}}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	return w
}

// submit takes a message on a set topic, and never waits. The device is nil if none has the name.
func (w *writer) submit(d *site.Device, deviceName, point string, m *paho.Publish) {
	if m.Retain && len(m.Payload) == 0 {
		return // somebody is clearing the topic
	}
	if err := w.admit(m); err != nil {
		w.throttled.Warn("a set-point was dropped without a result", "topic", fmt.Sprintf("%.200s", m.Topic), "error", err)
		return
	}
	s := &setPoint{
		device: d, arrived: time.Now(), deviceName: deviceName, line: report.Write{Name: point},
		resultTopic: resultOf(m.Topic), correlation: m.Properties.CorrelationData,
	}
	err := s.prepare(m)
	if err == nil {
		err = w.enqueue(s)
	}
	if err != nil {
		w.finish(s, poll.Result{Outcome: poll.WriteNotSent}, err)
	}
}

// admit reserves room for a result.
func (w *writer) admit(m *paho.Publish) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case len(m.Topic)+len(m.Properties.CorrelationData) > maxReplyRoute:
		return fmt.Errorf("its topic and correlation data have more than %d bytes", maxReplyRoute)
	case w.unanswered == maxUnanswered:
		return fmt.Errorf("%d others are still to be answered", maxUnanswered)
	}
	w.unanswered++
	return nil
}

// prepare makes the checks that need nothing from the device.
func (s *setPoint) prepare(m *paho.Publish) (err error) {
	if s.device == nil {
		return fmt.Errorf("there is no device named %.80q", s.deviceName)
	}
	s.line.Unit = s.device.Unit
	p := &points.Point{}
	if known := s.device.Map(); known != nil {
		if i, err := known.Index(s.line.Name); err == nil { // or else Write says what is wrong
			p = known.Point(i)
			s.line.Name, s.line.Units = p.Name, p.Unit
		}
	}
	switch {
	case m.Retain:
		return errors.New("a retained message never writes: publish it without the retain flag")
	case m.Duplicate():
		return errors.New("a redelivered message never writes")
	case len(m.Payload) > maxPayload:
		return fmt.Errorf("the message is longer than %d bytes", maxPayload)
	}
	s.text, err = valueText(m.Payload, p)
	return err
}

func (w *writer) enqueue(s *setPoint) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch queue, busy := w.waiting[s.deviceName]; {
	case w.ctx.Err() != nil:
		return errStopping
	case len(queue) == maxWaiting:
		return fmt.Errorf("%d set-points are already waiting for this device", maxWaiting)
	case busy:
		w.waiting[s.deviceName] = append(queue, s)
	default:
		w.waiting[s.deviceName] = nil
		w.workers.Go(func() { w.work(s) })
	}
	return nil
}

var errStopping = errors.New("devsdk is stopping, or changing its MQTT settings")

// work carries out a set-point, and then those that wait for the same device.
func (w *writer) work(s *setPoint) {
	for ; s != nil; s = w.next(s.deviceName) {
		result, err := w.write(s)
		w.finish(s, result, err)
	}
}

func (w *writer) next(device string) *setPoint {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiting[device]) == 0 {
		delete(w.waiting, device)
		return nil
	}
	s := w.waiting[device][0]
	w.waiting[device] = w.waiting[device][1:]
	return s
}

func (w *writer) write(s *setPoint) (poll.Result, error) {
	switch {
	case w.ctx.Err() != nil:
		return poll.Result{}, errStopping
	case time.Since(s.arrived) > w.timing.writeStart:
		return poll.Result{}, fmt.Errorf("it waited for more than %v behind other set-points for this device", w.timing.writeStart)
	}
	ctx, cancel := context.WithDeadline(w.ctx, s.arrived.Add(w.timing.writeEnd))
	defer cancel()
	result, err := s.device.Write(ctx, s.line.Name, s.text)
	switch {
	case err != nil && w.ctx.Err() != nil:
		err = fmt.Errorf("%w: %w", errStopping, err)
	case err != nil && ctx.Err() != nil:
		err = fmt.Errorf("it was given up %v after it arrived: %w", w.timing.writeEnd, err)
	}
	return result, err
}

// finish gives an admitted set-point its one result.
func (w *writer) finish(s *setPoint, r poll.Result, err error) {
	line := s.line
	line.Time, line.Outcome, line.Value, line.Label = time.Now(), r.Outcome, r.Value, r.Label
	// Whatever may have reached a device is logged, however often it happens.
	log, level := w.log, slog.LevelInfo
	attrs := []slog.Attr{slog.String("device", s.deviceName), slog.String("point", line.Name), slog.String("value", s.text), slog.Any("outcome", r.Outcome)}
	if r.Outcome == poll.WriteNotSent {
		log = w.throttled
	}
	if err != nil {
		line.Error, level, attrs = advice.DescribeKeys(err), slog.LevelWarn, append(attrs, slog.Any("error", err))
	}
	log.LogAttrs(context.Background(), level, "set-point", attrs...)

	payload, _ := marshal(new(bytes.Buffer), line) // each of its fields has a JSON form
	w.mu.Lock()
	defer w.mu.Unlock()
	w.results = append(w.results, &paho.Publish{Topic: s.resultTopic, Payload: payload, Properties: &paho.PublishProperties{CorrelationData: s.correlation}})
	w.ready.raise()
}

// sendResults publishes the results that are ready. Those that it cannot send wait for the
// next connection. Only the publisher calls it.
func (w *writer) sendResults(conn *connection) error {
	w.mu.Lock()
	results := w.results
	w.mu.Unlock()
	for _, m := range results {
		if err := conn.send(m); err != nil {
			w.ready.raise()
			return err
		}
		w.mu.Lock()
		w.results = w.results[1:]
		w.unanswered--
		w.mu.Unlock()
	}
	return nil
}

// close returns once every set-point so far has its result.
func (w *writer) close() {
	w.mu.Lock()
	w.cancel() // under the lock, so that no goroutine starts during the wait
	w.mu.Unlock()
	w.workers.Wait()
}
