// Package framewire lays out and recognises the bytes of the frame protocol,
// for both ends of a link. docs/frame.md is the specification.
package framewire

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"github.com/devsdk/devsdk/core"
)

// Sizes in bytes.
const (
	HeaderSize = 32
	Overhead   = HeaderSize + 4
	MaxPayload = 4096
	MaxSize    = Overhead + MaxPayload
)

// Flags.
const (
	NoReply     = 1 << 0
	Unsolicited = 1 << 1
)

// Where the header's fields begin.
const (
	atVersion    = 4
	atFlags      = 5
	atLength     = 6
	atInstance   = 8
	atGeneration = 16
	atID         = 20
	atCRC        = 28
)

// lead is the marker and the version. Its first byte occurs in it only once, so
// two cannot overlap, and in no UTF-8 text.
const lead = "\xf5DEV\x01"

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

// Append appends a frame to dst. The payload must fit [MaxPayload].
func Append(dst []byte, flags byte, t core.Ticket, payload []byte) []byte {
	start := len(dst)
	dst = append(dst, lead...)
	dst = append(dst, flags)
	dst = le.AppendUint16(dst, uint16(len(payload)))
	dst = le.AppendUint64(dst, t.Instance)
	dst = le.AppendUint32(dst, t.Generation)
	dst = le.AppendUint64(dst, t.ID)
	crc := crc32.Checksum(dst[start:], castagnoli)
	dst = le.AppendUint32(dst, crc)
	dst = append(dst, payload...)
	// The second CRC carries on from the first, which ties the payload to its
	// ticket. Running it over the first as well would cancel the header out.
	return le.AppendUint32(dst, crc32.Update(crc, castagnoli, dst[start+HeaderSize:]))
}

// Next looks at the start of in, which is not empty. It returns the size of
// the good frame there and true, or the size of the noise there and false, or
// zero if only more bytes can tell.
func Next(in []byte) (n int, ok bool) {
	if !mayBegin(in) {
		return noise(in), false
	}
	if len(in) < HeaderSize {
		return 0, false
	}
	crc, size := le.Uint32(in[atCRC:]), Overhead+int(le.Uint16(in[atLength:]))
	if size > MaxSize || crc != crc32.Checksum(in[:atCRC], castagnoli) {
		return noise(in), false
	}
	if len(in) < size {
		return 0, false
	}
	if le.Uint32(in[size-4:]) != crc32.Update(crc, castagnoli, in[HeaderSize:size-4]) {
		// The length cannot be skipped: if the frame was cut short, it covers
		// the good frames that followed.
		return noise(in), false
	}
	return size, in[atFlags]&^(NoReply|Unsolicited) == 0
}

// Abandoned is for input that has paused with [Next] still asking for more. If
// in ends exactly with a good frame, the sender has moved on from the frame at
// in[0], and Abandoned returns the size of that noise. Otherwise it returns 0.
func Abandoned(in []byte) int {
	first := noise(in)
	for at := first; at < len(in); at += noise(in[at:]) {
		if n, ok := Next(in[at:]); ok && at+n == len(in) {
			return first
		}
	}
	return 0
}

// noise returns the offset of the first place after in[0] where a frame may
// begin, or len(in).
func noise(in []byte) int {
	for at := 1; ; at++ {
		i := bytes.IndexByte(in[at:], lead[0])
		if i < 0 {
			return len(in)
		}
		at += i
		if mayBegin(in[at:]) {
			return at
		}
	}
}

func mayBegin(in []byte) bool {
	if len(in) > atVersion {
		return string(in[:len(lead)]) == lead
	}
	return string(in) == lead[:len(in)]
}

// Frame is the bytes of a frame that [Next] found good.
type Frame []byte

// Flags returns the flag bits.
func (f Frame) Flags() byte { return f[atFlags] }

// Ticket returns the ticket.
func (f Frame) Ticket() core.Ticket {
	return core.Ticket{
		Instance:   le.Uint64(f[atInstance:]),
		Generation: le.Uint32(f[atGeneration:]),
		ID:         le.Uint64(f[atID:]),
	}
}

// Payload returns the payload, as a slice of f with no room to append into.
func (f Frame) Payload() []byte { return f[HeaderSize : len(f)-4 : len(f)-4] }
