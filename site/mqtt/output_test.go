//go:build linux && interop

package mqtt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testbroker"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site"
)

// source is a [poll.Source] and a [poll.Writer] that keeps its values in memory.
type source struct {
	held chan struct{} // unless nil, writes do not return until it is closed

	mu     sync.Mutex
	points []points.Point
	stale  bool // the poller has other points
	values map[string]points.Value
	err    error
	writes []string
}

func newTank() *source {
	return &source{
		points: []points.Point{
			{Name: "level", Unit: "m"},
			{Name: "full", Type: points.Bool},
			{Name: "state", Type: points.String},
			{Name: "target", Unit: "m", Access: points.ReadWrite},
			{Name: "pump", Type: points.Bool, Access: points.ReadWrite},
			{Name: "batch", Type: points.Int64, Access: points.ReadWrite},
		},
		values: map[string]points.Value{
			"level": points.FloatValue(-1.25), "full": points.BoolValue(true), "state": points.TextValue(`"filling"`),
			"target": points.FloatValue(2.5), "pump": points.BoolValue(false), "batch": points.IntValue(1),
		},
	}
}

func (s *source) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *source) Points() (list []points.Point) {
	s.locked(func() { list, s.stale = s.points, false })
	return list
}

func (s *source) Read(_ context.Context, due []int, to *poll.Sink) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.stale:
		to.PointsChanged()
	case s.err == nil:
		for _, i := range due {
			to.Put(i, s.values[s.points[i].Name])
		}
	}
	return s.err
}

