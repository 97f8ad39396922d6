//go:build linux

package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/logqueue"
	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/site"
	"github.com/devsdk/devsdk/site/web/internal/sitetest"
)

func handlerOf(s *sitetest.Site) http.Handler {
	return SiteHandler(func() *site.State { return &s.State }, &logqueue.Log{})
}

func get(h http.Handler, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest("GET", target, nil))
	return w
}

// scrapeOf reads /metrics with Prometheus's own parser and linter, and returns our series.
func scrapeOf(t *testing.T, h http.Handler) model.Vector {
	w := get(h, "/metrics")
	require.Equal(t, http.StatusOK, w.Code)
	text := w.Body.String()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	require.NoError(t, err)
	require.Contains(t, families, "process_resident_memory_bytes")
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	require.NoError(t, err)
	require.Empty(t, problems)
	require.False(t, strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }))

	// The parser lets two faults pass: a family in several parts, and a repeated series.
	var family string
	seen := map[string]bool{}
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); words[0] == "#" {
			family = words[2]
			continue
		}
		series := line[:strings.LastIndexByte(line, ' ')]
		require.True(t, strings.HasPrefix(series, family), "%s is among the series of %s", series, family)
		require.False(t, seen[series], "%s is repeated", series)
		seen[series] = true
	}
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	require.NoError(t, err)
	return slices.DeleteFunc(samples, func(s *model.Sample) bool { return !strings.HasPrefix(s.Metric.String(), prefix) })
}

func valuesOf(samples model.Vector) map[string]float64 {
	values := map[string]float64{}
	for _, s := range samples {
		values[strings.TrimPrefix(s.Metric.String(), prefix)] = float64(s.Value)
	}
	return values
}

// meter adds a device with a point of each kind, of which the last has no reading.
func meter(t *testing.T, s *sitetest.Site) (*loopback.Device, *site.Device) {
	sim := s.Simulate(loopback.Options{})
	require.NoError(t, sim.Holding(7).Set(0, 2301, 1, 'o'<<8|'k', 2, 0xffff))
	d := s.Device("grid", s.Link("bus", sim.Address(), sitetest.Patience), 7, s.Map(
		points.Point{Name: "voltage", Unit: "V", Multiplier: points.FloatValue(0.1)},
		points.Point{Name: "relay", Type: points.Bool},
		points.Point{Name: "serial", Type: points.String, Length: 1},
		points.Point{Name: "mode", Labels: []points.Label{{Raw: points.IntValue(2), Text: "running"}}},
		points.Point{Name: "spare", Invalid: []points.Value{points.IntValue(0xffff)}},
	), 50*time.Millisecond)
	s.Await(d, poll.Good, poll.Good, poll.Good, poll.Good, poll.Invalid)
	return sim, d
}

func TestAScrapeHasTheGoodNumbersAndNoOthers(t *testing.T) {
	t.Parallel()
	s := sitetest.New(t, linux.LoopOptions{})
	_, d := meter(t, s)
	h := handlerOf(s)
	scrape := func() (all, ofPoints map[string]float64) {
		all = valuesOf(scrapeOf(t, h))
		ofPoints = maps.Clone(all)
		maps.DeleteFunc(ofPoints, func(series string, _ float64) bool { return !strings.HasPrefix(series, "point_value") })
		return all, ofPoints
	}

	all, values := scrape()
	assert.Equal(t, map[string]float64{
		`point_value{device="grid", point="voltage", units="V"}`: 230.1,
		`point_value{device="grid", point="relay", units=""}`:    1,
		`point_value{device="grid", point="mode", units=""}`:     2,
	}, values)
	assert.Subset(t, all, map[string]float64{
		`link_up{link="bus"}`:                              1,
		`device_up{device="grid"}`:                         1,
		`device_info{device="grid", link="bus", unit="7"}`: 1,
		`device_points{device="grid", quality="good"}`:     4,
		`device_points{device="grid", quality="invalid"}`:  1,
		`config_last_reload_successful`:                    1,
	})
	assert.NotContains(t, all, "mqtt_connected")
	assert.InDelta(t, s.Loaded.Unix(), all["config_last_reload_success_timestamp_seconds"], 1)
	assert.Positive(t, all[`link_load_ratio{link="bus"}`])
	assert.Positive(t, all[`unit_replies_total{link="bus", unit="7"}`])

	require.NoError(t, d.Link.Device.Close())
	s.Await(d, poll.Unreachable)
	s.ReloadErr = errors.New("line 3: unknown key")
	s.BrokerErr = func() error { return io.EOF }
	all, values = scrape()
	assert.Empty(t, values)
	assert.Subset(t, all, map[string]float64{
		`link_up{link="bus"}`:                                 0,
		`device_up{device="grid"}`:                            0,
		`device_points{device="grid", quality="unreachable"}`: 5,
		`config_last_reload_successful`:                       0,
		`mqtt_connected`:                                      0,
	})
}

