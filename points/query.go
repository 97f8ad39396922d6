package points

import (
	"errors"
	"fmt"
	"strings"
)

// Placeholder marks where the value goes in [Point.Set].
const Placeholder = "{}"

// The limits of a point with a query.
const (
	maxCommand = 4096    // bytes in its Query or its Set
	maxField   = 1 << 16 // its Field
	maxSpelt   = 256     // bytes in a value that is written
)

// HasQuery reports whether the point is read or written by commands in text, and so is in no register.
func (p *Point) HasQuery() bool { return p.Query != "" || p.Set != "" }

// HasQueries reports whether the map is for an instrument: one of its points has a query, and so
// none has an address. A map of only formulas is of neither kind.
func (m *Map) HasQueries() bool { return m.hasQueries }

func (p *Point) checkQuery() error {
	switch {
	case !p.HasQuery():
		return nil
	case len(p.Query) > maxCommand:
		return fmt.Errorf("%d bytes are over the limit of %d", len(p.Query), maxCommand)
	case p.Query == "" && p.Access != WriteOnly:
		return fmt.Errorf("with no query the point cannot be read, so its access must be w, not %v", p.Access)
	case strings.Contains(p.Query, Placeholder):
		return errors.New("a query takes no value, so {} belongs in the command that sets the point")
	case p.Access == Reserved:
		return errors.New("only registers can be reserved")
	case p.Type.class() == bcd || p.Type == Hex || p.Type == MAC:
		return fmt.Errorf("%v is a way to keep a value in registers; a reply is a number, a bool or a string", p.Type)
	case p.ScaleFactor != "":
		return errors.New("a scale factor needs registers; use a formula")
	}
	return refuseIf(p.NoAddress, "it has both a query and NoAddress")
}

func (p *Point) checkField() error {
	if p.Field < 0 || p.Field > maxField {
		return fmt.Errorf("%d is not from 1 to %d", p.Field, maxField)
	}
	return refuseIf(p.Field > 0 && p.Query == "", "a field is part of the reply to a query, and the point has none")
}

func (p *Point) checkSet() error {
	before, _, _ := strings.Cut(p.Set, Placeholder)
	switch {
	case !p.HasQuery():
		return nil
	case p.Set == "":
		return refuseIf(p.Access.Writable(), "a point that can be written needs a command to set it, such as VOLT {}")
	case len(p.Set) > maxCommand:
		return fmt.Errorf("%d bytes are over the limit of %d", len(p.Set), maxCommand)
	case strings.Count(p.Set, Placeholder) != 1:
		return fmt.Errorf("%.40q needs one {} where the value goes, as in VOLT {}", p.Set)
	}
	command := before[strings.LastIndexByte(before, ';')+1:]
	startsCommand := strings.Trim(command, " \t:") == "" && !opensQuote(before)
	return refuseIf(p.Type == String && startsCommand, "a text at the start of a command could be any command")
}

// opensQuote reports whether a text ends inside a string.
func opensQuote(text string) bool {
	var open rune
	for _, r := range text {
		switch {
		case r == open:
			open = 0
		case open == 0 && (r == '"' || r == '\''):
			open = r
		}
	}
	return open != 0
}

// Command returns Set with a value in it. The value is in engineering units, and is spelt as
// [Point.Unscale] gives it: a number in plain decimals, and a bool as 1 or 0.
//
// A text must stay one parameter of one command. Within quotes it may be printable ASCII but for
// quotes, semicolons and backslashes. Elsewhere it must be a word of letters, digits and _ . : -.
func (p *Point) Command(v Value) (string, error) {
	before, after, found := strings.Cut(p.Set, Placeholder)
	if !found {
		return "", errors.New("the point has no command to set it")
	}
	if err := p.checkKind(v); err != nil {
		return "", err
	}
	var spelt string
	var err error
	if p.Type == String {
		spelt, err = v.text, checkParameter(v.text, opensQuote(before))
	} else {
		spelt, err = p.spellNumber(v)
	}
	switch {
	case err != nil:
		return "", err
	case len(spelt) > maxSpelt:
		return "", fmt.Errorf("the value takes %d bytes, which are over the limit of %d", len(spelt), maxSpelt)
	}
	return before + spelt + after, nil
}

// spellNumber uses no exponent, since a modem takes the E for a command, and simple firmware stops at it.
func (p *Point) spellNumber(v Value) (string, error) {
	raw, err := p.Unscale(v)
	if err != nil {
		return "", err
	}
	if raw.divisor != 1 {
		return "", fmt.Errorf("the instrument would have to be sent %s, which has no exact decimal", raw.Exact())
	}
	return raw.Rat().FloatString(max(0, -int(raw.exponent))), nil
}

// checkParameter refuses all bytes beyond ASCII, since a port with 7 data bits turns some into line endings.
func checkParameter(text string, quoted bool) error {
	for _, r := range text {
		inWord := '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || strings.ContainsRune("_.:-", r)
		switch {
		case r < ' ' || r > '~' || strings.ContainsRune(`;"'\`, r):
			return fmt.Errorf("a text cannot have %q in it, which could end the command", r)
		case !quoted && !inWord:
			return fmt.Errorf("a text can have %q in it only if the command has quotes around its {}", r)
		}
	}
	return refuseIf(text == "" && !quoted, "an empty text needs a command with quotes around its {}")
}
