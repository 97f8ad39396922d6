package line

import (
	"bytes"
	"slices"

	"github.com/devsdk/devsdk/proto"
)

// headSize is how much of an over-long line is kept: enough to tell its kind.
const headSize = 2 * maxMarker

// received is a whole line.
type received struct {
	text []byte         // only its head, if it is long
	owed *proto.Request // what it could answer, judged by its first byte
	long bool           // over the limit

	// awaited is set if it began while a request was owed, even one since given up.
	awaited bool
}

// reader follows the line that is arriving. It lets the search for the end go
// on where it stopped, and discards a line that outgrows the limit.
type reader struct {
	limit  int
	parity bool // a NUL is a byte that failed its parity check

	scanned int // bytes of the input that are known not to end the line
	awaited bool

	// Once a line is being discarded its first byte is gone, and the wire can no
	// longer say whether it is older than the request. That is noted here.
	discarding bool
	claimed    bool
	head       [headSize]byte
}

// between reports whether in[0] would be the first byte of a line.
func (r *reader) between() bool { return r.scanned == 0 }

// newRequest makes the line that is being discarded older than the next request.
func (r *reader) newRequest() { r.claimed = false }

// unfinished is Decode's result when the line does not end within in.
func (r *reader) unfinished(in []byte, w proto.Wire, m *proto.Message) int {
	if !r.discarding {
		if begun := r.scanned > 0 || !isBlank(in[0]); begun && w.Owed(0) != nil {
			r.awaited = true
		}
		if !r.overflows(r.scanned) {
			return 0
		}
		r.discarding, r.claimed = true, w.Owed(0) != nil
		copy(r.head[:], in)
	}
	// One byte stays, so that Decode is still called if silence ends the line.
	n := r.scanned - 1
	r.scanned = 1
	if n > 0 {
		m.Kind, m.Gathered = proto.Part, r.claimed
	}
	return n
}

// overflows leaves room for a CR that will be trimmed.
func (r *reader) overflows(size int) bool { return size > r.limit+1 }

// isLong reports whether the line is over the limit, given the size of what is
// left of it in the input.
func (r *reader) isLong(size int) bool { return r.discarding || r.overflows(size) }

// damaged reports whether a line that is otherwise usable has a parity error.
func (r *reader) damaged(text []byte) bool {
	return r.parity && !r.isLong(len(text)) && bytes.IndexByte(text, 0) >= 0
}

// peek returns the line that ends at in[end], less its last padding bytes.
func (r *reader) peek(in []byte, end, padding int, w proto.Wire) received {
	l := received{owed: w.Owed(0), awaited: r.awaited}
	switch {
	case r.discarding:
		l.text, l.long = r.head[:], true
		if !r.claimed {
			l.owed = nil
		}
	case r.overflows(end) || end-padding > r.limit:
		l.text, l.long = in[:headSize], true
	default:
		l.text = slices.Clip(in[:end-padding])
	}
	return l
}

// next moves on to the following line.
func (r *reader) next() { r.scanned, r.discarding, r.awaited = 0, false, false }

// repeatsCommand reports whether l reads as the command that is owed a reply. Some
// devices echo in capitals.
func (l received) repeatsCommand() bool {
	return l.owed != nil && bytes.EqualFold(trim(l.text), trim(l.owed.Payload))
}

// pass hands on a line that answers nothing, as a slice of the input.
func (l received) pass(kind proto.Kind, m *proto.Message) {
	if l.long {
		m.Kind = proto.Noise
		return
	}
	m.Kind, m.Payload = kind, l.text
}

// skip uses up one blank byte between lines. Taking no more than one lets the
// wire judge the age of the next by itself.
func skip(b byte, m *proto.Message) int {
	if b != 0 {
		m.Kind = proto.Part
	}
	return 1
}
