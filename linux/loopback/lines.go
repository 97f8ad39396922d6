//go:build linux

package loopback

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/devsdk/devsdk/proto/line"
)

// lineFormat is the text that a line protocol puts around its messages.
type lineFormat struct {
	terminator      []byte
	replyTerminator []byte // may be empty
	prompt          []byte // may be empty
}

func lineDialect(terminator, replyTerminator, prompt string, open func(*conn, lineFormat) session) (dialect, error) {
	if terminator == line.None {
		return dialect{}, cannotPlay("commands that have no terminator")
	}
	terminator = cmp.Or(terminator, "\n")
	f := lineFormat{[]byte(terminator), literal(cmp.Or(replyTerminator, terminator)), literal(prompt)}
	return dialect{
		open:        func(c *conn) session { return open(c, f) },
		unsolicited: func(payload []byte) ([]byte, error) { return slices.Concat(payload, f.replyTerminator), nil },
		inOrder:     true,
		unframed:    len(f.replyTerminator) == 0,
	}, nil
}

func literal(setting string) []byte {
	if setting == line.None {
		return nil
	}
	return []byte(setting)
}

func cannotPlay(what string) error {
	return invalid("the loopback device cannot play %s; a program can, with NewResponder", what)
}

// lineSession echoes lines.
type lineSession struct {
	plainSession
	lineFormat
	searched int // of the unfinished line, so that no byte is searched again
}

func openLines(_ *conn, f lineFormat) session { return &lineSession{lineFormat: f} }

func (s *lineSession) next(in []byte, r *Request) (int, bool) {
	i := bytes.Index(in[s.searched:], s.terminator)
	if i < 0 {
		s.searched = max(0, len(in)-len(s.terminator)+1)
		return 0, false
	}
	return s.take(in, s.searched+i, r), true
}

// take makes in[:end] the request, and returns its size with the terminator.
func (s *lineSession) take(in []byte, end int, r *Request) int {
	r.Payload, s.searched = in[:end:end], 0
	return end + len(s.terminator)
}

func (s *lineSession) answer(dst []byte, r *Request) []byte { return s.wrap(dst, r.Payload) }

func (s *lineSession) wrap(dst, payload []byte) []byte {
	return append(append(append(dst, payload...), s.replyTerminator...), s.prompt...)
}
