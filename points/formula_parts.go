package points

import "math"

// This file finds out whether a formula joins parts, for [Map.JoinsParts]. It runs the
// program on weights in place of values.

// weight is how far an operand moves when a raw value in it moves by one.
type weight struct {
	// step is NaN if it is not known. It is zero for a product or a quotient of inputs, which
	// is a measurement in its own right, and no part of another number.
	step float64

	constant bool // then step is its value, as far as that is known
}

var unknownWeight = weight{step: math.NaN()}

func (p *Point) weight() weight {
	switch {
	case p.ScaleFactor != "":
		return unknownWeight
	case p.Multiplier.IsNone():
		return weight{step: 1}
	}
	return weight{step: p.Multiplier.Float64()}
}

func (f *Formula) weigh(inputs []weight) (result weight, joinsParts bool) {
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
			joinsParts = joinsParts || joins(in.op, a, b)
			if in.op == opIf {
				a = stack[first+1]
			}
			result = weightOf(in.op, a, b)
		}
		stack = append(stack[:first], result)
	}
	return result, joinsParts
}

// joins reports whether an operation adds inputs of different weights, or lets an input
// choose or scale. It is given the first and the last operand.
func joins(op operation, a, b weight) bool {
	switch op {
	case opAdd, opSubtract:
		return !a.constant && !b.constant && a.step != 0 && b.step != 0 && !a.isLike(b)
	case opIf:
		return !a.constant
	case opPower:
		return !b.constant
	}
	return false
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
