//go:build linux

package statuspage

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site"
	"github.com/devsdk/devsdk/site/internal/presence"
)

// level is how something is doing. It is also its class in the style sheet.
type level string

const (
	levelGood    level = "good"
	levelWarning level = "warning"
	levelBad     level = "bad"
	levelNone    level = "none"
)

type share struct{ Good, All int }

func (s *share) add(good bool) {
	s.All++
	if good {
		s.Good++
	}
}

// survey is what one pass over the whole site finds.
type survey struct {
	LinksUp, DevicesUp, PointsGood share

	problems []problem // the worst first
	polls    map[*site.Link]poll.Status
	outages  map[*site.Device]*outage // of the devices that are in one
}

func newSurvey(state *site.State, known *outages, ownerStuck bool) *survey {
	s := &survey{polls: state.Polls(), outages: map[*site.Device]*outage{}}
	if ownerStuck {
		s.problems = append(s.problems, problem{Level: levelBad, Kind: "The driver", Trouble: "is stuck",
			Lines: []string{"Nothing is being read. Restart devsdk."}})
	}
	if state.ReloadErr != nil {
		s.problems = append(s.problems, reloadProblem(state.ReloadErr))
	}
	for _, c := range state.Conditions() {
		if c.Err != nil {
			s.problems = append(s.problems, problem{Level: levelBad, Kind: cmp.Or(c.Trouble, "An output has a problem"), cause: c.Err})
		}
	}
	links := make(map[*site.Link]linkTally, len(state.Links))
	for _, l := range state.Links {
		links[l] = linkTally{up: l.Device.Up()}
	}
	ofSite := len(s.problems)
	var readings []poll.Reading
	for _, d := range state.Devices {
		readings = d.Readings(readings[:0])
		t := tallyOf(d, readings)
		o := known.note(d, &t)
		if !o.Since.IsZero() {
			s.outages[d] = new(o)
		}
		link := links[d.Link]
		link.add(o)
		links[d.Link] = link
		s.addDevice(d, t, d.Link == nil || link.up && s.polls[d.Link].LinkErr == nil)
	}
	// A link's problem needs its devices to be counted, but is listed before theirs.
	ofDevices := slices.Clone(s.problems[ofSite:])
	s.problems = s.problems[:ofSite]
	for _, l := range state.Links {
		s.addLink(l, links[l])
	}
	s.problems = append(s.problems, ofDevices...)
	rank := map[level]int{levelWarning: 1}
	slices.SortStableFunc(s.problems, func(a, b problem) int { return cmp.Compare(rank[a.Level], rank[b.Level]) })
	return s
}

func (s *survey) addLink(l *site.Link, t linkTally) {
	s.LinksUp.add(t.up)
	p := problem{Kind: "Link", Name: l.Name, link: l, Outage: t.sharedOutage()}
	switch {
	case !t.up:
		p.Level, p.Trouble = levelBad, "is down"
		p.cause = l.Device.Snapshot().LastError
		p.linkIsDown = true
		if p.cause == nil {
			p.Level, p.Trouble = levelWarning, "is not connected yet"
		}
		if t.devices > 0 {
			p.Lines = []string{count(t.devices, "device") + " on it cannot be read."}
		}
	case s.polls[l].LinkErr != nil:
		p.Level, p.Trouble, p.cause = levelBad, "does not answer", s.polls[l].LinkErr
		p.Lines = []string{count(t.devices, "device") + " on it cannot be read. Check what they share: a gateway, an adapter, the wiring or the power."}
	case s.polls[l].Load > overloaded:
		p.Level, p.Trouble = levelWarning, "cannot keep up"
		p.Lines = []string{fmt.Sprintf("Its polls ask for %s of its time, so they come later than asked; try a longer `every`, or fewer points.", percent(s.polls[l].Load))}
	default:
		return
	}
	s.problems = append(s.problems, p)
}

func (s *survey) addDevice(d *site.Device, t tally, linkWorks bool) {
	s.DevicesUp.add(t.answers())
	s.PointsGood.Good += t.good
	s.PointsGood.All += t.all
	p := problem{Kind: "Device", Name: d.Name, link: d.Link, Device: d, Outage: s.outages[d]}
	switch noPoints := presence.WhyNoPoints(d); {
	case !linkWorks:
		return // the link's problem stands for those of all its devices
	case noPoints != nil:
		p.Level, p.Trouble, p.cause = levelBad, "has no points yet", noPoints
	case t.failed == 0 && d.Map().Incomplete() != "":
		p.Level, p.Trouble, p.cause = levelWarning, "may have more points", errors.New(d.Map().Incomplete())
	case t.failed == 0:
		return
	case t.isUnreachable():
		p.Level, p.Trouble, p.cause = levelBad, "is unreachable", t.presence.Failure.Err
	case t.lacksInputs():
		p.Level, p.Trouble = levelWarning, fmt.Sprintf("has %s with a missing input", count(t.failed, "formula"))
		p.blame(&t.firstFailed)
		p.link = nil // the input may be on another, so advice about this one would mislead
	default:
		p.Level, p.Trouble = levelWarning, fmt.Sprintf("has %s that cannot be read", count(t.failed, "point"))
		p.blame(&t.firstFailed)
	}
	if p.Outage != nil && d.Link != nil {
		p.Lines = []string{"Check that it has power, and check its wiring."}
	}
	s.problems = append(s.problems, p)
}

// linkTally counts a link's devices, and their outages.
type linkTally struct {
	up                   bool
	devices, unreachable int
	latest               outage
}

func (t *linkTally) add(o outage) {
	t.devices++
	if o.Since.IsZero() {
		return
	}
	t.unreachable++
	if o.Since.After(t.latest.Since) {
		t.latest.Since = o.Since
	}
	t.latest.Answered = t.latest.Answered || o.Answered
}

// sharedOutage returns the outage of the device that went last, or nil unless all are in one.
func (t *linkTally) sharedOutage() *outage {
	if t.devices == 0 || t.unreachable < t.devices {
		return nil
	}
	return new(t.latest)
}

// tally counts a device's readings. One that is invalid is no failure: an inverter has
// many such at night.
type tally struct {
	presence presence.Presence

	all, read, good        int
	failed, failedFormulas int
	firstFailed            poll.Reading // one with no formula, if there is such
}

func tallyOf(d *site.Device, readings []poll.Reading) tally {
	t := tally{all: len(readings), presence: presence.Of(d, readings)}
	for i := range readings {
		r := &readings[i]
		if r.Quality == poll.Good {
			t.good++
		}
		if !r.Time.IsZero() {
			t.read++
		}
		if r.Err != nil && r.Quality != poll.Invalid && !r.Time.IsZero() {
			t.addFailed(r)
		}
	}
	return t
}

func (t *tally) addFailed(r *poll.Reading) {
	if t.failed == 0 || t.lacksInputs() && r.Point.Formula == nil {
		t.firstFailed = *r
	}
	t.failed++
	if r.Point.Formula != nil {
		t.failedFormulas++
	}
}

func (t *tally) answers() bool { return t.presence.Answers }

func (t *tally) isUnreachable() bool { return !t.answers() && t.presence.Failure.Err != nil }

// lacksInputs reports whether there are failures, and all are of formulas.
func (t *tally) lacksInputs() bool { return t.failed > 0 && t.failed == t.failedFormulas }
