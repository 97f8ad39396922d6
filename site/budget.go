//go:build linux

package site

import (
	"cmp"
	"math"
	"time"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

const (
	// largeSiteBudget is the loop's latency budget for a site that starts largeSite polls a
	// second or more. A smaller one has too few replies to gather, and little CPU to save.
	largeSiteBudget = 2 * time.Millisecond
	largeSite       = 2000

	// busyLink is the most reads a second on a link that can afford the budget. A link is
	// idle while its reply waits, and at this rate for up to a twentieth of the time.
	busyLink = 25
)

// latencyBudget returns the budget that suits the running parts. The loop has one for all
// its links, so a single link that may have no time to spare rules it out: a busy one, a
// serial line, or one that a gateway shares.
func (p *parts) latencyBudget() time.Duration {
	if len(p.gateways) > 0 {
		return 0
	}
	var total float64
	onLink := map[*Link]float64{}
	for _, d := range p.devices {
		if d.Link == nil { // the loop has no part in its polls
			continue
		}
		total += pollsPerSecond(&d.config.Poll)
		onLink[d.Link] += readsPerSecond(&d.config.Poll)
		if onLink[d.Link] > busyLink || d.Link.Device.Medium().Baud > 0 {
			return 0
		}
	}
	if total < largeSite {
		return 0
	}
	return largeSiteBudget
}

// pollsPerSecond goes by the shortest period that a device or a point of its map is given.
func pollsPerSecond(c *poll.Config) float64 {
	if c.Every == poll.BackToBack {
		return math.Inf(1)
	}
	shortest := cmp.Or(c.Every, time.Second)
	if c.Map != nil {
		for _, point := range c.Map.All() {
			if point.Every > 0 {
				shortest = min(shortest, point.Every)
			}
		}
	}
	return float64(time.Second) / float64(shortest)
}

// readsPerSecond goes by the plan for a device that has only its stated limits. Without a
// map, a poll counts as one read.
func readsPerSecond(c *poll.Config) (rate float64) {
	if c.Map == nil || c.Every == poll.BackToBack {
		return pollsPerSecond(c)
	}
	all := make([]int, c.Map.Len())
	for i := range all {
		all[i] = i
	}
	limits := cmp.Or(c.Limits, &points.Limits{MaxGap: points.AnyGap})
	for _, read := range points.NewPlanner(c.Map, points.NetworkCost(time.Millisecond), *limits).Plan(all) {
		shortest := time.Duration(math.MaxInt64)
		for _, i := range read.Points {
			shortest = min(shortest, cmp.Or(c.Map.Point(i).Every, c.Every, time.Second))
		}
		rate += float64(time.Second) / float64(shortest)
	}
	return rate
}
