package line

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

var (
	// refusalWord matches a line that begins like +ERR=4 or AT_PARAM_ERROR.
	refusalWord = regexp.MustCompile(`(?i)^\W?(?:\w+_)?(?:ERR|ERROR|FAIL|FAILED)\b`)

	// numbersLine matches a line such as #RX: 1,9.
	numbersLine = regexp.MustCompile(`(?m)^([[:punct:]]\w+:) *(\d[\d, ]*)\r?\n`)
)

// Diagnose implements [proto.Diagnoser].
func (p Plain) Diagnose(f *proto.Failure, d *core.Diagnosis) {
	if !errors.Is(d.Err, core.ErrNoReply) {
		return
	}
	framing := p.framing()
	h := newHeard(f, d, func(text []byte) bool { return hasAnyPrefix(text, p.Unsolicited) })
	ended := framing.replyTerminator != "" && bytes.Contains(h.all, []byte(framing.replyTerminator))
	switch {
	case ended && len(h.last) == 0 && !h.unsolicited && !p.EmptyReplies && (!h.echoed || h.blankLine):
		d.Expected, d.Hint = "a line that is not blank", ""
		advise(d, "EmptyReplies", "true")
	case len(h.last) == 0:
		h.adviseTerminator(framing.terminator, f, d)
	case p.Echo && !h.echoed && len(d.Seen) <= len(f.Last) && !f.Answered:
		d.Expected, d.Hint = "the command's echo", ""
		advise(d, "Echo", "false")
	case !ended && !f.Answered:
		d.Expected, d.Hint = "a reply that ends in "+quoteTerminator(framing.replyTerminator), ""
		advise(d, "ReplyTerminator", quoteTerminator(h.ending()))
	case ended && h.unterminated && len(p.Finals) == 0:
		adviseMarker(d, "Prompt", h.last)
	case ended && len(p.Finals) > 0:
		d.Expected, d.Hint = "a line that begins with one of the final words", ""
		adviseMarker(d, "Finals", h.last)
	}
}

// Diagnose implements [proto.Diagnoser].
func (p SCPI) Diagnose(f *proto.Failure, d *core.Diagnosis) {
	var s scanner
	for i := 0; i < len(d.Seen) && !s.binaryLength && s.place != inBlock; i++ {
		s.step(d.Seen[i])
	}
	switch {
	case errors.Is(d.Err, errBlockShort):
		advise(d, "TrustBlockLength", "true")
	case errors.Is(d.Err, errIndefinite):
		advise(d, "ReplyTerminator", quoteTerminator(""))
	case s.binaryLength && (errors.Is(d.Err, core.ErrNoReply) || errors.Is(d.Err, errBlockLength)):
		advise(d, "LittleEndianBlocks", strconv.FormatBool(!p.LittleEndianBlocks))
	case s.place == inBlock:
		d.Expected, d.Hint = "a block of "+strconv.Itoa(s.left)+" bytes", ""
	default:
		p.plain().Diagnose(f, d)
	}
}

// Diagnose implements [proto.Diagnoser].
func (p AT) Diagnose(f *proto.Failure, d *core.Diagnosis) {
	if errors.Is(d.Err, errBodyUnsent) && f.Request != nil {
		adviseBodyForm(d, f.Request)
	}
	if errors.Is(d.Err, errUnknownForm) {
		adviseDataForm(d)
	}
	if !errors.Is(d.Err, core.ErrNoReply) {
		return
	}
	var command atCommand
	if f.Request != nil {
		command.parse(f.Request.Payload)
	}
	h := newHeard(f, d, func(text []byte) bool { return p.isUnsolicited(text) && !command.has(text) })
	switch {
	case len(h.last) == 0:
		h.adviseTerminator(p.framing().terminator, f, d)
	case isAny(h.last, []string{"0", "4"}):
		d.Hint = "the modem gives result codes as numbers; send ATV1"
	case f.Request != nil && f.Request.Body != nil && (h.unterminated || p.isFinal(h.last)):
		d.Expected, d.Hint = "a prompt for the body, and then a final line", ""
	case h.unterminated && !f.Answered:
		d.Expected, d.Hint = "a line ending", ""
		advise(d, "ReplyTerminator", quoteTerminator(""))
	case !h.unterminated && !p.isFinal(h.last) && refusalWord.Match(h.last):
		d.Expected, d.Hint = "a final line, such as ERROR", ""
		adviseMarker(d, "Failures", h.last)
	case !h.unterminated && !p.isFinal(h.last):
		d.Expected, d.Hint = "a final line, such as OK", ""
		adviseMarker(d, "Finals", h.last)
		if name, _, _ := bytes.Cut(command.names, []byte(";")); len(name) > 0 {
			adviseMarker(d, "NoFinal", name)
		}
	}
}

