package link

import (
	"bytes"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

const (
	// firstRoom is the size that the buffer of a stream starts with.
	firstRoom = 320
	// minRead is the least room that a read is given, once firstRoom has proved too little.
	minRead = 1 << 10
	// ttyChunk is the most that a tty hands over at once, however much it has.
	ttyChunk = 4095
	// floodMargin is how much input beyond a window of replies may put off a
	// reply timeout.
	floodMargin = 256 << 10
)

// position counts bytes from the start of a link's input, across connections.
type position uint64

// inputBuffer holds the bytes that have been read and not yet decoded. It knows
// where each stands in the whole input, which tells whether it arrived before a
// write, and up to what time all input has been read.
type inputBuffer struct {
	limit      int           // the most bytes that are ever kept
	maxRead    int           // the most room that one read is given
	floodLimit int64         // the most that may be read without catching up
	silence    time.Duration // the pause that the decoder is told of; zero for none

	// buf[start:] is not yet decoded. While reading, the kernel owns what lies
	// beyond len(buf).
	buf      []byte
	start    int
	position position // of buf[start]

	readAt   core.Time
	readSize int
	reading  bool
	filled   bool // the latest read used all its room
	silent   bool // the input has paused since lastAt
	partial  bool // the port has the start of a record, which it cannot hand over yet

	lastAt     core.Time // when the latest bytes came
	caughtUpAt core.Time // all input that arrived before this has been read
	flood      int64     // bytes read since then, or packets
	partialAt  core.Time // when that record last grew

	echo         []byte // what the adapter has yet to repeat, or nil
	echoSearched int    // it does not begin in this many bytes after start
}

// newInputBuffer returns a buffer that grows from the given size, as input needs.
func newInputBuffer(size, limit int, floodLimit int64, silence time.Duration) inputBuffer {
	return inputBuffer{limit: limit, maxRead: maxTransfer, floodLimit: floodLimit, silence: silence, buf: make([]byte, 0, min(size, limit))}
}

// expectStream is for a new connection that carries a stream.
func (b *inputBuffer) expectStream(floodLimit int64) {
	b.maxRead, b.floodLimit = maxTransfer, floodLimit
}

// expectPackets is for a new connection that carries packets. A read drops what does not fit,
// so the buffer cannot wait to grow until it has been filled.
func (b *inputBuffer) expectPackets(room int, floodLimit int64) {
	b.maxRead, b.floodLimit = min(room, b.limit), floodLimit
	if cap(b.buf) < b.maxRead {
		b.buf, b.start = make([]byte, 0, b.maxRead), 0
	}
	b.readSize, b.filled = 0, false
}

// pending returns the bytes that are not yet decoded.
func (b *inputBuffer) pending() []byte { return b.buf[b.start:] }

func (b *inputBuffer) len() int { return len(b.buf) - b.start }

// end returns the position of the next byte to arrive.
func (b *inputBuffer) end() position { return b.position + position(b.len()) }

func (b *inputBuffer) consume(n int) {
	b.start += n
	b.position += position(n)
}

// startRead returns the room for a read. It moves the bytes, so slices of them
// that were handed out earlier are no longer valid.
func (b *inputBuffer) startRead(now core.Time) []byte {
	b.reading, b.readAt = true, now
	if b.len() == 0 && !b.filled && b.readSize == cap(b.buf) { // the last read's room will do again
		b.buf, b.start = b.buf[:0], 0
		return b.buf[:cap(b.buf)]
	}
	if b.start > 0 {
		b.buf, b.start = append(b.buf[:0], b.pending()...), 0
	}
	if size := cap(b.buf); size < b.limit && b.needsRoom() {
		b.buf = append(make([]byte, 0, size+min(max(size, minRead), b.limit-size)), b.buf...)
	}
	b.readSize = min(cap(b.buf)-len(b.buf), b.maxRead)
	return b.arrived(b.readSize)
}

func (b *inputBuffer) needsRoom() bool {
	if b.filled {
		return b.readSize < b.maxRead || cap(b.buf)-len(b.buf) < minRead
	}
	return cap(b.buf) > firstRoom && cap(b.buf)-len(b.buf) < minRead
}

// arrived returns the first n bytes of the running read's room.
func (b *inputBuffer) arrived(n int) []byte { return b.buf[len(b.buf):][:n] }

// accept adds the n bytes of a finished read, which may be none.
func (b *inputBuffer) accept(n int, left backend.Backlog, now core.Time) {
	if n > 0 {
		b.buf = b.buf[:len(b.buf)+n]
		b.lastAt, b.silent = now, false
	}
	b.filled = n == b.readSize
	b.partial = left.Partial
	if b.partial {
		b.partialAt = now
	}
	// A read that was not filled took all there was when it began. A peer that
	// fills every one must not put off its timeouts for ever.
	b.flood += int64(max(n, minRead))
	if n < min(b.readSize, ttyChunk) && !left.More || b.flood > b.floodLimit {
		b.caughtUp(b.readAt)
	}
}

// acceptPacket adds a packet of n bytes, and reports whether the read had room
// for all of it. Its end counts as a pause. However short it is, more may be waiting.
func (b *inputBuffer) acceptPacket(n int, now core.Time) (whole bool) {
	b.buf = b.buf[:len(b.buf)+n]
	b.lastAt = now
	b.silent = b.silence > 0
	b.flood++
	if b.flood > b.floodLimit {
		b.caughtUp(b.readAt)
	}
	return n < b.readSize
}

// discard drops all that is pending.
func (b *inputBuffer) discard() {
	b.consume(b.len())
	b.echoSearched = 0
}

func (b *inputBuffer) caughtUp(at core.Time) { b.caughtUpAt, b.flood = max(b.caughtUpAt, at), 0 }

// silenceAt returns when the pending bytes will have been followed by a pause.
func (b *inputBuffer) silenceAt() core.Time {
	if b.silence == 0 || b.silent || b.len() == 0 {
		return core.Never
	}
	return b.lastAt.Add(b.silence)
}

// noteSilence reports, once, that the pause has passed.
func (b *inputBuffer) noteSilence() bool {
	if b.caughtUpAt < b.silenceAt() {
		return false
	}
	b.silent = true
	return true
}

// expectEcho makes removeEcho look for request in the input that comes from now on.
func (b *inputBuffer) expectEcho(request []byte) { b.echo, b.echoSearched = request, b.len() }

// removeEcho takes the echo out of the input if it has come, and returns the
// position of what followed it.
func (b *inputBuffer) removeEcho() (after position, found bool) {
	in := b.pending()
	i := bytes.Index(in[b.echoSearched:], b.echo)
	if i < 0 {
		b.echoSearched = max(b.echoSearched, len(in)-len(b.echo)+1)
		return 0, false
	}
	before := b.echoSearched + i
	copy(in[len(b.echo):], in[:before])
	b.start += len(b.echo)
	b.echo = nil
	return b.position + position(before), true
}

// overflows reports whether more is pending than a message may have. While an
// echo is awaited nothing is decoded, so then the whole buffer may fill.
func (b *inputBuffer) overflows(maxMessage int) bool {
	return b.len() > maxMessage && (b.echo == nil || b.len() == b.limit)
}
