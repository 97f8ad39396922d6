//go:build linux

package loopback

import (
	"bytes"
	"slices"
)

func lineDialect(terminator string, open func(*conn, []byte) session) dialect {
	end := []byte(terminator)
	return dialect{
		open:        func(c *conn) session { return open(c, end) },
		unsolicited: func(payload []byte) ([]byte, error) { return slices.Concat(payload, end), nil },
		inOrder:     true,
	}
}

// lineSession echoes lines.
type lineSession struct {
	plainSession
	terminator []byte
	searched   int // of the unfinished line, so that no byte is searched again
}

func openLines(_ *conn, terminator []byte) session { return &lineSession{terminator: terminator} }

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
	return append(append(dst, payload...), s.terminator...)
}
