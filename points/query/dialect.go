package query

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

// A dialect takes a protocol's reply to a command apart.
type dialect func(command, text string) reply

// dialectOf returns nil for a protocol that is not one of lines.
func dialectOf(p proto.Protocol) dialect {
	switch p := proto.Underlying(p).(type) {
	case line.SCPI:
		return scpiReply
	case line.AT:
		return func(command, text string) reply { return atReply(p, command, text) }
	case line.Plain:
		return func(_, text string) reply { return plainReply(p, text) }
	}
	return nil
}

// refusal is an instrument's answer that it will not do as asked.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func scpiReply(query, text string) reply {
	r := reply{text: strings.TrimSpace(text)}
	r.fields, r.unsplit = split(r.text, anyOf(",;"))
	// The standard has no decimal comma, but a program on a PC may follow its locale.
	answers, _ := split(r.text, anyOf(";"))
	if len(r.fields) <= 2*len(answers) {
		r.findDoubts()
	}
	for i, f := range r.fields {
		if len(f.text) > 1 && f.text[0] == '#' && (isDigit(f.text[1]) || f.text[1] == '(') {
			r.fault = errors.New("it has a block of data, which is no value")
		}
		r.fields[i].text = withoutHeader(query, f.text)
	}
	// An instrument leaves out the answer to a query that it rejects, which moves the later fields.
	if r.unsplit == nil && len(answers) < countQueries(query) {
		r.fault = fmt.Errorf("it answers only %d of %d queries", len(answers), countQueries(query))
	}
	if len(r.fields) == 1 {
		r.text = r.fields[0].text
	}
	return r
}

func countQueries(command string) (n int) {
	parts, _ := split(command, anyOf(";"))
	for _, part := range parts {
		if header, _, _ := strings.Cut(part.text, " "); strings.Contains(header, "?") {
			n++
		}
	}
	return n
}

// withoutHeader drops the header that some instruments repeat before the data, as in ":CH1:SCALE 2".
func withoutHeader(query, text string) string {
	header, data, found := strings.Cut(text, " ")
	asked, _, _ := strings.Cut(strings.TrimPrefix(query, ":"), "?")
	if found && (strings.HasPrefix(header, ":") || strings.EqualFold(header, asked)) {
		return strings.TrimSpace(data)
	}
	return text
}

// nameMarks begin the name of an extended AT command: the standard's, and those of makers.
const nameMarks = "+^#$%*!"

func atReply(p line.AT, command, text string) reply {
	lines, err := p.Lines([]byte(text))
	if failure, refused := errors.AsType[*line.ATError](err); refused {
		err = refusal{failure}
	}
	if err != nil {
		return reply{text: text, fault: err}
	}
	// Beside a line that names the command, any other is unsolicited, with a prefix that is not known.
	isForeign := func(text string) bool {
		name, _ := cutName(text)
		return name == "" || !strings.Contains(strings.ToUpper(command), strings.ToUpper(name))
	}
	if own := slices.DeleteFunc(slices.Clone(lines), isForeign); len(own) > 0 && len(own) < len(lines) {
		lines = slices.DeleteFunc(lines, func(text string) bool {
			name, _ := cutName(text)
			return name != "" && isForeign(text)
		})
	}
	switch len(lines) {
	case 0:
		return reply{text: text, fault: errors.New("it has no value")}
	case 1:
		var r reply
		_, r.text = cutName(lines[0])
		r.fields, r.unsplit = split(r.text, anyOf(",;"))
		return r
	}
	return reply{text: strings.Join(lines, "\n"), unsplit: fmt.Errorf("it has %d lines, and any of them may be meant", len(lines))}
}

// cutName takes "+CSQ: 20,99" apart. The name is empty if the line has none.
func cutName(text string) (name, rest string) {
	name, rest, found := strings.Cut(text, ":")
	if !found || len(name) < 2 || !strings.Contains(nameMarks, name[:1]) || !isLetter(name[1]) || strings.ContainsAny(name, ` ,"`) {
		return "", strings.TrimSpace(text)
	}
	return name, strings.TrimSpace(rest)
}

func plainReply(p line.Plain, text string) reply {
	r := reply{text: strings.Trim(text, padding), freeForm: true}
	lines := strings.Split(r.text, "\n")
	if last := strings.TrimSpace(lines[len(lines)-1]); saysError(last) {
		r.complaint = refusal{fmt.Errorf("the device answered %.60q", last)}
	}
	if len(p.Finals) > 0 && len(lines) > 1 {
		r.fault = r.complaint
		r.text = strings.Trim(r.text[:strings.LastIndexByte(r.text, '\n')], padding)
	}
	r.fields, r.unsplit = splitPlain(r.text)
	r.findDoubts()
	if len(r.fields) > 1 && slices.ContainsFunc(r.fields, marksOutOfRange) {
		r.complaint = r.errorf("it reports an overload or an underload")
	}
	return r
}

// marksOutOfRange reports whether a field is a scale's OL or UL, beside which it still sends
// digits. On a bus the scale's address comes first, as in @01OL.
func marksOutOfRange(f field) bool {
	mark := strings.TrimLeft(f.text, "@"+digits)
	return strings.EqualFold(mark, "OL") || strings.EqualFold(mark, "UL")
}

// padding is what may surround a plain reply: spaces, STX and ETX.
const padding = " \r\n\x02\x03"

// saysError reports whether a line is one of the usual ways to refuse a command.
func saysError(text string) bool {
	word := strings.ToUpper(text[:len(text)-len(strings.TrimLeftFunc(text, isLetterRune))])
	return word == "ERR" || word == "ERROR" || word == "NAK" || word == "NACK" || text == "?" || text == "\x15"
}
