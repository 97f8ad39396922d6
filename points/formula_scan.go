package points

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// token is a piece of a formula's text.
type token struct {
	kind tokenKind
	text string // of a name in braces, without them
}

type tokenKind uint8

const (
	endOfText tokenKind = iota
	numeral
	bareName
	bracedName
	unclosedName
	symbol // any other character, or an operator of two
)

// scanner divides a formula's text into tokens.
type scanner struct {
	token token
	rest  string // what follows it
}

// symbolSpellings are other ways to write a symbol, as in print or in a spreadsheet.
var symbolSpellings = map[string]string{
	"×": "*", "÷": "/", "−": "-", "≤": "<=", "≥": ">=", "≠": "!=", "<>": "!=", "=": "==", ";": ",",
	"<=": "<=", ">=": ">=", "==": "==", "!=": "!=",
}

func (s *scanner) advance() {
	s.rest = strings.TrimLeftFunc(s.rest, unicode.IsSpace)
	switch first, size := utf8.DecodeRuneInString(s.rest); {
	case s.rest == "":
		s.token = token{}
	case first == '{':
		s.scanBracedName()
	case isDigit(first) || first == '.':
		s.take(numeral, numeralLength(s.rest))
	case isInName(first):
		s.take(bareName, len(s.rest)-len(strings.TrimLeftFunc(s.rest, isInName)))
	default:
		if len(s.rest) >= 2 && symbolSpellings[s.rest[:2]] != "" {
			size = 2
		}
		s.take(symbol, size)
		if usual, known := symbolSpellings[s.token.text]; known {
			s.token.text = usual
		}
	}
}

func (s *scanner) take(kind tokenKind, length int) {
	s.token = token{kind, s.rest[:length]}
	s.rest = s.rest[length:]
}

func (s *scanner) scanBracedName() {
	for at := 1; at < len(s.rest); at++ {
		switch {
		case strings.HasPrefix(s.rest[at:], "}}"):
			at++
		case s.rest[at] == '}':
			s.token = token{bracedName, strings.TrimSpace(strings.ReplaceAll(s.rest[1:at], "}}", "}"))}
			s.rest = s.rest[at+1:]
			return
		}
	}
	s.take(unclosedName, len(s.rest))
}

// numeralLength takes in any letters that follow, so that 2x or 10V is refused as a whole.
func numeralLength(s string) int {
	isHex := strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0X")
	for at, r := range s {
		inExponent := (r == '+' || r == '-') && !isHex && (s[at-1] == 'e' || s[at-1] == 'E')
		if !isInName(r) && r != '.' && !inExponent {
			return at
		}
	}
	return len(s)
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isInName(r rune) bool {
	return r == '_' || unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
}
