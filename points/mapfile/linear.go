package mapfile

import (
	"cmp"
	"math/big"
	"strings"

	"github.com/devsdk/devsdk/points"
)

// linear is a formula that comes to raw × times × 10^(the value of factor) + plus. A point can do
// that without a formula, and can then be written.
type linear struct {
	times, plus *big.Rat
	factor      piece // the zero piece if there is none
}

// parseLinear reads "x / 10 - 40", "scale(0.1)" or "x * Math.pow(10, sf['40075'])".
//
// It works the formula out at a few values. With only + - * / and n uses of x, the formula is a
// ratio of polynomials of degree n at most, so it is a line if n+2 of its values are on one.
func parseLinear(cell string) (linear, bool) {
	const longest = 200
	if len(cell) > longest {
		return linear{}, false
	}
	d, err := translate(cell, func(string) bool { return false })
	if err != nil {
		return linear{}, false
	}
	var l linear
	uses := 0
	for i, p := range d {
		switch {
		case p.kind == ownPiece && !d[:i].endsInPowerOfTen():
			d[i].text = "{x}"
			uses++
		case (p.kind == rowPiece || p.kind == namePiece) && l.factor.text == "" && d[:i].endsInPowerOfTen():
			l.factor = p
			d[i].text = "{factor}"
		case p.kind == numberPiece, p.kind == signPiece && strings.Trim(p.text, operators+"(), ") == "":
		case p.text == "pow(" && strings.HasPrefix(squeeze(d[i:].String()), "pow(10,"):
		default:
			return linear{}, false
		}
	}
	text := d.String()
	f, err := points.ParseFormula(text, nil)
	if err != nil || uses == 0 {
		return linear{}, false
	}
	s := sampler{point: points.Point{Formula: f}}
	s.factorFirst = l.factor.text != "" && strings.Index(text, "{factor}") < strings.Index(text, "{x}")
	ok := l.fit(&s, uses+2)
	return l, ok
}

// fit takes times and plus from two values of a formula, and reports whether the others agree.
func (l *linear) fit(s *sampler, samples int) bool {
	atZero, atOne := s.at(0, 0), s.at(1, 0)
	if atZero == nil || atOne == nil || atZero.Cmp(atOne) == 0 {
		return false
	}
	l.plus, l.times = atZero, atOne.Sub(atOne, atZero)
	scales := []int64{1}
	if l.factor.text != "" {
		scales = []int64{1, 10, 100}
	}
	for power, scale := range scales {
		for x := range int64(samples) {
			want := new(big.Rat).Mul(l.times, big.NewRat(x*scale, 1))
			if got := s.at(x, int64(power)); got == nil || got.Cmp(want.Add(want, l.plus)) != 0 {
				return false
			}
		}
	}
	return true
}

// sampler works out a formula whose inputs are a raw value and perhaps a scale factor.
type sampler struct {
	evaluator   points.Evaluator
	point       points.Point
	factorFirst bool // the inputs are in the order of their first use
}

// at returns nil where the formula has no value.
func (s *sampler) at(raw, factor int64) *big.Rat {
	if s.factorFirst {
		raw, factor = factor, raw
	}
	return s.evaluator.Evaluate(&s.point, []points.Value{points.IntValue(raw), points.IntValue(factor)}).Value.Rat()
}

// linearIn is parseLinear for a cell of the row. A parameter stays in a formula, so that the
// canonical form does not fix its value.
func (r *row) linearIn(cell string) (linear, bool) {
	l, ok := parseLinear(cell)
	return l, ok && (l.factor.kind != namePiece || r.targets[nameTarget+l.factor.target] > 0 && !r.isParam(l.factor.target))
}

func (r *row) applyLinear(l linear) error {
	times, err := valueOf(l.times)
	plus, err2 := valueOf(l.plus)
	if err != nil || err2 != nil {
		return cmp.Or(err, err2)
	}
	switch l.factor.kind {
	case namePiece:
		r.factor.row = r.targets[nameTarget+l.factor.target]
	case rowPiece:
		r.factor.row, err = r.rowAt(l.factor.target)
	}
	return cmp.Or(err, r.multiplyBy(times), r.add(plus))
}
