//go:build linux

package statuspage

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site"
	"github.com/devsdk/devsdk/site/web/internal/course"
)

const (
	smallColumns = 40
	largeColumns = 150

	maxChartsPerRequest = 25
	maxLabelsPerChart   = 64

	week = 7 * 24 * time.Hour
)

// largeSpans are those that page.html offers.
var largeSpans = map[string]time.Duration{"10m": 10 * time.Minute, "1h": time.Hour, "1d": 24 * time.Hour, "7d": week}

// chart is what the page's script draws.
type chart struct {
	course.Course
	Units  string       `json:"units"`
	Labels []chartLabel `json:"labels,omitempty"` // if it has any, its values are states
}

type chartLabel struct {
	Value float64 `json:"value"`
	Text  string  `json:"text"`
}

// ServeCharts answers the page's script with a chart for each point of the query's device. They
// are small ones unless the query has a span. It needs a history.
func (p *Page) ServeCharts(w http.ResponseWriter, r *http.Request, state *site.State) {
	query := r.URL.Query()
	span, isLarge := largeSpans[query.Get("span")]
	if isLarge != query.Has("span") || len(query["point"]) > maxChartsPerRequest {
		http.Error(w, "there is no such span, or there are too many points", http.StatusBadRequest)
		return
	}
	device := query.Get("device")
	var readings []poll.Reading
	if i := slices.IndexFunc(state.Devices, func(d *site.Device) bool { return d.Name == device }); i >= 0 {
		readings = state.Devices[i].Readings(nil)
	}
	var queries []course.Query
	for _, name := range query["point"] {
		i := slices.IndexFunc(readings, func(r poll.Reading) bool { return r.Point.Name == name })
		if i < 0 {
			http.Error(w, fmt.Sprintf("there is no point %.80q of a device %.80q", name, device), http.StatusNotFound)
			return
		}
		q := course.Query{Point: name, Units: readings[i].Point.Unit, Index: i, Span: span, Columns: largeColumns}
		if !isLarge {
			q.Span, q.Columns = smallSpan(readings[i].Period, p.history.Config().Every), smallColumns
		}
		queries = append(queries, q)
	}
	courses, err := p.courses.Read(r.Context(), device, queries)
	if err != nil {
		http.Error(w, "the history cannot be read: "+report.Escape(err.Error()), http.StatusServiceUnavailable)
		return
	}
	charts := make([]chart, len(courses))
	for i, q := range queries {
		charts[i] = chart{courses[i], report.Escape(q.Units), labelsOf(readings[q.Index].Point)}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(charts) // which fails only if the browser has gone
}

// smallSpan has a reading for each column. A slow point gets as few as twelve, since all its
// device's records must be read to find them.
func smallSpan(period, recordEvery time.Duration) time.Duration {
	step := min(max(period, recordEvery, time.Second), week)
	return min(smallColumns*step, max(12*step, time.Hour), week)
}

// labelsOf returns the names of a point's values, which the history does not keep.
func labelsOf(p *points.Point) []chartLabel {
	var labels []chartLabel
	named := p.Labels[:min(len(p.Labels), maxLabelsPerChart)]
	if p.Formula != nil && !p.NoAddress {
		named = nil // they name what its registers hold, and the chart has the formula's results
	}
	for _, l := range named {
		value := l.Raw
		if p.Type != points.Bool {
			value, _, _ = p.Accept(l.Raw) // which gives no value if it fails
		}
		if isDrawn(value.Kind()) {
			labels = append(labels, chartLabel{value.Float64(), report.Escape(l.Text)})
		}
	}
	if labels == nil && p.Type == points.Bool {
		return []chartLabel{{0, "false"}, {1, "true"}}
	}
	return labels
}

func isDrawn(k points.Kind) bool { return k == points.KindNumber || k == points.KindBool }

// hasChart goes by the point's type while it has no value, since its past may have some.
func hasChart(r *poll.Reading) bool {
	if r.Quality == poll.Good {
		return isDrawn(r.Value.Kind())
	}
	return r.Point.Type != points.String && r.Point.Type != points.MAC && r.Point.Type != points.Hex
}

// chartKey names a point to the script. It is encoded here, since a name need not be UTF-8.
func chartKey(device, point string) string {
	return url.Values{"device": {device}, "point": {point}}.Encode()
}
