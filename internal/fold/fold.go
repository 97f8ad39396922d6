// Package fold searches text without regard to letter case, and without allocating.
package fold

import "bytes"

// Contains reports whether word is within text.
func Contains[T string | []byte](text []byte, word T) bool {
	for ; len(text) >= len(word); text = text[1:] {
		if bytes.EqualFold(text[:len(word)], []byte(word)) {
			return true
		}
	}
	return false
}
