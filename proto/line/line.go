// Package line speaks to devices that talk in lines of text.
package line

import (
	"bytes"
	"cmp"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// Plain is a device that answers each line with a line.
type Plain struct {
	// Terminator ends each line. Empty means "\n".
	Terminator string
	oneLine
}

// SCPI is an instrument. So far it is framed like [Plain].
type SCPI struct {
	// Terminator ends each line. Empty means "\n".
	Terminator string
	oneLine
}

// AT is a modem. So far only its first line is read.
type AT struct{ oneLine }

// NewCodec implements [proto.Protocol].
func (p Plain) NewCodec() proto.Codec { return codec(cmp.Or(p.Terminator, "\n")) }

// NewCodec implements [proto.Protocol].
func (p SCPI) NewCodec() proto.Codec { return codec(cmp.Or(p.Terminator, "\n")) }

// NewCodec implements [proto.Protocol].
func (AT) NewCodec() proto.Codec { return codec("\r") }

type oneLine struct{}

func (oneLine) Traits(proto.Medium) (proto.Traits, error) {
	return proto.Traits{MaxPayload: 4096, MaxRequest: 8192, MaxMessage: 65536}, nil
}

func (oneLine) Check(c core.Command) (bool, error) { return !c.NoReply, nil }

type codec string

func (c codec) Encode(dst []byte, r *proto.Request) ([]byte, int) {
	return append(append(dst, r.Payload...), c...), 0
}

func (c codec) Decode(in []byte, _ proto.Wire, m *proto.Message) int {
	text, _, found := bytes.Cut(in, []byte(c))
	if !found {
		return 0
	}
	m.Kind, m.Payload = proto.Reply, text
	return len(text) + len(c)
}

func (codec) Verify(*proto.Request, *proto.Message) error { return nil }
