package points_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

var high = points.Bits{First: 8, Count: 8}

var decodings = []struct {
	point     points.Point
	registers []uint16
	want      string // as JSON
}{
	{points.Point{Multiplier: num("0.1")}, []uint16{3}, "0.3"},
	{points.Point{Multiplier: num("0.1"), Offset: num("-40")}, []uint16{399}, "-0.1"},
	{points.Point{Multiplier: num("1/60")}, []uint16{90}, "1.5"},
	{points.Point{Multiplier: num("1/60")}, []uint16{1}, "0.0166666666666667"},
	{points.Point{Type: points.Int16}, []uint16{0x8000}, "-32768"},
	{points.Point{Type: points.Uint32, Order: modbus.CDAB}, []uint16{1, 2}, "131073"},
	{points.Point{Type: points.Int32, Order: modbus.BADC}, []uint16{0xffff, 0xfeff}, "-2"},
	{points.Point{Type: points.Uint64, Multiplier: num("0.003")}, []uint16{0xffff, 0xffff, 0xffff, 0xffff}, "55340232221128654.845"},
	{points.Point{Type: points.Int64, Order: modbus.DCBA}, []uint16{0, 0, 0, 0x0080}, "-9223372036854775808"},
	{points.Point{Type: points.Uint8}, []uint16{0x12fe}, "254"},
	{points.Point{Type: points.Int8, Bits: high}, []uint16{0xfe12}, "-2"},
	{points.Point{Type: points.Int16, Bits: points.Bits{First: 4, Count: 3}}, []uint16{0x00d0}, "-3"},
	{points.Point{Type: points.Uint32, Bits: points.Bits{First: 12, Count: 8}}, []uint16{0xfff1, 0x2fff}, "18"},
	{points.Point{Type: points.Bool, Bits: points.Bits{First: 3, Count: 1}}, []uint16{0xfff7}, "false"},
	{points.Point{Type: points.Bool}, []uint16{0xff00}, "true"},
	{points.Point{Type: points.Hex}, []uint16{0xbeef}, `"0xbeef"`},
	{points.Point{Type: points.BCD16}, []uint16{0x1204}, "1204"},
	{points.Point{Type: points.BCD16, Bits: high}, []uint16{0x59ff}, "59"},
	{points.Point{Type: points.BCD16}, []uint16{0x12a4}, "null"},
	{points.Point{Type: points.BCD32, Multiplier: num("0.01")}, []uint16{0x1234, 0x5678}, "123456.78"},
	{points.Point{Type: points.BCD64}, []uint16{0x9999, 0x9999, 0x9999, 0x9999}, "9999999999999999"},
	{points.Point{Type: points.Float16}, []uint16{0x2e66}, "0.1"},
	{points.Point{Type: points.Float16}, []uint16{0xfbff}, "-65504"},
	{points.Point{Type: points.Float16}, []uint16{0x0001}, "6e-8"},
	{points.Point{Type: points.Float16}, []uint16{0x7c00}, "null"},
	{points.Point{Type: points.Float32}, []uint16{0x4366, 0x199a}, "230.1"},
	{points.Point{Type: points.Float32, Multiplier: num("0.001")}, []uint16{0x4366, 0x199a}, "0.2301"},
	{points.Point{Type: points.Float32, Offset: num("273.15")}, []uint16{0, 1}, "273.15"},
	{points.Point{Type: points.Float32}, []uint16{0x8000, 0}, "0"},
	{points.Point{Type: points.Float32}, []uint16{0xffff, 0xffff}, "null"},
	{points.Point{Type: points.Float64}, []uint16{0x3fb9, 0x9999, 0x9999, 0x999a}, "0.1"},
	{points.Point{Type: points.Float64}, []uint16{0xfff0, 0, 0, 0}, "null"},
	{points.Point{Multiplier: num("0.1"), Invalid: []points.Value{num("0"), num("65535")}}, []uint16{0xffff}, "null"},
	{points.Point{Type: points.String, Length: 3}, []uint16{0x4142, 0x2000, 0x5858}, `"AB"`},
	{points.Point{Type: points.String, Length: 2, Order: modbus.BADC}, []uint16{0x4142, 0x4344}, `"BADC"`},
	{points.Point{Type: points.String, Length: 2, Order: modbus.CDAB}, []uint16{0x4142, 0x4344}, `"CDAB"`},
	{points.Point{Type: points.Uint32}, []uint16{1}, "null"}, // half of it was not read
}

func TestDecode(t *testing.T) {
	for i, c := range decodings {
		assert.Equal(t, c.want, string(decode(single(t, c.point), registers(c.registers...)).AppendJSON(nil)), "case %d", i)
	}
}

