package line

import (
	"bytes"

	"github.com/devsdk/devsdk/proto"
)

// This file finds where each piece of a modem's output ends.

var crlf = []byte("\r\n")

// lineFeeds is what is known of whether a modem sends LF after CR.
type lineFeeds uint8

const (
	lineFeedsUnknown lineFeeds = iota
	lineFeedsSent
	lineFeedsOmitted
)

// noteBlank learns from a byte between lines. A reply opens with the same line
// ending that closes it.
func (c *atCodec) noteBlank(b byte) {
	switch {
	case b == '\n':
		c.lineFeeds = lineFeedsSent
	case b == '\r' && c.lineFeeds == lineFeedsUnknown:
		c.lineFeeds = lineFeedsOmitted
	}
}

// findEnd returns where the line's text ends and where its ending does, or
// zeros. An echo ends in CR alone, so either of CR and LF ends a line.
func (c *atCodec) findEnd(in []byte, w proto.Wire) (end, n int) {
	r := &c.reader
	for !c.second {
		i := bytes.IndexAny(in[r.scanned:], "\r\n")
		if i < 0 {
			r.scanned = len(in)
			return c.endBySilence(in, w)
		}
		end = r.scanned + i
		switch l := r.peek(in, end, 0, w); {
		case c.isBodyEcho(l):
			return end, end + 1
		case !l.long && isOpenUSSD(l.text):
		case in[end] == '\r' && l.owed != nil && (c.endsReply(l) || c.isPromptLine(l)):
			return end, c.afterLineFeed(in, end, w)
		case c.hasSecondLine(l.text):
			c.second = true
		default:
			return end, end + 1
		}
		r.scanned = end + 1
	}
	return c.findSecondEnd(in)
}

// findSecondEnd is findEnd for a message's text, which may hold a CR or an LF,
// and ends only at the modem's whole line ending.
func (c *atCodec) findSecondEnd(in []byte) (end, n int) {
	r := &c.reader
	i := bytes.Index(in[r.scanned:], c.lineEnding)
	if i < 0 {
		r.scanned = max(r.scanned, len(in)-1)
		return 0, 0
	}
	return r.scanned + i, r.scanned + i + len(c.lineEnding)
}

// endBySilence is findEnd for input in which no line has ended.
func (c *atCodec) endBySilence(in []byte, w proto.Wire) (end, n int) {
	switch last := in[len(in)-1]; {
	case !w.Silent():
	case c.reader.damaged(in): // the NUL may have been the line ending
		return len(in), len(in)
	case last == '\r' || last == '\n': // USSD text that was never closed
		return len(bytes.TrimRight(in, "\r\n")), len(in)
	}
	return 0, 0
}

// afterLineFeed returns where a final line ends whose CR is in[cr], or 0 while
// its LF is still to come. A modem may not listen until it has sent that.
func (c *atCodec) afterLineFeed(in []byte, cr int, w proto.Wire) int {
	switch {
	case cr+1 < len(in) || c.lineFeeds == lineFeedsOmitted:
	case !w.Silent():
		c.reader.scanned = cr
		return 0
	case c.lineFeeds == lineFeedsUnknown:
		c.lineFeeds = lineFeedsOmitted
	}
	return cr + 1
}

// dropFirstCR turns the first line ending in text into a single LF, in place.
func dropFirstCR(text []byte) []byte {
	i := bytes.IndexAny(text, "\r\n")
	switch {
	case i < 0:
	case bytes.HasPrefix(text[i:], crlf):
		copy(text[1:], text[:i])
		return text[1:]
	default:
		text[i] = '\n'
	}
	return text
}

// beginData looks for the header of counted data at the start of a line.
func (c *atCodec) beginData(in []byte, owed *proto.Request) verdict {
	h, v := c.matchHeader(in, owed != nil && c.commandOf(owed).has([]byte("+QFREAD")), false)
	switch {
	case v != matched:
		return v
	case h.length == 0 && (h.ownLine || h.trailer != ""),
		owed != nil && c.body.mayEcho() && bytes.Contains(owed.Body, trim(in[:h.size])):
		return mismatch
	}
	c.data = newCountedData(h)
	c.reader.scanned = h.size
	return matched
}

// decodeData is Decode within counted data.
func (c *atCodec) decodeData(in []byte, w proto.Wire, m *proto.Message) int {
	used, v := c.data.scan(in[c.reader.scanned:], w.Silent())
	c.reader.scanned += used
	end := c.reader.scanned
	switch {
	case v == mismatch || c.data.length > maxSize:
		c.reply.restart()
		m.Kind, m.Err = proto.Broken, errDataLength
		end = c.drain.begin(in)
	case v == undecided:
		return c.reader.unfinished(in, w, m)
	default:
		l := c.reader.peek(in, end, 0, w)
		if c.data.ownLine && !l.long {
			l.text = dropFirstCR(l.text)
		}
		c.sortData(l, m)
	}
	c.data = countedData{}
	c.nextLine()
	return end
}
