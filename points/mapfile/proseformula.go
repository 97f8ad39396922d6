package mapfile

import (
	"slices"
	"strings"
)

// This file finds a formula within a text, as in "Temperature (value / 2 - 40)".

// valueWords stand for the raw value. "Register" does not, since "register + 1" is an address.
var valueWords = vocabularyOf("x raw value val data reading wert rohwert valeur valor valore")

// exampleWords come before one value that is only named, as in "Default value - 50".
var exampleWords = vocabularyOf("default initial min minimum max maximum")

const (
	longestProse = 2000 // bytes, since the work on a text grows faster than its length

	operators    = "+-−*×/÷"
	formulaRunes = digits + operators + "(). "
)

// formulaIn returns the first formula in a text, as it is written there, or "".
func formulaIn(text string) (string, linear) {
	if len(text) > longestProse || !strings.ContainsAny(text, operators) || !strings.ContainsAny(text, digits) {
		return "", linear{}
	}
	terms := termsOf(text)
	for i, t := range terms {
		if !valueWords[t.text] || i > 0 && exampleWords[terms[i-1].text] {
			continue
		}
		before, rest := text[:t.start], text[t.start:]
		name := rest[:min(len(t.text), len(rest))]
		head, tail := formulaHead(before), formulaTail(rest[len(name):])
		// "Value -1" quotes a value, unless it is one side of an equation.
		quotes := len(tail) > 2 && slices.Contains([]string{" -", " +"}, tail[:2]) && isDigits(tail[2:3]) && !strings.Contains(before, "=")
		if quotes || !strings.ContainsAny(head+tail, digits) || continuesRange(rest[len(name+tail):]) {
			continue
		}
		// Brackets around the whole formula are not part of it.
		inner := strings.TrimSuffix(tail, ")")
		for _, parts := range [][2]string{{strings.TrimPrefix(head, "("), inner}, {head, tail}, {"", tail}, {"", inner}} {
			if f, ok := parseLinear(parts[0] + "x" + parts[1]); ok && strings.ContainsAny(parts[0]+parts[1], digits) {
				return parts[0] + name + parts[1], f
			}
		}
	}
	return "", linear{}
}

// formulaHead returns the "0.5 * " or the "(" with which a text ends.
func formulaHead(text string) string {
	open := strings.TrimRight(text, "( ")
	rest := strings.TrimRight(open, "*× ")
	if rest != open {
		rest = strings.TrimRight(rest, digits+".")
	}
	return strings.TrimLeft(text[len(rest):], " ")
}

// formulaTail returns the arithmetic with which a text begins.
func formulaTail(text string) string {
	tail := text[:len(text)-len(strings.TrimLeft(text, formulaRunes))]
	tail, _, _ = strings.Cut(tail, ". ")
	return strings.TrimRight(tail, operators+"(. ")
}

// factorOfFormula returns the mention of a formula that has a factor, or the zero mention.
func factorOfFormula(text string) mention {
	written, f := formulaIn(text)
	if written == "" {
		return mention{}
	}
	times, err := valueOf(f.times)
	if err != nil || times == one {
		return mention{}
	}
	return mention{written, times.Exact()}
}
