//go:build linux && interop

package mqtt

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testbroker"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/modbus/server"
	"github.com/devsdk/devsdk/site"
)

// patient has no limit that a loaded machine could reach, but listens only briefly for other sites.
var patient = timing{
	firstRetry: 10 * time.Millisecond, lastRetry: 100 * time.Millisecond,
	answer: 10 * time.Millisecond, lateAnswer: 10 * time.Millisecond, grace: time.Hour,
	repeat: 50 * time.Millisecond, renew: time.Hour, expiry: time.Hour, audit: time.Hour,
	writeStart: 2 * time.Minute, lateStart: time.Hour, writeEnd: 2 * time.Minute,
	echo: time.Minute, close: testrig.Patience,
}

// rig is a client between a real poller and a real broker.
type rig struct {
	*client
	t      testing.TB
	broker *testbroker.Broker
	poller *poll.Poller
	log    logBuffer
	polled sync.Map // *poll.Device to *site.Device
}

func newRig(t testing.TB, b *testbroker.Broker, c Config, timing timing) *rig {
	return newSite(t, b, "site.yaml", c, timing)
}

// newSite is newRig for one of several sites, whose files give them their client ids.
func newSite(t testing.TB, b *testbroker.Broker, siteFile string, c Config, timing timing) *rig {
	r := &rig{t: t, broker: b, poller: poll.New(poll.Options{})}
	if c.Broker == "" {
		c.Broker = b.URL()
	}
	var err error
	r.client, err = start(c, siteFile, slog.New(slog.NewTextHandler(&r.log, nil)), timing)
	require.NoError(t, err)
	var updates sync.WaitGroup
	updates.Go(func() {
		for polled := range r.poller.Updates(t.Context()) {
			if d, ok := r.polled.Load(polled); ok {
				r.Changed(d.(*site.Device))
			}
		}
	})
	t.Cleanup(func() {
		r.Close()
		r.poller.Close()
		updates.Wait()
		if t.Failed() {
			t.Logf("the client's log:\n%s", r.log.String())
		}
	})
	return r
}

// startPolling makes a device's points known, or replaces them.
func (r *rig) startPolling(d *site.Device, m *points.Map, every time.Duration) {
	polled, err := d.Poll(r.poller, poll.Config{Map: m, Every: every})
	require.NoError(r.t, err)
	r.polled.Store(polled, d)
	r.Changed(d)
}

// device returns a polled device on a link of its own.
func (r *rig) device(name string, m *points.Map, writable ...string) (*site.Device, *unit) {
	u := newUnit(r.t)
	d := site.NewDevice(name, u.link, 7, writable...)
	r.startPolling(d, m, 20*time.Millisecond)
	return d, u
}

// publish sets the devices, and returns a watcher of all topics once the site is online.
func (r *rig) publish(devices ...*site.Device) watcher {
	r.SetDevices(devices)
	return r.watch()
}

func (r *rig) watch() watcher {
	w := watcher{r.broker.Watch("#"), r.t}
	w.await(r.topics.status(), online)
	return w
}

// crash ends the client as a killed process would.
func (r *rig) crash() {
	r.abort()
	<-r.done
}

func (r *rig) awaitErr(part string) {
	r.t.Helper()
	testrig.Until(r.t, "an error with "+part, func() bool { return r.Err() != nil && strings.Contains(r.Err().Error(), part) })
}

func (r *rig) awaitLog(part string) {
	r.t.Helper()
	testrig.Until(r.t, "the log has "+part, func() bool { return strings.Contains(r.log.String(), part) })
}

func (r *rig) awaitPublishing() {
	r.t.Helper()
	testrig.Until(r.t, "the site publishes", func() bool { return r.Err() == nil })
}

// setPoint hands the client a message on a set topic, as its connection would.
func (r *rig) setPoint(point, payload string) {
	r.receive(&message{topic: point + "/set", payload: []byte(payload)})
}

