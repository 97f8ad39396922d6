package points_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestNewMapReportsEveryBadPoint(t *testing.T) {
	coil, input := modbus.Address{Table: modbus.Coil}, modbus.Address{Table: modbus.Input}
	bad := []struct {
		field string
		point points.Point
	}{
		{"type", points.Point{Type: 99}},
		{"type", points.Point{Type: points.String}},
		{"type", points.Point{Type: points.String, Length: 126}},
		{"type", points.Point{Length: 2}},
		{"type", points.Point{Type: points.Float32, Address: coil}},
		{"address", points.Point{Address: modbus.Address{Table: 4}}},
		{"address", points.Point{Address: holding(65535), Type: points.Int32}},
		{"address", points.Point{Bits: points.Bits{First: 16, Count: 1}}},
		{"address", points.Point{Type: points.Float32, Bits: high}},
		{"address", points.Point{Address: coil, Bits: high}},
		{"order", points.Point{Order: 4}},
		{"multiplier", points.Point{Multiplier: num("0")}},
		{"multiplier", points.Point{Address: coil, Multiplier: num("2")}},
		{"offset", points.Point{Offset: points.TextValue("1")}},
		{"access", points.Point{Address: input, Access: points.ReadWrite}},
		{"every", points.Point{Every: -1}},
		{"values", points.Point{Labels: []points.Label{{num("1"), "a"}, {num("1.0"), "b"}}}},
		{"values", points.Point{Labels: []points.Label{{num("1.5"), "a"}}}},
		{"invalid", points.Point{Type: points.Int16, Invalid: []points.Value{num("65535")}}},
		{"max", points.Point{Min: num("2"), Max: num("1")}},
	}
	list := []points.Point{{Name: "good"}, {Name: "good"}, {}}
	want := []string{"1 name", "2 name"}
	for _, c := range bad {
		c.point.Name = fmt.Sprint("p", len(list))
		want = append(want, fmt.Sprint(len(list), " ", c.field))
		list = append(list, c.point)
	}
	_, err := points.NewMap(list)
	var joined interface{ Unwrap() []error }
	require.ErrorAs(t, err, &joined)
	var got []string
	for _, err := range joined.Unwrap() {
		var fault *points.PointError
		require.ErrorAs(t, err, &fault)
		got = append(got, fmt.Sprint(fault.Index, " ", fault.Field))
	}
	assert.Equal(t, want, got)
}

func TestAScaleFactorMustBeReadableInTheSameRequest(t *testing.T) {
	for want, factor := range map[string]points.Point{
		"not in the map":    {Name: "other"},
		"too far away":      {Name: "sf", Address: holding(125)},
		"beyond a reserved": {Name: "sf", Address: holding(11)},
		"readable integer":  {Name: "sf", Address: holding(1), ScaleFactor: "W"},
	} {
		_, err := points.NewMap([]points.Point{{Name: "W", ScaleFactor: "sf"}, {Address: holding(10), Access: points.Reserved}, factor})
		assert.ErrorContains(t, err, want)
	}
}

func TestIndexForgivesCaseUnlessItMatters(t *testing.T) {
	m := newMap(t, points.Point{Name: "Wh"}, points.Point{Name: "WH"}, points.Point{Name: "Volts"})
	for name, want := range map[string]int{"Wh": 0, "WH": 1, "volts": 2} {
		i, err := m.Index(name)
		require.NoError(t, err)
		assert.Equal(t, want, i)
	}
	_, err := m.Index("wh")
	assert.ErrorContains(t, err, "ambiguous")
	_, err = m.Index("amps")
	assert.ErrorContains(t, err, `no point "amps"`)
}

func TestUnlisted(t *testing.T) {
	m := newMap(t, points.Point{Name: "a", Address: holding(2), Type: points.Int32}, points.Point{Name: "b", Address: holding(5)})
	assert.Equal(t, "[holding:0-1 holding:4 holding:6-7]", fmt.Sprint(m.Unlisted(points.Range{Count: 8})))
}

func TestWideRegistersAreRefused(t *testing.T) {
	m, client := newMap(t, points.Point{Name: "flow"}), modbus.NewClient(nil, 1)
	require.NoError(t, m.CheckRegisterSize(client))
	assert.ErrorContains(t, m.CheckRegisterSize(client.WithRegisterSize(4)), "registers of 4 bytes")
}

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]string{
		"Holding Registers: 0x10": "holding:16", "40101.3": "holding:100.3", "ir:7.7-4": "input:7.4-7", "hr:1.4..7": "holding:1.4-7",
		"hr:010.HI": "holding:10.8-15", "000001": "coil:0", "165536": "discrete:65535",
	} {
		address, bits, err := points.ParseAddress(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, address.String()+bits.String())
	}
	for text, want := range map[string]string{
		"100": "write `holding:100`", "40000": "count from 1", "20001": "begins with", "hr:65536": "0 to 65535",
		"file:1": "not holding", "hr:1.64": "not a bit", "hr:1.": "not a bit",
	} {
		_, _, err := points.ParseAddress(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestParseType(t *testing.T) {
	for text, want := range map[string]string{"U16": "uint16 0", " Float_32": "float32 0", "DINT": "int32 0", "String [10]": "string 10"} {
		typ, length, err := points.ParseType(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, fmt.Sprint(typ, length))
	}
	for _, text := range []string{"", "long", "int16[2]", "string[0]", "string[-2]", "string[126]", "string[2"} {
		_, _, err := points.ParseType(text)
		assert.Error(t, err, text)
	}
}

func TestParseRaw(t *testing.T) {
	for _, c := range []struct {
		typ        points.Type
		text, want string
	}{
		{points.Int16, "0x8000", "-32768"}, {points.Int16, "-1", "-1"}, {points.Uint32, "0xFFFFFFFF", "4294967295"},
		{points.Float32, "-9999.00001", "-9999"}, {points.Float32, "0x7f7fffff", "3.4028235e+38"}, {points.Float32, "3.402823466e38", "3.4028235e+38"},
		{points.Float32, "NaN", ""}, {points.BCD16, "0xffff", ""}, {points.Bool, "on", "1"},
	} {
		v, err := (&points.Point{Type: c.typ}).ParseRaw(c.text)
		require.NoError(t, err, c.text)
		assert.Equal(t, c.want, v.String())
	}
	_, err := (&points.Point{}).ParseRaw("0x10000")
	assert.ErrorContains(t, err, "holds 0 to 65535")
	_, err = (&points.Point{Type: points.Int16, Bits: points.Bits{Count: 99}}).ParseRaw("1")
	assert.Error(t, err)
}
