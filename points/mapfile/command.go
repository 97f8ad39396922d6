package mapfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// This file spells the commands of a list with queries. A cell has printable ASCII, and \xHH for any byte.

// cutEscape reads \xHH at the start of a text.
func cutEscape(text string) (b byte, rest string, found bool) {
	digits, marked := strings.CutPrefix(text, `\x`)
	if !marked || len(digits) < 2 {
		return 0, text, false
	}
	n, err := strconv.ParseUint(digits[:2], 16, 8)
	return byte(n), digits[2:], err == nil
}

// parseCommand refuses what a word processor puts for a quote or a dash, since no instrument would take it.
func parseCommand(cell string) (string, error) {
	var command []byte
	for text := strings.TrimSpace(strings.ReplaceAll(cell, "\u00a0", " ")); text != ""; {
		b, rest, escaped := cutEscape(text)
		if !escaped {
			b, rest = text[0], text[1:]
		}
		if !escaped && (b < ' ' || b > '~') {
			r, _ := utf8.DecodeRuneInString(text)
			return "", fmt.Errorf(`%s has %q in it, and a command is one line of ASCII; write any other byte as in \x1b`, quote(cell), r)
		}
		command, text = append(command, b), rest
	}
	return string(command), nil
}

// commandCell is the inverse of parseCommand.
func commandCell(command string) string {
	var cell []byte
	for i := range len(command) {
		b := command[i]
		_, _, looksEscaped := cutEscape(command[i:])
		isTrimmed := b == ' ' && (i == 0 || i == len(command)-1)
		looksBlank := i == 0 && (isPlaceholder(clean(command)) || slices.Contains(failedFormulas, clean(command)))
		if b < ' ' || b > '~' || looksEscaped || isTrimmed || looksBlank {
			cell = fmt.Appendf(cell, `\x%02x`, b)
		} else {
			cell = append(cell, b)
		}
	}
	return guard(string(cell))
}
