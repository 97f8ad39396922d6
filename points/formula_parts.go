package points

import "math"

// This file finds out whether a formula joins parts. It runs the program on weights in place
// of values.

// Joining says whether a formula may put one number together from parts. Inputs from different
// moments could then give a result that is far from any true one.
type Joining uint8

// The kinds of joining, from the least to the most delicate.
const (
	// JoinsNothing is for such as a product, which is only slightly off.
	JoinsNothing Joining = iota

	// JoinsEquals is for a plain sum, which is likewise. The points of other devices are taken
	// to have equal steps, which only their own map can confirm: see [Map.HaveEqualSteps].
	JoinsEquals

	// JoinsParts is for such as hi * 65536 + lo, and if(negative, -x, x).
	JoinsParts
)

// Joining returns that of the formula of point i.
func (m *Map) Joining(i int) Joining { return m.formulas.linked[i].joining }

// HaveEqualSteps reports whether two points are known to move by about as much, when their raw
// values move by one. Neither is then a higher part of the other.
func (m *Map) HaveEqualSteps(i, k int) bool {
	a, b := m.weight(i), m.weight(k)
	return i == k || a.step == b.step || a.isLike(b)
}

// weight is how far an operand moves when a raw value in it moves by one.
type weight struct {
	// step is NaN if it is not known. It is zero for a product or a quotient of inputs, which
	// is a measurement in its own right, and no part of another number.
	step float64

	constant bool // then step is its value, as far as that is known
}

var unknownWeight = weight{step: math.NaN()}

// weight returns that of the value of point i, which is the result if it has a formula.
func (m *Map) weight(i int) weight {
	if f := m.formulas.linked[i]; f != nil {
		return weight{math.Float64frombits(f.stepBits), f.constant}
	}
	return m.points[i].weight()
}

func (p *Point) weight() weight {
	switch {
	case p.ScaleFactor != "":
		return unknownWeight
	case p.Multiplier.IsNone():
		return weight{step: 1}
	}
	return weight{step: p.Multiplier.Float64()}
}

func (f *Formula) weigh(inputs []weight) (result weight, joining Joining) {
	var stack []weight
	for _, in := range f.program {
		first := len(stack) - in.op.operands()
		switch in.op {
		case opConstant:
			result = weight{f.constants[in.index].Float64(), true}
		case opInput:
			result = inputs[in.index]
		default:
			a, b := stack[first], stack[len(stack)-1]
			joining = max(joining, joiningOf(in.op, a, b))
			if in.op == opIf {
				a = stack[first+1]
			}
			result = weightOf(in.op, a, b)
		}
		stack = append(stack[:first], result)
	}
	return result, joining
}

// joiningOf finds out whether an operation adds inputs of different weights, or lets an input
// choose or scale. It is given the first and the last operand.
func joiningOf(op operation, a, b weight) Joining {
	addsInputs := (op == opAdd || op == opSubtract) && !a.constant && !b.constant && a.step != 0 && b.step != 0
	switch {
	case addsInputs && a.isLike(b):
		return JoinsEquals
	case addsInputs, op == opIf && !a.constant, op == opPower && !b.constant:
		return JoinsParts
	}
	return JoinsNothing
}

func (w weight) isLike(other weight) bool {
	return math.Abs(math.Abs(w.step/other.step)-1) < 0.5
}

// weightOf returns that of an operation's result.
func weightOf(op operation, a, b weight) weight {
	constant := a.constant && b.constant
	switch {
	case op == opNegate || op == opAbs:
		return a
	case op == opMultiply && (a.constant || b.constant):
		return weight{a.step * b.step, constant}
	case op == opDivide && b.constant:
		return weight{a.step / b.step, constant}
	case op == opPower && constant:
		return weight{math.Pow(a.step, b.step), true}
	case op == opMultiply || op == opDivide || op == opPower:
		return weight{}
	case constant || op >= opLess && op <= opUnequal:
		return weight{math.NaN(), constant && op != opIf}
	case a.constant || a.step == 0 && !b.constant:
		return b
	case b.constant || b.step == 0 || a.isLike(b):
		return a
	}
	return unknownWeight
}
