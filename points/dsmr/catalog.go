//go:build linux

package dsmr

import (
	"cmp"
	"errors"
	"slices"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

// maxPoints is about three times what the richest telegram gives.
const maxPoints = 256

var (
	errMissing = errors.New("the latest telegram does not have it")
	errTwice   = errors.New("the telegram has it twice")
)

// catalog is the points that a meter has shown. One that a telegram lacks stays, so that it
// shows as not good.
type catalog struct {
	points []points.Point
	index  map[string]int // by name
}

// enter returns an entry for each point, and reports whether the fields have changed the points.
func (c *catalog) enter(fields []field) (entries []poll.Entry, changed bool) {
	fields = fields[:min(len(fields), maxPoints)]
	if len(c.points)+c.countNew(fields) > maxPoints {
		*c = catalog{}
	}
	given := make(map[int]poll.Entry, len(fields))
	for _, f := range fields {
		i, known := c.index[f.name]
		if _, twice := given[i]; known && twice {
			given[i] = poll.Entry{Point: i, Err: errTwice}
			continue
		}
		if !known {
			i = c.add(f.name)
		}
		// A field that is not good may have a placeholder's form, which says nothing of its point.
		if !known || f.err == nil {
			changed = define(&c.points[i], f) || !known || changed
		}
		given[i] = poll.Entry{Point: i, Value: f.value, Err: f.err}
	}
	for i := range c.points {
		entries = append(entries, cmp.Or(given[i], poll.Entry{Point: i, Err: errMissing}))
	}
	return entries, changed
}

func (c *catalog) countNew(fields []field) (n int) {
	for _, f := range fields {
		if _, known := c.index[f.name]; !known {
			n++
		}
	}
	return n
}

func (c *catalog) add(name string) int {
	if c.index == nil {
		c.index = map[string]int{}
	}
	c.index[name] = len(c.points)
	c.points = append(c.points, points.Point{Name: name})
	return len(c.points) - 1
}

func (c *catalog) list() []points.Point { return slices.Clone(c.points) }

// define makes a point fit a field, and reports whether it had to change. A telegram that lacks
// an id does not make it another meter's.
func define(p *points.Point, f field) (changed bool) {
	var kind points.Type // any number
	if f.isText {
		kind = points.String
	}
	origin := cmp.Or(f.origin, p.Origin)
	changed = p.Type != kind || p.Unit != f.unit || p.Counter != f.isTotal || p.Origin != origin || p.Description != f.code
	p.Type, p.Unit, p.Counter, p.Origin, p.Description = kind, f.unit, f.isTotal, origin, f.code
	return changed
}
