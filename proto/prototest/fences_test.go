package prototest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/prototest"
)

type badFencer struct {
	line.SCPI
	fence string
}

func (p badFencer) Fences() []string { return []string{p.fence} }

// badShaper expects a reply to be as long as its request.
type badShaper struct{ line.Plain }

func (badShaper) RequestShape(b []byte) proto.Shape {
	return proto.Shape{Kinds: 1, Form: uint32(len(b))}
}
func (p badShaper) ReplyShape(b []byte) proto.Shape       { return p.RequestShape(b) }
func (badShaper) AppendFence(dst, _ []byte, _ int) []byte { return dst }

func TestFaultyFencesAreFound(t *testing.T) {
	for want, p := range map[string]proto.Protocol{
		"is refused":        badFencer{fence: "A?\nB?"},
		"has no reply":      badFencer{fence: "*RST"},
		"does not resemble": badFencer{fence: "*OPT?"},
		"does not fit":      badShaper{},
	} {
		exchange := prototest.Exchange{Command: core.Command{Payload: []byte("V?")}, Reply: []byte("1\n"), Want: []byte("1")}
		require.ErrorContains(t, prototest.Suite{Protocol: p, Exchanges: []prototest.Exchange{exchange}}.Check(), want)
	}
}