func (s *source) Write(ctx context.Context, point int, v points.Value) error {
	s.locked(func() {
		name := s.points[point].Name
		s.values[name], s.writes = v, append(s.writes, name+"="+v.Exact())
	})
	if s.held != nil {
		select {
		case <-s.held:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (s *source) written() (all []string) {
	s.locked(func() { all = slices.Clone(s.writes) })
	return all
}

func (s *source) device(name string, writable ...string) site.DeviceConfig {
	return site.DeviceConfig{Name: name, Poll: poll.Config{Source: s, Every: 20 * time.Millisecond}, Writable: writable}
}

// siteOf returns a site whose output is a real [Config].
func siteOf(b *testbroker.Broker, devices ...site.DeviceConfig) site.Config {
	return site.Config{Devices: devices, Outputs: []site.Output{Config{Broker: b.URL(), HomeAssistant: true}}}
}

// startOnline returns a site, and a watcher of all topics once it is online.
func startOnline(t *testing.T, b *testbroker.Broker, devices ...site.DeviceConfig) (*site.Site, watcher) {
	w := watcher{b.Watch("#"), t}
	s := startSite(t, siteOf(b, devices...))
	w.await("devsdk/status", online)
	return s, w
}

func TestTheReadingsOfASourceWithoutALinkArePublished(t *testing.T) {
	t.Parallel()
	tank := newTank()
	s, w := startOnline(t, testbroker.Start(t), tank.device("tank"))
	for point, want := range map[string]string{
		"level": `{"unit":0,"name":"level","quality":"good","value":-1.25,"units":"m"}`,
		"full":  `{"unit":0,"name":"full","quality":"good","value":true}`,
		"state": `{"unit":0,"name":"state","quality":"good","value":"\"filling\""}`,
	} {
		assert.Equal(t, want, timeless(t, w.await("devsdk/tank/"+point, good)))
	}
	w.await("devsdk/tank/availability", online)
	tank.locked(func() { tank.values["level"] = points.FloatValue(0.1) })
	w.await("devsdk/tank/level", `"value":0.1,`)

	tank.locked(func() { tank.err = errors.New("the probe is dry") })
	w.await("devsdk/tank/level", `"quality":"unreachable","units":"m","error":"the probe is dry"`)
	w.await("devsdk/tank/availability", offline)

	require.NoError(t, s.Close())
	w.await("devsdk/tank/level", errStopped.Error())
	w.await("devsdk/status", offline)
}

func TestThePlainPointsOfASourceAreDescribedToHomeAssistant(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	_, w := startOnline(t, b, newTank().device("tank", "target", "pump", "batch"))
	configs := b.Retained("homeassistant/#")
	assert.Len(t, configs, 6)
	for _, c := range []struct{ component, point, end, shown string }{
		{"sensor", "level", `"unit_of_measurement":"m","state_class":"measurement"}`, "-1.25"},
		{"binary_sensor", "full", valueTemplate + `","payload_on":"True","payload_off":"False"}`, "True"},
		{"sensor", "state", textTemplate + `"}`, `"filling"`},
		{"number", "target", `/target/set","unit_of_measurement":"m","min":-10000000000,"max":10000000000,"step":0.001,"mode":"box"}`, "2.5"},
		{"switch", "pump", `/pump/set","payload_on":"True","payload_off":"False"}`, "False"},
		{"number", "batch", `/batch/set","min":-10000000000,"max":10000000000,"step":1,"mode":"box"}`, "1"},
	} {
		config := configs[configTopic(c.component, "tank--"+c.point)]
		require.Contains(t, config, c.end, c.point)
		e := decode[map[string]any](t, config)
		assert.Equal(t, []string{c.shown}, render(t, fmt.Sprint(e["value_template"]), w.await(fmt.Sprint(e["state_topic"]), good)))
	}
}

func TestASetPointReachesASourceOnceAndOnlyIfItsPointIsListed(t *testing.T) {
	t.Parallel()
	b, tank := testbroker.Start(t), newTank()
	s, w := startOnline(t, b, tank.device("tank", "target", "batch"))
	for point, why := range map[string]string{"pump": "not in the device's writable list", "full": "read-only"} {
		b.Publish("devsdk/tank/"+point+"/set", "true")
		got := w.results("devsdk/tank/"+point, 1)[0]
		assert.Equal(t, "not_sent", got.Outcome)
		assert.Contains(t, got.Error, why)
	}
	want := []string{"target=1234567.891", "batch=9007199254740993"} // too fine for a float32, and for a float64
	for _, write := range want {
		point, value, _ := strings.Cut(write, "=")
		b.Publish("devsdk/tank/"+point+"/set", value)
		assert.Equal(t, []result{verified}, w.results("devsdk/tank/"+point, 1))
		w.await("devsdk/tank/"+point, `"value":`+value)
	}
	require.NoError(t, s.Close())
	assert.Equal(t, want, tank.written())
}

func TestSourcesWithoutALinkDoNotWaitForEachOthersWrites(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient) // which gives up no write
	var tanks []*source
	var list []site.DeviceConfig
	for i := range writesAtOnce + 1 {
		tank := newTank()
		tank.held = make(chan struct{})
		tanks, list = append(tanks, tank), append(list, tank.device(fmt.Sprint(i), "target"))
	}
	w := r.publish(list...)
	for i, tank := range tanks {
		r.setPoint(fmt.Sprintf("devsdk/%d/target", i), "1")
		testrig.Until(t, fmt.Sprint("a write to source ", i), func() bool { return len(tank.written()) > 0 })
	}
	for i, tank := range tanks {
		close(tank.held)
		assert.Equal(t, []result{verified}, w.results(fmt.Sprintf("devsdk/%d/target", i), 1))
	}
}

func TestASourceThatHasYetToFindItsPointsIsOfflineAndKeepsItsEntities(t *testing.T) {
	t.Parallel()
	b, tank := testbroker.Start(t), newTank()
	first, w := startOnline(t, b, tank.device("tank"))
	require.NoError(t, first.Close())
	w.await("devsdk/status", offline)

	level := tank.points[:1]
	tank.points = nil
	startOnline(t, b, tank.device("tank"))
	assert.Equal(t, offline, b.Retained("devsdk/#")["devsdk/tank/availability"])
	assert.Len(t, b.Retained("homeassistant/#"), 6)

	tank.locked(func() { tank.points, tank.stale = level, true })
	w.await("devsdk/tank/availability", online)
	assert.Equal(t, []string{configTopic("sensor", "tank--level")}, topicsOf(b.Retained("homeassistant/#")))
	assert.NotContains(t, w.All(configTopic("sensor", "tank--level")), "")
}

func TestAReloadWithAnEqualConfigKeepsTheConnection(t *testing.T) {
	t.Parallel()
	b, tank := testbroker.Start(t), newTank().device("tank")
	s, w := startOnline(t, b, tank)
	runs := func() int { return strings.Count(b.Log(), " as devsdk-") }
	before := runs()
	require.Positive(t, before)
	c := siteOf(b, tank, newTank().device("added"))
	require.NoError(t, s.Apply(t.Context(), c))
	w.await("devsdk/added/level", good)
	assert.Equal(t, []string{offline, online}, slices.Compact(w.All("devsdk/status")))
	assert.Equal(t, before, runs())

	c.Outputs = []site.Output{Config{Broker: b.URL(), Prefix: "other"}}
	require.NoError(t, s.Apply(t.Context(), c))
	w.await("other/status", online)
	assert.Equal(t, offline, w.Latest("devsdk/status"))
	assert.Greater(t, runs(), before)
}

// faulty is a source that lets something happen while the site asks for its points.
type faulty struct {
	poll.Source
	meanwhile func()
}

func (f faulty) Points() []points.Point {
	f.meanwhile()
	return []points.Point{{Name: "present"}}
}

func TestAReloadThatIsTakenBackClearsNoTopic(t *testing.T) {
	t.Parallel()
	b, kept, dropped := testbroker.Start(t), newTank(), newTank()
	s, w := startOnline(t, b, kept.device("kept"), dropped.device("dropped"))
	before, stopped := topicsOf(b.Retained("#")), s.State().Devices[1]
	bad := site.DeviceConfig{Name: "bad", Only: []string{"missing"}, Poll: poll.Config{Source: faulty{meanwhile: func() {
		kept.locked(func() { kept.values["level"] = points.IntValue(7) })
		w.await("devsdk/kept/level", `"value":7,`) // so the output has looked at the site
	}}}}
	require.ErrorContains(t, s.Apply(t.Context(), siteOf(b, kept.device("kept"), newTank().device("added"), bad)), `device "bad"`)
	require.NotSame(t, stopped, s.State().Devices[1])

	dropped.locked(func() { dropped.values["level"] = points.IntValue(8) })
	w.await("devsdk/dropped/level", `"value":8,`)
	w.await("devsdk/dropped/availability", online)
	assert.Equal(t, before, topicsOf(b.Retained("#")))
	for _, m := range w.History() {
		assert.NotEmpty(t, m.Payload, m.Topic)
	}
	assert.Equal(t, []string{offline, online}, slices.Compact(w.All("devsdk/status")))
}

func TestTheOutputReportsItsCondition(t *testing.T) {
	t.Parallel()
	await := func(s *site.Site, cause string) (c site.Condition) {
		t.Helper()
		testrig.Until(t, "a condition with "+cause, func() bool {
			all := s.State().Conditions()
			if len(all) != 1 {
				return false
			}
			c = all[0]
			return strings.Contains(fmt.Sprint(c.Err), cause)
		})
		assert.Equal(t, "mqtt_connected", c.Metric)
		assert.Equal(t, "Whether the MQTT broker is connected.", c.Help)
		return c
	}
	const notConnected = "The MQTT broker is not connected"
	b := testbroker.Start(t)
	thaw := b.Freeze()
	s := startSite(t, siteOf(b))
	assert.Equal(t, notConnected, await(s, "not connected yet").Trouble)
	thaw()
	assert.NoError(t, await(s, "<nil>").Err)

	watcher{b.Watch("devsdk/status"), t}.await("devsdk/status", online)
	second := startSite(t, site.Config{Outputs: []site.Output{Config{Broker: b.URL(), Site: "second"}}})
	assert.Equal(t, "The MQTT prefix is taken by another site", await(second, inUse).Trouble)
	require.NoError(t, second.Apply(t.Context(), site.Config{}))
	assert.Empty(t, second.State().Conditions())

	b.Stop()
	assert.Equal(t, notConnected, await(s, "connection refused").Trouble)
}
