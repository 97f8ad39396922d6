package link

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

const (
	// minRead is the least room that a read is given.
	minRead = 1 << 10
	// ttyChunk is the most that a tty hands over at once, however much it has.
	ttyChunk = 4095
	// floodMargin is how much input beyond a window of replies may put off a
	// reply timeout.
	floodMargin = 256 << 10
)

var errHungUp = errors.New("the device closed the connection")

type input struct {
	// in[start:] is not yet decoded. While reading, the kernel owns what lies
	// beyond len(in).
	in       []byte
	start    int
	position uint64 // of in[start] among all the bytes ever decoded
	gathered int    // bytes that the codec has taken as parts of a reply

	reading  bool
	readAt   core.Time
	readSize int

	lastInput core.Time
	settledAt core.Time // all input that arrived before this has been read
	flood     int64     // bytes read since then
	drained   bool      // and no callback has run since
	silent    bool      // the decoder has been told of the pause since lastInput
	rescan    bool      // what the decoder would make of the input has changed

	echo       []byte // what the adapter has yet to repeat
	echoSearch int    // it does not begin in this many bytes after start
}

// inputLimit is the most input that is ever kept.
func (l *Link) inputLimit() int {
	size := l.Traits.MaxMessage + max(l.batchSize(l.Traits.MaxMessage), minRead)
	if l.Quirks.Echo {
		size += l.Traits.MaxRequest
	}
	return size
}

func (l *Link) read(now core.Time) {
	if l.reading {
		return
	}
	if l.start > 0 {
		l.in, l.start = append(l.in[:0], l.in[l.start:]...), 0
	}
	if room := cap(l.in) - len(l.in); room < minRead && cap(l.in) < l.inputLimit() {
		l.in = append(make([]byte, 0, cap(l.in)+min(cap(l.in), l.inputLimit()-cap(l.in))), l.in...)
	}
	l.reading, l.readAt, l.readSize = true, now, min(cap(l.in)-len(l.in), maxTransfer)
	l.port.Read(l.in[len(l.in):][:l.readSize])
}

// Received takes the completion of a read.
func (l *Link) Received(n int, err error, now core.Time) {
	l.reading = false
	switch {
	case l.phase != up:
		if n > 0 {
			l.spoilOwed()
		}
		return
	case errors.Is(err, io.EOF):
		l.lost(errHungUp, now)
		return
	case err != nil:
		l.lost(fmt.Errorf("read: %w", err), now)
		return
	}
	l.in = l.in[:len(l.in)+n]
	l.lastInput, l.silent = now, false
	l.awaitPause(n, now)
	// A read that was not filled took all there was when it began. A peer that
	// fills every one must not put off its timeouts for ever.
	l.flood += int64(n)
	if n < min(l.readSize, ttyChunk) || l.flood > int64(l.Window)*int64(l.Traits.MaxMessage)+floodMargin {
		l.settle(l.readAt)
	}
	l.decode(now)
}

// awaitPause puts off the next request until the input, of which n bytes have
// just come, has paused for long enough.
func (l *Link) awaitPause(n int, now core.Time) {
	pause := l.Traits.Gap
	if now < l.waryUntil {
		pause, l.waryUntil = max(pause, l.Traits.Silence), l.waryUntil.Add(l.wireTime(n))
	}
	if pause > 0 {
		l.notBefore = max(l.notBefore, now.Add(pause))
	}
}

// Arrived returns the bytes of a read that Received has yet to be told of.
func (l *Link) Arrived(n int) []byte { return l.in[len(l.in):][:n] }

// Departed returns the bytes of a write that Wrote has yet to be told of.
func (l *Link) Departed(n int) []byte { return l.out[l.taken:][:n] }

func (l *Link) settle(at core.Time) { l.settledAt, l.flood = max(l.settledAt, at), 0 }

// silenceAt returns when undecoded input will have paused for long enough.
func (l *Link) silenceAt() core.Time {
	if l.Traits.Silence == 0 || l.silent || l.start == len(l.in) {
		return core.Never
	}
	return l.lastInput.Add(l.Traits.Silence)
}

// review decodes again if the wire has changed under input that is waiting.
func (l *Link) review(now core.Time) {
	if l.settledAt >= l.silenceAt() {
		l.silent, l.rescan = true, true
	}
	if l.rescan && l.phase == up {
		l.decode(now)
	}
}

func (l *Link) decode(now core.Time) {
	for l.fault == nil && l.start < len(l.in) && (l.echo == nil || l.cutEcho()) {
		l.message = proto.Message{}
		n := l.codec.Decode(l.in[l.start:], (*wire)(l), &l.message)
		if n == 0 {
			break
		}
		l.handle(&l.message, n, now)
		l.use(n)
	}
	l.rescan = false
	if waiting := len(l.in) - l.start; waiting > l.Traits.MaxMessage && l.fault == nil && (l.echo == nil || waiting == l.inputLimit()) {
		l.fault = fmt.Errorf("%w: no message ended within %d bytes", core.ErrBadReply, l.Traits.MaxMessage)
	}
	if l.fault != nil {
		l.drop(l.fault)
	}
}

func (l *Link) use(n int) {
	l.start += n
	l.position += uint64(n)
}

// expectEcho stops decoding until the request has come back. A write's echo can
// be the very image of its reply, so nothing before it may count as one.
func (l *Link) expectEcho() {
	l.echo, l.echoSearch = l.out, len(l.in)-l.start
	l.written.from = nowhere
}

// cutEcho takes the echo out of the input, and reports whether decoding can go on.
func (l *Link) cutEcho() bool {
	in := l.in[l.start:]
	i := bytes.Index(in[l.echoSearch:], l.echo)
	if i < 0 {
		l.echoSearch = max(l.echoSearch, len(in)-len(l.echo)+1)
		return false
	}
	before := l.echoSearch + i
	copy(in[len(l.echo):], in[:before])
	l.start += len(l.echo)
	l.echo, l.written.from = nil, l.position+uint64(before)
	l.saw(sawOnlyEcho)
	return l.start < len(l.in)
}

// wire is the link as a decoder sees it.
type wire Link

func (w *wire) Owed(number uint8) *proto.Request {
	if u := (*Link)(w).debtor(number); u != nil {
		return &u.request
	}
	return nil
}

func (w *wire) Silent() bool { return w.silent }
