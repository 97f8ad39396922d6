package p1

import "strings"

const (
	lineEnd = "\r\n"
	maxCode = 32
)

// Telegram is the content of a telegram.
type Telegram struct {
	// Header names the maker and the model. It is the first line, without its "/".
	Header string

	Objects []Object
}

// Object is an OBIS code, such as "1-0:1.8.1", and what follows it in each pair of parentheses,
// such as "001234.567*kWh". It has at least one value.
type Object struct {
	Code   string
	Values []string
}

// Parse splits a telegram, as [Protocol] delivers it. An object may go on in the next line, as
// the gas record of versions 2 and 3 does. A line that is no object is left out.
func Parse(telegram []byte) Telegram {
	t, _ := parse(string(telegram))
	return t
}

// Values returns those of the first object with a code, or nil.
func (t Telegram) Values(code string) []string {
	for _, o := range t.Objects {
		if o.Code == code {
			return o.Values
		}
	}
	return nil
}

// Version returns the major version of DSMR that the telegram states, or 0. Versions 2 and 3
// state none, and a Belgian meter states the one that it is based on.
func (t Telegram) Version() int {
	for _, code := range [...]string{"1-3:0.2.8", "0-0:96.1.4"} {
		if v := t.Values(code); v != nil && v[0] != "" && isDigit(v[0][0]) {
			return int(v[0][0] - '0')
		}
	}
	return 0
}

// parse also reports whether the text had the exact form of a telegram.
func parse(text string) (t Telegram, whole bool) {
	whole = isAllText(text)
	header, rest, _ := strings.Cut(text, lineEnd)
	t.Header = strings.TrimPrefix(header, "/")
	rest, hasBlankLine := strings.CutPrefix(rest, lineEnd)
	for rest != "" && rest[0] != '!' {
		o, after, ok := cutObject(rest)
		if ok {
			t.Objects = append(t.Objects, o)
		} else {
			_, after, _ = strings.Cut(after, "\n")
			whole = false
		}
		rest = after
	}
	return t, whole && hasBlankLine && rest != ""
}

// cutObject takes an object and its line end from the text. If there is none, it returns the
// text from where that showed.
func cutObject(text string) (o Object, rest string, ok bool) {
	n := 0
	for n < len(text) && isCodeByte(text[n]) {
		n++
	}
	o.Code, rest = text[:n], text[n:]
	if n == 0 || n > maxCode {
		return o, rest, false
	}
	for strings.HasPrefix(rest, "(") {
		end := strings.IndexAny(rest[1:], "()") + 1
		if end == 0 || rest[end] != ')' {
			return o, rest, false
		}
		// Some meters wrap a long message.
		o.Values = append(o.Values, strings.ReplaceAll(rest[1:end], lineEnd, ""))
		rest = rest[end+1:]
		if strings.HasPrefix(rest, lineEnd+"(") {
			rest = rest[len(lineEnd):]
		}
	}
	if o.Values == nil {
		return o, rest, false
	}
	rest, ok = strings.CutPrefix(rest, lineEnd)
	return o, rest, ok
}

func isCodeByte(b byte) bool { return isDigit(b) || isLetter(b) || strings.IndexByte("-:.*&", b) >= 0 }

func isAllText(text string) bool {
	for i := range len(text) {
		if !isText(text[i]) {
			return false
		}
	}
	return true
}
