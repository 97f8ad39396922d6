//go:build linux

package site

import (
	"maps"
	"slices"
	"time"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points/poll"
)

// State is what a site consists of at one moment, in the order of its configuration. It never
// changes: a reload makes another, which has the same pointers for all that was kept.
type State struct {
	Loop     *linux.Loop // which all links share
	Links    []*Link
	Devices  []*Device
	Gateways []*Gateway

	// Loaded is when the running configuration was applied.
	Loaded time.Time

	// ReloadErr is why the latest reload failed, or nil. It may have several lines.
	ReloadErr error

	outputs []*View
}

// Conditions returns those of the devices that have [Rules] or an unlock, and the latest that
// each output has reported.
func (s *State) Conditions() (all []Condition) {
	all = s.setPointConditions()
	for _, v := range s.outputs {
		if c := v.condition.Load(); c != nil {
			all = append(all, *c...)
		}
	}
	return all
}

// setPointConditions has an entry for each problem, or one for the gauge if there is none.
func (s *State) setPointConditions() (all []Condition) {
	gauge := Condition{Metric: "set_points_ok", Help: "Whether each point that is due its fallback has it, and all rules for set-points fit their points."}
	add := func(trouble string, err error) {
		if err != nil {
			all = append(all, Condition{Err: err, Trouble: trouble, Metric: gauge.Metric, Help: gauge.Help})
		}
	}
	var anyRules bool
	for _, d := range s.Devices {
		if !d.config.hasRules() {
			continue
		}
		anyRules = true
		add("Some set-points cannot be taken", d.current().misfit)
		for _, name := range slices.Sorted(maps.Keys(d.leases)) {
			add("A point does not have its fallback", d.leases[name].err())
		}
	}
	if anyRules && len(all) == 0 {
		return []Condition{gauge}
	}
	return all
}

// Polls returns the status of one device on each link, for what it says of the link: its
// Load and its LinkErr. A link on which nothing is polled is left out.
func (s *State) Polls() map[*Link]poll.Status {
	polls := make(map[*Link]poll.Status, len(s.Links))
	for _, d := range s.Devices {
		// Status visits every device on the link, so it is called once for each link.
		if _, known := polls[d.Link]; !known && d.Link != nil && d.Err() == nil {
			polls[d.Link] = d.Status()
		}
	}
	return polls
}
