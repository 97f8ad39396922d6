//go:build linux

package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/app/monitor"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/site"
	"github.com/devsdk/devsdk/site/web/internal/sitetest"
	"github.com/devsdk/devsdk/site/web/internal/statuspage"
)

const prefix = "devsdk_"

// lossyLog counts the lines that it has lost, as a daemon's log does.
type lossyLog struct{ slog.Handler }

func (lossyLog) Dropped() uint64 { return 3 }

var lossy = slog.New(lossyLog{slog.DiscardHandler})

// blockingLog holds up whoever logs while it is locked.
type blockingLog struct{ sync.Mutex }

func (l *blockingLog) Write(line []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return len(line), nil
}

// output hands over its view, and fails when it is told to.
type output struct {
	view chan *site.View
	fail chan error
}

func (o output) Run(ctx context.Context, v *site.View) error {
	o.view <- v
	select {
	case err := <-o.fail:
		return err
	case <-ctx.Done():
		return nil
	}
}

func addOutput(t *testing.T, s *sitetest.Site) (*site.View, output) {
	o := output{make(chan *site.View, 1), make(chan error, 1)}
	s.Outputs = append(s.Outputs, o)
	s.Reload()
	return testrig.Next(t, o.view), o
}

func handlerOf(s *sitetest.Site) http.Handler {
	return handler(s.State, statuspage.New(s.History), s.History, lossy)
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
	problems, err := promlint.New(strings.NewReader(w.Body.String())).Lint()
	require.NoError(t, err)
	require.Empty(t, problems)
	return parse(t, w.Body.String())
}

