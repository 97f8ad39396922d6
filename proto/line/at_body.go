package line

import "bytes"

// atBody follows a modem that has prompted for a body and may echo it. A line
// of that echo can read like anything, a final line included.
type atBody struct {
	prompted bool
	counted  bool // the body has a length and no lines, so its echo is matched whole
	onPrompt bool // no line has ended since the last prompt
	echoing  bool // the modem has echoed the command, or some of the body
	over     bool // no more of the body will come back
	echoed   int  // how many bytes of the body have come back
}

// A prompt cannot be told from the same characters at the start of a line of
// the body, so both are left out of the comparison.
const (
	promptBlanks = ">" + blanks
	bodyEndings  = bodyEnd + bodyAbort
)

// mayEcho reports whether lines of the body may still come back.
func (b *atBody) mayEcho() bool { return b.prompted && !b.counted && !b.over }

// isEcho reports whether a line that is not blank is the echo of body.
func (b *atBody) isEcho(text, body []byte) bool {
	switch {
	case !b.prompted || b.counted:
		return false
	case bytes.ContainsAny(text, bodyEndings):
		return true
	case b.over:
		return false
	case b.onPrompt && b.echoing:
		return true // a modem's own lines begin with CR LF
	case !b.onPrompt && !b.echoing:
		return false
	}
	line, _ := b.nextLine(body)
	return bytes.Equal(trim(text), line)
}

// advance moves past an echoed line.
func (b *atBody) advance(text, body []byte) {
	_, b.echoed = b.nextLine(body)
	b.echoing = true
	b.over = b.over || b.echoed == len(body) || bytes.ContainsAny(text, bodyEndings)
}

// nextLine returns the first line of body that has not come back and is not
// blank, and where it ends.
func (b *atBody) nextLine(body []byte) (line []byte, end int) {
	rest := bytes.TrimLeft(body[min(b.echoed, len(body)):], promptBlanks)
	n := bytes.IndexAny(rest, "\r\n")
	if n < 0 {
		n = len(rest)
	}
	return trim(rest[:n]), len(body) - len(rest) + n
}
