//go:build linux

package web

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/devsdk/devsdk/internal/app/monitor"
	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site"
	"github.com/devsdk/devsdk/site/history"
	"github.com/devsdk/devsdk/site/internal/presence"
)

func (s routes) metrics(w http.ResponseWriter, _ *http.Request) {
	state, all := s.current(), s.process.Scrape(w)
	reportSite(all, state)
	if s.history != nil {
		reportHistory(all, s.history.Status())
	}

	// The points are most of a scrape and only one family, so they need not be held.
	var readings []poll.Reading
	for _, d := range state.Devices {
		all.Flush()
		readings = d.Readings(readings[:0])
		reportPoints(all.About("device", d.Name), readings)
	}
	reportConditions(all, state.Conditions())
	all.Flush()
}

// reportConditions comes last, so as to leave out a name that the site has used. Outputs
// that give the same name share a series, which is 1 while all of them are well.
func reportConditions(s monitor.Scrape, all []site.Condition) {
	for _, c := range all {
		if model.LegacyValidation.IsValidMetricName(c.Metric) && !s.Taken(c.Metric) {
			ill := slices.ContainsFunc(all, func(other site.Condition) bool { return other.Metric == c.Metric && other.Err != nil })
			s.Gauge(c.Metric, strings.ReplaceAll(report.Escape(c.Help), `\`, `\\`)).Put(monitor.OneIf(!ill))
		}
	}
}

// reportSite reports everything but the points' values and the outputs.
func reportSite(s monitor.Scrape, state *site.State) {
	s.Gauge("config_last_reload_successful", "Whether the latest reload, or else the start, applied the site file.").Put(monitor.OneIf(state.ReloadErr == nil))
	s.Gauge("config_last_reload_success_timestamp_seconds", "When the running site file was applied.").PutFloat(float64(state.Loaded.UnixMilli()) / 1e3)
	polls := state.Polls()
	for _, l := range state.Links {
		link := s.About("link", l.Name)
		link.Link(l.Device)
		link.Gauge("link_load_ratio", "The share of the link's time that its polls ask for.").PutFloat(polls[l].Load)
	}
	for _, g := range state.Gateways {
		s.About("gateway", g.Listen).About("link", g.Link.Name).Clients(g.Gateway)
	}
	var readings []poll.Reading
	for _, d := range state.Devices {
		readings = d.Readings(readings[:0])
		device, link := s.About("device", d.Name), cmp.Or(d.Link, &site.Link{})
		device.Gauge("device_info", "Where a device is. Always 1.", "link", "unit").Put(1, link.Name, strconv.Itoa(int(d.Unit)))
		device.Gauge("device_up", "Whether the device has answered for any point lately.").Put(monitor.OneIf(presence.Of(d, readings).Answers))
		reportQualities(device, readings)
	}
}

func reportHistory(s monitor.Scrape, h history.Status) {
	s.Gauge("history_size_bytes", "The size of the history's file and its write-ahead log.").Put(uint64(h.Size))
	s.Gauge("history_records_waiting", "Records in memory that are not yet in the file.").Put(uint64(h.Waiting))
	s.Counter("history_records_dropped_total", "Records that found no room in memory while the file could not be written.").Put(uint64(h.Dropped))
	for _, f := range h.Feeds {
		output := s.About("output", f.Name)
		output.Gauge("history_records_backlog", "Records that the output has yet to deliver.").Put(uint64(f.Backlog))
		output.Counter("history_records_lost_total", "Records that were gone before the output delivered them.").Put(uint64(f.Lost))
		output.Counter("history_records_refused_total", "Records that the other side has refused for good.").Put(uint64(f.Refused))
	}
}

func reportQualities(s monitor.Scrape, readings []poll.Reading) {
	var counts [poll.Refused + 1]uint64
	for i := range readings {
		counts[readings[i].Quality]++
	}
	points := s.Gauge("device_points", "The points that are polled, by quality.", "quality")
	for q, n := range counts {
		points.Put(n, poll.Quality(q).String())
	}
}

// reportPoints leaves out a point that is not good, so that Prometheus shows a gap for it.
func reportPoints(s monitor.Scrape, readings []poll.Reading) {
	values := s.Gauge("point_value", "A good reading of a number or a truth value.", "point", "units")
	for i := range readings {
		r := &readings[i]
		if value := r.Value.Float64(); r.Quality == poll.Good && !math.IsNaN(value) {
			values.PutFloat(value, r.Point.Name, r.Point.Unit)
		}
	}
}
