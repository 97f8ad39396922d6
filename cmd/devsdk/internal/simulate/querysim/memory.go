//go:build linux

package querysim

import (
	"slices"
	"strings"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/simulate/plausible"
	"github.com/devsdk/devsdk/points"
)

// memory is the values of a device, as it spells them.
type memory struct {
	m       *points.Map
	replies map[string][]string // the fields of each, by its query
}

func newMemory(m *points.Map) *memory {
	d := &memory{m, map[string][]string{}}
	// Whole replies go first, so that the points for their fields overwrite them.
	for _, whole := range []bool{true, false} {
		for i, p := range m.All() {
			if p.Query != "" && (p.Field == 0) == whole {
				d.store(p, firstValue(m, i))
			}
		}
	}
	return d
}

// firstValue returns the raw value that a point starts with.
func firstValue(m *points.Map, i int) points.Value {
	p := m.Point(i)
	switch {
	case p.Type == points.String && len(p.Labels) > 0:
		return p.Labels[0].Raw
	case p.Type == points.String:
		return points.TextValue(p.Name)
	}
	for _, v := range plausible.Values(p, i) {
		raw, _ := p.Unscale(v)
		if held, _, _ := p.Accept(raw); !held.IsNone() {
			return raw
		}
	}
	return points.IntValue(0)
}

func (d *memory) store(p *points.Point, raw points.Value) {
	if p.Query == "" {
		return
	}
	query, at := strings.TrimSpace(p.Query), max(p.Field, 1)-1
	fields := d.replies[query]
	fields = append(fields, slices.Repeat([]string{"0"}, max(0, at+1-len(fields)))...)
	switch {
	case p.Type == points.String:
		fields[at] = `"` + strings.ReplaceAll(raw.String(), `"`, `""`) + `"`
	case p.Type == points.Bool && raw.Bool():
		fields[at] = "1"
	case p.Type == points.Bool:
		fields[at] = "0"
	default:
		fields[at] = raw.String()
	}
	d.replies[query] = fields
}

// answer returns the fields of the reply to a query, or nil if the map has no such query.
func (d *memory) answer(query string) []string { return d.replies[query] }

// set acts on a command. It reports whether that sets some point, and whether the point took the value.
func (d *memory) set(command string) (known, taken bool) {
	var point *points.Point
	var text string
	for _, p := range d.m.All() {
		before, after, settable := strings.Cut(strings.TrimSpace(p.Set), points.Placeholder)
		rest, begins := strings.CutPrefix(command, before)
		value, ends := strings.CutSuffix(rest, after)
		// Of "V{}" and "VMAX{}", the one that leaves the shorter value is meant.
		if settable && begins && ends && (point == nil || len(value) < len(text)) {
			point, text = p, value
		}
	}
	if point == nil {
		return false, false
	}
	raw := parse(point, text)
	v, _, _ := point.Accept(raw)
	if point.CheckWrite(v) != nil {
		return true, false
	}
	d.store(point, raw)
	return true, true
}

// parse returns no value for a text that is none of the point's.
func parse(p *points.Point, text string) (raw points.Value) {
	if p.Type == points.String || p.Type == points.Bool {
		raw, _ = p.Parse(text)
	} else {
		raw, _ = points.ParseNumber(text)
	}
	return raw
}
