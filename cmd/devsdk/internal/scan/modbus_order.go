//go:build linux

package scan

import (
	"slices"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/scan/internal/sweep"
)

// Units, line settings and probes each fall into tiers, the likeliest in tier 0. A combination
// is tried in the round whose number is the sum of its tiers. So one unlikely choice among likely
// ones comes before three that are all a little unlikely.
//
// These are the places in each list at which a tier ends.
var (
	unitTiers    = []int{1, 5, 23}
	settingTiers = []int{4, 12}
	probeTiers   = []int{1, 3, 7}
)

// tailTier is that of the remaining units, which follow the likely ones at every setting.
var tailTier = len(unitTiers) + len(settingTiers)

// probe is a read that a unit is asked for.
type probe struct {
	sweep.Area
	request []byte
}

// pass asks some units for one probe.
type pass struct {
	probe probe
	units []uint8
	tier  int // the sum of the probe's and the units'

	// patient says to wait for late replies at the end.
	patient bool
}

// roundAt returns the round in which the pass is made at a setting, by that one's place.
func (p pass) roundAt(setting int) int { return p.tier + tierOf(setting, settingTiers) }

func tierOf(place int, ends []int) int {
	tier, _ := slices.BinarySearch(ends, place+1)
	return tier
}

// planPasses takes its lists with the likeliest first.
//
// Only the pass over all units is patient, which keeps the others quick. A slow unit may be
// missed in those, so each pass begins with the units of the one before, and their late replies
// come while it asks the rest.
func planPasses(units []uint8, probes []probe) (passes []pass) {
	for i, p := range probes {
		base := tierOf(i, probeTiers)
		for tier, end := range unitTiers {
			passes = append(passes, pass{probe: p, units: units[:min(end, len(units))], tier: base + tier})
			if end >= len(units) {
				break
			}
		}
		passes = append(passes, pass{probe: p, units: units, tier: base + tailTier, patient: true})
	}
	return passes
}

func lastRound(passes []pass, settings int) (last int) {
	for _, p := range passes {
		last = max(last, p.roundAt(settings-1))
	}
	return last
}

// likeliestFirst sorts units by likelyUnits. The others keep their order.
func likeliestFirst(units []uint8) []uint8 {
	return slices.SortedStableFunc(slices.Values(units), func(a, b uint8) int { return rank(likelyUnits, a) - rank(likelyUnits, b) })
}
