package modbus_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

// with returns f with the settings of s.
func (f framing) with(s modbus.TCP) framing {
	switch f.name {
	case overRTU.name:
		f.protocol = modbus.RTU{RegisterSize: s.RegisterSize, WideFrom: s.WideFrom, Lenient: s.Lenient, AnyByteCount: s.AnyByteCount, AnyWriteReply: s.AnyWriteReply}
	case overASCII.name:
		f.protocol = modbus.ASCII{RegisterSize: s.RegisterSize, WideFrom: s.WideFrom, Lenient: s.Lenient, AnyByteCount: s.AnyByteCount, AnyWriteReply: s.AnyWriteReply}
	default:
		f.protocol = s
	}
	return f
}

var everySetting = modbus.TCP{Lenient: true, AnyByteCount: true, AnyWriteReply: true}

func drawRead(t *rapid.T, count byte) (request, reply []byte) {
	data := rapid.SliceOfN(rapid.Byte(), 2*int(count), 2*int(count)).Draw(t, "data")
	return []byte{3, rapid.Byte().Draw(t, "page"), 7, 0, count}, append([]byte{3, 2 * count}, data...)
}

func TestPaddedReplyCutAnywhere(t *testing.T) {
	for _, f := range framings {
		t.Run(f.name, rapid.MakeCheck(func(t *rapid.T) {
			request, reply := drawExchange(t)
			most := min(16, mbwire.MaxPDU-len(reply))
			padding := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 0xFF, 0x55}), 0, most).Draw(t, "padding")
			s := newStream(t, f.with(modbus.TCP{Lenient: true}), 1, request)
			for range 2 {
				feedInPieces(t, s, f.frame(1, slices.Concat(reply, padding)), false)
			}
			s.pause()
			require.Equal(t, [][]byte{reply, reply}, s.answers())
			require.Len(t, s.messages, 2)
		}))
	}
}

func TestMiscountedReplyCutAnywhere(t *testing.T) {
	for _, f := range framings {
		t.Run(f.name, rapid.MakeCheck(func(t *rapid.T) {
			request, reply := drawRead(t, rapid.ByteRange(1, 125).Draw(t, "count"))
			count := rapid.SampledFrom([][]byte{{reply[1] + 1}, {reply[1] - 1}, {reply[1] / 2}, {reply[1] + 2}, {0, reply[1]}}).Draw(t, "byte count")
			s := newStream(t, f.with(modbus.TCP{AnyByteCount: true}), 1, request)
			feedInPieces(t, s, f.frame(1, slices.Concat(reply[:1], count, reply[2:])), false)
			s.pause()
			require.Equal(t, [][]byte{reply}, s.answers())
		}))
	}
}

// A frame whose CRC ends in zero has a good CRC a byte earlier too, where a count of
// two bytes would be read as a count of one and shift the data.
func TestRTUTwoByteCountWithEveryCRC(t *testing.T) {
	for value := range 1 << 11 {
		s := newStream(t, overRTU.with(everySetting), 1, unhex("03 0009 0001"))
		s.trickle(overRTU.frame(1, []byte{3, 0, 2, byte(value >> 8), byte(value)}))
		require.Equal(t, [][]byte{{3, 2, byte(value >> 8), byte(value)}}, s.answers())
	}
}

func TestLenientTakesNoReplyToAnotherRead(t *testing.T) {
	for _, f := range framings {
		t.Run(f.name, rapid.MakeCheck(func(t *rapid.T) {
			counts := rapid.SliceOfNDistinct(rapid.ByteRange(1, 5), 2, 2, rapid.ID).Draw(t, "counts")
			request, _ := drawRead(t, counts[0])
			_, other := drawRead(t, counts[1])
			zeros := rapid.Custom(func(t *rapid.T) []byte { return make([]byte, rapid.IntRange(0, 4).Draw(t, "zeros")) })
			s := newStream(t, f.with(everySetting), 1, request)
			feedInPieces(t, s, append(f.frame(1, append(other, zeros.Draw(t, "padding")...)), zeros.Draw(t, "noise")...), false)
			s.pause()
			require.Empty(t, s.answers())
		}))
	}
}

