package line

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/setting"
)

var errNoData = setting.Errorf("%w: it has no counted data of a form that is built in or in %s", core.ErrBadReply, nameCounted)

// ATError is a final line that reports a failure.
type ATError struct {
	// Result is the line up to any colon: "ERROR", "+CME ERROR", "BUSY".
	Result string
	// Detail is what follows the colon: "10", or "SIM not inserted".
	Detail string
	// Code is Detail as a number, or -1 if it is none.
	Code int
}

// Error quotes the final line.
func (e *ATError) Error() string {
	text := e.Result
	if e.Detail != "" {
		text += ": " + e.Detail
	}
	return fmt.Sprintf("the modem answered %q", text)
}

// Lines returns a copy of the lines of a reply. Counted data and USSD text are
// never split, whatever they hold. A final OK is left out; any other success,
// such as CONNECT 9600, is the last line. A failure is returned as an
// [*ATError], with the lines before it. If the reply lacks a final line that it
// should have, the error wraps [core.ErrBadReply].
func (p AT) Lines(reply []byte) ([]string, error) {
	last := bytes.LastIndexByte(reply, '\n') + 1
	var before []byte
	if last > 0 {
		before = reply[:last-1]
	}
	lines := []string{}
	for piece := range p.pieces(before) {
		if piece.ownLine {
			lines = append(lines, string(piece.text[:piece.size-1]))
			piece.text = piece.text[piece.size:]
		}
		lines = append(lines, string(piece.text))
	}
	final := trim(reply[last:])
	if string(final) == "OK" {
		return lines, nil
	}
	if p.isFailure(final) || isAny(final, callFailures) || string(final) == joinFailure ||
		hasAnyWord(withoutSocket(final), sendFailures) {
		return lines, newATError(string(final))
	}
	lines = append(lines, string(reply[last:]))
	if p.isSuccess(final) || isConnect(final) || isSendResult(final) || ownFinals[string(withoutSocket(final))] != nil ||
		isAddress(final) || len(p.NoFinal) > 0 || p.framing().replyTerminator == "" {
		return lines, nil
	}
	return lines, fmt.Errorf("%w: it ends in %.64q, which is not a final line", core.ErrBadReply, final)
}

// Data returns the first counted data in a reply or in unsolicited input, and
// what follows it, in which a further call finds the next. Both are slices of
// message. Data that the modem sent in hex is returned in hex. If there is none,
// the error is an [*ATError] or wraps [core.ErrBadReply].
func (p AT) Data(message []byte) (data, rest []byte, err error) {
	for piece := range p.pieces(message) {
		if piece.data != nil {
			return piece.data, piece.rest, nil
		}
	}
	return nil, nil, cmp.Or(p.Refusal(message), errNoData)
}

// piece is a line of a message, with any counted data or further text that
// belongs to it.
type piece struct {
	header     // zero unless data follows it
	text, data []byte
	rest       []byte // nil after the last piece
}

// pieces takes a message apart as the codec put it together.
func (p *AT) pieces(message []byte) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		for isText := false; message != nil; {
			next, ok := p.countedPiece(message)
			if isText || !ok {
				next = linePiece(message, isText)
			}
			message = next.rest
			isText = !isText && p.hasSecondLine(next.text)
			if !yield(next) {
				return
			}
		}
	}
}

func (p *AT) countedPiece(message []byte) (piece, bool) {
	if len(message) == 0 {
		return piece{}, false
	}
	h, v := p.matchHeader(message, true, true)
	if v != matched {
		return piece{}, false
	}
	if h.length == 0 && h.ownLine {
		return piece{text: message[:h.size-1], data: message[:0], rest: message[h.size:]}, true
	}
	d := newCountedData(h)
	used, v := d.scan(message[h.size:], true)
	end := h.size + used
	after, rest, _ := bytes.Cut(message[end:], []byte("\n"))
	if v != matched || len(after) > 0 {
		return piece{}, false
	}
	return piece{h, message[:end], slices.Clip(message[h.size:][:d.dataSize()]), rest}, true
}

func linePiece(message []byte, isText bool) piece {
	for end := range message {
		if message[end] == '\n' && (isText || !isOpenUSSD(message[:end])) {
			return piece{text: message[:end], rest: message[end+1:]}
		}
	}
	return piece{text: message}
}

func newATError(final string) *ATError {
	result, detail, _ := strings.Cut(final, ":")
	e := &ATError{Result: strings.TrimSpace(result), Detail: strings.TrimSpace(detail), Code: -1}
	if code, err := strconv.Atoi(e.Detail); err == nil && code >= 0 {
		e.Code = code
	}
	return e
}