func TestASiteHasEverySeriesOfAGatewayWithTheSameValue(t *testing.T) {
	t.Parallel()
	s := sitetest.New(t, linux.LoopOptions{})
	link := s.Link("bus", s.Simulate(loopback.Options{}).Address(), sitetest.Patience)
	require.NoError(t, link.Device.WaitReady(testrig.Context(t)))
	g, err := gateway.New(gateway.Options{Routes: []gateway.Route{{Device: link.Device}}})
	require.NoError(t, err)
	s.Gateways = []*site.Gateway{{Listen: "127.0.0.1:1502", Link: link, Gateway: g}}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() { _ = g.Serve(t.Context(), l) })
	client := testrig.Open(t, l.Addr().String(), linux.Options{Protocol: modbus.TCP{}, ReplyTimeout: sitetest.Patience})
	for unit := range uint8(3) {
		require.NoError(t, modbus.NewClient(client, unit+1).ReadHolding(testrig.Context(t), 0, make([]uint16, 1)))
	}
	testrig.Until(t, "the gateway is idle", func() bool { return g.Snapshot().Unanswered == 0 })

	ofSite := scrapeOf(t, handlerOf(s))
	require.Subset(t, valuesOf(ofSite), map[string]float64{
		`gateway_requests_total{gateway="127.0.0.1:1502", link="bus"}`: 3,
		`command_duration_seconds_bucket{le="+Inf", link="bus"}`:       3,
	})
	for _, sample := range ofSite {
		delete(sample.Metric, "link")
		delete(sample.Metric, "gateway")
	}
	require.Subset(t, valuesOf(ofSite), valuesOf(scrapeOf(t, Handler(Subject{g, s.Loop, link.Device, &logqueue.Log{}}))))
}

func awkwardSite(t *testing.T) *sitetest.Site {
	s := sitetest.New(t, linux.LoopOptions{})
	s.Awkward()
	return s
}

func TestAwkwardNamesStayApartInLabels(t *testing.T) {
	t.Parallel()
	changed := map[string]string{
		"\x1b[2J\r\x00": "\ufffd1b[2J\ufffd0d\ufffd00", "\xff": "\ufffdff", "\xfe": "\ufffdfe",
		"\ufffd": "\ufffdef\ufffdbf\ufffdbd", "\ufffdff": "\ufffdef\ufffdbf\ufffdbdff",
	}
	var want []string
	for _, name := range sitetest.Names {
		want = append(want, cmp.Or(changed[name], name))
	}
	got := map[model.LabelName]map[string]bool{"link": {}, "device": {}, "point": {}, "units": {}}
	for _, s := range scrapeOf(t, handlerOf(awkwardSite(t))) {
		for name, values := range got {
			if value, has := s.Metric[name]; has {
				values[string(value)] = true
			}
		}
	}
	for name, values := range got {
		assert.ElementsMatch(t, want, slices.Collect(maps.Keys(values)), name)
	}
}

func readingsOf(t *testing.T, h http.Handler, target string) (all []map[string]any) {
	w := get(h, target)
	require.Equal(t, http.StatusOK, w.Code, w.Body)
	require.Equal(t, "application/json", w.Header().Get("Content-Type"))
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &all))
	require.NotNil(t, all)
	return all
}

