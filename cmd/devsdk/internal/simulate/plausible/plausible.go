// Package plausible makes up the values of a simulated device.
package plausible

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/points"
)

// Values returns values within the bounds of point i, the most plausible first. They differ from
// one point to the next, so that a value which is read from the wrong place shows.
func Values(p *points.Point, i int) []points.Value {
	return slices.DeleteFunc(candidates(p, i), func(v points.Value) bool {
		return !p.Min.IsNone() && v.Rat().Cmp(p.Min.Rat()) < 0 || !p.Max.IsNone() && v.Rat().Cmp(p.Max.Rat()) > 0
	})
}

// typical holds what a working device might measure, by unit in lower case.
var typical = map[string]float64{
	"v": 230, "vac": 230, "vdc": 52, "mv": 3300, "kv": 11, "a": 5, "aac": 5, "adc": 12, "ma": 500, "hz": 50,
	"w": 1200, "va": 1250, "var": 300, "kw": 4, "kva": 4, "kvar": 1, "wh": 123400, "kwh": 1234, "ah": 100, "mah": 50000,
	"°c": 22, "c": 22, "degc": 22, "degreescelsius": 22, "°f": 72, "k": 295, "%": 80, "rpm": 1500, "bar": 2, "hpa": 1010,
}

func candidates(p *points.Point, i int) (all []points.Value) {
	switch p.Type {
	case points.String:
		return []points.Value{points.TextValue(fit(p.Name, 2*p.Length)), points.TextValue("x")}
	case points.MAC:
		// An address that begins with 02 is administered locally, so it is no maker's.
		v, _ := p.Parse(fmt.Sprintf("02:00:00:%02x:%02x:%02x", byte(i>>16), byte(i>>8), byte(i)))
		return []points.Value{v}
	case points.Bool:
		return []points.Value{points.BoolValue(i%2 == 0), points.BoolValue(i%2 != 0)}
	}
	multiplier, offset := big.NewRat(1, 1), new(big.Rat)
	if !p.Multiplier.IsNone() {
		multiplier = p.Multiplier.Rat()
	}
	if !p.Offset.IsNone() {
		offset = p.Offset.Rat()
	}
	add := func(raw points.Value) {
		if r := raw.Rat(); r != nil {
			if v, err := points.ParseNumber(r.Add(r.Mul(r, multiplier), offset).String()); err == nil {
				all = append(all, v)
			}
		}
	}
	near := func(value float64, round func(float64) float64) {
		m, _ := multiplier.Float64()
		o, _ := offset.Float64()
		if p.Type == points.Float32 || p.Type == points.Float64 {
			add(points.FloatValue(round((value-o)/m*100) / 100))
		}
		add(points.FloatValue(round((value - o) / m)))
	}
	for _, l := range p.Labels[:min(8, len(p.Labels))] {
		add(l.Raw)
	}
	if value, ok := typical[strings.ToLower(strings.ReplaceAll(p.Unit, " ", ""))]; ok {
		near(value*(1+float64(i%11-5)/500), math.Round)
	}
	least, most := p.Min.Float64(), p.Max.Float64()
	if p.Max.IsNone() || p.Min.IsNone() || most-least > 1000 {
		add(points.IntValue(int64(10 + i%90)))
	}
	near((least+most)/2, math.Round)
	for _, bound := range []float64{least, most} {
		if !math.IsNaN(bound) {
			near(bound, math.Ceil)
			near(bound, math.Floor)
		}
	}
	for _, raw := range []int64{1, 0, 2, -1} {
		add(points.IntValue(raw))
	}
	return all
}

// fit returns as much of a text as fits in some bytes, with no character cut in two.
func fit(s string, size int) string {
	return strings.TrimSpace(strings.ToValidUTF8(s[:min(size, len(s))], ""))
}
