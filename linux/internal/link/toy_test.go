package link_test

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// toy is a protocol that reads well in a transcript. In both directions a frame
// is [unit]text[#id] and a full stop. A reply's first character may say more:
//
//	? of the wrong shape    ~ from a converter, for an absent unit
//	% unusable              ! unsolicited
//	+ part of a reply       $ fatal
//	- known to be late      / broken
//
// Outside frames, * is noise, > is a prompt, and ^ is a reply that names no unit.
type toy struct {
	traits    proto.Traits
	replySize int
}

func (p toy) Traits(proto.Medium) (proto.Traits, error) { return p.traits, nil }
func (toy) Check(core.Command) (bool, error)            { return true, nil }
func (p toy) NewCodec() proto.Codec                     { return p }

func (p toy) Encode(dst []byte, r *proto.Request) ([]byte, int) {
	if string(r.Payload) == "void" {
		return dst, 0
	}
	if p.traits.Units {
		dst = append(dst, '0'+r.Unit)
	}
	dst = append(dst, r.Payload...)
	if p.traits.Match == proto.ByID {
		dst = fmt.Appendf(dst, "#%d", r.ID)
	}
	return append(dst, '.'), p.replySize
}

var kinds = map[byte]proto.Kind{
	'~': proto.Absent, '!': proto.Unsolicited, '+': proto.Part, '$': proto.Fatal, '-': proto.Late, '/': proto.Broken,
}

func (p toy) Decode(in []byte, w proto.Wire, m *proto.Message) int {
	end := bytes.IndexByte(in, '.')
	switch {
	case in[0] == '*':
		return len(in) - len(bytes.TrimLeft(in, "*"))
	case in[0] == '>':
		m.Kind = proto.Prompt
		return 1
	case in[0] == '^':
		m.Kind, m.Payload, m.NoUnit = proto.Reply, in[:1], true
		return 1
	case end < 0 && w.Silent():
		m.Kind, m.Payload = proto.Reply, in
		return len(in)
	case end < 0:
		return 0
	}
	text, id, _ := bytes.Cut(in[:end], []byte("#"))
	if p.traits.Units {
		m.Unit, text = text[0]-'0', text[1:]
	}
	n, _ := strconv.Atoi(string(id))
	m.Kind, m.Payload, m.ID = proto.Reply, text, uint16(n)
	if kind, ok := kinds[text[0]]; ok {
		m.Kind, m.Gathered = kind, kind == proto.Part
	} else if text[0] == '%' {
		m.Err = core.ErrBadReply
	}
	return end + 1
}

// Verify lets a request that ends in a digit have only a reply that ends in the same.
func (toy) Verify(r *proto.Request, m *proto.Message) error {
	last := r.Payload[len(r.Payload)-1]
	if m.Payload[0] == '?' || m.Kind == proto.Reply && last <= '9' && last != m.Payload[len(m.Payload)-1] {
		return core.ErrBadReply
	}
	return nil
}

// shapedToy is a toy whose replies differ by the digit that ends them. A reply with no
// digit fits any request, as a refusal does. Its fences are f8 and f9.
type shapedToy struct{ toy }

func (shapedToy) RequestShape(payload []byte) proto.Shape {
	s := proto.Shape{Kinds: 1}
	if last := payload[len(payload)-1]; last >= '0' && last <= '9' {
		s.Form = uint32(last)
	}
	return s
}

func (p shapedToy) ReplyShape(reply []byte) proto.Shape { return p.RequestShape(reply) }

func (shapedToy) AppendFence(dst, _ []byte, n int) []byte {
	if n >= 2 {
		return dst
	}
	return append(dst, 'f', '8'+byte(n))
}
