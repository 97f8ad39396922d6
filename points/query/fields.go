package query

import (
	"errors"
	"fmt"
	"strings"
)

// maxFields bounds the memory for one reply. A map can name no later field.
const maxFields = 1 << 16

// field is a part of a reply, without the spaces around it.
type field struct {
	text  string
	start int // in the reply, of the byte after its separator
}

// A separator reports whether the byte at i ends a field.
type separator func(text string, i int) bool

func anyOf(marks string) separator {
	return func(text string, i int) bool { return strings.IndexByte(marks, text[i]) >= 0 }
}

// split divides a text at the separators that are outside quotes.
func split(text string, separates separator) ([]field, error) {
	var fields []field
	start, quoted := 0, false
	for i := range len(text) {
		switch {
		case len(fields) == maxFields:
			return nil, fmt.Errorf("it has more than %d fields", maxFields)
		case text[i] == '"':
			quoted = !quoted
		case !quoted && separates(text, i):
			fields = append(fields, field{strings.TrimSpace(text[start:i]), start})
			start = i + 1
		}
	}
	if quoted {
		return nil, errors.New("it has a quote that is never closed")
	}
	return append(fields, field{strings.TrimSpace(text[start:]), start}), nil
}

// splitPlain divides a reply that follows no standard, by the strongest kind of separator in it.
// A comma between two digits is the weakest, since it may be part of a number.
func splitPlain(text string) ([]field, error) {
	for _, kind := range [...]struct{ sign, separator separator }{
		{anyOf(";\t"), isMark},
		{isSureComma, anyOf(",\n")},
		{isGap, func(text string, i int) bool { return text[i] == '\n' || isGap(text, i) }},
	} {
		if fields, err := split(text, kind.sign); err != nil || len(fields) > 1 {
			return split(text, kind.separator)
		}
	}
	return split(text, anyOf(",\n"))
}

func isMark(text string, i int) bool { return anyOf(";\t\n")(text, i) || isSureComma(text, i) }

func isSureComma(text string, i int) bool { return text[i] == ',' && !betweenDigits(text, i) }

func betweenDigits(text string, i int) bool {
	return i > 0 && i+1 < len(text) && isDigit(text[i-1]) && isDigit(text[i+1])
}

// isGap reports whether a run of spaces that ends at i divides two fields. It does not after a
// sign or a label, as in "T: - 5", nor before a unit, as in "12 mV". A value that is missing must
// not move the later fields, so "T= H=40", "T=--- H=40" and "T=nan C H=40" all have two.
func isGap(text string, i int) bool {
	if text[i] != ' ' || i+1 == len(text) || text[i+1] == ' ' {
		return false
	}
	before := strings.TrimRight(text[:i], " ")
	if before == "" {
		return false
	}
	last, next := before[len(before)-1], text[i+1]
	switch {
	case last == '\n', next == '=', next == ':', next == '\n':
		return false
	case beginsWithLabel(text[i+1:]):
		return true
	case strings.IndexByte("+-=:", last) >= 0:
		return false
	case isDigit(next), strings.IndexByte(`+-."`, next) >= 0:
		return true
	}
	return !isDigit(last) && last != '.' && !endsWithLabelled(before)
}

// beginsWithLabel is false for a word with several colons, such as a MAC address.
func beginsWithLabel(text string) bool {
	word, rest, _ := strings.Cut(text, " ")
	if isDigit(word[0]) || strings.IndexByte(`+-."`, word[0]) >= 0 {
		return false
	}
	return strings.Contains(word, "=") || strings.Count(word, ":") == 1 || strings.HasPrefix(rest, "=")
}

// endsWithLabelled reports whether the last word has a label, or follows one.
func endsWithLabelled(text string) bool {
	start := strings.LastIndexAny(text, " \n") + 1
	previous := strings.TrimRight(text[:start], " ")
	return strings.ContainsAny(text[start:], "=:") || strings.HasSuffix(previous, "=") || strings.HasSuffix(previous, ":")
}

// mayJoin reports whether two fields that a comma divides could be one number, with a decimal
// comma as in 12,5 or a comma for thousands as in 1,234.5.
func mayJoin(left, right string) bool {
	left = left[len(strings.TrimRight(left, digits+".")):]
	right = right[:len(right)-len(strings.TrimLeft(right, digits+"."))]
	whole, decimals, leftHasPoint := strings.Cut(left, ".")
	group, _, rightHasPoint := strings.Cut(right, ".")
	leadsThousands := len(whole) > 0 && len(whole) <= 3 && whole[0] != '0'
	switch {
	case leftHasPoint:
		return !rightHasPoint && leadsThousands && len(decimals) == 3
	case rightHasPoint:
		return leadsThousands && len(group) == 3
	}
	return true
}

// unquote returns a field without its quotes, if it is one string.
func unquote(text string) string {
	if len(text) < 2 || text[0] != '"' || text[len(text)-1] != '"' {
		return text
	}
	inner := text[1 : len(text)-1]
	if strings.Contains(strings.ReplaceAll(inner, `""`, ""), `"`) {
		return text
	}
	return strings.ReplaceAll(inner, `""`, `"`)
}

const digits = "0123456789"

func isDigit(b byte) bool      { return '0' <= b && b <= '9' }
func isLetter(b byte) bool     { return isLetterRune(rune(b)) }
func isLetterRune(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