func TestDecodeAndAppendAllocateNothing(t *testing.T) {
	buffer := make([]byte, 0, 128)
	for _, c := range decodings {
		m, b := single(t, c.point), registers(c.registers...)
		v := decode(m, b)
		testalloc.None(t, 20, c.want, func() {
			v, _ = m.Decode(0, b, v)
			buffer = v.AppendJSON(v.Append(buffer[:0]))
			v.Float64()
		})
	}
}

func TestBitsAndLabels(t *testing.T) {
	m := newMap(t,
		points.Point{Name: "pump", Address: modbus.Address{Table: modbus.Coil, Offset: 6}, Labels: []points.Label{{num("1"), "running"}}},
		points.Point{Name: "speed", Multiplier: num("10"), Labels: []points.Label{{num("2"), "slow"}, {num("20"), "fast"}}})
	v, label := m.Decode(0, points.Block{Start: modbus.Address{Table: modbus.Coil, Offset: 5}, Bits: []bool{false, true}}, points.Value{})
	assert.Equal(t, points.BoolValue(true), v)
	assert.Equal(t, "running", label)
	v, label = m.Decode(1, registers(2), points.Value{})
	assert.Equal(t, num("20"), v)
	assert.Equal(t, "slow", label, "a label is of the raw value")
	v, _ = m.Decode(1, points.Block{Start: modbus.Address{Table: modbus.Input}, Registers: []uint16{2}}, v)
	assert.True(t, v.IsNone(), "another table's registers are not the point's")
}

func TestAScaleFactorComesFromTheSameBlock(t *testing.T) {
	m := newMap(t, points.Point{Name: "W", ScaleFactor: "sf"}, points.Point{Name: "sf", Address: holding(2), Type: points.Int16})
	assert.Equal(t, "holding:0-2", m.Span(0).String())
	for factor, want := range map[int16]string{-2: "1.5", 0: "150", 10: "1500000000000", 11: "", -11: "", -32768: ""} {
		assert.Equal(t, want, decode(m, registers(150, 0, uint16(factor))).String())
	}
	assert.True(t, decode(m, registers(150, 0)).IsNone())
}

func TestEveryHalfComesBackFromItsText(t *testing.T) {
	m := single(t, points.Point{Type: points.Float16})
	for bits := range uint16(0x7c00) {
		w, err := m.Encode(0, decode(m, registers(bits)), points.Block{})
		if err != nil || w.Registers[0] != bits {
			t.Fatalf("%#04x came back as %#04x: %v", bits, w.Registers, err)
		}
	}
}

func TestWhatIsPrintedCanBeWrittenBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := points.Point{
			Type:  points.Type(rapid.IntRange(0, int(points.BCD64)).Draw(t, "type")),
			Order: modbus.Order(rapid.IntRange(0, 3).Draw(t, "order")),
		}
		p.Multiplier = num(rapid.SampledFrom([]string{"1", "0.1", "-2.5", "1/60", "1000"}).Draw(t, "multiplier"))
		isFloat := p.Type >= points.Float16 && p.Type <= points.Float64
		if !isFloat && rapid.Bool().Draw(t, "partial") {
			p.Bits = points.Bits{First: rapid.Uint8Range(0, 8).Draw(t, "first"), Count: rapid.Uint8Range(1, 8).Draw(t, "count")}
			p.Offset = num("-273.15")
		}
		m := single(t, p)
		draw := rapid.SliceOfN(rapid.Uint16(), p.Type.Registers(), p.Type.Registers())
		before, other := registers(draw.Draw(t, "registers")...), registers(draw.Draw(t, "other")...)
		v := decode(m, before)
		if v.IsNone() {
			return
		}
		typed, err := m.Point(0).Parse(v.String())
		require.NoError(t, err)
		w, err := m.Encode(0, typed, points.Block{})
		require.NoError(t, err)
		require.Equal(t, v.String(), w.Value.String())
		require.Equal(t, w.Value, decode(m, registers(w.Merge(other)...)))
		if !isFloat {
			require.Equal(t, before.Registers, w.Merge(before))
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	for name, p := range map[string]points.Point{"scaled": {Multiplier: num("0.1")}, "float32": {Type: points.Float32}} {
		m, block := single(b, p), registers(0x4366, 0x199a)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				decode(m, block)
			}
		})
	}
}

func TestAReservedRangeHasNoValue(t *testing.T) {
	m, b := newMap(t, points.Point{Access: points.Reserved, Length: 3}), registers(1, 2, 3)
	assert.True(t, decode(m, b).IsNone())
	assert.ErrorContains(t, m.Store(0, num("1"), b), "reserved")
}

func TestAPrintedFractionThatIsNearerToTheNextFloatCanBeWrittenBack(t *testing.T) {
	m := single(t, points.Point{Type: points.Float64, Multiplier: num("1/60")})
	for _, printed := range []string{"1.2034665899486003e-276", "1.018480543107077e-40"} {
		w, err := m.Encode(0, num(printed), points.Block{})
		require.NoError(t, err)
		require.Equal(t, printed, w.Value.String())
	}
}