func TestLenientTakesNoEchoForAReply(t *testing.T) {
	for _, f := range framings {
		for address := range 1 << 11 {
			high, low := byte(address>>8), byte(address)
			for _, request := range [][]byte{{3, high, low, 0, 1}, {3, high, low, 0, 2}, {16, high, low, 0, 1, 2, 0, 7}} {
				echo := append(f.frame(1, request), 0, 0)
				strict, s := newStream(t, f, 1, request), newStream(t, f.with(everySetting), 1, request)
				s.codec.Encode(nil, s.owed)
				strict.feed(echo)
				s.feed(echo)
				s.pause()
				require.Equal(t, strict.answers(), s.answers(), "%s: % x", f.name, request)
			}
		}
	}
}

func TestLenientTCPKeepsPipelinedRepliesApart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStream(t, overTCP.with(modbus.TCP{Lenient: true}), 1, nil)
		length := rapid.SampledFrom([]int{0, 3, 6, 0x700}).Draw(t, "length")
		between := rapid.SampledFrom([]string{"", "\xff", "\x00", "\x00\x00\x00\x00", "Q", "www.example.com"}).Draw(t, "heartbeat")
		first := rapid.Uint16Range(1, 600).Draw(t, "id")
		var in []byte
		var want []proto.Message
		for id := first; id < first+4; id++ {
			request, reply := drawExchange(t)
			if forged := mbwire.AppendMBAP(nil, id+1, 1, unhex("83 02")); len(reply) > 2+len(forged) && reply[0] == 3 {
				copy(reply[3:], forged)
			}
			s.codec.Encode(nil, &proto.Request{ID: id, Unit: 1, Payload: request})
			frame := mbwire.AppendMBAP(nil, id, 1, reply)
			frame[4], frame[5] = byte(length>>8), byte(length)
			in, want = slices.Concat(in, []byte(between), frame), append(want, proto.Message{ID: id, Unit: 1, Payload: reply})
		}
		feedInPieces(t, s, in, false)
		for i := range s.messages {
			s.messages[i].Kind, s.messages[i].Interim = 0, false
		}
		require.Equal(t, want, s.messages)
	})
}

func TestLenientTakesNoHalfOfAWideRegister(t *testing.T) {
	m := proto.Message{ID: 1, Payload: unhex("03 04 000186a0")}
	assert.ErrorIs(t, everySetting.NewCodec().Verify(&proto.Request{ID: 1, Payload: unhex("03 02da 0001")}, &m), core.ErrBadReply)
}

func TestPaddedException11IsAbsent(t *testing.T) {
	for _, f := range framings {
		s := newStream(t, f.with(everySetting), 1, examples[3].request)
		s.feed(f.frame(1, unhex("83 0B 00")))
		require.Len(t, s.answers(), 1)
		assert.Equal(t, proto.Absent, s.messages[0].Kind)
	}
}

func TestImpossibleRegisterSizes(t *testing.T) {
	for _, f := range framings {
		for _, s := range []modbus.TCP{{RegisterSize: -2}, {RegisterSize: 3}, {RegisterSize: 252}, {WideFrom: 5000}} {
			_, err := f.with(s).protocol.Traits(proto.Medium{})
			assert.ErrorContains(t, err, "register size")
			assert.ErrorIs(t, err, core.ErrInvalid)
		}
	}
}

func TestWideBuilders(t *testing.T) {
	ten := []uint16{0x4120, 0}
	pdu, err := modbus.AppendWriteWideRegisters(nil, 7001, 4, ten)
	require.NoError(t, err)
	assert.Equal(t, unhex("10 1b59 0001 04 41200000"), pdu)
	for _, size := range []int{-4, 3, 8} {
		_, err = modbus.AppendWriteWideRegisters(nil, 7001, size, ten)
		assert.ErrorIs(t, err, core.ErrInvalid)
	}
	_, err = modbus.AppendWriteWideRegister(nil, 7001, nil)
	assert.ErrorIs(t, err, core.ErrInvalid)
}

