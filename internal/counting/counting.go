// Package counting says how far a meter's total can believably rise in some time.
package counting

import (
	"math"
	"strings"
	"time"

	"github.com/devsdk/devsdk/points"
)

// Rise returns how far a total has gone from an earlier one, which is negative for a fall.
// Some meters count exports downwards from zero.
func Rise(from, to float64) float64 {
	if from < 0 || from == 0 && to < 0 {
		return from - to
	}
	return to - from
}

// Resolution returns the least by which a point's total is taken to change.
func Resolution(p *points.Point) float64 {
	if !p.Step.IsNone() {
		return p.Step.Float64()
	}
	digit := 1.0
	if !p.Multiplier.IsNone() {
		digit = math.Abs(p.Multiplier.Float64())
	}
	if p.Formula != nil { // which may multiply by anything
		return max(digit, 1)
	}
	if p.Type == points.Float32 || p.Type == points.Float64 {
		digit /= 100
	}
	return digit
}

// Pace bounds how fast a total rises. Nothing says how large the meter is, so the bound is
// generous: garbage is mostly wrong by far more.
type Pace struct {
	// Even a meter that is new, or has been idle, may step so far at once and count so much
	// in a second.
	step, rate float64

	peak float64 // the most that it has been seen to count in a second
}

// wattHours gives one Wh in each unit of energy, by the unit's prefix.
var wattHours = map[string]float64{"": 1, "k": 1e-3, "K": 1e-3, "M": 1e-6, "G": 1e-9}

// NewPace returns that of a total of which only its units and its [Resolution] are known.
func NewPace(units string, resolution float64) Pace {
	for _, energy := range []string{"wh", "vah", "varh"} {
		prefix := len(units) - len(energy)
		if prefix < 0 || !strings.EqualFold(units[prefix:], energy) {
			continue
		}
		if wh, known := wattHours[units[:prefix]]; known {
			return Pace{step: max(1000*wh, 10*resolution), rate: 100 * wh} // 1 kWh, and 360 kW
		}
	}
	return Pace{step: 1000 * resolution, rate: 10 * resolution}
}

// Saw records that the meter has truly counted so much in a second.
func (p *Pace) Saw(rate float64) { p.peak = max(p.peak, rate) }

// Allows reports whether the meter could have counted from one total to another in some time.
// The bound is the sum of what any meter may do, what one with that total may do, and what
// this one has done.
func (p *Pace) Allows(from, to float64, in time.Duration) bool {
	const week = 7 * 24 * time.Hour
	// A load stays at its highest for an hour, and at a tenth of that for ever.
	anyMeter := p.step + p.rate*(min(in, time.Hour)+in/10).Seconds()
	// It took at least a week to count the total.
	byTotal := math.Abs(from) * min(0.001+in.Seconds()/week.Seconds(), 1)
	rise := Rise(from, to)
	return rise >= 0 && rise <= anyMeter+byTotal+10*p.peak*in.Seconds()
}
