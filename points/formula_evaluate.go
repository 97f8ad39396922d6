package points

import (
	"cmp"
	"errors"
	"slices"
)

var errNoTruthValue = errors.New("the point is a bool, and its formula gives neither 0 nor 1")

// Evaluator works out formulas. It reuses its memory, so it is not safe for concurrent use,
// and allocates nothing once it has met numbers as large. The zero value works.
type Evaluator struct {
	calculator calculator
	stack      []*operand
	missing    []int // the inputs that the operands on the stack lack, in their order
}

// operand is a number, unless it lacks inputs or has a fault.
type operand struct {
	fraction
	firstMissing int
	lacks        bool
	fault        error
}

func (o *operand) isNumber() bool { return !o.lacks && o.fault == nil }

// Result is what a formula gives. It has at most one of Value, Missing and Err, and none if
// the value is listed as invalid.
type Result struct {
	Value Value
	Label string

	// Missing lists the inputs that had no value and no default. It is valid until the
	// evaluator's next call.
	Missing []int

	Err error // such as a division by zero
}

// Evaluate works out a point's formula from a value for each of its [Map.Inputs]. One that is
// no number or truth value counts as missing, even in a branch that an if does not take.
//
// All steps are exact. The result is too, unless it has more digits than a [Value] holds: it is
// then rounded, to 17 digits or more. It overflows from 10^38, and a step from about 10^616.
func (e *Evaluator) Evaluate(p *Point, inputs []Value) Result {
	top := e.run(p.Formula, inputs)
	if top.lacks {
		return Result{Missing: e.missing}
	}
	if top.fault != nil {
		return Result{Err: top.fault}
	}
	v, err := e.calculator.result(&top.fraction)
	if err != nil || p.NoAddress && p.isInvalid(v) {
		return Result{Err: err}
	}
	r := Result{Value: v}
	if p.NoAddress { // or else its labels are for its registers
		r.Label = p.label(v)
	}
	if p.Type == Bool {
		if v != zero && v != one {
			return Result{Err: errNoTruthValue}
		}
		r.Value = v.as(KindBool)
	}
	return r
}

func (e *Evaluator) run(f *Formula, inputs []Value) *operand {
	e.missing = e.missing[:0]
	height := 0
	for _, in := range f.program {
		first := height - in.op.operands()
		if first == len(e.stack) {
			e.stack = append(e.stack, new(operand))
		}
		switch in.op {
		case opConstant:
			e.load(e.stack[first], f.constants[in.index], 0)
		case opInput:
			e.load(e.stack[first], inputs[in.index], int(in.index))
		case opDefault:
			e.fallBack(e.stack[first], e.stack[first+1])
		default:
			e.apply(in.op, e.stack[first:height])
		}
		height = first + 1
	}
	return e.stack[0]
}

func (e *Evaluator) load(o *operand, v Value, input int) {
	o.firstMissing, o.lacks, o.fault = len(e.missing), !v.isNumeric(), nil
	if o.lacks {
		e.missing = append(e.missing, input)
		return
	}
	o.fault = e.calculator.load(&o.fraction, v)
}

// fallBack makes a into b, unless it is a number. What the other one lacks is forgotten.
func (e *Evaluator) fallBack(a, b *operand) {
	if a.isNumber() {
		e.missing = e.missing[:a.firstMissing]
		return
	}
	e.missing = slices.Delete(e.missing, a.firstMissing, b.firstMissing)
	a.set(&b.fraction)
	a.lacks, a.fault = b.lacks, b.fault
}

// apply leaves the result of an operation in its first operand.
func (e *Evaluator) apply(op operation, operands []*operand) {
	a, b := operands[0], operands[len(operands)-1]
	a.lacks = len(e.missing) > a.firstMissing
	if op == opIf && a.num.Sign() != 0 {
		b = operands[1] // and a fault in the other branch does not count
	}
	a.fault = cmp.Or(a.fault, b.fault)
	if a.isNumber() {
		a.fault = e.calculator.operate(op, &a.fraction, &b.fraction)
	}
}

// operate sets a to the result of an operation, and may change b.
func (c *calculator) operate(op operation, a, b *fraction) error {
	switch op {
	case opNegate:
		a.num.Neg(&a.num)
	case opAbs:
		a.num.Abs(&a.num)
	case opAdd:
		return c.add(a, b)
	case opSubtract:
		b.num.Neg(&b.num)
		return c.add(a, b)
	case opMultiply:
		return c.multiply(a, b)
	case opDivide:
		if err := c.invert(b); err != nil {
			return err
		}
		return c.multiply(a, b)
	case opPower:
		return c.power(a, b)
	case opIf:
		a.set(b)
	case opMin, opMax:
		if (c.compare(a, b) > 0) == (op == opMin) {
			a.set(b)
		}
	default:
		a.setInt(truthTables[op][1+c.compare(a, b)])
	}
	return nil
}

// truthTables has what a comparison gives if its first operand is less, equal and greater.
var truthTables = [...][3]int64{
	opLess:           {1, 0, 0},
	opLessOrEqual:    {1, 1, 0},
	opGreater:        {0, 0, 1},
	opGreaterOrEqual: {0, 1, 1},
	opEqual:          {0, 1, 0},
	opUnequal:        {1, 0, 1},
}
