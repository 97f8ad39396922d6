package modbus

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
)

// Diagnose implements [proto.Diagnoser].
func (p TCP) Diagnose(f *proto.Failure, d *core.Diagnosis) { diagnose(tcpFraming, p.rules(), f, d) }

// Diagnose implements [proto.Diagnoser].
func (p RTU) Diagnose(f *proto.Failure, d *core.Diagnosis) { diagnose(rtuFraming, p.rules(), f, d) }

// Diagnose implements [proto.Diagnoser].
func (p ASCII) Diagnose(f *proto.Failure, d *core.Diagnosis) { diagnose(asciiFraming, p.rules(), f, d) }

// enronWideFrom is where Enron Modbus's 32-bit registers begin.
const enronWideFrom = 5000

// diagnosis finds advice by trial: it decodes what was seen again with one setting
// changed, and advises the setting if that gives a good reply.
type diagnosis struct {
	*core.Diagnosis
	*proto.Failure
	framing framing
	rules   rules
}

func diagnose(framing framing, r rules, f *proto.Failure, out *core.Diagnosis) {
	d := diagnosis{out, f, framing, r}
	before := len(d.Advice)
	if f.Request != nil {
		d.Expected = expected(r.widths, f.Request.Payload, f.Request.Unit)
		d.explainReply()
	}
	if len(d.Advice) == before && !f.Answered {
		d.tryOtherFramings()
	}
	if len(d.Advice) == before && errors.Is(d.Err, mbwire.ErrMBAP) {
		d.explainHeader()
	}
}

// advise also drops the hint, which is for when the cause is unknown.
func (d diagnosis) advise(option, value string) {
	d.Hint = ""
	d.Advice = append(d.Advice, core.Advice{Option: option, Value: value})
}

// expected describes the standard reply to a request.
func expected(w mbwire.Widths, request []byte, unit uint8) string {
	what := fmt.Sprintf("function %d", request[0])
	switch s := w.ShapeOf(request); {
	case s.Size > 0 && s.Counted:
		what += fmt.Sprintf(" with a byte count of %d and as much data", s.Size-mbwire.ReadHead)
	case s.Size > 0 && s.Echo == s.Size && s.Size <= 2*mbwire.PairSize:
		what = fmt.Sprintf("% x", request[:s.Echo])
	case s.Size > 0:
		what += fmt.Sprintf(" in a PDU of %d bytes", s.Size)
	}
	return fmt.Sprintf("%s from unit %d", what, unit)
}

func (d diagnosis) explainReply() {
	if d.sawEcho() {
		d.advise("Quirks.Echo", "true")
	}
	if unit, ok := d.findReply(d.rules); ok {
		// Unit 0 never answers on a bus, though it may have been sent a broadcast.
		if unit != d.Request.Unit && (!d.Addressed(unit) || unit == broadcast && d.framing != tcpFraming) {
			d.advise("Quirks.AnyUnit", "true")
		}
		return
	}
	if !d.tryWidths() {
		d.trySettings()
	}
}

// sawEcho reports whether the request came back, where that cannot be its reply.
func (d diagnosis) sawEcho() bool {
	request := d.Request.Payload
	if verify(d.rules.widths, request, request) == nil {
		return false
	}
	frame, _ := d.framing.newCodec(d.rules).Encode(nil, d.Request)
	return bytes.Equal(d.Reply, request) || bytes.Contains(d.Seen, frame)
}

// tryWidths advises the register size that explains the amount of data in a reply.
// In doubt it does not, since that may be a late reply to a longer read.
func (d diagnosis) tryWidths() bool {
	request := d.Request.Payload
	if mbwire.FunctionOf(request).Read != &mbwire.RegistersRead || len(d.Reply) < mbwire.ReadHead || d.Request.InDoubt {
		return false
	}
	address, count := mbwire.Word(request, 1), mbwire.Word(request, 3)
	r, was := d.rules, d.rules.widths
	r.widths = mbwire.Widths{Size: int(d.Reply[1]) / count}
	if r.widths.Size == 0 || r.widths.Check() != nil || !d.fits(r) {
		return false
	}
	switch size := r.widths.Size; {
	case size == mbwire.StandardWidth && address+count <= enronWideFrom:
		d.advise("WideFrom", strconv.Itoa(enronWideFrom))
	case size != mbwire.StandardWidth && address < int(was.From):
		d.advise("WideFrom", strconv.Itoa(address))
		return true
	}
	d.advise("RegisterSize", strconv.Itoa(r.widths.Size))
	return true
}

