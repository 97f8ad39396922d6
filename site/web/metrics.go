//go:build linux

package web

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/devsdk/devsdk/internal/app/monitor"
	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site"
)

func (s routes) metrics(w http.ResponseWriter, _ *http.Request) {
	state, all := s.current(), s.process.Scrape(w)
	reportSite(all, state)

	// The points are most of a scrape and only one family, so they need not be held.
	var readings []poll.Reading
	for _, d := range state.Devices {
		all.Flush()
		readings = d.Readings(readings[:0])
		reportPoints(all.About("device", d.Name), readings)
	}
	all.Flush()
}

// reportSite reports everything but the points' values.
func reportSite(s monitor.Scrape, state *site.State) {
	s.Gauge("config_last_reload_successful", "Whether the latest reload, or else the start, applied the site file.").Put(monitor.OneIf(state.ReloadErr == nil))
	s.Gauge("config_last_reload_success_timestamp_seconds", "When the running site file was applied.").PutFloat(float64(state.Loaded.UnixMilli()) / 1e3)
	well, help := map[string]bool{}, map[string]string{} // outputs of one kind share a series
	for _, c := range state.Conditions() {
		others, seen := well[c.Metric]
		well[c.Metric], help[c.Metric] = c.Err == nil && (others || !seen), c.Help
	}
	for name := range well {
		if model.LegacyValidation.IsValidMetricName(name) {
			s.Gauge(name, strings.ReplaceAll(report.Escape(help[name]), `\`, `\\`)).Put(monitor.OneIf(well[name]))
		}
	}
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
		reportQualities(device, readings)
	}
}

func reportQualities(s monitor.Scrape, readings []poll.Reading) {
	var counts [poll.Refused + 1]uint64
	for i := range readings {
		counts[readings[i].Quality]++
	}
	s.Gauge("device_up", "Whether the device has answered for any point lately.").Put(monitor.OneIf(counts[poll.Unreachable] < uint64(len(readings))))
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
