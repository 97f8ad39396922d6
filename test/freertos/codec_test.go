//go:build cgo

package freertos

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/framewire"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/internal/testrtos"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/frame"
	"github.com/devsdk/devsdk/proto/modbus"
)

// wire is a link on which one unit may owe one reply.
type wire struct {
	owed   *proto.Request
	silent bool
}

func (w *wire) Owed(unit uint8) *proto.Request {
	if w.owed == nil || w.owed.Unit != unit {
		return nil
	}
	return w.owed
}

func (w *wire) Silent() bool { return w.silent }

func oneOf[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

// damage returns b as a bad line might, which is often unharmed.
func damage(dice *rand.Rand, b []byte) []byte {
	b, at := slices.Clone(b), dice.IntN(len(b))
	switch dice.IntN(12) {
	case 0:
		b[at] ^= 1 << dice.IntN(8)
	case 1:
		return b[:at]
	case 2:
		return b[at:]
	case 3:
		return slices.Insert(b, at, randomBytes(dice, 1+dice.IntN(4))...)
	case 4:
		return slices.Insert(b, oneOf(dice, 0, len(b)), oneOf[byte](dice, 0, 0xff))
	}
	return b
}

// arrive passes a stream to decode in pieces, with pauses. decode returns the bytes used.
func arrive(dice *rand.Rand, stream []byte, w *wire, decode func(in []byte) int) {
	for start, end := 0, 0; end < len(stream); {
		end = min(end+1+dice.IntN(oneOf(dice, 3, 40, 2000)), len(stream))
		for _, w.silent = range []bool{false, end == len(stream) || dice.IntN(4) == 0} {
			for n := 1; n > 0 && start < end; start += n {
				n = decode(stream[start:end])
			}
		}
	}
}

func TestFrameCodecsAgree(t *testing.T) {
	codec, found := frame.Protocol{}.NewCodec(), 0
	for seed := range uint64(500) {
		dice := rand.New(rand.NewPCG(seed, 1))
		var stream, previous []byte
		for range 6 {
			f := testrtos.Frame{
				Flags:   oneOf[byte](dice, 0, 0, 0, 1, 2, 3, 4, 0x80),
				Ticket:  core.Ticket{Instance: dice.Uint64(), Generation: dice.Uint32(), ID: dice.Uint64()},
				Payload: randomBytes(dice, oneOf(dice, 0, 1, 5, 5, 20, 20, 300, framewire.MaxPayload)),
			}
			if dice.IntN(6) == 0 && len(previous) <= framewire.MaxPayload {
				f.Payload = previous // a frame inside a frame
			}
			previous = framewire.Append(nil, f.Flags, f.Ticket, f.Payload)
			require.Equal(t, previous, testrtos.EncodeFrame(f), "seed %d", seed)
			stream = append(stream, damage(dice, previous)...)
		}
		var w wire
		arrive(dice, stream, &w, func(in []byte) int {
			var m proto.Message
			n := codec.Decode(in, &w, &m)
			var want *testrtos.Frame
			if f := framewire.Frame(in[:n]); m.Kind != proto.Noise {
				want = &testrtos.Frame{Flags: f.Flags(), Ticket: f.Ticket(), Payload: append([]byte(nil), f.Payload()...)}
				found++
			}
			used, got := testrtos.DecodeFrame(in, w.silent)
			require.Equal(t, []any{n, want}, []any{used, got}, "seed %d", seed)
			return n
		})
	}
	require.Greater(t, found, 1000)
}

// randomRequest returns a PDU that is valid, or close to it.
func randomRequest(dice *rand.Rand) []byte {
	word := func(b []byte, choices ...uint16) []byte {
		return binary.BigEndian.AppendUint16(b, oneOf(dice, choices...))
	}
	span := func(b []byte) []byte {
		return word(word(b, 0, 9, 9, 65534, 65535), 0, 1, 1, 2, 2, 9, 121, 122, 123, 124, 125, 126, 1968, 1969, 2000, 2001)
	}
	counted := func(b []byte, size int) []byte {
		return append(append(b, byte(size)), randomBytes(dice, min(size, 255))...)
	}

	pdu := []byte{oneOf(dice, byte(dice.IntN(26)), byte(dice.IntN(26)), oneOf[byte](dice, 3, 8, 43, 65, 127, 128))}
	switch pdu[0] {
	case 1, 2, 3, 4, 5, 6:
		pdu = span(pdu)
	case 8:
		pdu = append(append(pdu, 0, oneOf(dice, 0, byte(dice.IntN(23)))), randomBytes(dice, oneOf(dice, 2, 2, 2, 0, 9))...)
	case 15:
		pdu = span(pdu)
		pdu = counted(pdu, mbwire.BitBytes(mbwire.Word(pdu, 3)))
	case 16:
		pdu = span(pdu)
		pdu = counted(pdu, 2*mbwire.Word(pdu, 3))
	case 20:
		pdu = span(word(append(pdu, 7, 6), 1))
	case 21:
		pdu = counted(pdu, oneOf(dice, 3, 9))
	case 22:
		pdu = word(span(pdu), 7)
	case 23:
		pdu = span(span(pdu))
		pdu = counted(pdu, 2*mbwire.Word(pdu, 7))
	case 24:
		pdu = word(pdu, 7)
	case 43:
		pdu = append(pdu, oneOf[byte](dice, 14, 14, 13), byte(dice.IntN(6)), 0)
	}
	return damage(dice, pdu)
}

// randomReply returns a PDU that answers a valid request, or nearly does.
func randomReply(dice *rand.Rand, request []byte) []byte {
	shape := mbwire.Widths{}.ShapeOf(request)
	reply := append([]byte{request[0]}, randomBytes(dice, dice.IntN(9))...)
	switch size := dice.IntN(5); {
	case dice.IntN(6) == 0:
		reply = []byte{request[0] | mbwire.ExceptionBit, oneOf[byte](dice, 2, 11)}
	case shape.Size > 0:
		reply = randomBytes(dice, shape.Size)
		if copy(reply, request[:max(shape.Echo, 1)]); shape.Counted {
			reply[1] = byte(shape.Size - mbwire.ReadHead)
		}
	case mbwire.IsDeviceID(request):
		reply = append([]byte{43, 14, 1, 1, 0, 0, 2, 0, 1, 'a', 1, byte(size)}, randomBytes(dice, size)...)
	case shape.Counted:
		reply = append([]byte{request[0], byte(size)}, randomBytes(dice, size)...)
	case request[0] == mbwire.ReadQueue:
		reply = append([]byte{request[0], 0, byte(size)}, randomBytes(dice, size)...)
	}
	if damaged := damage(dice, reply); len(damaged) > 0 && len(damaged) <= mbwire.MaxPDU {
		return damaged
	}
	return reply
}

func TestRTUCodecsAgree(t *testing.T) {
	fitted, found := map[byte]bool{}, 0
	for seed := range uint64(8000) {
		dice := rand.New(rand.NewPCG(seed, 2))
		c := core.Command{Payload: randomRequest(dice), Unit: oneOf[uint8](dice, 0, 1, 1, 3, 255), NoReply: dice.IntN(20) == 0}
		hasReply, err := modbus.RTU{}.Check(c)
		valid, hasReplyInC := testrtos.CheckRTU(&c)
		require.Equal(t, []bool{err == nil, hasReply}, []bool{valid, hasReplyInC}, "seed %d: %+v: %v", seed, c, err)
		if !hasReply {
			continue
		}
		codec, request := modbus.RTU{}.NewCodec(), &proto.Request{Unit: c.Unit, Payload: c.Payload}
		encoded, _ := codec.Encode(nil, request)
		require.Equal(t, encoded, testrtos.EncodeRTU(c.Unit, c.Payload), "seed %d", seed)

		var stream []byte
		for range 4 {
			reply := randomReply(dice, c.Payload)
			fits := codec.Verify(request, &proto.Message{Kind: proto.Reply, Payload: reply}) == nil
			require.Equal(t, fits, testrtos.Fits(c.Payload, reply), "seed %d: % x answered by % x", seed, c.Payload, reply)
			fitted[reply[0]] = fitted[reply[0]] || fits
			stream = append(stream, damage(dice, mbwire.AppendRTU(nil, oneOf(dice, c.Unit, c.Unit, 2), reply))...)
		}
		// C keeps only a CRC of a long echo, so it may see a wrong one a few bytes later.
		if (mbwire.Widths{}).ShapeOf(c.Payload).Echo > 7 {
			request = nil
		}
		found += decodeRTU(t, seed, dice, codec, stream, &wire{owed: oneOf(dice, request, request, nil)})
	}
	for _, function := range []byte{1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 15, 16, 17, 20, 21, 22, 23, 24, 43, 65, 0x83} {
		require.True(t, fitted[function], "no reply of function %d was reached", function)
	}
	require.Greater(t, found, 3000)
}

// decodeRTU compares the decoders on a stream, and returns how many replies they found.
func decodeRTU(t *testing.T, seed uint64, dice *rand.Rand, codec proto.Codec, stream []byte, w *wire) (found int) {
	var decoder testrtos.RTUDecoder
	parted := false
	arrive(dice, stream, w, func(in []byte) int {
		if parted {
			return len(in)
		}
		var m proto.Message
		var owed []byte
		if r := w.Owed(in[0]); r != nil {
			owed = r.Payload
		}
		n := codec.Decode(in, w, &m)
		used, isReply := decoder.Decode(in, owed, w.silent)
		// Go drops a good frame that lies inside a damaged reply whole. C spends no CRC
		// on it and drops one byte, after which the two are at different places.
		parted = n > 1 && m.Kind == proto.Noise && used == 1
		if !parted && (used != n || isReply != (m.Kind != proto.Noise)) {
			t.Fatalf("seed %d: with [% x] owed, Go takes %d bytes of [% x] as kind %d, and C %d, as a reply: %t", seed, owed, n, in, m.Kind, used, isReply)
		}
		if m.Kind != proto.Noise {
			found++
		}
		return n
	})
	return found
}

func TestDamagedReplyIsNotSearchedForFrames(t *testing.T) {
	request := []byte{mbwire.ReadHolding, 0, 0, 0, 4}
	inner := mbwire.AppendRTU(nil, 2, []byte{mbwire.ReadHolding, 2, 0, 0})
	reply := mbwire.AppendRTU(nil, 1, slices.Concat([]byte{mbwire.ReadHolding, 8}, inner, []byte{0}))
	reply[len(reply)-1] ^= 1

	var decoder testrtos.RTUDecoder
	for at := range reply {
		used, _ := decoder.Decode(reply[at:], request, true)
		require.Equal(t, 1, used, "at byte %d", at)
		request = nil // only the first byte is the unit that owes a reply
	}
}
