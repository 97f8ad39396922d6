package modbus_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/prototest"
)

func FuzzTCP(f *testing.F)   { fuzzDecoder(f, overTCP) }
func FuzzRTU(f *testing.F)   { fuzzDecoder(f, overRTU) }
func FuzzASCII(f *testing.F) { fuzzDecoder(f, overASCII) }

// FuzzLenient checks that whatever a setting accepts is a standard reply to the
// request, and that a diagnosis can be made of any input.
func FuzzLenient(f *testing.F) {
	for i, fr := range framings {
		for _, e := range examples {
			f.Add(e.request, fr.frame(1, append(slices.Clone(e.reply), 0)), uint8(i), uint8(7))
			f.Add(e.request, fr.frame(1, e.request), uint8(i), uint8(i+9))
		}
		for request, reply := range optionalExamples {
			f.Add(unhex(request), fr.frame(1, unhex(reply)), uint8(i), uint8(3))
		}
	}
	f.Fuzz(func(t *testing.T, request, in []byte, framing, settings uint8) {
		set := modbus.TCP{Lenient: settings&1 != 0, AnyByteCount: settings&2 != 0, AnyWriteReply: settings&4 != 0, RegisterSize: int(settings >> 3 & 3 * 2)}
		fr := framings[int(framing)%len(framings)].with(set)
		command := core.Command{Unit: 1, Payload: request}
		if _, err := fr.protocol.Check(command); err != nil {
			return
		}
		suite := prototest.Suite{Protocol: fr.protocol, Exchanges: []prototest.Exchange{{Command: command, ID: 1}}}
		require.NoError(t, suite.CheckInput(in))

		s := newStream(t, fr, 1, request)
		s.codec.Encode(nil, s.owed)
		s.feed(in)
		s.pause()
		strict := fr.with(modbus.TCP{RegisterSize: set.RegisterSize}).protocol.NewCodec()
		for _, reply := range s.answers() {
			require.NoError(t, strict.Verify(s.owed, &proto.Message{Payload: reply}))
		}
		failure := proto.Failure{Request: s.owed, Last: in, Addressed: func(uint8) bool { return false }}
		fr.protocol.(proto.Diagnoser).Diagnose(&failure, &core.Diagnosis{Err: core.ErrBadReply, Seen: in, Reply: in[:min(len(in), mbwire.MaxPDU)]})
	})
}

// fuzzDecoder checks, beside what a stream does, that every reply was truly in
// the input, and that RTU keeps nothing once it is owed nothing and all is quiet.
func fuzzDecoder(f *testing.F, fr framing) {
	for _, e := range examples {
		f.Add(e.request, slices.Concat(fr.frame(9, e.reply), fr.frame(1, e.reply), []byte{0xFF}), uint8(3), false)
	}
	f.Add(unhex("41"), fr.frame(1, unhex("41 0102")), uint8(200), true)

	f.Fuzz(func(t *testing.T, request, in []byte, piece uint8, pauses bool) {
		if _, err := fr.protocol.Check(core.Command{Unit: 1, Payload: request}); err != nil {
			request = nil
		}
		s := newStream(t, fr, 1, request)
		for chunk := range slices.Chunk(in, 1+int(piece)) {
			if s.feed(chunk); pauses {
				s.pause()
			}
		}
		s.answers()
		s.owed = nil
		s.pause()

		if fr.name == overRTU.name {
			require.Empty(t, s.pending)
		}
		for _, m := range s.messages {
			if m.Kind != proto.Fatal {
				require.True(t, wasSent(fr, in, m), "%+v", m)
				require.True(t, len(m.Payload) >= 1 && len(m.Payload) <= mbwire.MaxPDU, "%+v", m)
			}
		}
	})
}

func wasSent(f framing, in []byte, m proto.Message) bool {
	switch f.name {
	case overTCP.name:
		return bytes.Contains(in, mbwire.AppendMBAP(nil, m.ID, m.Unit, m.Payload))
	case overASCII.name:
		in = bytes.ToUpper(in)
	}
	return bytes.Contains(in, f.frame(m.Unit, m.Payload))
}

func FuzzParse(f *testing.F) {
	for _, e := range examples {
		f.Add(e.reply, uint8(3))
		f.Add(e.reply, uint8(19))
	}
	f.Add(unhex("83 02"), uint8(1))

	f.Fuzz(func(t *testing.T, reply []byte, count uint8) {
		if registers := make([]uint16, count); modbus.ParseRegisters(reply, registers) == nil {
			require.Len(t, reply, 2+2*len(registers))
		} else {
			require.Equal(t, make([]uint16, count), registers)
		}
		if bits := make([]bool, count); modbus.ParseBits(reply, bits) == nil {
			require.Len(t, reply, 2+mbwire.BitBytes(len(bits)))
		} else {
			require.NotContains(t, bits, true)
		}
		visited := 0
		if _, _, err := modbus.ParseDeviceID(reply, func(_ uint8, v []byte) { visited += 2 + len(v) }); err == nil {
			require.Len(t, reply, 7+visited)
		} else {
			require.Zero(t, visited)
		}
	})
}
