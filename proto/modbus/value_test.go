package modbus_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/proto/modbus"
)

func converts[T modbus.Number](t *testing.T, v T, o modbus.Order, registers ...uint16) {
	t.Helper()
	assert.Len(t, registers, modbus.Width[T]())
	assert.Equal(t, append([]uint16{7}, registers...), modbus.AppendValue([]uint16{7}, v, o), o)
	assert.Equal(t, v, modbus.Value[T](append(registers, 7), o), o)
	testalloc.None(t, 1000, "a conversion", func() { modbus.AppendValue(registers[:0], modbus.Value[T](registers, o), o) })
}

func TestNumbersConvertWithoutAllocating(t *testing.T) {
	converts(t, uint16(0x0102), modbus.CDAB, 0x0102)
	converts(t, int16(-2), modbus.BADC, 0xFEFF)

	converts(t, uint32(0x0A0B0C0D), modbus.ABCD, 0x0A0B, 0x0C0D)
	converts(t, uint32(0x0A0B0C0D), modbus.CDAB, 0x0C0D, 0x0A0B)
	converts(t, uint32(0x0A0B0C0D), modbus.BADC, 0x0B0A, 0x0D0C)
	converts(t, uint32(0x0A0B0C0D), modbus.DCBA, 0x0D0C, 0x0B0A)
	converts(t, int32(-2), modbus.CDAB, 0xFFFE, 0xFFFF)
	converts(t, float32(-123456), modbus.ABCD, 0xC7F1, 0x2000)

	converts(t, uint64(0xF102030405060708), modbus.ABCD, 0xF102, 0x0304, 0x0506, 0x0708)
	converts(t, uint64(0xF102030405060708), modbus.CDAB, 0x0708, 0x0506, 0x0304, 0xF102)
	converts(t, uint64(0xF102030405060708), modbus.BADC, 0x02F1, 0x0403, 0x0605, 0x0807)
	converts(t, uint64(0xF102030405060708), modbus.DCBA, 0x0807, 0x0605, 0x0403, 0x02F1)
	converts(t, int64(math.MinInt64+1), modbus.ABCD, 0x8000, 0, 0, 1)
	converts(t, math.Pi, modbus.CDAB, 0x2D18, 0x5444, 0x21FB, 0x4009)
}

func TestText(t *testing.T) {
	for o, want := range map[modbus.Order][]uint16{
		modbus.ABCD: {0x6162, 0x6300, 0},
		modbus.BADC: {0x6261, 0x0063, 0},
		modbus.CDAB: {0, 0x6300, 0x6162},
		modbus.DCBA: {0, 0x0063, 0x6261},
	} {
		got := []uint16{1, 1, 1}
		require.NoError(t, modbus.PutText(got, "abc", o))
		assert.Equal(t, want, got, o)
		assert.Equal(t, "abc", modbus.Text(want, o), o)
	}
	assert.Equal(t, "a", modbus.Text([]uint16{0x6100, 0x6262}, modbus.ABCD))
	assert.NoError(t, modbus.PutText(make([]uint16, 2), "abcd", modbus.ABCD))
	assert.ErrorContains(t, modbus.PutText(make([]uint16, 2), "abcde", modbus.ABCD), "limit of 4")
}

func TestParseOrder(t *testing.T) {
	for name, want := range map[string]string{
		"abcd": "abcd", "Big-Endian": "abcd", "CD AB": "cdab", "GH_EF_CD_AB": "cdab", "  ba\t\n": "badc", "DCBA": "dcba",
	} {
		o, err := modbus.ParseOrder(name)
		require.NoError(t, err)
		assert.Equal(t, want, o.String())
	}
	for name, complaint := range map[string]string{"little endian": "ambiguous", "": "cdab, badc", "acbd\x1b": `"acbd\x1b"`} {
		_, err := modbus.ParseOrder(name)
		assert.ErrorIs(t, err, core.ErrInvalid)
		assert.ErrorContains(t, err, complaint)
	}
}
