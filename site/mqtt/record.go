//go:build linux

package mqtt

import (
	"iter"
	"slices"
	"time"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site"
	"github.com/devsdk/devsdk/site/internal/presence"
)

// view is a device's points and readings at one moment. Its map may be replaced at any time.
type view struct {
	time      time.Time
	device    *site.Device   // nil if there is none of the name
	points    *points.Map    // nil while they are not known
	readings  []poll.Reading // that have a topic
	available bool           // the device answers; one that has no points yet does not
}

// look fills the view, and reuses its memory.
func (v *view) look(d *site.Device, withPoints bool) {
	*v = view{time: time.Now(), device: d, readings: v.readings[:0]}
	for d != nil {
		v.points = d.Map()
		v.readings = d.Readings(v.readings[:0])
		if d.Map() == v.points {
			break
		}
	}
	v.available = d != nil && presence.Of(d, v.readings).Answers
	if !withPoints {
		v.readings = v.readings[:0]
	}
}

// settable reports whether a set-point may write one of the device's points.
func (v *view) settable(p *points.Point) bool {
	return p.Access.Writable() && v.device.Writable(p.Name)
}

func (v *view) anySettable() bool {
	if v.points == nil {
		return false
	}
	for _, p := range v.points.All() {
		if v.settable(p) {
			return true
		}
	}
	return false
}

// record is what has been published under one device's name.
type record struct {
	device   *site.Device // nil once it has been removed
	points   *points.Map  // nil while they are not known
	readings []published  // in the order of [site.Device.Readings]
	remapped bool         // the device has had other points since it started
	settable bool         // it has a point that a set-point may write

	deadbands []*deadband // for each reading, or nil if the site has none

	configs []string // its topics for Home Assistant
	factors factors  // with which they were made

	availability string
	repeat       bool // the broker may lack any of it

	leftovers map[string]leftover // by topic
	settled   bool                // those that remain are to stay as they are
}

// published is the part of a reading whose change is worth a message.
type published struct {
	point   *points.Point
	value   points.Value
	label   string
	quality poll.Quality
	read    bool // there has been an attempt to read it
}

// withinDeadband reports whether a reading differs from its last message only by a step that is too small.
func (r *record) withinDeadband(i int, now published) bool {
	if r.deadbands == nil || r.deadbands[i] == nil {
		return false
	}
	before := r.readings[i]
	return now.quality == before.quality && now.label == before.label && r.deadbands[i].hides(before.value, now.value)
}

// describes reports whether the record is about the points in a view.
func (r *record) describes(v *view) bool {
	samePoint := func(sent published, now poll.Reading) bool { return sent.point == now.Point }
	return r.device == v.device && r.points == v.points && slices.EqualFunc(r.readings, v.readings, samePoint)
}

// mayRegainPoints reports whether a point that the device lacks now may come back, as when a
// SunSpec inverter sleeps, is still starting, or leaves a model out at night, or when a source
// has yet to find its points.
func (r *record) mayRegainPoints() bool {
	return r.device != nil && (len(r.readings) == 0 || r.points.Incomplete() != "" || r.remapped)
}

// replace makes the record that of another device, or of other points. All that it had
// becomes a leftover of the site's, until it is seen to be still in use.
func (r *record) replace(v *view, t topics, h *discovery, bands deadbands, siteID string) {
	for l := range r.topics(t) {
		l.site, l.own = siteID, true
		r.leftovers[l.topic] = l
	}
	remapped := r.device == v.device && (r.remapped || len(r.readings) > 0)
	*r = record{
		device: v.device, points: v.points, remapped: remapped, readings: make([]published, len(v.readings)),
		factors: h.factorsOf(v), repeat: true, leftovers: r.leftovers,
		settable: v.anySettable(), deadbands: bands.ofReadings(v),
	}
	for i := range v.readings {
		r.readings[i].point = v.readings[i].Point
	}
	for e := range h.exposed(v) {
		r.configs = append(r.configs, h.topic(e))
	}
}

// topics yields each retained topic of the device, as the leftover that it would be.
func (r *record) topics(t topics) iter.Seq[leftover] {
	return func(yield func(leftover) bool) {
		if r.device == nil || !yield(leftover{kind: kindAvailability, topic: t.availability(r.device.Name), current: true}) {
			return
		}
		for _, topic := range r.configs {
			if !yield(leftover{kind: kindConfig, topic: topic}) {
				return
			}
		}
		for _, sent := range r.readings {
			head := readingHead{Unit: r.device.Unit, Name: sent.point.Name, Units: sent.point.Unit}
			if !yield(leftover{kind: kindReading, topic: t.reading(r.device.Name, head.Name), current: true, reading: head}) {
				return
			}
		}
	}
}
