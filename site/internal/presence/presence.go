//go:build linux

// Package presence judges from a device's readings whether the device itself answers.
//
// A formula is a poor witness. It fails when another device does, and a default or a constant
// keeps it good when its own device is gone.
package presence

import (
	"slices"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site"
)

// Presence is whether a device answers. The zero value is that of one which has not been read yet.
type Presence struct {
	Answers bool
	Failure poll.Reading // if it does not, the first that shows so; its Err is nil without one
}

// Of goes by the best witnesses among a device's readings: the points that have no formula, or
// else the formulas over nothing but its own points, or else its link. A device that has only
// formulas, and no link, is always there.
func Of(d *site.Device, readings []poll.Reading) Presence {
	if p, found := judge(readings, hasNoFormula); found || len(readings) == 0 {
		return p
	}
	own := ownFormulas(d.Map())
	if p, found := judge(readings, func(p *points.Point) bool { return own[p] }); found {
		return p
	}
	if d.Link == nil || reaches(d.Link.Device, d.Unit) {
		return Presence{Answers: true}
	}
	p, _ := judge(readings, func(*points.Point) bool { return true })
	return Presence{Failure: p.Failure}
}

// WhyNoPoints is [site.Device.Err], and also knows of a source that fails before it has found any.
func WhyNoPoints(d *site.Device) error {
	if m := d.Map(); m != nil && m.Len() == 0 {
		return d.Status().SourceErr
	}
	return d.Err()
}

func hasNoFormula(p *points.Point) bool { return p.Formula == nil }

func judge(readings []poll.Reading, isWitness func(*points.Point) bool) (p Presence, found bool) {
	for i := range readings {
		r := &readings[i]
		if !isWitness(r.Point) {
			continue
		}
		found = true
		if r.Quality != poll.Unreachable {
			p.Answers = true
		} else if p.Failure.Err == nil && !r.Time.IsZero() {
			p.Failure = *r
		}
	}
	return p, found
}

// ownFormulas returns the points whose formulas need something from the device, and nothing
// from another.
func ownFormulas(m *points.Map) map[*points.Point]bool {
	own, foreign := map[*points.Point]bool{}, map[int]bool{}
	for _, i := range m.Formulas() {
		reads := false
		for _, in := range m.Inputs(i) {
			if in.Point < 0 || foreign[in.Point] {
				foreign[i] = true
			} else if p := m.Point(in.Point); !p.NoAddress && (in.Point == i || p.Formula == nil) || own[p] {
				reads = true
			}
		}
		own[m.Point(i)] = reads && !foreign[i]
	}
	return own
}

func reaches(link *linux.Device, unit uint8) bool {
	return link.Up() && !slices.ContainsFunc(link.Snapshot().Units, func(u linux.UnitSnapshot) bool { return u.Unit == unit && u.Dead })
}
