package link

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// longHeartbeat is the length from which no reply begins with the same bytes by chance.
const longHeartbeat = 8

var errHeartbeat = fmt.Errorf("%w: it begins like the heartbeat, or one ran into it; ask again, "+
	"or give the device a heartbeat that ends in a line break or has 8 bytes", core.ErrBadReply)

// heartbeat finds the bytes that a device sends between messages to keep its
// connection alive. It looks only where a message would begin, so the same bytes
// inside one are data. The hard case is a reply that begins with the same bytes.
type heartbeat struct {
	bytes []byte
	rule  heartbeatRule

	shown   position // the codec has seen the input that begins here, and waits for more
	until   position // codecSkips: noise that ends by here was a heartbeat
	lineAt  position // byText: a line that came after the request, such as a blank one, ends here
	suspect bool     // byText: the next reply may have one in it
}

type heartbeatRule uint8

const (
	// idsDiffer is for replies that begin with an id. None is given out that has the
	// heartbeat's first byte.
	idsDiffer heartbeatRule = iota
	// codecSkips is for a codec that finds its frames in noise by their checksums, and
	// for a heartbeat that is a blank line. It is only kept out of the evidence.
	codecSkips
	// byText is for replies that may begin with anything.
	byText
)

// newHeartbeat returns nil for a link that has none.
func newHeartbeat(r *Rules) *heartbeat {
	if r.Heartbeat == "" {
		return nil
	}
	h := &heartbeat{bytes: []byte(r.Heartbeat), shown: nowhere, lineAt: nowhere}
	switch {
	case r.Traits.Match == proto.ByID:
		h.rule = idsDiffer
	case r.Traits.Match == proto.ByTicket, r.Traits.Units, strings.Trim(r.Heartbeat, "\r\n") == "":
		h.rule = codecSkips
	default:
		h.rule = byText
	}
	return h
}

// surroundings is what a link knows at the start of its pending input.
type surroundings struct {
	at      position
	owed    bool // a reply that begins here would be counted
	awaited bool // it could answer the latest request
	inReply bool // this is the start of a line inside one
	silent  bool // the input has paused
}

// find returns how many bytes to drop from the start of in, or else whether more
// input is needed before the codec may see it.
func (h *heartbeat) find(in []byte, s surroundings) (drop int, wait bool) {
	if s.at == h.shown || s.at < h.until {
		return 0, false
	}
	run := 0
	for bytes.HasPrefix(in[run:], h.bytes) {
		run += len(h.bytes)
	}
	rest := in[run:]
	alone := bytes.HasPrefix(h.bytes, rest) // nothing follows, or the start of another
	switch {
	case h.rule == codecSkips:
		h.until = s.at + position(run)
		return 0, false
	case run == 0:
		return 0, alone
	case h.rule == idsDiffer:
		return run, false
	case s.inReply:
	case alone && s.awaited && !s.silent:
		return run - len(h.bytes), true // the last may yet be the start of the reply
	case !alone && s.at == h.lineAt && isLineBreak(rest[0]) && !h.endsLine():
		// It is a whole line, so it may be the reply: a modem may be asked for the id that is its heartbeat.
	case alone, h.standsApart(rest[0]):
		return run, false
	}
	h.suspect = h.suspect || s.owed
	return 0, false
}

// standsApart reports whether a heartbeat that is followed at once by next cannot be
// the first word of a line, as it is when a device is asked for its own name.
func (h *heartbeat) standsApart(next byte) bool {
	return h.endsLine() || len(h.bytes) >= longHeartbeat && strings.IndexByte(" ,:;", next) < 0
}

func (h *heartbeat) endsLine() bool { return isLineBreak(h.bytes[len(h.bytes)-1]) }

func isLineBreak(c byte) bool { return c == '\r' || c == '\n' }

// screen fails a reply that may have a heartbeat in it. It must not count as a reply at
// all: it may be the heartbeat alone, with the true reply still to come.
func (h *heartbeat) screen(m *proto.Message) {
	if m.Kind == proto.Reply || m.Kind == proto.Late {
		m.Kind, m.Err = proto.Broken, cmp.Or(m.Err, errHeartbeat)
	}
	h.suspect = m.Kind != proto.Broken
}