func TestRefusal(t *testing.T) {
	for _, f := range framings {
		refuser := f.protocol.(proto.Refuser)
		assert.ErrorIs(t, refuser.Refusal(unhex("86 02")), modbus.IllegalDataAddress)
		assert.NoError(t, refuser.Refusal(examples[6].reply))
	}
}

// The functions that have no typed call.
var optionalExamples = map[string]string{
	"07":                                   "07 6D",
	"08 0000 A537":                         "08 0000 A537",
	"0B":                                   "0B FFFF 0108",
	"0C":                                   "0C 08 0000 0108 0121 2000",
	"11":                                   "11 02 2A FF",
	"14 0E 06000400010002 06000300090002":  "14 0C 05060DFE0020 050633CD0040",
	"15 0D 06 0004 0007 0003 06AF04BE100D": "15 0D 06 0004 0007 0003 06AF04BE100D",
	"18 04DE":                              "18 0006 0002 01B8 1284",
}

func TestOptionalFunctionsHaveKnownLengths(t *testing.T) {
	for _, f := range framings {
		for request, text := range optionalExamples {
			reply := unhex(text)
			s := newStream(t, f, 1, unhex(request))
			s.trickle(f.frame(1, reply))
			assert.Equal(t, [][]byte{reply}, s.answers(), "%s: %s", f.name, request)
			for _, bad := range [][]byte{reply[:len(reply)-1], append(reply, 0)} {
				assert.ErrorIs(t, s.codec.Verify(s.owed, &proto.Message{Payload: bad}), core.ErrBadReply, "% x", bad)
			}
		}
	}
}

func TestMakersOwnUseOfAnOptionalFunctionIsUnchecked(t *testing.T) {
	for _, f := range framings {
		for _, request := range []string{"07 01", "08 0015 0003", "11 0000 0000", "14 01 06"} {
			_, err := f.protocol.Check(core.Command{Unit: 1, Payload: unhex(request)})
			require.NoError(t, err)
			reply := unhex(request + "AABBCC")
			s := newStream(t, f, 1, unhex(request))
			s.feed(f.frame(1, reply))
			s.pause()
			assert.Equal(t, [][]byte{reply}, s.answers(), "%s: %s", f.name, request)
		}
	}
}

func TestLenientCodecsDoNotAllocate(t *testing.T) {
	for _, f := range framings {
		standard := f.frame
		f.frame = func(unit uint8, pdu []byte) []byte { return standard(unit, append(bytes.Clone(pdu), 0x55)) }
		testalloc.None(t, 1000, f.name, roundTrip(t, f.with(modbus.TCP{Lenient: true, AnyWriteReply: true})))
	}
}

func TestRTUWaitsForAPaddedReplyThroughAnyPause(t *testing.T) {
	reply := examples[3].reply
	frame := overRTU.frame(1, append(bytes.Clone(reply), 1, 2, 3))
	for cut := range frame {
		for _, pieces := range [][][]byte{{frame[:cut], frame[cut:]}, {frame[:cut], frame}} {
			s := newStream(t, overRTU.with(modbus.TCP{Lenient: true}), 1, examples[3].request)
			for _, piece := range pieces {
				s.feed(piece)
				s.pause()
			}
			assert.Equal(t, [][]byte{reply}, s.answers(), "% x", pieces)
		}
	}
}

func TestRTUDamagedReplyDoesNotHideTheNextUnderLenient(t *testing.T) {
	damaged := overRTU.frame(1, examples[3].reply)
	damaged[4] ^= 1
	s := newStream(t, overRTU.with(modbus.TCP{Lenient: true}), 1, examples[3].request)
	s.feed(damaged, overRTU.frame(2, unhex("83 02 00")))
	s.pause()
	require.Len(t, s.messages, 1)
	assert.EqualValues(t, 2, s.messages[0].Unit)
}
