//go:build linux

package statuspage

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/devsdk/devsdk/internal/app/advice"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site"
	"github.com/devsdk/devsdk/site/internal/presence"
)

// overloaded is the load from which a link is said not to keep up. A link that is polled
// back to back stays close to 1, on either side.
const overloaded = 1.1

// badge is a word for how something is doing.
type badge struct {
	Level level
	Word  string
}

type deviceCard struct {
	*site.Device
	Badge  badge
	Period string
	Outage *outage // or nil
	Points paged[pointRow]
	More   bool   // its own page has more points
	Search string // that has chosen the points, or empty if all are shown
}

// newDeviceCard shows a page of a device's points if it is alone, and otherwise the first few.
func (v *view) newDeviceCard(d *site.Device, query url.Values) deviceCard {
	readings, now := d.Readings(nil), time.Now()
	t := tallyOf(d, readings)
	card := deviceCard{Device: d, Badge: deviceBadge(d, t), Period: period(d.Status()), Outage: v.Survey.outages[d]}
	if found := v.search.points(d, readings); len(found) > 0 {
		readings = found
		card.Search = v.Search
	}
	var lastError string
	row := func(r poll.Reading) pointRow {
		row := newPointRow(&r, now)
		row.Wanted = v.Single && row.Name == query.Get("point")
		if v.History != nil && hasChart(&r) {
			row.Chart = chartKey(d.Name, row.Name)
		}
		// The list of problems has the error of a device that does not answer at all.
		if r.Err != nil && !r.Time.IsZero() && t.answers() && r.Err.Error() != lastError {
			row.Error, lastError = advice.Keys.Describe(r.Err), r.Err.Error()
		}
		return row
	}
	switch {
	case v.Single:
		card.Points = pageOf(readings, pointsPerPage, turnToPoint(query, readings), "points", row)
	case t.answers() || card.Search != "":
		card.Points = pageOf(readings[:min(len(readings), pointsPerCard)], pointsPerCard, nil, "points", row)
	}
	card.More, card.Points.Total = !v.Single && len(card.Points.Items) < len(readings), len(readings)
	return card
}

// turnToPoint returns a query for the page that has the point which is asked for, unless it
// already asks for a page.
func turnToPoint(query url.Values, readings []poll.Reading) url.Values {
	i := slices.IndexFunc(readings, func(r poll.Reading) bool { return r.Point.Name == query.Get("point") })
	if i < 0 || query.Has("points") {
		return query
	}
	turned := maps.Clone(query)
	turned.Set("points", strconv.Itoa(1+i/pointsPerPage))
	return turned
}

func deviceBadge(d *site.Device, t tally) badge {
	switch {
	case presence.WhyNoPoints(d) != nil:
		return badge{levelBad, "no points"}
	case t.isUnreachable():
		return badge{levelBad, "unreachable"}
	case t.lacksInputs():
		return badge{levelWarning, "lacks inputs"}
	case t.failed > 0:
		return badge{levelWarning, "partly read"}
	case t.answers() && t.read > 0:
		return badge{levelGood, "good"}
	}
	return badge{levelNone, "not read yet"}
}

// period says how often a device is read, going by its shortest period.
func period(s poll.Status) string {
	if len(s.Periods) == 0 {
		return ""
	}
	switch p := s.Periods[0]; {
	case p.Asked == 0:
		return "back to back"
	case p.Real > p.Asked*3/2:
		return fmt.Sprintf("every %v (asked %v)", duration(p.Real), duration(p.Asked))
	default:
		return "every " + duration(p.Asked)
	}
}

type pointRow struct {
	Name, Value, Units, Label string
	Quality                   badge
	Age                       string
	Error                     string
	Chart                     string // its key, if it has one
	IsNumber                  bool   // so the value must stay on one line
	Wanted                    bool   // a link has led to it
}

var qualityLevels = map[poll.Quality]level{poll.Good: levelGood, poll.Invalid: levelNone, poll.Refused: levelWarning, poll.Unreachable: levelBad}

func newPointRow(r *poll.Reading, now time.Time) pointRow {
	row := pointRow{Name: r.Point.Name, Quality: badge{levelNone, "not read yet"}}
	if !r.Time.IsZero() {
		row.Quality, row.Age = badge{qualityLevels[r.Quality], r.Quality.String()}, age(now.Sub(r.Time))
	}
	if r.Quality == poll.Good {
		row.Value, row.Units, row.Label = r.Value.String(), r.Point.Unit, r.Label
		row.IsNumber = r.Value.Kind() == points.KindNumber || r.Value.Kind() == points.KindHex
	}
	return row
}

type linkCard struct {
	*site.Link
	Badge   badge
	Figures []figure
	Notes   []string
}

type figure struct{ Name, Value string }

func newLinkCard(l *site.Link, polls map[*site.Link]poll.Status) linkCard {
	s := l.Device.Snapshot()
	card := linkCard{Link: l, Badge: badge{levelBad, "down"}}
	if l.Device.Up() {
		card.Badge = badge{levelGood, "up"}
	}
	switch p, polled := polls[l]; {
	case p.LinkErr != nil && l.Device.Up():
		card.Badge = badge{levelBad, "silent"}
	case polled:
		card.Figures = append(card.Figures, figure{"load", percent(p.Load)})
	}
	card.Figures = append(card.Figures, figure{"replies", grouped(s.Completed)}, figure{"timeouts", grouped(s.TimedOut)},
		figure{"failures", grouped(s.Failed)}, figure{"reconnects", grouped(l.Device.Reconnects())})
	if s.Damaged > 0 {
		card.Figures = append(card.Figures, figure{"damaged", grouped(s.Damaged)})
	}
	if s.Latency.Count() > 0 {
		card.Figures = append(card.Figures, figure{"median reply", duration(s.Latency.Quantile(0.5))})
	}
	var dead []string
	for _, u := range s.Units {
		if u.Dead {
			dead = append(dead, strconv.Itoa(int(u.Unit)))
		}
	}
	if len(dead) > 0 {
		card.Notes = append(card.Notes, "Units that keep timing out: "+strings.Join(dead, ", "))
	}
	if s.CaughtInDoubt > 0 {
		card.Notes = append(card.Notes, "Some replies came too late to be used; try a longer `timeout`.")
	}
	if s.Forgiven > 0 {
		card.Notes = append(card.Notes, "No fence worked after a lost reply, so a very late one could pass for another; try a `fence` that the device answers.")
	}
	return card
}

type gatewayCard struct {
	*site.Gateway
	Figures []figure
}

func newGatewayCard(g *site.Gateway) gatewayCard {
	s := g.Gateway.Snapshot()
	var exceptions uint64
	for _, n := range s.Exceptions {
		exceptions += n
	}
	return gatewayCard{g, []figure{{"clients", grouped(s.Clients)}, {"requests", grouped(s.Requests)}, {"exceptions", grouped(exceptions)}}}
}
