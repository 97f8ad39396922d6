//go:build linux

package loopback

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/proto/line"
)

const (
	ctrlZ  = "\x1a"
	escape = "\x1b"
	crlf   = "\r\n"
)

// atSession is a modem. Like a real one it starts with its echo on.
type atSession struct {
	plainSession
	atFormat
	conn     *conn
	echo     bool
	prompted []byte // the command whose body is arriving, or nil
	searched int    // of the unfinished line or body
	messages uint8  // the reference of the last one sent
}

// atFormat is what ends a modem's commands, and its own lines.
type atFormat struct{ terminator, lineEnding []byte }

func atDialect(p line.AT) (dialect, error) {
	switch {
	case p.Terminator == line.None || p.ReplyTerminator == line.None:
		return dialect{}, cannotPlay("a modem that has no terminator")
	case len(p.Counted) > 0:
		return dialect{}, cannotPlay("a modem's counted data")
	}
	f := atFormat{[]byte(cmp.Or(p.Terminator, "\r")), []byte(cmp.Or(p.ReplyTerminator, crlf))}
	return dialect{
		open:        func(c *conn) session { return &atSession{atFormat: f, conn: c, echo: true} },
		unsolicited: func(payload []byte) ([]byte, error) { return f.appendText(nil, payload), nil },
		inOrder:     true,
	}, nil
}

func (s *atSession) next(in []byte, r *Request) (int, bool) {
	var i, size int // of what ends the command or the body
	if s.prompted != nil {
		i, size = bytes.IndexAny(in[s.searched:], ctrlZ+escape), 1
	} else {
		i, size = bytes.Index(in[s.searched:], s.terminator), len(s.terminator)
	}
	if i < 0 {
		s.searched = max(0, len(in)-size+1)
		return 0, false
	}
	end := s.searched + i
	s.searched = 0
	if s.prompted != nil {
		return end + size, s.takeBody(in[:end:end], in[end] == escape[0], r)
	}
	return end + size, s.takeCommand(in[:end:end], r)
}

// takeCommand sends the echo and the prompt itself: they are not the reply, and
// suffer no fault.
func (s *atSession) takeCommand(command []byte, r *Request) bool {
	command = bytes.TrimLeft(command, " \n"+escape+ctrlZ)
	if len(command) == 0 {
		return false
	}
	if s.echo {
		s.conn.out = append(append(s.conn.out, command...), s.terminator...)
	}
	if name, argument := splitAT(command); name == "AT+CMGS=" && argument != "?" {
		s.prompted = bytes.Clone(command)
		s.conn.out = append(append(s.conn.out, s.lineEnding...), "> "...)
		return false
	}
	*r = Request{Payload: command}
	return true
}

func (s *atSession) takeBody(body []byte, abandoned bool, r *Request) bool {
	*r, s.prompted = Request{Payload: s.prompted, Body: body}, nil
	if abandoned {
		s.conn.out = s.appendText(s.conn.out, []byte("OK"))
	}
	return !abandoned
}

// splitAT returns a command's name in capitals, with its = if any, and the rest.
func splitAT(command []byte) (name, argument string) {
	name, argument, set := strings.Cut(string(command), "=")
	name = strings.ToUpper(strings.ReplaceAll(name, " ", ""))
	if set {
		name += "="
	}
	return name, argument
}

func (s *atSession) answer(dst []byte, r *Request) []byte { return s.wrap(dst, []byte(s.run(r))) }

func (s *atSession) run(r *Request) string {
	if r.Body != nil {
		s.messages++
		return "+CMGS: " + strconv.Itoa(int(s.messages)) + "\nOK"
	}
	switch name, argument := splitAT(r.Payload); name {
	case "AT", "AT+CMEE=", "AT+CMGF=", "AT+CMGS=":
	case "ATE", "ATE0":
		s.echo = false
	case "ATE1", "ATZ":
		s.echo = true
	case "ATS3?":
		return "013\nOK"
	case "ATS4?":
		return "010\nOK"
	case "ATI":
		return "devsdk loopback\nOK"
	case "AT+CSQ":
		return "+CSQ: 20,99\nOK"
	case "AT+CREG?":
		return "+CREG: 0,1\nOK"
	case "AT+ECHO=":
		return "+ECHO: " + argument + "\nOK"
	default:
		return "ERROR"
	}
	return "OK"
}

// wrap sets the final line apart from those before it, as a modem does.
func (s *atSession) wrap(dst, lines []byte) []byte {
	lines = bytes.TrimRight(lines, crlf)
	final := bytes.LastIndexByte(lines, '\n') + 1
	if final > 0 {
		dst = s.appendText(dst, lines[:final])
	}
	return s.appendText(dst, lines[final:])
}

// appendText appends a line ending, and then each line with one.
func (f atFormat) appendText(dst, lines []byte) []byte {
	dst = append(dst, f.lineEnding...)
	for text := range bytes.Lines(lines) {
		dst = append(append(dst, bytes.TrimRight(text, crlf)...), f.lineEnding...)
	}
	return dst
}
