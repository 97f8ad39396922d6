//go:build linux

package mqtt

import (
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

const (
	widestRange = 1e10  // in both directions, since Home Assistant's default ends at 100
	finestStep  = 0.001 // Home Assistant allows no finer one
)

type numberBox struct {
	Min  float64 `json:"min"`
	Max  float64 `json:"max"`
	Step float64 `json:"step"`
	Mode string  `json:"mode"`
}

// describeNumber always gives a range. The write itself is checked against what the point can hold.
func (c *entity) describeNumber(p *points.Point, f factors) {
	b := &numberBox{Min: -widestRange, Max: widestRange, Step: step(p, f), Mode: "box"}
	if !p.Min.IsNone() {
		b.Min = p.Min.Float64()
	}
	if !p.Max.IsNone() {
		b.Max = p.Max.Float64()
	}
	c.numberBox = b
	c.Unit = spellUnit(p.Unit)
	// Home Assistant ignores a value outside the range and goes on showing the one before,
	// so such a value is rendered as unknown.
	c.ValueTemplate = fmt.Sprintf("{%% set n = value_json.get('value') %%}{{ n if n is number and %v <= n <= %v else None }}", b.Min, b.Max)
}

// step returns the distance between two values of a point, or the finest if that is not known.
func step(p *points.Point, f factors) float64 {
	if p.Type == points.Float16 || p.Type == points.Float32 || p.Type == points.Float64 {
		return finestStep
	}
	exact := big.NewRat(1, 1)
	if p.ScaleFactor != "" {
		power, known := f.powerFor(p)
		if !known {
			return finestStep
		}
		exact.SetString(fmt.Sprint("1e", power))
	}
	if !p.Multiplier.IsNone() {
		exact.Mul(exact, p.Multiplier.Rat())
	}
	nearest, _ := exact.Float64()
	return max(math.Abs(nearest), finestStep)
}

// followsFactor reports whether an entity's config depends on a reading.
func (e exposure) followsFactor() bool { return e.component() == number && e.point.ScaleFactor != "" }

// factors are the scale factors that a device's steps follow, by [points.Point.ScaleFactor].
// Only those that are polled are there.
type factors map[string]*factor

type factor struct {
	reading int          // its index among the device's readings
	last    points.Value // its last good value, which outlasts an outage
}

func (h *discovery) factorsOf(v *view) (f factors) {
	for e := range h.exposed(v) {
		if !e.followsFactor() {
			continue
		}
		index, _ := v.points.Index(e.point.ScaleFactor) // a map has each that it names
		isFactor := func(r poll.Reading) bool { return r.Point == v.points.Point(index) }
		if i := slices.IndexFunc(v.readings, isFactor); i >= 0 {
			if f == nil {
				f = factors{}
			}
			f[e.point.ScaleFactor] = &factor{reading: i}
		}
	}
	return f
}

// update takes the values from a view of the same points, and reports whether any is new.
func (f factors) update(v *view) (changed bool) {
	for _, one := range f {
		if now := v.readings[one.reading].Value; !now.IsNone() && now != one.last {
			one.last = now
			changed = true
		}
	}
	return changed
}

func (f factors) powerFor(p *points.Point) (power int64, known bool) {
	const largest = 10 // in both directions; with any other, the point has no value
	if one := f[p.ScaleFactor]; one != nil {
		power, known = one.last.Int64()
	}
	return power, known && -largest <= power && power <= largest
}
