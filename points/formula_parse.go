package points

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// parser turns a formula's text into its program, by recursive descent.
type parser struct {
	scanner
	formula *Formula
	params  map[string]Value
	inputs  map[string]int // the index of each name so far
	depth   int
}

// operators are by precedence, lowest first.
var operators = []map[string]operation{
	{"<": opLess, "<=": opLessOrEqual, ">": opGreater, ">=": opGreaterOrEqual, "==": opEqual, "!=": opUnequal},
	{"+": opAdd, "-": opSubtract},
	{"*": opMultiply, "/": opDivide},
}

const comparisons = 0 // their precedence

var functions = map[string]struct {
	op    operation
	usage string
}{
	"if":      {opIf, "if(condition, a, b)"},
	"min":     {opMin, "min(a, b)"},
	"max":     {opMax, "max(a, b)"},
	"abs":     {opAbs, "abs(a)"},
	"pow":     {opPower, "pow(10, n)"},
	"default": {opDefault, "default(a, b)"},
}

// symbolHints are for symbols that people may expect a formula to have.
var symbolHints = map[string]string{
	",": "write a number with a decimal point, and no separator for thousands",
	"^": "write a power as pow(a, b)",
	"?": "write a choice as if(condition, a, b)",
	"&": "give bits a row of their own, as in holding:100.4-7, and write both conditions as min(a, b)",
	"|": "write either condition as max(a, b)",
}

func (p *parser) parse() error {
	p.advance()
	if err := p.binary(comparisons); err != nil {
		return err
	}
	if p.token.kind != endOfText {
		return p.unexpected("an operator")
	}
	return nil
}

// binary reads operands that are joined by the operators of one precedence, or higher ones.
func (p *parser) binary(precedence int) error {
	if precedence == len(operators) {
		return p.operand()
	}
	err := p.binary(precedence + 1)
	for count := 0; err == nil; count++ {
		op, found := operators[precedence][p.token.text]
		if !found || p.token.kind != symbol {
			return nil
		}
		if precedence == comparisons && count > 0 {
			return errors.New("comparisons cannot be chained: write a < b < c as min(a < b, b < c)")
		}
		p.advance()
		err = p.binary(precedence + 1)
		p.emit(op, 0)
	}
	return err
}

func (p *parser) operand() error {
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > maxFormulaDepth {
		return fmt.Errorf("it is nested more than %d deep", maxFormulaDepth)
	}
	switch t := p.token; {
	case t.kind == numeral:
		p.advance()
		return p.number(t.text)
	case t.kind == bareName:
		p.advance()
		return p.name(t.text)
	case t.kind == bracedName && t.text != "":
		p.advance()
		p.input(t.text)
		return nil
	case p.accept("+"):
		return p.operand()
	case p.accept("-"):
		defer p.emit(opNegate, 0)
		return p.operand()
	case p.accept("("):
		if err := p.binary(comparisons); err != nil {
			return err
		}
		return p.closeBracket()
	}
	return p.unexpected("a number or a name")
}

func (p *parser) number(text string) error {
	if len(text) > 1 && text[0] == '0' && isDigit(rune(text[1])) { // as in 1,000, or in octal
		return fmt.Errorf("%.40q is unclear: write a number with no leading zero, and no separator for thousands", text)
	}
	v, err := ParseNumber(text)
	if err != nil {
		return fmt.Errorf("%w; put * between factors, and braces around a name that begins with a digit", err)
	}
	p.constant(v)
	return nil
}

// name reads what a bare name stands for: a function, x, a parameter or a point.
func (p *parser) name(name string) error {
	if p.accept("(") {
		return p.call(name)
	}
	if strings.EqualFold(name, "x") {
		p.input("")
		return nil
	}
	var found []Value
	for param, v := range p.params {
		if strings.EqualFold(param, name) {
			found = append(found, v)
		}
	}
	switch {
	case len(found) == 0:
		p.input(name)
		return nil
	case len(found) > 1 || !found[0].isNumeric():
		return fmt.Errorf("the parameter %.40q must be given once, as a number", name)
	case !slices.Contains(p.formula.params, name):
		p.formula.params = append(p.formula.params, name)
	}
	p.constant(found[0])
	return nil
}

// call reads the arguments of a function, whose opening bracket has been read.
func (p *parser) call(name string) error {
	f, known := functions[strings.ToLower(name)]
	if !known {
		return fmt.Errorf("there is no function %.40q, only if, min, max, abs, pow and default", name)
	}
	count, separators, err := p.arguments()
	takesMore := f.op == opMin || f.op == opMax
	switch {
	case err != nil:
		return err
	case separators.commaInDigits && (separators.semicolon || count > f.op.operands()):
		return fmt.Errorf("a comma between digits in %s is unclear: write a decimal point, or put a space after the comma", name)
	case count < f.op.operands() || count > f.op.operands() && !takesMore:
		return fmt.Errorf("%s is written as %s", name, f.usage)
	case f.op == opPower && p.endsInFraction():
		return errFractionalPower
	}
	for range count - f.op.operands() + 1 {
		p.emit(f.op, 0)
	}
	return nil
}

// separators is what stood between the arguments of a call. Who writes a semicolon there, as
// spreadsheets in much of Europe do, means a decimal comma by a comma.
type separators struct{ commaInDigits, semicolon bool }

func (p *parser) arguments() (count int, seen separators, err error) {
	for {
		if err := p.binary(comparisons); err != nil {
			return 0, seen, err
		}
		count++
		text := p.formula.text
		after := len(text) - len(p.rest)
		switch {
		case !p.accept(","):
			return count, seen, p.closeBracket()
		case text[after-1] == ';':
			seen.semicolon = true
		case after < len(text) && isDigit(rune(text[after-2])) && isDigit(rune(text[after])):
			seen.commaInDigits = true
		}
	}
}

// endsInFraction reports whether the latest operand is a constant that is no whole number.
func (p *parser) endsInFraction() bool {
	last := p.formula.program[len(p.formula.program)-1]
	return last.op == opConstant && !p.formula.constants[last.index].Rat().IsInt()
}

func (p *parser) closeBracket() error {
	if !p.accept(")") {
		return p.unexpected("an operator or a closing bracket")
	}
	return nil
}

func (p *parser) accept(text string) bool {
	if p.token != (token{symbol, text}) {
		return false
	}
	p.advance()
	return true
}

func (p *parser) unexpected(wanted string) error {
	switch t := p.token; {
	case t.kind == endOfText:
		return fmt.Errorf("it ends where %s should follow", wanted)
	case t.kind == unclosedName:
		return fmt.Errorf("the brace in %.40q is not closed", t.text)
	case t.kind == symbol && symbolHints[t.text] != "":
		return fmt.Errorf("%q stands where %s should: %s", t.text, wanted, symbolHints[t.text])
	case t.kind == bareName || t.kind == numeral:
		return fmt.Errorf("%.40q stands where %s should: put braces around a name that has spaces or signs", t.text, wanted)
	}
	return fmt.Errorf("%.40q stands where %s should", p.token.text, wanted)
}

func (p *parser) constant(v Value) {
	p.emit(opConstant, len(p.formula.constants))
	p.formula.constants = append(p.formula.constants, v)
}

func (p *parser) input(name string) {
	if _, known := p.inputs[name]; !known {
		p.inputs[name] = len(p.formula.names)
		p.formula.names = append(p.formula.names, name)
	}
	p.emit(opInput, p.inputs[name])
}

func (p *parser) emit(op operation, index int) {
	p.formula.program = append(p.formula.program, instruction{op, int32(index)})
}
