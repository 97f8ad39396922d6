package frame_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/framewire"
	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/frame"
)

var (
	codec  = frame.Protocol{}.NewCodec()
	ticket = core.Ticket{Instance: 0x1122334455667788, Generation: 1, ID: 130}
)

// silent is a wire on which input has, or has not, paused.
type silent bool

func (silent) Owed(uint8) *proto.Request { return nil }
func (s silent) Silent() bool            { return bool(s) }

func encode(payload []byte) []byte {
	out, _ := codec.Encode(nil, &proto.Request{Ticket: ticket, Payload: payload})
	return out
}

func reply(payload []byte) proto.Message {
	return proto.Message{Kind: proto.Reply, Ticket: ticket, Payload: payload}
}

// decode returns the messages in the chunks, noise aside, and what is left over.
func decode(w silent, chunks ...[]byte) (found []proto.Message, rest []byte) {
	for _, chunk := range chunks {
		rest = append(rest, chunk...)
		for len(rest) > 0 {
			var m proto.Message
			n := codec.Decode(rest, w, &m)
			if n == 0 {
				break
			}
			if rest = rest[n:]; m.Kind != proto.Noise {
				found = append(found, m)
			}
		}
	}
	return found, rest
}

func requireFound(t require.TestingT, w silent, in []byte, want ...proto.Message) {
	found, _ := decode(w, in)
	require.Equal(t, want, found)
}

func TestTheSpecificationsExamples(t *testing.T) {
	page, err := os.ReadFile("../../docs/frame.md")
	require.NoError(t, err)
	var examples [][]byte
	for _, block := range regexp.MustCompile("(?s)```hex\n(.*?)```").FindAllSubmatch(page, -1) {
		example, err := hex.AppendDecode(nil, regexp.MustCompile(`#.*|\s`).ReplaceAll(block[1], nil))
		require.NoError(t, err)
		examples = append(examples, example)
	}
	noReply, _ := codec.Encode(nil, &proto.Request{Ticket: ticket, NoReply: true})
	hot := framewire.Append(nil, framewire.Unsolicited, core.Ticket{}, []byte("hot"))
	require.Equal(t, [][]byte{encode([]byte("ping")), encode([]byte("pong")), noReply, hot}, examples)

	requireFound(t, false, slices.Concat(examples...), reply([]byte("ping")), reply([]byte("pong")),
		proto.Message{Kind: proto.Part}, proto.Message{Kind: proto.Unsolicited, Payload: []byte("hot")})
}

func TestCheck(t *testing.T) {
	p := frame.Protocol{}
	for _, noReply := range []bool{false, true} {
		reply, err := p.Check(core.Command{Payload: make([]byte, 4096), NoReply: noReply})
		require.NoError(t, err)
		require.Equal(t, !noReply, reply)
	}
	_, err := p.Check(core.Command{Payload: make([]byte, 4097)})
	require.ErrorIs(t, err, core.ErrInvalid)
	require.ErrorContains(t, err, "limit of 4096")
	_, err = p.Check(core.Command{Body: []byte{}})
	require.ErrorIs(t, err, core.ErrInvalid)
}

func TestAnyFlippedBitLosesOnlyItsFrame(t *testing.T) {
	next := bytes.Repeat([]byte("next"), 4)
	for bit := range 8 * len(encode([]byte("ping"))) {
		bad := encode([]byte("ping"))
		bad[bit/8] ^= 1 << (bit % 8)
		requireFound(t, false, append(bad, encode(next)...), reply(next))
	}
}

func TestUnknownVersionFlagsAndLengthAreNoise(t *testing.T) {
	for at, value := range map[int]byte{4: 2, 5: 0x80, 7: 0x11} {
		odd := encode(nil)
		odd[at] = value
		crc := crc32.Checksum(odd[:28], crc32.MakeTable(crc32.Castagnoli))
		binary.LittleEndian.PutUint32(odd[28:], crc)
		binary.LittleEndian.PutUint32(odd[32:], crc)
		requireFound(t, false, append(odd, encode([]byte("next"))...), reply([]byte("next")))
	}
}

