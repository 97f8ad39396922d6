package line

import (
	"bytes"
	"strings"
)

// maxHeader is the most that may come before counted data.
const maxHeader = 1 << 10

// form is a pattern for text that announces counted data. [AT.Counted] gives
// the notation. It is read as it is matched, so that nothing is allocated.
type form string

// token is a piece of a form.
type token uint8

const (
	tokenEnd     token = iota
	tokenLiteral       // one byte
	tokenLineEnd
	tokenLength // <len>
	tokenData   // <data>
	tokenValue  // any other <name>
	tokenQuoted // "<name>"
)

// next returns the first token of f, its first byte, and the rest of f.
func (f form) next() (t token, b byte, rest form) {
	for f != "" {
		name, after := f.placeholder()
		switch {
		case f[0] == '\r', f[0] == ' ' && !f[1:].atData():
			f = f[1:]
		case strings.EqualFold(name, "CR"):
			f = after
		case f[0] == '\n':
			return tokenLineEnd, 0, f[1:]
		case strings.EqualFold(name, "LF"):
			return tokenLineEnd, 0, after
		case strings.EqualFold(name, "len"):
			return tokenLength, 0, after
		case strings.EqualFold(name, "data"):
			return tokenData, 0, after
		case name != "":
			return tokenValue, 0, after
		default:
			if name, after := f[1:].placeholder(); f[0] == '"' && name != "" && !f[1:].atData() && strings.HasPrefix(string(after), `"`) {
				return tokenQuoted, 0, after[1:]
			}
			return tokenLiteral, f[0], f[1:]
		}
	}
	return tokenEnd, 0, ""
}

// placeholder returns the name in the <name> that f begins with, if it does.
func (f form) placeholder() (name string, rest form) {
	if f == "" || f[0] != '<' {
		return "", f
	}
	name, after, closed := strings.Cut(string(f[1:]), ">")
	if !closed {
		return "", f
	}
	return name, form(after)
}

func (f form) atData() bool {
	name, _ := f.placeholder()
	return strings.EqualFold(name, "data")
}

// isCommand reports whether f describes a command with a body, and not input.
func (f form) isCommand() bool { return len(f) > 2 && strings.EqualFold(string(f[:2]), "AT") }

// check returns why f cannot be used.
func (f form) check() error {
	var seen [tokenQuoted + 1]int
	before := tokenEnd
	for t, _, rest := f.next(); t != tokenEnd; t, _, rest = rest.next() {
		switch {
		case before == tokenEnd && t != tokenLiteral:
			return invalid("the counted form %q must begin with text, such as +IPD", f)
		case t == tokenData && before != tokenLiteral && before != tokenLineEnd:
			return invalid("the counted form %q needs a separator or a line ending before <data>", f)
		case seen[tokenData] > 0 && (before == tokenLineEnd || t != tokenLiteral && t != tokenLineEnd):
			return invalid("in the counted form %q only text and a line ending can follow <data>", f)
		}
		before = t
		seen[t]++
	}
	switch {
	case seen[tokenLength] != 1:
		return invalid("the counted form %q needs one <len>", f)
	case f.isCommand() && seen[tokenData]+seen[tokenLineEnd] > 0:
		return invalid("the counted form %q is a command, so it has no <data> and no line ending", f)
	case !f.isCommand() && seen[tokenData] != 1:
		return invalid("the counted form %q needs one <data>", f)
	case seen[tokenLineEnd] > 2 || len(f) > maxHeader/4:
		return invalid("the counted form %q is over %d bytes or has too many lines", f, maxHeader/4)
	}
	return nil
}

// verdict is the result of matching input that may be incomplete.
type verdict uint8

const (
	mismatch verdict = iota
	undecided
	matched
)

// header is the text before counted data.
type header struct {
	size    int
	length  int  // of the data; over maxSize if it is too large to hold
	ownLine bool // it ends in a line ending
	trailer form // what must follow the data
}

// match compares in with f, up to the data or the end of f. If whole is set, no
// more input will follow.
func (f form) match(in []byte, whole bool) (h header, v verdict) {
	for {
		t, b, rest := f.next()
		f = rest
		if t == tokenData || t == tokenEnd {
			h.trailer = f
			return h, matched
		}
		for b != ' ' && h.size < len(in) && in[h.size] == ' ' {
			h.size++
		}
		n, v := h.matchToken(t, b, in[h.size:], whole)
		if v == undecided && whole {
			v = mismatch
		}
		if v != matched {
			return h, v
		}
		h.size += n
		h.ownLine = t == tokenLineEnd
	}
}

func (h *header) matchToken(t token, literal byte, in []byte, whole bool) (n int, v verdict) {
	switch {
	case len(in) == 0:
		return 0, undecided
	case t == tokenLiteral:
		return 1, verdictOf(upper(in[0]) == upper(literal))
	case t == tokenLineEnd && string(in) == "\r":
		return 0, undecided
	case t == tokenLineEnd && bytes.HasPrefix(in, crlf):
		return len(crlf), matched
	case t == tokenLineEnd:
		return 1, verdictOf(in[0] == '\r' || in[0] == '\n')
	case t == tokenLength:
		for ; n < len(in) && isDigit(in[n]); n++ {
			h.length = addDigit(h.length, in[n])
		}
		v = verdictOf(n > 0)
	case in[0] == '"':
		n = 1 + bytes.IndexAny(in[1:], "\"\r\n")
		if n == 0 {
			return 0, undecided
		}
		return n + 1, verdictOf(in[n] == '"')
	case t == tokenValue:
		for n < len(in) && strings.IndexByte(",:\r\n", in[n]) < 0 {
			n++
		}
		v = matched
	}
	if n == len(in) && !whole {
		return 0, undecided
	}
	return n, v
}

// addDigit appends a decimal digit to a length, which stops growing once it is
// over maxSize.
func addDigit(length int, digit byte) int {
	return int(min(int64(length)*10+int64(digit-'0'), maxSize+1))
}

func verdictOf(match bool) verdict {
	if match {
		return matched
	}
	return mismatch
}

// matchTrailer compares what follows the data with f. The size leaves out a line
// ending. If whole is set, the end of the input is as good as one.
func (f form) matchTrailer(in []byte, whole bool) (size int, v verdict) {
	for t, b, rest := f.next(); t != tokenEnd; t, b, rest = rest.next() {
		switch {
		case size == len(in) && t == tokenLineEnd && whole:
			return size, matched
		case size == len(in):
			return 0, undecided
		case t == tokenLineEnd:
			return size, verdictOf(in[size] == '\r' || in[size] == '\n')
		case in[size] != b:
			return 0, mismatch
		}
		size++
	}
	return size, matched
}