// trySettings advises each lenient setting under which a good reply came.
func (d diagnosis) trySettings() {
	r := d.rules
	for _, setting := range []struct {
		name  string
		field *bool
	}{
		{"Lenient", &r.lenient}, {"AnyByteCount", &r.anyByteCount}, {"AnyWriteReply", &r.anyWriteReply}, {"SwapCRC", &r.swapCRC},
	} {
		r = d.rules
		*setting.field = true
		if r != d.rules && (d.fits(r) || setting.field == &r.lenient && d.cutShort()) {
			d.advise(setting.name, "true")
		}
	}
}

// cutShort reports whether a TCP header's length has ended a reply that began well.
func (d diagnosis) cutShort() bool {
	request := d.Request.Payload
	if d.framing != tcpFraming || len(d.Reply) == 0 || d.Reply[0]&^mbwire.ExceptionBit != request[0] ||
		len(d.Reply) >= d.rules.widths.ReplySize(d.Reply) {
		return false
	}
	s := d.rules.widths.ShapeOf(request)
	return mbwire.IsException(d.Reply) || s.Size == 0 || s.Agrees(request, d.Reply)
}

func (d diagnosis) fits(r rules) bool {
	_, ok := d.findReply(r)
	return ok
}

// findReply looks through the evidence for a reply from any unit that r accepts.
func (d diagnosis) findReply(r rules) (unit uint8, ok bool) {
	var replies []proto.Message
	if len(d.Reply) > 0 {
		replies = append(replies, proto.Message{Payload: bytes.Clone(d.Reply), Unit: d.Request.Unit})
		if d.framing == tcpFraming {
			replies[0].ID = d.Request.ID
		}
	}
	for _, input := range [][]byte{d.Seen, d.Last} {
		replies = append(replies, replay(d.framing.newCodec(r), d.Request, input)...)
	}
	for _, m := range replies {
		if m.Kind != proto.Fatal && len(m.Payload) > 0 && (&verifier{rules: r}).Verify(d.Request, &m) == nil {
			return m.Unit, true
		}
	}
	return 0, false
}

// tryOtherFramings advises the protocol in which what was seen begins with a whole
// frame. That need not fit the request, which the device can hardly have understood.
func (d diagnosis) tryOtherFramings() {
	for _, other := range []framing{asciiFraming, rtuFraming, tcpFraming} {
		if other == d.framing {
			continue
		}
		// An idle line may be read as zeros before a serial frame.
		for _, input := range [][]byte{d.Seen, bytes.TrimLeft(d.Seen, "\x00")} {
			found := replay(other.newCodec(rules{widths: d.rules.widths}), nil, input)
			if len(found) > 0 && found[0].Kind != proto.Noise && found[0].Kind != proto.Fatal {
				d.advise("Protocol", string(other))
				return
			}
		}
	}
}

// explainHeader is for input that is no TCP header, with no reply after it.
func (d diagnosis) explainHeader() {
	otherService := slices.ContainsFunc([]string{"HTTP/", "SSH-", "220 ", "\x15\x03"}, func(start string) bool {
		return !d.Answered && bytes.HasPrefix(d.Seen, []byte(start))
	})
	if !otherService {
		d.advise("Lenient", "true") // it may be a heartbeat or a greeting
	}
	if !d.Answered {
		d.Hint = "check that this port speaks Modbus TCP"
	}
}

// replay decodes input as if it had followed request, which may be nil, and a silence
// had followed it.
func replay(c proto.Codec, request *proto.Request, input []byte) (messages []proto.Message) {
	if request != nil {
		c.Encode(nil, request)
	}
	for input = bytes.Clone(input); len(input) > 0; {
		var m proto.Message
		n := c.Decode(input, endedWire{request}, &m)
		if n == 0 {
			break
		}
		messages = append(messages, m)
		input = input[n:]
	}
	return messages
}

// endedWire is a silent link on which any unit may answer a request.
type endedWire struct{ request *proto.Request }

func (w endedWire) Owed(uint8) *proto.Request { return w.request }
func (endedWire) Silent() bool                { return true }
