package modbus_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/mbwire"
)

func fromUnit1(pdu string) []byte { return mbwire.AppendRTU(nil, 1, unhex(pdu)) }

// nested is a reply of four registers whose data is a frame of its own.
func nested(unit uint8, inner []byte) []byte {
	pdu := append(unhex("03 08"), inner...)
	return mbwire.AppendRTU(nil, unit, append(pdu, make([]byte, 8-len(inner))...))
}

func TestRTUWaitsForAnOwedReplyThroughAnyPause(t *testing.T) {
	frame := nested(1, fromUnit1("83 02"))
	s := newStream(t, overRTU, 1, unhex("03 0000 0004"))
	for i := range frame {
		s.feed(frame[i : i+1])
		s.pause()
	}
	assert.Equal(t, [][]byte{frame[1:11]}, s.answers())
}

func TestRTUFindsNoFrameInsideADamagedReply(t *testing.T) {
	frame := nested(1, fromUnit1("83 02"))
	frame[len(frame)-1] ^= 1
	s := newStream(t, overRTU, 1, unhex("03 0000 0004"))
	s.feed(frame)
	s.pause()
	assert.Empty(t, s.messages)

	s.feed(fromUnit1("83 04"))
	assert.Equal(t, [][]byte{unhex("83 04")}, s.answers())
}

func TestRTUFindsNoFrameInsideAnotherUnitsReply(t *testing.T) {
	for _, other := range []uint8{9, 255} {
		s := newStream(t, overRTU, 1, unhex("03 0000 0001"))
		s.trickle(nested(other, fromUnit1("03 02 1234")))
		require.Len(t, s.messages, 1)
		assert.Equal(t, other, s.messages[0].Unit)
	}
}

func TestRTUFindsTheReplyAfterAFalseStart(t *testing.T) {
	frame := mbwire.AppendRTU(nil, 1, examples[3].reply)
	for cut := range frame {
		s := newStream(t, overRTU, 1, examples[3].request)
		s.feed(frame[:cut], frame)
		s.pause()
		assert.Equal(t, [][]byte{examples[3].reply}, s.answers(), "cut at %d", cut)
	}
}

func TestRTUIdleBytesCostNoWait(t *testing.T) {
	for _, idle := range [][]byte{{0}, {0xFF}, {0xFF, 0xFF}, {0xFF, 0}, {0, 0xFF}} {
		for unit := 1; unit <= 254; unit++ {
			for _, e := range examples {
				for _, reply := range [][]byte{e.reply, {e.reply[0] | 0x80, 2}} {
					s := newStream(t, overRTU, uint8(unit), e.request)
					s.feed(slices.Concat(idle, mbwire.AppendRTU(nil, uint8(unit), reply), idle))
					require.Equal(t, [][]byte{reply}, s.answers(), "% x around unit %d", idle, unit)
				}
			}
		}
	}
}

func TestRTUImplausibleStartsCostNoWait(t *testing.T) {
	for _, start := range []string{"00", "09 00", "09 41", "09 80", "09 03 00", "09 03 05", "09 03 FC", "09 01 FB", "09 2B 0D", "09 2B 0E 01 01 00 00 FF"} {
		s := newStream(t, overRTU, 1, examples[3].request)
		s.feed(unhex(start))
		assert.NotZero(t, s.noise, start)
	}
}

func TestRTUReturnsRepliesThatNobodyIsOwed(t *testing.T) {
	for _, e := range examples {
		for _, unit := range []uint8{1, 9, 255} {
			s := newStream(t, overRTU, 1, unhex("03 0000 0010"))
			s.trickle(mbwire.AppendRTU(nil, unit, e.reply))
			require.Len(t, s.messages, 1)
			assert.Equal(t, e.reply, s.messages[0].Payload)
			assert.Empty(t, s.answers())
		}
	}
}

func TestRTUGivesUpOnAStrayAtSilence(t *testing.T) {
	s := newStream(t, overRTU, 1, examples[4].request)
	s.feed(unhex("09 03 40"), mbwire.AppendRTU(nil, 1, examples[4].reply))
	assert.Empty(t, s.messages)
	s.pause()
	assert.Equal(t, [][]byte{examples[4].reply}, s.answers())
}

func TestRTUTakesAnyUnitThatIsOwed(t *testing.T) {
	for _, unit := range []uint8{0, 7, 255} {
		s := newStream(t, overRTU, 1, examples[3].request)
		s.anyUnit = true
		s.trickle(mbwire.AppendRTU([]byte{0}, unit, examples[3].reply))
		assert.Equal(t, [][]byte{examples[3].reply}, s.answers())
	}
}

func TestRTUFramesAnUnknownFunctionBySilence(t *testing.T) {
	// The last byte takes every value, and so does each byte of the CRC.
	for last := range 256 {
		for _, idle := range [][]byte{nil, {0xFF, 0xFF}} {
			reply := []byte{0x41, 1, 2, byte(last)}
			frame := mbwire.AppendRTU(nil, 1, reply)
			s := newStream(t, overRTU, 1, unhex("41"))
			s.feed(frame[:4])
			s.pause()
			s.feed(frame[4:], idle)
			require.Empty(t, s.messages)
			s.pause()
			require.Equal(t, [][]byte{reply}, s.answers())
		}
	}
}

func TestRTUExceptionToAnUnknownFunctionNeedsNoSilence(t *testing.T) {
	s := newStream(t, overRTU, 1, unhex("41"))
	s.feed(fromUnit1("C1 01"))
	assert.Len(t, s.answers(), 1)
}

func TestRTUEndlessFrameIsNoise(t *testing.T) {
	s := newStream(t, overRTU, 1, unhex("41"))
	s.trickle(bytes.Repeat([]byte{1, 0x41}, 500))
	assert.GreaterOrEqual(t, s.noise, 1000-mbwire.MaxRTU)
	assert.Empty(t, s.messages)
}
