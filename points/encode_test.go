package points_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

var (
	percent = points.Point{Type: points.Int16, Multiplier: num("0.1"), Unit: "%", Min: num("-5"), Max: num("100")}
	mode    = points.Point{Labels: []points.Label{{num("0"), "Off"}, {num("7"), "Eco mode"}, {num("8"), "9600"}, {num("9"), "7"}}}
	name    = points.Point{Type: points.String, Length: 2}
)

func TestEncode(t *testing.T) {
	for _, c := range []struct {
		point           points.Point
		text            string
		registers, mask []uint16
	}{
		{percent, "100", []uint16{1000}, nil},
		{percent, " -5,0 %", []uint16{0xffce}, nil},
		{mode, "eco MODE", []uint16{7}, nil},
		{mode, "9600", []uint16{8}, nil},
		{mode, "3", []uint16{3}, nil},
		{name, "abc", []uint16{0x6162, 0x6300}, nil},
		{points.Point{Multiplier: num("1/60")}, "1/60", []uint16{1}, nil},
		{points.Point{Type: points.Hex}, "10", []uint16{16}, nil},
		{points.Point{Type: points.BCD16}, "1204", []uint16{0x1204}, nil},
		{points.Point{Type: points.Float32, Order: modbus.CDAB}, "230.1", []uint16{0x199a, 0x4366}, nil},
		{points.Point{Type: points.Float32}, "4294967296", []uint16{0x4f80, 0}, nil},
		{points.Point{Type: points.Uint64}, "18446744073709551614", []uint16{0xffff, 0xffff, 0xffff, 0xfffe}, nil},
		{points.Point{Type: points.Int8, Bits: high}, "-2", []uint16{0xfe00}, []uint16{0xff00}},
		{points.Point{Type: points.Uint8, Order: modbus.BADC}, "1", []uint16{0x0100}, []uint16{0xff00}},
		{points.Point{Type: points.Bool, Bits: points.Bits{First: 3, Count: 1}}, "ON", []uint16{8}, []uint16{8}},
		{points.Point{Type: points.Bool}, "true", []uint16{1}, nil},
	} {
		w, err := write(t, single(t, c.point), c.text)
		require.NoError(t, err, c.text)
		assert.Equal(t, c.registers, w.Registers, c.text)
		assert.Equal(t, c.mask, w.Mask, c.text)
	}
	w, err := write(t, single(t, points.Point{Address: modbus.Address{Table: modbus.Coil}}), "on")
	require.NoError(t, err)
	assert.Equal(t, []bool{true}, w.Bits)
}

func TestEncodeRefuses(t *testing.T) {
	for _, c := range []struct {
		point      points.Point
		text, want string
	}{
		{percent, "100.1", "above the max, 100"},
		{percent, "-5.1", "below the min, -5"},
		{percent, "12.36", "the nearest that it can is 12.4"},
		{percent, "5 V", "not a number"},
		{mode, "turbo", `nor one of the labels "Off", "Eco mode"`},
		{mode, "7", "ambiguous"},
		{points.Point{Labels: []points.Label{{num("0"), "2400"}, {num("1"), "9600"}}}, "19200", `none of the labels "2400", "9600"`},
		{points.Point{Labels: []points.Label{{num("1"), "x"}, {num("2"), "x"}}}, "x", "both 1 and 2"},
		{name, "abcde", "over the 4"},
		{name, "a\x00b", "NUL"},
		{points.Point{}, "-1", "0 to 65535"},
		{points.Point{}, "65535.4", "0 to 65535"},
		{points.Point{Multiplier: num("-0.5")}, "1", "-32767.5 to 0"},
		{points.Point{Type: points.Int8}, "128", "-128 to 127"},
		{points.Point{Bits: points.Bits{First: 2, Count: 3}}, "8", "0 to 7"},
		{points.Point{Type: points.BCD16}, "10000", "0 to 9999"},
		{points.Point{Type: points.Float16}, "70000", "-65504 to 65504"},
		{points.Point{Type: points.Float32}, "16777217", "the nearest that it can is 16777216"},
		{points.Point{Type: points.Float32}, "1e-60", "the nearest that it can is 0"},
		{points.Point{Type: points.Float32}, "1e39", "outside"},
		{points.Point{Type: points.Bool}, "2", "not on, off"},
		{points.Point{Invalid: []points.Value{num("65535")}}, "65535", "no value"},
		{points.Point{Type: points.String, Length: 124}, "a", "one request can write"},
	} {
		_, err := write(t, single(t, c.point), c.text)
		assert.ErrorContains(t, err, c.want, c.text)
	}
	for _, v := range []points.Value{{}, points.TextValue("1")} {
		_, err := single(t, percent).Encode(0, v, points.Block{})
		assert.Error(t, err)
	}
}

func TestAWriteNeedsAccessAndAStatedOrderButStoreDoesNot(t *testing.T) {
	for want, p := range map[string]points.Point{
		"cannot be written": {Name: "p", Type: points.Uint32, OrderStated: true},
		"order is stated":   {Name: "p", Type: points.Uint32, Access: points.ReadWrite},
	} {
		m, b := newMap(t, p), registers(9, 9, 9)
		_, err := write(t, m, "1")
		assert.ErrorContains(t, err, want)
		require.NoError(t, m.Store(0, num("1"), b))
		assert.Equal(t, []uint16{0, 1, 9}, b.Registers)
	}
}

func TestStoreLeavesOtherBits(t *testing.T) {
	m, b := single(t, points.Point{Bits: points.Bits{First: 4, Count: 4}}), registers(0xabcd)
	require.NoError(t, m.Store(0, num("1"), b))
	assert.Equal(t, []uint16{0xab1d}, b.Registers)
	assert.ErrorContains(t, m.Store(0, num("1"), registers()), "not in the block")
}
