package mbus

import (
	"bytes"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbuswire"
	"github.com/devsdk/devsdk/proto"
)

// idleNoise is how many stray bytes a level converter may yield as the bus turns round.
const idleNoise = 2

// longestDelay is the 330 bit times that a meter may take to begin its reply, in bytes. At 300
// baud that is more than the usual reply timeout.
const longestDelay = 30

var (
	errNoData     = fmt.Errorf("%w: the meter acknowledged a request for data, and sent none", core.ErrBadReply)
	errNoAck      = fmt.Errorf("%w: it is a telegram, where an acknowledgement was due", core.ErrBadReply)
	errNotAMeters = fmt.Errorf("%w: it is not a meter's", core.ErrBadReply)
)

// codec finds frames. The driver counts replies, so it is careful never to report one too
// many: the byte E5 is a whole reply, and also occurs within frames. Reporting too few is
// safe, since that is the same as a loss.
type codec struct {
	suspects suspects

	// adrift says that the input may be in the middle of a frame whose start was lost.
	adrift bool

	// Since the latest request.
	asked    target // its address, and the latest selection
	forData  bool
	noise    int    // bytes
	previous []byte // the latest reply
	blamed   bool   // the address has been made a suspect
}

// Follow implements [proto.Successor]. A converter may hand over the rest of a frame.
func (c *codec) Follow(previous proto.Codec) {
	if p, ok := previous.(*codec); ok {
		c.suspects, c.adrift = p.suspects, true
	}
}

func (c *codec) Encode(dst []byte, r *proto.Request) (out []byte, replySize int) {
	control, rest := r.Payload[0], r.Payload[1:]
	if s, ok := mbuswire.SelectionIn(control, rest); ok {
		c.asked.selection = s
	}
	c.asked.unit, c.forData = r.Unit, asksForData(r.Payload)
	c.noise, c.previous, c.blamed = 0, c.previous[:0], false

	replySize = longestDelay + 1
	if c.forData {
		replySize = longestDelay + mbuswire.MaxFrame // some converters pass a frame on only once it is whole
	}
	return mbuswire.Append(dst, control, r.Unit, rest), replySize
}

func (c *codec) Decode(in []byte, w proto.Wire, m *proto.Message) int {
	if in[0] == mbuswire.Ack {
		return c.decodeAck(in, w, m)
	}
	size := mbuswire.Size(in)
	if size == 0 {
		return c.skip(1)
	}
	if next := nextFrameWithin(in, size); next > 0 {
		return c.skip(next)
	}
	if len(in) < size {
		if w.Silent() {
			return c.skip(len(in))
		}
		return 0
	}
	fields := mbuswire.Fields(in[:size])
	switch {
	case fields == nil:
		return c.skip(1)
	case fields[0]&mbuswire.FromMaster != 0: // an echo
		m.Kind = proto.Part
	case mbuswire.Function(fields[0]) != mbuswire.Response || len(fields) <= ciField:
		return c.skip(size)
	default:
		c.takeTelegram(fields, w, m)
	}
	return size
}

// nextFrameWithin returns where another frame begins inside the one of the given size, or 0.
// The first was then cut short. Its checksum is a mere sum, which the bytes of the next would
// satisfy too often.
func nextFrameWithin(in []byte, size int) int {
	for i := 1; i < min(size, len(in)); i++ {
		if beginsLongFrame(in[i:]) {
			return i
		}
	}
	// A short frame is likely enough by chance, so look only where it would supply the stop byte.
	if i := size - mbuswire.ShortSize; i > 0 && len(in) >= size && in[i] == mbuswire.StartShort {
		if fields := mbuswire.Fields(in[i:size]); fields != nil && isShortRequest(fields[0]) {
			return i
		}
	}
	return 0
}

// beginsLongFrame reports whether in has the head of a long frame, and a C field that is in use.
func beginsLongFrame(in []byte) bool {
	if len(in) <= mbuswire.HeadSize || in[0] != mbuswire.StartLong || mbuswire.Size(in) == 0 {
		return false
	}
	function := mbuswire.Function(in[mbuswire.HeadSize])
	return function == mbuswire.Response || function == mbuswire.Send
}

func (c *codec) decodeAck(in []byte, w proto.Wire, m *proto.Message) int {
	// After damage, believe only an E5 that stands alone.
	switch {
	case !c.adrift:
	case c.noise > idleNoise:
		return c.skip(1)
	case len(in) > 1 && in[1] == mbuswire.Ack: // several meters have answered
		return 1
	case len(in) > 1 && !beginsLongFrame(in[1:]) && (len(in) > 1+mbuswire.HeadSize || w.Silent()):
		return c.skip(1)
	case len(in) <= 1+mbuswire.HeadSize && !w.Silent():
		return 0
	}
	m.NoUnit = true
	c.takeReply(in[:1], m)
	return 1
}

func (c *codec) takeTelegram(fields []byte, w proto.Wire, m *proto.Message) {
	m.Unit = fields[addressField]
	r := w.Owed(c.asked.unit)
	// A meter that is not asked by its primary address puts what it likes in the A field.
	m.NoUnit = r != nil && r.Unit > MaxUnit

	if len(c.previous) > 1 && r == nil && !bytes.Equal(fields, c.previous) {
		c.blame() // two meters have answered in turn
	}
	c.takeReply(fields, m)
	if m.Kind == proto.Reply && r != nil && c.forData && !r.InDoubt && (m.NoUnit || m.Unit == r.Unit) {
		m.Err = c.suspects.judge(c.asked)
	}
}

// takeReply reports a sound reply, unless it is a copy of the one before.
func (c *codec) takeReply(reply []byte, m *proto.Message) {
	c.adrift, c.noise = false, 0
	if bytes.Equal(reply, c.previous) {
		m.Kind = proto.Part
		return
	}
	c.previous = append(c.previous[:0], reply...)
	m.Kind, m.Payload = proto.Reply, reply
}

// skip takes n bytes as noise.
func (c *codec) skip(n int) int {
	c.adrift = true
	c.noise = min(c.noise+n, mbuswire.MaxFrame)
	if c.noise > idleNoise {
		c.blame()
	}
	return n
}

// blame records that a request for data has drawn what two meters would send.
func (c *codec) blame() {
	if c.forData && !c.blamed {
		c.blamed = true
		c.suspects.blame(c.asked)
	}
}

func (*codec) Verify(r *proto.Request, m *proto.Message) error {
	reply := m.Payload
	switch {
	case !isAck(reply) && (len(reply) <= ciField || mbuswire.Function(reply[0]) != mbuswire.Response):
		return errNotAMeters
	case asksForData(r.Payload):
		if isAck(reply) || isAlarm(reply) {
			return errNoData
		}
	case isAck(reply):
	case !isAlarm(reply) || mbuswire.Function(r.Payload[0]) != mbuswire.RequestAlarm:
		return errNoAck
	}
	return nil
}
