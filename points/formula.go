package points

import (
	"errors"
	"fmt"
	"hash/fnv"
	"strings"
)

// The limits of a formula.
const (
	maxFormulaText  = 16 << 10 // bytes
	maxFormulaDepth = 64       // brackets, calls and signs within each other
)

// Formula is arithmetic on the values of points, such as
//
//	if(discharging, -x, x) * ct + default({pv/power}, 0)
//
// It has + - * /, the comparisons < <= > >= == !=, which give 1 or 0, and the functions
// if(c, a, b), min, max, abs, pow and default(a, b). The name x is the point's own value, after
// its multiplier and offset. Another point is a bare name, {any name} or {device/name}, and }}
// stands for a brace in a name.
//
// A Formula never changes, so points can share one.
type Formula struct {
	text      string
	program   []instruction
	constants []Value
	names     []string // of its inputs, each once; the empty one is x
	params    []string // that it uses
}

// instruction is one step of a program, which is in postfix order: it replaces its operands,
// at the top of a stack, by its result.
type instruction struct {
	op    operation
	index int32 // among the constants or the names
}

type operation uint8

const (
	opConstant operation = iota
	opInput

	opNegate
	opAbs

	opAdd
	opSubtract
	opMultiply
	opDivide
	opPower
	opMin
	opMax
	opDefault
	opLess
	opLessOrEqual
	opGreater
	opGreaterOrEqual
	opEqual
	opUnequal

	opIf
)

func (op operation) operands() int {
	switch {
	case op <= opInput:
		return 0
	case op <= opAbs:
		return 1
	case op < opIf:
		return 2
	}
	return 3
}

// ParseFormula reads a formula. A bare name that is in params, in any case, stands for that
// number. [NewMap] finds the points for the other names.
func ParseFormula(text string, params map[string]Value) (*Formula, error) {
	if len(text) > maxFormulaText {
		return nil, fmt.Errorf("%d bytes are over the limit of %d", len(text), maxFormulaText)
	}
	// Whoever is used to a spreadsheet begins with an equals sign.
	text = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text), "="))
	if text == "" {
		return nil, errors.New("it is empty")
	}
	p := parser{formula: &Formula{text: text}, scanner: scanner{rest: text}, params: params, inputs: map[string]int{}}
	if err := p.parse(); err != nil {
		return nil, err
	}
	return p.formula, nil
}

// String returns the formula as it was typed.
func (f *Formula) String() string { return f.text }

// Fingerprint differs between points that make their values from the same inputs in different
// ways: by another multiplier, offset, formula or parameter, or from another Origin. It is stored in
// histories, so every release gives the same.
func (p *Point) Fingerprint() uint64 {
	h := fnv.New64a()
	_, _ = fmt.Fprint(h, p.Multiplier, ";", p.Offset) // a hash takes all that it is given
	if f := p.Formula; f != nil {
		_, _ = fmt.Fprint(h, ";", strings.Join(strings.Fields(strings.ToLower(f.text)), ""), f.constants)
	}
	if p.Origin != "" {
		_, _ = fmt.Fprint(h, ";@", p.Origin)
	}
	return h.Sum64()
}

// CheckParam returns why a name cannot be that of a parameter in a formula, or nil.
func CheckParam(name string) error {
	s := scanner{rest: name}
	s.advance()
	if s.token.kind != bareName || s.token.text != name || strings.EqualFold(name, "x") {
		return fmt.Errorf("%.40q cannot name a parameter: use letters, digits and _, begin with a letter, and keep x for the point's own value", name)
	}
	return nil
}