func TestAHeaderDoesNotFitAnotherFramesPayload(t *testing.T) {
	other := framewire.Append(nil, 0, core.Ticket{ID: 7}, []byte("pong"))
	requireFound(t, false, append(encode([]byte("ping"))[:32], other[32:]...))
}

func TestGoodFramesAfterOneCutShort(t *testing.T) {
	long, a, b := encode(make([]byte, 200)), []byte("a"), []byte("b")
	for cut := range long {
		in := slices.Concat(long[:cut], encode(a), encode(b))
		requireFound(t, true, in, reply(a), reply(b))
		requireFound(t, false, append(in, make([]byte, 200)...), reply(a), reply(b))
	}
}

func TestAFrameInAPayloadIsData(t *testing.T) {
	inner := encode([]byte("inner"))
	outer := encode(inner)
	for cut := range outer {
		paused := silent(cut != framewire.HeaderSize+len(inner))
		found, _ := decode(paused, outer[:cut], outer[cut:])
		require.Equal(t, []proto.Message{reply(inner)}, found, "cut at %d", cut)
	}
}

func TestEveryGoodFrameIsFoundAmongDamage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var in []byte
		var want []proto.Message
		for range rapid.IntRange(1, 12).Draw(t, "frames") {
			payload := bytes.Repeat([]byte{rapid.Byte().Draw(t, "fill")}, rapid.IntRange(0, 4096).Draw(t, "size"))
			f := encode(payload)
			// Damage spares the last CRC, whose bytes the next frame could supply.
			switch at := rapid.IntRange(0, len(f)-5).Draw(t, "at"); rapid.IntRange(0, 4).Draw(t, "damage") {
			case 0:
				f = f[:at]
			case 1:
				f[at] ^= rapid.ByteMin(1).Draw(t, "flip")
			case 2:
				f = rapid.SliceOf(rapid.Byte()).Draw(t, "noise")
			default:
				want = append(want, reply(payload))
			}
			in = append(in, f...)
		}
		in = append(in, make([]byte, framewire.MaxSize)...)
		found, rest := decode(false, slices.Collect(slices.Chunk(in, rapid.IntRange(1, 5000).Draw(t, "chunk")))...)
		require.Equal(t, want, found)
		require.Empty(t, rest)
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(encode([]byte("ping")), uint8(0))
	f.Add(encode(encode(nil))[1:], uint8(7))
	f.Add(bytes.Repeat(encode(make([]byte, 4096))[:32], 200), uint8(255))
	f.Fuzz(func(t *testing.T, in []byte, chunk uint8) {
		whole, _ := decode(false, in)
		pieces, rest := decode(false, slices.Collect(slices.Chunk(in, int(chunk)+1))...)
		require.Equal(t, whole, pieces)
		require.Less(t, len(rest), framewire.MaxSize)

		found, _ := decode(true, in)
		for _, m := range append(found, whole...) {
			if m.Kind == proto.Reply {
				require.True(t, bytes.Contains(in, framewire.Append(nil, 0, m.Ticket, m.Payload)))
			}
		}
	})
}

func roundTrip(size int) func() {
	r := &proto.Request{Ticket: ticket, Payload: make([]byte, size)}
	buf, m := make([]byte, 0, framewire.MaxSize), new(proto.Message)
	return func() {
		out, _ := codec.Encode(buf, r)
		codec.Decode(out, silent(false), m)
	}
}

func TestNoAllocation(t *testing.T) {
	testalloc.None(t, 1000, "a round trip", roundTrip(4096))
}

func BenchmarkEncodeDecode(b *testing.B) {
	for _, size := range []int{32, 4096} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for step := roundTrip(size); b.Loop(); {
				step()
			}
		})
	}
}

func ExampleProtocol() {
	request, _ := frame.Protocol{}.NewCodec().Encode(nil, &proto.Request{Ticket: ticket, Payload: []byte("ping")})
	fmt.Printf("%x %s %x\n", request[:32], request[32:36], request[36:])
	// Output: f5444556010004008877665544332211010000008200000000000000f52cfee2 ping 128b5b33
}