func TestReadingsHaveTheKeysOfPoll(t *testing.T) {
	t.Parallel()
	s := sitetest.New(t, linux.LoopOptions{})
	h := handlerOf(s)
	require.Empty(t, readingsOf(t, h, "/readings"))
	_, grid := meter(t, s)
	s.Devices = append(s.Devices, site.NewDevice("pv", grid.Link, 2))

	all := readingsOf(t, h, "/readings")
	for _, r := range all {
		at, err := time.Parse(time.RFC3339, r["time"].(string))
		require.NoError(t, err)
		require.WithinRange(t, at, s.Loaded, time.Now())
		delete(r, "time")
	}
	require.Equal(t, []map[string]any{
		{"device": "grid", "unit": 7.0, "name": "voltage", "quality": "good", "value": 230.1, "units": "V"},
		{"device": "grid", "unit": 7.0, "name": "relay", "quality": "good", "value": true},
		{"device": "grid", "unit": 7.0, "name": "serial", "quality": "good", "value": "ok"},
		{"device": "grid", "unit": 7.0, "name": "mode", "quality": "good", "value": 2.0, "label": "running"},
		{"device": "grid", "unit": 7.0, "name": "spare", "quality": "invalid"},
	}, all)

	for target, want := range map[string]string{
		"/readings?device=pv":   "503 device \"pv\": its points are not known yet\n",
		"/readings?device=roof": "404 there is no device \"roof\"\n",
		"/readings?device=":     "404 there is no device \"\"\n",
	} {
		w := get(h, target)
		assert.Equal(t, want, fmt.Sprint(w.Code, " ", w.Body))
	}
}

func TestAReadingsAdviceNamesTheSiteFilesKey(t *testing.T) {
	t.Parallel()
	s := sitetest.New(t, linux.LoopOptions{})
	h, d := handlerOf(s), s.Misconfigured("odd")
	s.Await(d, poll.Unreachable)
	testrig.Until(t, "each reading advises a key", func() bool {
		return !slices.ContainsFunc(readingsOf(t, h, "/readings"), func(r map[string]any) bool {
			return !strings.Contains(r["error"].(string), "try `any-byte-count: true`")
		})
	})
}

func TestADeviceOfAnyNameCanBeSelected(t *testing.T) {
	t.Parallel()
	h := handlerOf(awkwardSite(t))
	for _, name := range sitetest.Names {
		all := readingsOf(t, h, "/readings?device="+url.QueryEscape(name))
		require.Len(t, all, len(sitetest.Names))
		require.Equal(t, strings.ToValidUTF8(name, "\ufffd"), all[0]["device"])
	}
}

func TestASitesHealthFailsForAStuckOwnerButNotForAnAbsentMeter(t *testing.T) {
	t.Parallel()
	log := &blockingLog{}
	s := sitetest.New(t, linux.LoopOptions{Logger: slog.New(slog.NewTextHandler(log, nil))})
	sim, d := meter(t, s)
	h := handlerOf(s)
	await := func(want string) {
		testrig.Until(t, "/healthz says "+want, func() bool {
			w := get(h, "/healthz")
			return fmt.Sprint(w.Code, " ", w.Body) == want+"\n"
		})
	}
	await("200 ok")

	log.Lock()
	release := sync.OnceFunc(log.Unlock)
	defer release()
	sim.Vanish() // which the owner logs
	await("503 owner stuck")
	require.Contains(t, get(h, "/").Body.String(), "is stuck")
	release()
	testrig.Until(t, "the link is down", func() bool { return !d.Link.Device.Up() })
	await("200 ok")
}

func TestASiteIsReadOnlyAndCompressed(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(handlerOf(awkwardSite(t)))
	defer server.Close()
	for _, path := range []string{"/", "/metrics", "/readings"} {
		answer, err := server.Client().Get(server.URL + path)
		require.NoError(t, err)
		_, err = io.Copy(io.Discard, answer.Body)
		require.NoError(t, errors.Join(err, answer.Body.Close()))
		assert.Equal(t, http.StatusOK, answer.StatusCode, path)
		assert.True(t, answer.Uncompressed, "%s came without gzip", path)

		answer, err = server.Client().Post(server.URL+path, "text/plain", nil)
		require.NoError(t, err)
		require.NoError(t, answer.Body.Close())
		assert.Equal(t, http.StatusMethodNotAllowed, answer.StatusCode, path)
	}
}

func TestARequestOverTheLimitWaitsForItsTurnButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leave, answers := make(chan struct{}), make(chan int, 4)
		h := limitRequests(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-leave }), 2)
		ask := func() {
			go func() { answers <- get(h, "/").Code }()
			synctest.Wait()
		}
		start := time.Now()
		ask()
		ask()
		ask()
		require.Equal(t, http.StatusServiceUnavailable, <-answers)
		require.Equal(t, turnWait, time.Since(start))

		ask()
		close(leave)
		for range 3 {
			require.Equal(t, http.StatusOK, <-answers)
		}
	})
}
