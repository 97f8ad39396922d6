package line

import (
	"bytes"
	"slices"
)

const blanks = "\x00\t\n\r "

func isBlank(b byte) bool { return b == ' ' || b == '\t' || isStray(b) }

// isStray is true of what line endings and line glitches leave between lines.
func isStray(b byte) bool { return b == '\r' || b == '\n' || b == 0 }

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isHex(b byte) bool { return isDigit(b) || 'A' <= upper(b) && upper(b) <= 'F' }

func isLetter(b byte) bool { return 'A' <= upper(b) && upper(b) <= 'Z' }

func isWord(b byte) bool { return isLetter(b) || isDigit(b) || b == '_' }

func upper(b byte) byte {
	if 'a' <= b && b <= 'z' {
		return b - 'a' + 'A'
	}
	return b
}

func trim(text []byte) []byte { return bytes.Trim(text, blanks) }

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

func hasAnyPrefix(text []byte, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return hasPrefix(text, p) })
}

// hasAnyWord is hasAnyPrefix for prefixes that must not end inside a word. A
// reply that ended early at "OKAY" would leave its rest to the next command.
func hasAnyWord(text []byte, words []string) bool {
	return slices.ContainsFunc(words, func(w string) bool {
		n := len(w)
		return n > 0 && hasPrefix(text, w) && (len(text) == n || !isWord(text[n]) || !isWord(w[n-1]))
	})
}
