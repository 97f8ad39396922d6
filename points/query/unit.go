package query

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/points"
)

// prefixes are the SI prefixes that instruments use, with their factors. M is left out, since
// to SCPI it is a thousandth and to everyone else a million.
var prefixes = [...]struct {
	mark   string
	factor *big.Rat
}{
	{"", big.NewRat(1, 1)}, {"p", big.NewRat(1, 1e12)}, {"n", big.NewRat(1, 1e9)}, {"u", big.NewRat(1, 1e6)}, {"m", big.NewRat(1, 1e3)},
	{"c", big.NewRat(1, 100)}, {"h", big.NewRat(100, 1)}, {"k", big.NewRat(1e3, 1)}, {"K", big.NewRat(1e3, 1)}, {"G", big.NewRat(1e9, 1)},
}

// respelling gives a unit one spelling in ASCII. A degree sign comes in UTF-8 or in Latin-1, or is left out.
var respelling = strings.NewReplacer(
	" ", "", "°", "", "\xb0", "", "deg", "", "DEG", "", "℃", "C", "\u00b5", "u", "\u03bc", "u", "\xb5", "u", "\u03a9", "ohm", "\u2126", "ohm",
	"VDC", "V", "VAC", "V", "ADC", "A", "AAC", "A", "%RH", "%",
	"OHMS", "ohm", "OHM4W", "ohm", "SECS", "s", "secs", "s",
)

func respell(unit string) string {
	return cmp.Or(respelling.Replace(strings.ReplaceAll(unit, " ", "")), unit)
}

// sameUnit overlooks letter case, except where it tells units apart: in one letter, and in the
// prefixes of mW and MW.
func sameUnit(a, b string) bool {
	if len(a) < 2 || len(b) < 2 || a[0] != b[0] && strings.ContainsAny(a[:1], "mM") {
		return a == b
	}
	return strings.EqualFold(a, b)
}

// ratio returns how many of one unit make another, or nil if they differ by more than a prefix.
func ratio(of, in string) *big.Rat {
	for _, a := range prefixes {
		for _, b := range prefixes {
			base, ok := strings.CutPrefix(of, a.mark)
			other, ok2 := strings.CutPrefix(in, b.mark)
			if ok && ok2 && base != "" && sameUnit(base, other) {
				return new(big.Rat).Quo(a.factor, b.factor)
			}
		}
	}
	return nil
}

// switchable are the units between which a button on a scale, a thermometer or a multimeter chooses.
var switchable = [...][]string{
	{"mg", "g", "kg", "t", "lb", "lbs", "oz", "ozt", "ct", "gn", "dwt", "pc", "pcs"},
	{"c", "f", "k", "cel", "far"},
	{"mv", "v", "ma", "a", "ohm", "hz", "f", "cel", "far", "db", "dbm"},
}

// isAlternative reports whether a text is a unit, or another that the same instrument may show.
func isAlternative(text, unit string) bool {
	const longest = 16
	if text == "" || len(text) > longest || unit == "" {
		return false
	}
	text, unit = respell(text), respell(unit)
	for _, units := range switchable {
		if slices.Contains(units, strings.ToLower(text)) && slices.Contains(units, strings.ToLower(unit)) {
			return true
		}
	}
	return ratio(text, unit) != nil || ratio(strings.TrimPrefix(text, "M"), strings.TrimPrefix(unit, "M")) != nil
}

// checkUnit refuses what follows a number, unless it is the unit that the point's raw value has.
func checkUnit(unit string, p *points.Point) error {
	if unit == "" {
		return nil
	}
	if p.Unit == "" {
		return fmt.Errorf("%.20q follows the number, and the point has no unit", unit)
	}
	multiplier := cmp.Or(p.Multiplier, points.IntValue(1)).Rat()
	factor := ratio(respell(unit), respell(p.Unit))
	switch {
	case factor == nil, isAC(unit) && isDC(p.Unit), isDC(unit) && isAC(p.Unit):
		return fmt.Errorf("%.20q follows the number, and the point's unit is %.20q", unit, p.Unit)
	case factor.Cmp(multiplier) == 0:
		return nil
	case factor.Cmp(prefixes[0].factor) == 0 && !isPrefixFactor(multiplier):
		return nil // the multiplier is that of a probe or a shunt
	}
	return fmt.Errorf("its unit is %.20q and the point's is %.20q, which needs a multiplier of %s, not %s", unit, p.Unit, decimal(factor), decimal(multiplier))
}

func isAC(unit string) bool { return strings.HasSuffix(unit, "AC") }
func isDC(unit string) bool { return strings.HasSuffix(unit, "DC") }

// isPrefixFactor reports whether a multiplier is a power of a thousand. It was then meant for
// replies with a prefix, and the instrument may have changed its range.
func isPrefixFactor(multiplier *big.Rat) bool {
	isPower := func(n *big.Int) bool { return strings.ReplaceAll(n.String(), "000", "") == "1" }
	return isPower(multiplier.Num()) && isPower(multiplier.Denom())
}

func decimal(r *big.Rat) string {
	v, _ := points.ParseNumber(r.String())
	return v.Exact()
}
