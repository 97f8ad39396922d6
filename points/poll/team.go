//go:build linux

package poll

import (
	"slices"

	"github.com/devsdk/devsdk/points"
)

// team is some formulas whose inputs from any other device must be of one moment. A row such as
// {meter/hi} * 65536 may hold a part of a number, which only a later row completes.
//
// Teams are merged as the sets of a union-find are.
type team struct {
	joining  points.Joining // the most delicate of its formulas'
	mergedTo *team          // or nil
}

// teamsOf returns one for each formula that needs another device, however indirectly. It is given
// them each after those that it needs.
func teamsOf(all []*formula) map[*formula]*team {
	teams := map[*formula]*team{}
	tied := map[*formula]bool{} // its inputs are in its team
	for _, f := range all {
		foreign := 0
		for k := range f.inputs {
			if in := &f.inputs[k]; !in.isLocal() || teams[in.formula] != nil {
				foreign++
			}
		}
		if foreign > 0 {
			teams[f] = &team{}
		}
		if foreign > 1 && f.joining != points.JoinsNothing {
			teams[f].joining = f.joining
			tied[f] = true
		}
	}
	for _, f := range slices.Backward(all) {
		for k := range f.inputs {
			if other := f.inputs[k].formula; tied[f] && teams[other] != nil {
				teams[f].merge(teams[other])
				tied[other] = true
			}
		}
	}
	return teams
}

// whole returns the team that t has become a part of, and shortens the way to it.
func (t *team) whole() *team {
	if t.mergedTo == nil {
		return t
	}
	t.mergedTo = t.mergedTo.whole()
	return t.mergedTo
}

func (t *team) merge(other *team) {
	kept, merged := t.whole(), other.whole()
	if kept != merged {
		kept.joining = max(kept.joining, merged.joining)
		merged.mergedTo = kept
	}
}
