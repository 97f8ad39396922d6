package mbus_test

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbuswire"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/mbus"
	"github.com/devsdk/devsdk/proto/prototest"
)

func wireBytes(s string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

func command(unit uint8, payload string) core.Command {
	return core.Command{Unit: unit, Payload: wireBytes(payload)}
}

// The manufacturer has an E5 in it, which must not pass for an acknowledgement.
const (
	meter2Fields = "08 02 72 02563412 e52c 01 07 09 00 0000"
	meter2Frame  = "68 0f 0f 68" + meter2Fields + "3c 16"
	selectMeter2 = "73 52 02563412 e52c ff ff"
)

var suite = prototest.Suite{Protocol: mbus.Protocol{}, Exchanges: []prototest.Exchange{
	{Command: command(1, "40"), Request: wireBytes("10 40 01 41 16"), Reply: wireBytes("e5"), Want: wireBytes("e5")},
	{Command: command(2, "7b"), Request: wireBytes("10 7b 02 7d 16"), Reply: wireBytes("00" + meter2Frame), Want: wireBytes(meter2Fields)},
	{Command: command(255, "40"), Request: wireBytes("10 40 ff 3f 16")},
	{Command: command(165, "40"), Reply: wireBytes("10 40 a5 e5 16  e5"), Want: wireBytes("e5")}, // after its echo
	{Command: command(253, selectMeter2), Request: wireBytes("68 0b 0b 68 73 fd 52 02563412 e52c ff ff 6f 16"), Reply: wireBytes("e5"), Want: wireBytes("e5")},
	{Command: command(253, "7b"), Reply: wireBytes(meter2Frame), Want: wireBytes(meter2Fields)},
	{Command: command(2, "5a"), Reply: wireBytes("68 04 04 68 08 02 71 01 7c 16"), Want: wireBytes("08 02 71 01")},
	{Command: command(2, "40"), Reply: wireBytes("ff e5"), Want: wireBytes("e5")},
}}

func TestCodec(t *testing.T) { require.NoError(t, suite.Check()) }

func FuzzCodec(f *testing.F) {
	for _, e := range suite.Exchanges {
		f.Add(e.Reply)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		require.NoError(t, suite.CheckInput(input))
		for _, reply := range repliesIn(input) {
			require.True(t, len(reply) == 1 || bytes.Contains(input, frameOf(reply)), "% x is no sound frame", reply)
		}
	})
}

func frameOf(fields []byte) []byte { return mbuswire.Append(nil, fields[0], fields[1], fields[2:]) }

// idleWire is a link on which nothing is owed. It is true once the input has paused.
type idleWire bool

func (idleWire) Owed(uint8) *proto.Request { return nil }
func (w idleWire) Silent() bool            { return bool(w) }

// repliesIn decodes bursts of input, each followed by a silence.
func repliesIn(bursts ...[]byte) (replies [][]byte) {
	codec := mbus.Protocol{}.NewCodec()
	for _, in := range bursts {
		for silent := false; len(in) > 0; {
			var m proto.Message
			n := codec.Decode(in, idleWire(silent), &m)
			if m.Kind == proto.Reply {
				replies = append(replies, m.Payload)
			}
			in, silent = in[n:], silent || n == 0
		}
	}
	return replies
}

// One of the 256 values of a data byte makes the checksum right wherever the stop byte fits.
func TestCutFrameIsNotCompletedByTheNext(t *testing.T) {
	for _, next := range []string{meter2Frame, "10 5b 02 5d 16", "68 16 16 68" + meter2Fields + "04 13 00000000 0f 62 16"} {
		want := repliesIn(wireBytes(next))
		for value := range 256 {
			whole := frameOf(slices.Concat(wireBytes(meter2Fields), []byte{byte(value)}, make([]byte, 40)))
			for missing := 3; missing < 40; missing++ {
				cut := whole[:len(whole)-missing]
				require.Equal(t, want, repliesIn(slices.Concat(cut, wireBytes(next))), "value %d, %d bytes missing", value, missing)
			}
		}
	}
}

func TestE5InADamagedFrameIsNoAcknowledgement(t *testing.T) {
	frame := frameOf(slices.Concat(wireBytes(meter2Fields), bytes.Repeat([]byte{0xE5}, 0xE5-15)))
	for at := range frame {
		damaged := bytes.Clone(frame)
		damaged[at] ^= 0x04
		require.Empty(t, repliesIn(damaged), "byte %d is damaged", at)
		if at > 3 && at < len(frame)-1 {
			require.Empty(t, repliesIn(frame[:at], frame[at:]), "a pause before byte %d", at)
		}
	}
}

func TestCopyOfAReplyIsDropped(t *testing.T) {
	require.Len(t, repliesIn(wireBytes("e5 e5 e5")), 1)
	require.Len(t, repliesIn(wireBytes(meter2Frame+meter2Frame)), 1)
}

func TestCheckRefusesWhatNoMeterAnswers(t *testing.T) {
	for payload, cause := range map[string]string{"": "begins with the C field", "08": "is not SND_NKE", "53": "a CI field must follow", "5b 72": "nothing may follow"} {
		_, err := mbus.Protocol{}.Check(command(1, payload))
		require.ErrorIs(t, err, core.ErrInvalid)
		require.ErrorContains(t, err, cause)
	}
}

func TestAddressCheck(t *testing.T) {
	for _, a := range []mbus.Address{{}, {Unit: 250}, {Unit: 254}, {ID: "00001234"}, {ID: "1234567a"}, {ID: "12345678ffffFF07"}} {
		require.NoError(t, a.Check(), a)
	}
	for _, a := range []mbus.Address{{Unit: 251}, {Unit: 253}, {Unit: 255}, {ID: "1234"}, {ID: "1234567F"}, {ID: "1234567x"}, {ID: "123456789"}} {
		require.ErrorIs(t, a.Check(), core.ErrInvalid, a)
	}
	kamstrup := mbus.Identity{ID: 0x06855817, Manufacturer: 0x2C2D, Version: 8, Medium: 4}
	require.Equal(t, "068558172D2C0804", kamstrup.Address().ID)
}
