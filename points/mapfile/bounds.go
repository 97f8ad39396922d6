package mapfile

import (
	"cmp"
	"fmt"
	"math"
	"math/big"

	"github.com/devsdk/devsdk/points"
)

// This file turns a row's limits into the point's bounds.

// applyLimits sets the point's min and max.
func (r *row) applyLimits() error {
	p, b := &r.point, r.limits
	switch {
	case b.text == "":
	case r.place.isCanonical && b.from == "" && !b.unclear:
		p.Min, p.Max = b.least, b.most
	case b.least == zero && b.most == zero && !b.unclear: // how many lists say that there are none
	case b.unclear, r.pair != nil, p.Type == points.String, b.runsBackwards():
		r.leaveLimits()
	case r.isScaled():
		return r.scaleLimits()
	case !isFloat(p.Type) && b.hasFraction():
		return fmt.Errorf("a whole number cannot have the %s, so a factor may be missing", quote(b.text))
	case r.get(typeField) == "" && p.Type == points.Uint16 && ratOr(b.most, 0).Cmp(big.NewRat(1<<16, 1)) > 0:
		return fmt.Errorf("the %s does not fit a uint16, so the row needs a type", quote(b.text))
	default:
		p.Min, p.Max = b.least, b.most
	}
	return nil
}

func (b limits) runsBackwards() bool {
	return !b.least.IsNone() && !b.most.IsNone() && b.least.Rat().Cmp(b.most.Rat()) > 0
}

func (b limits) hasFraction() bool { return !ratOr(b.least, 0).IsInt() || !ratOr(b.most, 0).IsInt() }

func (r *row) isScaled() bool {
	return !r.point.Multiplier.IsNone() || !r.point.Offset.IsNone() || r.scaleVaries()
}

// scaleVaries reports whether more than a fixed factor and offset lie between a raw value and the point's.
func (r *row) scaleVaries() bool { return r.factor.row != 0 || r.formula != nil }

func (r *row) leaveLimits() {
	r.describe(r.limits.text)
	if r.point.Access.Writable() {
		r.note(unusedBounds)
	}
}

// scaleLimits applies the bounds of a scaled point, which some makers give raw and others not.
func (r *row) scaleLimits() error {
	p, b, given := &r.point, r.limits, r.options.Bounds
	least, err := r.scaled(b.least)
	most, err2 := r.scaled(b.most)
	if ratOr(p.Multiplier, 1).Sign() < 0 {
		least, most = most, least
	}
	switch {
	case given == NoBounds:
		r.describe(b.text)
	case b.unit != "" || b.hasFraction() && !isFloat(p.Type):
		r.poll.forScaled++
		p.Min, p.Max = b.least, b.most
	case given == ScaledBounds, least == b.least && most == b.most && !r.scaleVaries():
		p.Min, p.Max = b.least, b.most
	case err != nil || err2 != nil || r.scaleVaries(): // and then raw bounds are not fixed
		r.leaveLimits()
	case given == RawBounds:
		p.Min, p.Max = least, most
	default:
		r.vote(least, most)
	}
	return nil
}

// scaled returns the value of a raw one, which may be missing.
func (r *row) scaled(raw points.Value) (points.Value, error) {
	if raw.IsNone() {
		return raw, nil
	}
	v := new(big.Rat).Mul(raw.Rat(), ratOr(r.point.Multiplier, 1))
	return valueOf(v.Add(v, ratOr(r.point.Offset, 0)))
}

// boundsPoll gathers which reading of the bounds suits more rows. It only puts the choices in order.
type boundsPoll struct {
	question          string // about the first row that is in doubt
	forRaw, forScaled int
}

// vote records a row whose bounds are least and most if they are raw. They are likely to be
// raw if the point cannot hold them otherwise. Failing that, most quantities are given in a unit
// that makes them about a hundred, so the reading that is nearer to that is likelier.
func (r *row) vote(least, most points.Value) {
	remoteness := func(a, b points.Value) float64 {
		x, _ := ratOr(a, 0).Float64()
		y, _ := ratOr(b, 0).Float64()
		return math.Abs(math.Log(max(math.Abs(x), math.Abs(y)) / 100))
	}
	if !r.holds(r.limits.most) || remoteness(least, most) < remoteness(r.limits.least, r.limits.most) {
		r.poll.forRaw++
	} else {
		r.poll.forScaled++
	}
	if r.poll.question == "" {
		r.poll.question = fmt.Sprintf("row %d is scaled, so its %s may be in the point's units, or be raw and mean %s to %s",
			r.cells.Number, quote(r.limits.text), cmp.Or(least.Exact(), "any"), cmp.Or(most.Exact(), "any"))
	}
}

// holds reports whether the point can have a value, which may be missing.
func (r *row) holds(v points.Value) bool {
	raw := new(big.Rat).Sub(ratOr(v, 0), ratOr(r.point.Offset, 0))
	_, err := r.point.ParseRaw(raw.Quo(raw, ratOr(r.point.Multiplier, 1)).FloatString(0))
	return err == nil || v.IsNone()
}

// askAboutBounds waits for the other questions, since a factor may depend on them.
func (l *list) askAboutBounds() {
	if l.poll.question == "" || l.doubts != nil {
		return
	}
	choices := []string{string(RawBounds), string(ScaledBounds), string(NoBounds)}
	if l.poll.forScaled > l.poll.forRaw {
		choices = prefer(choices, string(ScaledBounds))
	}
	l.doubt(Problem{Text: l.poll.question, Setting: "bounds", Choices: choices})
}
