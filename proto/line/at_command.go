package line

import (
	"bytes"
	"slices"
	"strings"
)

// atCommand is what a command line says about its reply.
type atCommand struct {
	parsed     bool
	calls      bool   // it dials, answers or goes back online
	stopsEcho  bool   // it has E0, or Z or &F, which load a profile that may have it
	countsBody bool   // it announces the length of its body
	names      []byte // its extended commands in capitals, each followed by a semicolon
}

// extendedMarks begin an extended command: + in the standards, the others by
// vendors' choice.
const extendedMarks = "+^#$%*!@_"

// parse reads a command line, in which case and spaces mean nothing.
func (c *atCommand) parse(line []byte) {
	*c = atCommand{parsed: true, names: c.names[:0]}
	line = trim(line)
	if len(line) < 2 || !bytes.EqualFold(line[:2], []byte("AT")) {
		return
	}
	for line = line[2:]; len(line) > 0; {
		switch b := upper(line[0]); {
		case b == 'D':
			c.calls = true
			return // the rest is the number
		case strings.IndexByte(extendedMarks, b) >= 0:
			line = c.extended(line)
		case b == '&' || b == '\\':
			line = bytes.TrimLeft(line[1:], " ")
			c.stopsEcho = c.stopsEcho || b == '&' && len(line) > 0 && upper(line[0]) == 'F'
			line = line[min(1, len(line)):] // &D is not D
		default:
			c.calls = c.calls || b == 'A' || b == 'O'
			line = line[1:]
			c.stopsEcho = c.stopsEcho || b == 'Z' || b == 'E' && !hasPrefix(bytes.TrimLeft(line, " 0"), "1")
		}
	}
	c.calls = c.calls || c.has([]byte("+CGDATA")) || c.has([]byte("+CGANS"))
}

// extended notes the name of the command that line begins with, and returns
// what follows its arguments.
func (c *atCommand) extended(line []byte) []byte {
	c.names = append(c.names, line[0])
	for line = line[1:]; len(line) > 0 && (isWord(line[0]) || line[0] == ' '); line = line[1:] {
		if line[0] != ' ' {
			c.names = append(c.names, upper(line[0]))
		}
	}
	c.names = append(c.names, ';')
	quoted := false
	for i, b := range line {
		quoted = quoted != (b == '"')
		if b == ';' && !quoted {
			return line[i+1:]
		}
	}
	return nil
}

// has reports whether a line begins with the name of one of the commands.
func (c *atCommand) has(text []byte) bool {
	n := min(1, len(text))
	for n < len(text) && isWord(text[n]) {
		n++
	}
	for name := range bytes.SplitSeq(c.names, []byte(";")) {
		if len(name) > 0 && bytes.EqualFold(name, text[:n]) {
			return true
		}
	}
	return false
}

// hasAny reports whether one of the commands has one of the names, which may
// begin with AT.
func (c *atCommand) hasAny(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		if form(name).isCommand() {
			name = name[len("AT"):]
		}
		var text [maxMarker]byte
		return c.has(text[:copy(text[:], name)])
	})
}

// endsIn reports whether text is a final line of this command alone.
func (c *atCommand) endsIn(text []byte) bool {
	return c.hasAny(ownFinals[string(withoutSocket(text))])
}
