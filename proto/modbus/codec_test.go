package modbus_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestSpecificationExamples(t *testing.T) {
	for _, f := range framings {
		for function, e := range examples {
			s, frame := newStream(t, f, 17, e.request), f.frame(17, e.reply)
			out, replySize := s.codec.Encode([]byte("x"), s.owed)
			assert.Equal(t, append([]byte("x"), f.frame(17, e.request)...), out)
			if function == 43 {
				assert.Zero(t, replySize)
			} else {
				assert.Len(t, frame, replySize)
			}
			s.trickle(frame)
			assert.Equal(t, [][]byte{e.reply}, s.answers(), "%s, function %d", f.name, function)
		}
	}
}

func TestOnlyException11IsAbsent(t *testing.T) {
	for _, f := range framings {
		for reply, kind := range map[string]proto.Kind{"83 02": proto.Reply, "83 0A": proto.Reply, "83 0B": proto.Absent} {
			s := newStream(t, f, 1, examples[3].request)
			s.feed(f.frame(1, unhex(reply)))
			require.Len(t, s.answers(), 1)
			assert.Equal(t, kind, s.messages[0].Kind)
		}
		s := newStream(t, f, 1, unhex("07"))
		s.feed(f.frame(1, unhex("07 0B")))
		s.pause()
		require.Len(t, s.answers(), 1)
		assert.Equal(t, proto.Reply, s.messages[0].Kind)
	}
}

func TestVerifyRefuses(t *testing.T) {
	for _, c := range []struct{ request, reply, complaint string }{
		{"03 0000 0001", "04 02 0000", "function"},
		{"03 0000 0001", "84 02", "function"},
		{"03 0000 0001", "83 02 00", "length"},
		{"03 0000 0001", "03", "length"},
		{"03 0000 0001", "03 04 0000 0000", "length"},
		{"03 0000 0001", "03 04 0000", "length"},
		{"03 0000 0001", "03 02 0000 00", "length"},
		{"01 0000 0009", "01 01 00", "length"},
		{"06 0001 0003", "06 0001 0004", "repeat"},
		{"06 0001 0003", "06 0001", "length"},
		{"10 0001 0001 02 0000", "10 0002 0001", "repeat"},
		{"10 0001 0001 02 0000", "10 0001 0001 02 0000", "length"},
		{"16 0004 00F2 0025", "16 0004 00F2 0026", "repeat"},
		{"2B 0E 01 00", "2B 0D 01 01 00 00 00", "function"},
		{"2B 0E 01 00", "2B 0E 01 01 00 00 01 00 02 41", "length"},
		{"2B 0E 01 00", "2B 0E 01 01 00 00 00 00", "length"},
		{"41", "42", "function"},
	} {
		for _, f := range framings {
			err := f.protocol.NewCodec().Verify(&proto.Request{Payload: unhex(c.request)}, &proto.Message{Payload: unhex(c.reply)})
			assert.ErrorIs(t, err, core.ErrBadReply, c)
			assert.ErrorContains(t, err, c.complaint, c)
		}
	}
}

func TestTCPCarriesTheID(t *testing.T) {
	s := newStream(t, overTCP, 0, nil)
	out, _ := s.codec.Encode(nil, &proto.Request{ID: 0x1501, Unit: 255, Payload: unhex("03 0004 0001")})
	assert.Equal(t, unhex("1501 0000 0006 FF 03 0004 0001"), out)

	s.feed(unhex("1501 0000 0005 FF 03 02 1234  0002 0000 0003 00 83 02"))
	assert.Equal(t, []proto.Message{
		{Kind: proto.Reply, ID: 0x1501, Unit: 255, Payload: unhex("03 02 1234")},
		{Kind: proto.Reply, ID: 2, Payload: unhex("83 02")},
	}, s.messages)
}

func TestTCPBadHeaderIsFatal(t *testing.T) {
	for _, header := range []string{"0001 0001 0005 01", "0001 0000 0001 01", "0001 0000 00FF 01", "0001 0000 FFFF 01"} {
		s := newStream(t, overTCP, 0, nil)
		s.feed(unhex(header))
		require.Len(t, s.messages, 1, header)
		assert.Equal(t, proto.Fatal, s.messages[0].Kind)
		assert.ErrorIs(t, s.messages[0].Err, core.ErrBadReply)
	}
}

func TestASCIISkipsWhatIsNoFrame(t *testing.T) {
	const frame = ":010402000AEF\r\n"
	for _, junk := range []string{
		"", "\x00\xFF", "\r\n", ":", ":0104", ":010402000AEF\r", ":010402000AEE\r\n", ":010402000AEF\n",
		":01 0402000AEF\r\n", ":" + strings.Repeat("0", 2000),
	} {
		for _, in := range []string{junk + frame, junk + strings.ToLower(frame)} {
			whole, cut := newStream(t, overASCII, 1, examples[4].request), newStream(t, overASCII, 1, examples[4].request)
			whole.feed([]byte(in))
			cut.trickle([]byte(in))
			for _, s := range []*stream{whole, cut} {
				assert.Equal(t, [][]byte{examples[4].reply}, s.answers(), "%q", in)
				assert.Equal(t, len(junk), s.noise, "%q", in)
			}
		}
	}
}

func TestLongestFrame(t *testing.T) {
	reply := bytes.Repeat([]byte{0x41}, 253)
	for _, f := range framings {
		s := newStream(t, f, 1, unhex("41"))
		s.trickle(f.frame(1, reply))
		s.pause()
		assert.Equal(t, [][]byte{reply}, s.answers(), f.name)
	}
}

// roundTrip returns all that this package does for a read of ten registers.
func roundTrip(t testing.TB, f framing) func() {
	var (
		codec     = f.protocol.NewCodec()
		frame     = f.frame(1, append(unhex("03 14"), make([]byte, 20)...))
		in, out   = bytes.Clone(frame), make([]byte, 0, 64)
		w         = &wire{owed: &proto.Request{Unit: 1}}
		registers = make([]uint16, 10)
		m         proto.Message
	)
	return func() {
		w.owed.Payload, _ = modbus.AppendReadHolding(w.owed.Payload[:0], 0, len(registers))
		reply, _ := f.protocol.Check(core.Command{Unit: 1, Payload: w.owed.Payload})
		out, _ = codec.Encode(out[:0], w.owed)
		copy(in, frame)
		m = proto.Message{}
		codec.Decode(in, w, &m)
		if !reply || codec.Verify(w.owed, &m) != nil || modbus.ParseRegisters(m.Payload, registers) != nil {
			t.Fatal("the round trip failed")
		}
	}
}

func TestCodecsDoNotAllocate(t *testing.T) {
	for _, f := range framings {
		testalloc.None(t, 1000, f.name, roundTrip(t, f))
	}
}

func TestASCIINoiseDoesNotAllocate(t *testing.T) {
	codec, in := modbus.ASCII{}.NewCodec(), make([]byte, 15)
	var m proto.Message
	testalloc.None(t, 1000, "noise", func() {
		copy(in, ":0104020Z0AEF\r\n")
		codec.Decode(in, nil, &m)
	})
}

func BenchmarkRoundTrip(b *testing.B) {
	for _, f := range framings {
		b.Run(f.name, func(b *testing.B) {
			run := roundTrip(b, f)
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
