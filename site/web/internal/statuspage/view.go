//go:build linux

package statuspage

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/devsdk/devsdk/site"
)

// How many items of each list are on one page.
const (
	problemsPerPage = 10
	cardsPerPage    = 24  // of devices, of links and of gateways
	pointsPerCard   = 12  // among other devices
	pointsPerPage   = 250 // on a device's own page
)

// view is all that the template shows.
type view struct {
	Now, Loaded time.Time

	// Of the whole site, whatever the query chooses.
	Survey       *survey
	ProblemCount int
	Level        level

	Search string
	Single bool   // the page is one device's
	Device string // its name

	Problems paged[problem]
	Devices  paged[deviceCard]
	Links    paged[linkCard]
	Gateways paged[gatewayCard]
}

func newView(state *site.State, ownerStuck bool, query url.Values) *view {
	s := newSurvey(state, ownerStuck)
	v := &view{
		Now: time.Now(), Loaded: state.Loaded, Survey: s, ProblemCount: len(s.problems), Level: levelGood,
		Search: strings.TrimSpace(query.Get("q")), Single: query.Has("device"), Device: query.Get("device"),
	}
	if len(s.problems) > 0 {
		v.Level = s.problems[0].Level
	}

	devices, links := v.choose(state)
	v.Problems = pageOf(filter(s.problems, func(p problem) bool {
		return devices[p.Device] || p.Device == nil && (p.link == nil || links[p.link])
	}), problemsPerPage, query, "problems", problem.explained)
	v.Devices = pageOf(filter(state.Devices, func(d *site.Device) bool { return devices[d] }),
		cardsPerPage, query, "devices", func(d *site.Device) deviceCard { return newDeviceCard(d, v.Single, query) })
	v.Links = pageOf(filter(state.Links, func(l *site.Link) bool { return links[l] }),
		cardsPerPage, query, "links", func(l *site.Link) linkCard { return newLinkCard(l, s.polls) })
	v.Gateways = pageOf(filter(state.Gateways, func(g *site.Gateway) bool { return links[g.Link] }),
		cardsPerPage, query, "gateways", newGatewayCard)
	return v
}

// choose returns the one device that is asked for, or else the devices and links that match
// the search. A device brings its link, and a link that matches brings its devices.
func (v *view) choose(state *site.State) (map[*site.Device]bool, map[*site.Link]bool) {
	search := strings.ToLower(v.Search)
	matches := func(s string) bool { return !v.Single && strings.Contains(strings.ToLower(s), search) }
	linkMatches := func(l *site.Link) bool { return matches(l.Name) || matches(l.Address) }
	devices, links := map[*site.Device]bool{}, map[*site.Link]bool{}
	for _, l := range state.Links {
		links[l] = linkMatches(l)
	}
	for _, d := range state.Devices {
		if v.Single && d.Name == v.Device || matches(d.Name) || d.Link != nil && linkMatches(d.Link) {
			devices[d], links[d.Link] = true, true
		}
	}
	return devices, links
}

func filter[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !keep(item) })
}
