//go:build linux

package loopback

import (
	"bytes"
	"strconv"
	"strings"
	"sync"
)

// An instrument remembers this much, and ignores settings beyond it.
const (
	maxSettings     = 4096
	maxSettingBytes = 16 << 20 // of all names and values
)

// settings is what an instrument was told, by header.
type settings struct {
	mu     sync.Mutex
	values map[string]string
	size   int
}

func (s *settings) get(name string) (string, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, ok := s.values[name]
	return value, ok
}

func (s *settings) set(name, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[string]string{}
	}
	if old, ok := s.values[name]; ok {
		s.size -= len(name) + len(old)
		delete(s.values, name)
	}
	if size := s.size + len(name) + len(value); size <= maxSettingBytes && len(s.values) < maxSettings {
		s.values[name], s.size = value, size
	}
}

func (s *settings) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values, s.size = nil, 0
}

// scpiSession is an instrument that answers queries only.
type scpiSession struct {
	lineSession
	settings *settings
	scanner  scpiScanner
}

func openSCPI(c *conn, f lineFormat) session {
	return &scpiSession{lineSession: lineSession{lineFormat: f}, settings: &c.device.settings}
}

func (s *scpiSession) next(in []byte, r *Request) (int, bool) {
	for s.scanner.at+len(s.terminator) <= len(in) {
		if end := s.scanner.at; bytes.HasPrefix(in[end:], s.terminator) {
			s.scanner = scpiScanner{}
			return s.take(in, end, r), true
		}
		if !s.scanner.step(in) {
			break
		}
	}
	return 0, false
}

// answer runs each command of the line, and joins the answers with semicolons.
func (s *scpiSession) answer(dst []byte, r *Request) []byte {
	start := len(dst)
	for rest := r.Payload; len(rest) > 0; {
		var command []byte
		command, rest = cutCommand(rest)
		if text, ok := s.run(string(command)); ok {
			dst = append(append(dst, text...), ';')
		}
	}
	if len(dst) == start {
		return append(dst, s.prompt...)
	}
	return s.wrap(dst[:len(dst)-1], nil)
}

func (s *scpiSession) run(command string) (answer string, query bool) {
	header, argument := command, ""
	if i := strings.IndexAny(command, " \t"); i >= 0 {
		header, argument = command[:i], strings.TrimLeft(command[i:], " \t")
	}
	name, _, query := strings.Cut(strings.ToUpper(strings.TrimPrefix(header, ":")), "?")
	switch {
	case query && name == "*IDN":
		return "devsdk,loopback,0,1.0", true
	case query:
		if value, ok := s.settings.get(name); ok && argument == "" {
			return value, true
		}
		return "ANSWER " + command, true
	case name == "*RST":
		s.settings.reset()
	case argument != "":
		s.settings.set(name, argument)
	}
	return "", false
}

// cutCommand cuts a line at its first semicolon outside strings and blocks, and
// trims the space around the command, but none from a block.
func cutCommand(line []byte) (command, rest []byte) {
	line = bytes.TrimLeft(line, " \t\r\n")
	var s scpiScanner
	end := 0
	for s.at < len(line) && (line[s.at] != ';' || s.quote != 0) {
		space := line[s.at] <= ' '
		if !s.step(line) {
			s.at++
		}
		if !space {
			end = min(s.at, len(line))
		}
	}
	return line[:end], line[min(s.at+1, len(line)):]
}

// scpiScanner walks a line, minding quoted strings and definite-length blocks.
type scpiScanner struct {
	at    int
	quote byte // that opened the string which at is in, or 0
}

// step moves past one byte, or past a whole block even if that has not arrived.
// It reports false, without moving, if in ends in what may be a block's header.
func (s *scpiScanner) step(in []byte) bool {
	switch c := in[s.at]; {
	case s.quote != 0:
		if c == s.quote {
			s.quote = 0
		}
	case c == '"' || c == '\'':
		s.quote = c
	case c == '#':
		size := blockSize(in[s.at:])
		s.at += size
		return size > 0
	}
	s.at++
	return true
}

// blockSize returns the size of the block that b begins, as in #15hello. It is 1
// if the # begins no block, and 0 if it is too soon to tell.
func blockSize(b []byte) int {
	if len(b) < 2 {
		return 0
	}
	if b[1] < '1' || b[1] > '9' {
		return 1
	}
	head := 2 + int(b[1]-'0')
	length, err := strconv.ParseUint("0"+string(b[2:min(head, len(b))]), 10, 30)
	switch {
	case err != nil:
		return 1
	case len(b) < head:
		return 0
	}
	return head + int(length)
}