func parse(t *testing.T, text string) model.Vector {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	require.NoError(t, err)
	require.Contains(t, families, "process_resident_memory_bytes")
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
	d := s.Device("grid", s.Link("bus", sim.Address(), testrig.Patience), 7, s.Map(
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
		`log_lines_dropped_total`:                          3,
	})
	assert.NotContains(t, all, "mqtt_connected")
	assert.InDelta(t, s.State().Loaded.Unix(), all["config_last_reload_success_timestamp_seconds"], 1)
	assert.Positive(t, all[`link_load_ratio{link="bus"}`])
	assert.Positive(t, all[`unit_replies_total{link="bus", unit="7"}`])

	require.NoError(t, d.Link.Device.Close())
	s.Await(d, poll.Unreachable)
	broker, _ := addOutput(t, s)
	broker.Report(site.Condition{Err: io.EOF, Metric: "mqtt_connected", Help: "Whether the MQTT broker is connected."})
	s.RecordFailure(errors.New("line 3: unknown key"))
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
	link := s.Link("bus", s.Simulate(loopback.Options{}).Address(), testrig.Patience)
	require.NoError(t, link.Device.WaitReady(testrig.Context(t)))
	s.Gateways = []site.GatewayConfig{{Link: "bus", Listen: "127.0.0.1:0"}}
	g := s.Reload().Gateways[0]
	client := testrig.Open(t, g.Listen, linux.Options{Protocol: modbus.TCP{}, ReplyTimeout: testrig.Patience})
	for unit := range uint8(3) {
		require.NoError(t, modbus.NewClient(client, unit+1).ReadHolding(testrig.Context(t), 0, make([]uint16, 1)))
	}
	testrig.Until(t, "the gateway is idle", func() bool { return g.Gateway.Snapshot().Unanswered == 0 })

	ofSite := scrapeOf(t, handlerOf(s))
	require.Subset(t, valuesOf(ofSite), map[string]float64{
		`gateway_requests_total{gateway="` + g.Listen + `", link="bus"}`: 3,
		`command_duration_seconds_bucket{le="+Inf", link="bus"}`:         3,
	})
	for _, sample := range ofSite {
		delete(sample.Metric, "link")
		delete(sample.Metric, "gateway")
	}
	require.Subset(t, valuesOf(ofSite), valuesOf(scrapeOf(t, monitor.GatewayHandler(g.Gateway, s.State().Loop, link.Device, lossy))))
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
	h, started := handlerOf(s), s.State().Loaded
	require.Empty(t, readingsOf(t, h, "/readings"))
	_, grid := meter(t, s)
	s.Devices = append(s.Devices, site.DeviceConfig{Name: "pv", Link: grid.Link.Name, Discover: sitetest.Undiscovered{}})
	s.Reload()

	all := readingsOf(t, h, "/readings")
	for _, r := range all {
		at, err := time.Parse(time.RFC3339, r["time"].(string))
		require.NoError(t, err)
		require.WithinRange(t, at, started, time.Now())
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

// weather is a source that needs no link.
type weather struct{ err error }

func (weather) Points() []points.Point { return []points.Point{{Name: "wind", Unit: "m/s"}} }

func (w weather) Read(_ context.Context, _ []int, to *poll.Sink) error {
	if w.err == nil {
		to.Put(0, points.FloatValue(4.5))
	}
	return w.err
}

// listener is a source that has yet to hear its device.
type listener struct{}

func (listener) Points() []points.Point { return nil }

func (listener) Read(ctx context.Context, _ []int, _ *poll.Sink) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestASourceThatHasYetToFindItsPointsIsUnavailable(t *testing.T) {
	t.Parallel()
	s := sitetest.New(t, linux.LoopOptions{})
	s.Devices = []site.DeviceConfig{{Name: "grid", Poll: poll.Config{Source: listener{}}}}
	s.Reload()
	w := get(handlerOf(s), "/readings?device=grid")
	require.Equal(t, "503 device \"grid\": its points are not known yet\n", fmt.Sprint(w.Code, " ", w.Body))
}

func TestASourceWithNoLinkHasReadingsAndSeries(t *testing.T) {
	t.Parallel()
	s := sitetest.New(t, linux.LoopOptions{})
	s.Devices = []site.DeviceConfig{
		{Name: "mast", Poll: poll.Config{Source: weather{}, Every: time.Hour}},
		{Name: "buoy", Poll: poll.Config{Source: weather{errors.New("adrift")}, Every: time.Hour}},
	}
	h, devices := handlerOf(s), s.Reload().Devices
	s.Await(devices[0], poll.Good)
	s.Await(devices[1], poll.Unreachable)

	all := readingsOf(t, h, "/readings")
	for _, r := range all {
		require.Contains(t, r, "time")
		delete(r, "time")
	}
	assert.Equal(t, []map[string]any{
		{"device": "mast", "unit": 0.0, "name": "wind", "quality": "good", "value": 4.5, "units": "m/s"},
		{"device": "buoy", "unit": 0.0, "name": "wind", "quality": "unreachable", "units": "m/s", "error": "adrift"},
	}, all)
	assert.Len(t, readingsOf(t, h, "/readings?device=buoy"), 1)

	values := valuesOf(scrapeOf(t, h))
	assert.Subset(t, values, map[string]float64{
		`point_value{device="mast", point="wind", units="m/s"}`: 4.5,
		`device_info{device="mast", link="", unit="0"}`:         1,
		`device_up{device="mast"}`:                              1,
		`device_up{device="buoy"}`:                              0,
	})
	for series := range values {
		assert.NotRegexp(t, `^link_|^point_value.*buoy`, series)
	}
}

func TestAnOutputThatFailsIsShownUntilAReloadRunsItAgain(t *testing.T) {
	t.Parallel()
	s := sitetest.New(t, linux.LoopOptions{})
	h := handlerOf(s)
	page := func() string { return get(h, "/").Body.String() }
	view, o := addOutput(t, s)
	view.Report(site.Condition{Metric: "archive_open", Help: "Whether the archive is open."})
	assert.Subset(t, valuesOf(scrapeOf(t, h)), map[string]float64{"archive_open": 1})
	assert.Contains(t, page(), "No problems")

	o.fail <- errors.New("the disk is full")
	testrig.Until(t, "the page has a problem", func() bool { return strings.Contains(page(), "1 problem") })
	assert.Regexp(t, `<h3>An output has stopped\s*</h3>\s*<p>the disk is full</p>`, page())
	assert.Subset(t, valuesOf(scrapeOf(t, h)), map[string]float64{"archive_open": 0})
	assert.Equal(t, http.StatusOK, get(h, "/healthz").Code)

	s.Reload()
	testrig.Next(t, o.view)
	assert.Contains(t, page(), "No problems")
}

func TestOutputsThatShareAMetricAreWellOnlyTogether(t *testing.T) {
	t.Parallel()
	s := sitetest.New(t, linux.LoopOptions{})
	first, _ := addOutput(t, s)
	second, _ := addOutput(t, s)
	for errs, want := range map[[2]error]float64{{nil, nil}: 1, {io.EOF, nil}: 0, {nil, io.EOF}: 0, {io.EOF, io.EOF}: 0} {
		first.Report(site.Condition{Err: errs[0], Metric: "archive_open", Help: "One."})
		second.Report(site.Condition{Err: errs[1], Metric: "archive_open", Help: "Another."})
		assert.Subset(t, valuesOf(scrapeOf(t, handlerOf(s))), map[string]float64{"archive_open": want}, errs)
	}
}

func TestAConditionsHelpMayBeAnyText(t *testing.T) {
	t.Parallel()
	s := sitetest.New(t, linux.LoopOptions{})
	view, _ := addOutput(t, s)
	for _, help := range append([]string{"", " ", `ends in \`}, sitetest.Names...) {
		view.Report(site.Condition{Metric: "archive_open", Help: help})
		text := get(handlerOf(s), "/metrics").Body.String()
		assert.True(t, utf8.ValidString(text), "%q", help)
		assert.Subset(t, valuesOf(parse(t, text)), map[string]float64{"archive_open": 1}, "%q", help)
	}
}

func TestAConditionWhoseMetricIsAwkwardOrTakenIsLeftOut(t *testing.T) {
	t.Parallel()
	s := sitetest.New(t, linux.LoopOptions{})
	s.Large(2, 1)
	view, _ := addOutput(t, s)
	series := func() (all []string, names []string) {
		text := get(handlerOf(s), "/metrics").Body.String()
		require.NotContains(t, text, "An output's.")
		for _, sample := range parse(t, text) {
			all = append(all, sample.Metric.String())
			names = append(names, strings.TrimPrefix(string(sample.Metric[model.MetricNameLabel]), prefix))
		}
		slices.Sort(all)
		slices.Sort(names)
		return all, slices.Compact(names)
	}
	want, taken := series()
	require.Subset(t, taken, []string{"config_last_reload_successful", "command_duration_seconds_sum", "point_value"})
	for _, name := range slices.Concat([]string{"", "two words", "command_duration_seconds"}, sitetest.Names, taken) {
		view.Report(site.Condition{Metric: name, Help: "An output's."})
		got, _ := series()
		require.Equal(t, want, got, "%q", name)
	}
}

func TestADeviceIsUpByItsOwnPointsAndNotByFormulas(t *testing.T) {
	t.Parallel()
	s := sitetest.New(t, linux.LoopOptions{})
	s.Formulas()
	values := valuesOf(scrapeOf(t, handlerOf(s)))
	for device, want := range map[string]float64{"pv": 0, "scaled": 0, "remote": 0, "mixed": 1, "derived": 1, "house": 1} {
		assert.Equal(t, want, values[`device_up{device="`+device+`"}`], device)
	}
}
