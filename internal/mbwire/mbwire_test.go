package mbwire_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/mbwire"
)

var readThree = []byte{3, 0, 0x6B, 0, 3}

func TestCRC(t *testing.T) {
	assert.EqualValues(t, 0x4B37, mbwire.CRC([]byte("123456789")), "the algorithm's check value")
	assert.EqualValues(t, 0x1241, mbwire.CRC([]byte{2, 7}), "the serial line specification's example")
}

func TestRTU(t *testing.T) {
	out := mbwire.AppendRTU([]byte{9}, 0x11, readThree)
	require.Equal(t, []byte{9, 0x11, 3, 0, 0x6B, 0, 3, 0x76, 0x87}, out)
	assert.True(t, mbwire.ValidRTU(out[1:]))
	assert.False(t, mbwire.ValidRTU(out))
	assert.False(t, mbwire.ValidRTU(mbwire.AppendRTU(nil, 1, nil)))
	assert.False(t, mbwire.ValidRTU(mbwire.AppendRTU(nil, 1, make([]byte, 254))))
}

func TestMBAP(t *testing.T) {
	out := mbwire.AppendMBAP(nil, 0x1501, 0xFF, readThree)
	require.Equal(t, []byte{0x15, 1, 0, 0, 0, 6, 0xFF, 3, 0, 0x6B, 0, 3}, out)
	h, err := mbwire.ParseMBAP(out)
	require.NoError(t, err)
	assert.Equal(t, mbwire.MBAP{ID: 0x1501, Unit: 0xFF, Size: 12}, h)

	for _, bad := range [][]byte{{0, 0, 0, 1, 0, 6, 1}, {0, 0, 0, 0, 0, 1, 1}, {0, 0, 0, 0, 0, 255, 1}} {
		_, err := mbwire.ParseMBAP(bad)
		assert.ErrorIs(t, err, mbwire.ErrMBAP, "% x", bad)
	}
}

func TestASCII(t *testing.T) {
	out := mbwire.AppendASCII(nil, 0x11, readThree)
	require.Equal(t, ":1103006B00037E\r\n", string(out))
	for _, frame := range [][]byte{bytes.ToLower(out), out} {
		unit, pdu, ok := mbwire.DecodeASCII(frame)
		require.True(t, ok)
		assert.EqualValues(t, 0x11, unit)
		assert.Equal(t, readThree, pdu)
	}

	tooLong := string(mbwire.AppendASCII(nil, 1, make([]byte, 254)))
	for _, bad := range []string{
		"", ":01FF\r\n", ":1103006B00037F\r\n", ":1103006B00037E0\r\n", ":1103006G00037E\r\n",
		";1103006B00037E\r\n", ":1103006B00037E\n\n", tooLong,
	} {
		_, _, ok := mbwire.DecodeASCII([]byte(bad))
		assert.False(t, ok, "%q", bad)
	}
}

func TestRegisterReadAgreesWithTheGeneralRules(t *testing.T) {
	var w mbwire.Widths
	for function := range byte(8) {
		for _, address := range []int{0, 1, 0xff00, 0xff83, 0xff84, 0xffff} {
			for count := range 0x180 {
				pdu, want := []byte{function, byte(address >> 8), byte(address), byte(count >> 8), byte(count)}, 0
				if (function == mbwire.ReadHolding || function == mbwire.ReadInput) && w.CheckRequest(pdu) == nil {
					want = w.ShapeOf(pdu).Size - mbwire.ReadHead
				}
				require.Equal(t, want, w.RegisterRead(pdu), "% x", pdu)
			}
		}
	}
	assert.Zero(t, w.RegisterRead(append(readThree[:5:5], 0)))
	assert.Zero(t, mbwire.Widths{Size: 4}.RegisterRead(readThree))
}
