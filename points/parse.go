package points

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
)

// maxNumberText bounds the text of a number, and with it the time to parse one.
const maxNumberText = 512

var (
	decimalForm = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?$`)
	patternForm = regexp.MustCompile(`^[+-]?(0x[0-9a-f]+|0b[01]+)$`)
	groupedForm = regexp.MustCompile(`^[+-]?[1-9]\d{0,2},\d{3}$`)
)

// ParseNumber reads a number exactly: "-12.5", "12,5", "1e-3", "0x1f", "0b101" or a
// fraction such as "1/60". It refuses "1,500", which has two meanings.
func ParseNumber(s string) (Value, error) {
	if len(s) > maxNumberText {
		return Value{}, fmt.Errorf("a number of %d characters is over the limit of %d", len(s), maxNumberText)
	}
	above, below, isFraction := strings.Cut(s, "/")
	r, err := parseRat(above)
	if err != nil {
		return Value{}, err
	}
	if isFraction {
		divisor, err := parseRat(below)
		if err != nil {
			return Value{}, err
		}
		if divisor.Sign() == 0 {
			return Value{}, fmt.Errorf("%.40q divides by zero", s)
		}
		r.Quo(r, divisor)
	}
	v, ok := fromRat(r)
	if !ok {
		return Value{}, fmt.Errorf("%.40q has too many digits, or is too large or too small", s)
	}
	return v, nil
}

func parseRat(s string) (*big.Rat, error) {
	text := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(s)), "−", "-")
	if groupedForm.MatchString(text) {
		return nil, fmt.Errorf("%q is ambiguous: write %s or %s", s, strings.Replace(text, ",", "", 1), strings.Replace(text, ",", ".", 1))
	}
	text = strings.Replace(text, ",", ".", 1)
	if decimalForm.MatchString(text) || patternForm.MatchString(text) {
		if r, ok := new(big.Rat).SetString(text); ok {
			return r, nil
		}
	}
	return nil, fmt.Errorf("%.40q is not a number", s)
}

// Parse reads a value for p as a person would type it: a number in engineering units,
// with or without the unit, or one of the labels in any case; on, off, true, false, 1 or
// 0 for a bool; a MAC address with colons or hyphens; or the text of a string. It does
// not check that the value can be written.
func (p *Point) Parse(s string) (Value, error) {
	if p.Type == String {
		return TextValue(s), nil
	}
	s = strings.TrimSpace(s)
	plain, err := p.parsePlain(s)
	named := p.valuesNamed(s)
	switch {
	case len(named) > 1:
		return Value{}, fmt.Errorf("%.40q is the label of both %v and %v: give the number", s, named[0], named[1])
	case len(named) == 0 && err != nil && len(p.Labels) > 0:
		return Value{}, fmt.Errorf("%w, nor one of the labels %s", err, p.listLabels())
	case len(named) == 0 && err == nil && p.labelsAreNumbers() && !p.hasLabelFor(plain):
		return Value{}, fmt.Errorf("%.40q is none of the labels %s, nor the value of one", s, p.listLabels())
	case len(named) == 0:
		return plain, err
	}
	// A label may itself look like a number, as in 0=9600;1=19200.
	for _, l := range p.Labels {
		if err == nil && plain != named[0] && plain == p.scale(l.Raw, 0) {
			return Value{}, fmt.Errorf("%.40q is ambiguous: it is the label of %v, and the value whose label is %.40q", s, named[0], l.Text)
		}
	}
	return named[0], nil
}

// labelsAreNumbers reports whether the raw values are codes for numbers, as in 0=9600;1=19200.
// Any other number was surely meant as a label, and must not be written as a code.
func (p *Point) labelsAreNumbers() bool {
	return len(p.Labels) > 1 && !slices.ContainsFunc(p.Labels, func(l Label) bool {
		return !decimalForm.MatchString(l.Text)
	})
}

func (p *Point) hasLabelFor(v Value) bool {
	return slices.ContainsFunc(p.Labels, func(l Label) bool { return p.scale(l.Raw, 0) == v })
}

func (p *Point) parsePlain(s string) (Value, error) {
	switch p.Type {
	case Bool:
		return parseBool(s)
	case MAC:
		return parseMAC(s)
	case Hex:
		if v, err := ParseNumber("0x" + strings.TrimPrefix(strings.ToLower(s), "0x")); err == nil {
			return v.as(KindHex), nil
		}
		return Value{}, fmt.Errorf("%.40q is not a hex number", s)
	}
	v, err := ParseNumber(s)
	if bare, hasUnit := strings.CutSuffix(s, p.Unit); err != nil && hasUnit {
		return ParseNumber(bare)
	}
	return v, err
}

func parseBool(s string) (Value, error) {
	switch strings.ToLower(s) {
	case "on", "true", "1":
		return BoolValue(true), nil
	case "off", "false", "0":
		return BoolValue(false), nil
	}
	return Value{}, fmt.Errorf("%.40q is not on, off, true, false, 1 or 0", s)
}

// valuesNamed returns the values with a label. Case matters only if a label matches exactly.
func (p *Point) valuesNamed(text string) (values []Value) {
	exact := slices.ContainsFunc(p.Labels, func(l Label) bool { return l.Text == text })
	for _, l := range p.Labels {
		if l.Text == text || !exact && strings.EqualFold(l.Text, text) {
			values = append(values, p.scale(l.Raw, 0))
		}
	}
	return values
}

func (p *Point) listLabels() string {
	const most = 12
	var texts []string
	for _, l := range p.Labels[:min(most, len(p.Labels))] {
		texts = append(texts, fmt.Sprintf("%.40q", l.Text))
	}
	if len(p.Labels) > most {
		texts = append(texts, "...")
	}
	return strings.Join(texts, ", ")
}

// ParseRaw reads an unscaled value, for [Point.Invalid] or a [Label]. It needs p's Type
// and Bits. A number in hex or binary is a pattern of bits, so 0x8000 is -32768 to an
// int16. A pattern that is never a reading, such as a NaN's, gives no value and no error.
func (p *Point) ParseRaw(s string) (Value, error) {
	if p.Type == String {
		return TextValue(s), nil
	}
	if p.NoAddress && p.Type != Bool || p.HasQuery() && p.Type == Float64 { // so it has no bits
		return ParseNumber(s)
	}
	if err := p.checkType(); err != nil {
		return Value{}, err
	}
	if err := p.checkBits(); err != nil {
		return Value{}, err
	}
	text := strings.ToLower(strings.TrimSpace(s))
	if v, err := parseBool(text); err == nil && p.Type == Bool {
		return v.as(KindNumber), nil
	}
	if v, err := parseMAC(text); err == nil && p.Type == MAC {
		return UintValue(v.macPattern()), nil
	}
	if text == "nan" && p.Type.class() == floating {
		return Value{}, nil
	}
	v, err := ParseNumber(s)
	if err != nil {
		return Value{}, err
	}
	if pattern, ok := v.Uint64(); ok && patternForm.MatchString(text) && pattern <= p.field().ones() {
		return p.rawValue(pattern), nil
	}
	return p.nearestRaw(v)
}