// Refusal implements [proto.Refuser]. The error is an [*ATError].
func (p AT) Refusal(reply []byte) error {
	_, err := p.Lines(reply)
	if errors.Is(err, core.ErrBadReply) {
		return nil
	}
	return err
}

// heard describes the input that came in place of a reply.
type heard struct {
	all  []byte // the input, or only its end if it is long
	last []byte // its last line that is not blank, unsolicited or the echo

	unterminated bool // that line has no CR or LF after it
	echoed       bool
	unsolicited  bool
	blankLine    bool
}

func newHeard(f *proto.Failure, d *core.Diagnosis, isUnsolicited func([]byte) bool) heard {
	h := heard{all: f.Last}
	if len(h.all) == 0 {
		h.all = d.Seen
	}
	for rest := h.all; len(rest) > 0; {
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			end = len(rest)
		}
		switch text := trim(rest[:end]); {
		case len(text) == 0:
			h.blankLine = true
		case f.Request != nil && bytes.EqualFold(text, trim(f.Request.Payload)):
			h.echoed = true
		case isUnsolicited(text):
			h.unsolicited = true
		default:
			h.last, h.unterminated = text, end == len(rest)
		}
		rest = bytes.TrimPrefix(bytes.TrimPrefix(rest[end:], []byte("\r")), []byte("\n"))
	}
	return h
}

// ending returns the control characters that the input ends in.
func (h heard) ending() string {
	text := bytes.TrimRightFunc(h.all, func(r rune) bool { return r < ' ' })
	return string(h.all[max(len(text), len(h.all)-maxTerminator):])
}

// adviseTerminator suggests other terminators, since the device may not have seen the command end.
func (h heard) adviseTerminator(current string, f *proto.Failure, d *core.Diagnosis) {
	if f.Answered {
		return
	}
	others := []string{"\r\n", "\r", "\n"}
	if !h.echoed {
		others = append(others, "") // a device that echoes waits for something
	}
	for _, other := range others {
		if other != current {
			advise(d, "Terminator", quoteTerminator(other))
		}
	}
}

// adviseBodyForm suggests a counted form, if an argument of r is its body's length.
func adviseBodyForm(d *core.Diagnosis, r *proto.Request) {
	name, list, _ := strings.Cut(string(trim(r.Payload)), "=")
	arguments := strings.Split(strings.ReplaceAll(list, " ", ""), ",")
	for i, argument := range slices.Backward(arguments) {
		if argument == strconv.Itoa(len(r.Body)) {
			advise(d, "Counted", strconv.Quote(name+"="+strings.Repeat("<value>,", i)+"<len>"))
			return
		}
	}
}

// adviseDataForm suggests a counted form, if a number in a line is the length of what
// lies between it and OK.
func adviseDataForm(d *core.Diagnosis) {
	at := numbersLine.FindSubmatchIndex(d.Seen)
	if at == nil {
		return
	}
	name, data := string(d.Seen[at[2]:at[3]]), d.Seen[at[1]:]
	values := strings.Split(string(d.Seen[at[4]:at[5]]), ",")
	place, longest := 0, 0
	for i, value := range values {
		// Only the start of a long reply is kept, so its end cannot be checked.
		n, _ := strconv.Atoi(strings.TrimSpace(value))
		if n > longest && (n < len(data) && hasPrefix(trim(data[n:]), "OK") || n >= len(data) && !bytes.Contains(data, []byte("\nOK\r"))) {
			place, longest = i, n
		}
	}
	if longest > 0 {
		fields := strings.Repeat("<value>,", place) + "<len>" + strings.Repeat(",<value>", len(values)-place-1)
		advise(d, "Counted", strconv.Quote(name+" "+fields+"<LF><data><LF>"))
	}
}

// adviseMarker suggests a prompt or a line, if the setting can hold it.
func adviseMarker(d *core.Diagnosis, option string, text []byte) {
	if len(text) <= maxMarker && !slices.ContainsFunc(text, isBinary) {
		advise(d, option, strconv.Quote(string(text)))
	}
}

func advise(d *core.Diagnosis, option, value string) {
	d.Advice = append(d.Advice, core.Advice{Option: option, Value: value})
}

func quoteTerminator(terminator string) string {
	if terminator == "" {
		return "line.None"
	}
	return strconv.Quote(terminator)
}
