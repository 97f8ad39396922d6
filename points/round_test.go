package points_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devsdk/devsdk/points"
)

// An empty want is a refusal.
func TestNoiseIsOverlookedAndRoundingTakesTheNearestAllowedStep(t *testing.T) {
	tenth := num("0.1")
	for _, c := range []struct {
		point                 points.Point
		given, exact, nearest string
	}{
		{percent, "30.000000000000004", "30", "30"},
		{percent, "0.30000000000000004", "0.3", "0.3"},
		{percent, "100.00000000000001", "100", "100"},
		{percent, "-5.000000000000001", "-5", "-5"},
		{percent, "0.09999999999999432", "0.1", "0.1"},
		{percent, "5.551115123125783e-17", "0", "0"},
		{percent, "1e-17", "", "0"},
		{points.Point{Min: num("0")}, "-2.7755575615628914e-17", "0", "0"},
		{points.Point{Multiplier: num("1e-12")}, "1.3333333333333334e-12", "", "1e-12"},
		{percent, "30.0000000001", "", "30"},
		{percent, "30.04", "", "30"},
		{percent, "-1.26", "", "-1.3"},
		{percent, "100.04", "", ""},
		{points.Point{}, "65535.00000000001", "65535", "65535"},
		{points.Point{}, "65535.4", "", ""},
		{points.Point{Multiplier: num("1/60")}, "0.016666666666666666", "1/60", "1/60"},
		{points.Point{Multiplier: num("-0.5"), Min: num("-1.4")}, "-1.3", "", "-1"},
		{points.Point{Multiplier: tenth, Max: num("99.97")}, "99.96", "", "99.9"},
		{points.Point{Min: num("0.2"), Max: num("0.8")}, "0.4", "", ""},
		{points.Point{Invalid: []points.Value{num("7")}}, "7.2", "", "8"},
		{points.Point{Invalid: []points.Value{num("7")}}, "7", "", ""},
		{points.Point{Type: points.BCD16}, "9.6", "", "10"},
		{points.Point{Type: points.Uint64, Multiplier: num("10")}, "10000000000000001", "", "10000000000000000"},
		{points.Point{Type: points.Uint64, Max: num("1e16")}, "10000000000000001", "", ""},
		{points.Point{Type: points.Float32}, "33.333333333333336", "", "33.333332"},
		{points.Point{Type: points.Float32, Min: num("-16777219")}, "-16777219", "", "-16777218"},
		{points.Point{Type: points.Float64}, "30.000000000000004", "30.000000000000004", "30.000000000000004"},
		{points.Point{Type: points.Float64, Max: num("100")}, "100.00000000000001", "100", "100"},
	} {
		m := single(t, c.point)
		check := func(want string, encode func(int, points.Value, points.Block) (points.Write, error)) {
			w, err := encode(0, num(c.given), points.Block{})
			if want == "" {
				assert.Error(t, err, c.given)
			} else if assert.NoError(t, err, c.given) {
				assert.Equal(t, num(want), decode(m, w.Block), c.given)
			}
		}
		check(c.exact, m.Encode)
		check(c.nearest, m.EncodeNearest)
	}
}