// bystander returns a connection of the test's own, and what arrives on it.
func bystander(t testing.TB, b *testbroker.Broker, filters ...subscription) (*connection, <-chan *message) {
	s, err := Config{Broker: b.URL()}.resolve()
	require.NoError(t, err)
	received := make(chan *message, 1<<15)
	conn, err := connect(t.Context(), &s, login{clientID: rand.Text(), receive: func(m *message) { received <- m }}, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(conn.close)
	require.NoError(t, conn.subscribe(filters...))
	return conn, received
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// unit is a Modbus TCP device with 100 holding registers, and a link to it.
type unit struct {
	server.Store
	t      testing.TB
	link   *site.Link
	unplug func()
	absent atomic.Bool // as behind a gateway that cannot reach it

	mu     sync.Mutex
	writes []uint16      // the values of function 6, as they arrive
	held   chan struct{} // unless nil, writes are not answered until it is closed
}

func newUnit(t testing.TB) *unit {
	u := &unit{t: t}
	require.NoError(t, u.Define(holding(0), 100))
	s, err := server.New(server.HandlerFunc(u.serve), server.Options{})
	require.NoError(t, err)
	l, err := net.Listen("unix", "@"+rand.Text()) // unlike a port, it goes to no other test when it is closed
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var served sync.WaitGroup
	served.Go(func() { assert.NoError(t, s.Serve(ctx, l)) })
	u.unplug = func() {
		cancel()
		served.Wait()
	}
	t.Cleanup(u.unplug)
	u.link = &site.Link{Device: testrig.Open(t, "unix://"+l.Addr().String(), linux.Options{Protocol: modbus.TCP{}, ReplyTimeout: time.Minute})}
	require.NoError(t, u.link.Device.WaitReady(testrig.Context(t)))
	return u
}

func (u *unit) serve(ctx context.Context, dst []byte, r *server.Request) ([]byte, error) {
	if u.absent.Load() {
		return nil, modbus.GatewayTargetFailed
	}
	if r.PDU[0] == 6 {
		u.mu.Lock()
		u.writes = append(u.writes, binary.BigEndian.Uint16(r.PDU[3:]))
		held := u.held
		u.mu.Unlock()
		if held != nil {
			select {
			case <-held:
			case <-ctx.Done():
			}
		}
	}
	return u.ServeModbus(ctx, dst, r)
}

func (u *unit) holdWrites() (release func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	held := make(chan struct{})
	u.held = held
	return func() { close(held) }
}

func (u *unit) written() []uint16 {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.writes)
}

func (u *unit) awaitWrite() {
	testrig.Until(u.t, "a write", func() bool { return len(u.written()) > 0 })
}

// set changes the registers from 0 on.
func (u *unit) set(values ...uint16) {
	require.NoError(u.t, u.Set(holding(0), values...))
}

type watcher struct {
	*testbroker.Watcher
	t testing.TB
}

// await waits until a topic's latest payload contains a text, and returns the payload.
func (w watcher) await(topic, part string) (payload string) {
	w.t.Helper()
	testrig.Until(w.t, topic+" has "+part, func() bool {
		payload = w.Latest(topic)
		return strings.Contains(payload, part)
	})
	return payload
}

func (w watcher) awaitCleared(topic string) {
	w.t.Helper()
	testrig.Until(w.t, topic+" is cleared", func() bool { return slices.Contains(w.All(topic), "") })
}

type result struct{ Outcome, Error string }

// results waits for n results of a point, which must be all that there are.
func (w watcher) results(point string, n int) (all []result) {
	w.t.Helper()
	testrig.Until(w.t, "results", func() bool { return len(w.All(point+"/result")) >= n })
	for _, payload := range w.All(point + "/result") {
		all = append(all, decode[result](w.t, payload))
	}
	require.Len(w.t, all, n)
	return all
}

func decode[T any](t testing.TB, payload string) (v T) {
	require.NoError(t, json.Unmarshal([]byte(payload), &v), payload)
	return v
}

// timeless checks that a payload has a time of the last few minutes, and returns the rest.
func timeless(t testing.TB, payload string) string {
	require.WithinDuration(t, time.Now(), decode[struct{ Time time.Time }](t, payload).Time, 5*time.Minute)
	_, rest, _ := strings.Cut(payload, ",")
	return "{" + rest
}

func holding(offset uint16) modbus.Address {
	return modbus.Address{Table: modbus.Holding, Offset: offset}
}

// registers returns a map of writable registers from 0 on.
func registers(t testing.TB, names ...string) *points.Map {
	var list []points.Point
	for i, name := range names {
		list = append(list, points.Point{Name: name, Address: holding(uint16(i)), Access: points.ReadWrite})
	}
	return mapOf(t, list...)
}

func mapOf(t testing.TB, list ...points.Point) *points.Map {
	m, err := points.NewMap(list)
	require.NoError(t, err)
	return m
}
