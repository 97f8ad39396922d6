package points_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

func decimal(t *testing.T, text string) points.Value {
	v, err := points.ParseNumber(text)
	require.NoError(t, err)
	return v
}

func TestPackingRoundsAndNeverClamps(t *testing.T) {
	tenths := points.Point{Type: points.Int16, Multiplier: decimal(t, "0.1"), Invalid: []points.Value{points.IntValue(-32768)}}
	for _, c := range []struct {
		point points.Point
		value string
		want  []uint16 // nil if it is refused
	}{
		{tenths, "0.25", []uint16{3}},
		{tenths, "-0.25", []uint16{0xfffd}},
		{tenths, "3276.74", []uint16{0x7fff}},
		{tenths, "3276.75", nil},
		{tenths, "-3276.8", nil},
		{points.Point{}, "-0.4", []uint16{0}},
		{points.Point{}, "-0.5", nil},
		{points.Point{Type: points.Uint64}, "18446744073709551615.4", []uint16{0xffff, 0xffff, 0xffff, 0xffff}},
		{points.Point{Type: points.Uint64}, "18446744073709551615.5", nil},
		{points.Point{Type: points.BCD16}, "9999", []uint16{0x9999}},
		{points.Point{Type: points.BCD64}, "1e16", nil},
		{points.Point{Type: points.Int8, Bits: points.Bits{First: 8, Count: 8}}, "-2", []uint16{0xfe00}},
		{points.Point{Type: points.Bool, Bits: points.Bits{First: 3, Count: 1}}, "1", []uint16{8}},
		{points.Point{Type: points.Bool}, "0.6", nil},
		{points.Point{Type: points.Float16}, "65520", nil},
		{points.Point{Type: points.Float32}, "4e38", nil},
		{points.Point{Type: points.Float32, Order: modbus.CDAB}, "1", []uint16{0, 0x3f80}},
		// The nearest float64 to this is halfway between two float32s, and the value is above it.
		{points.Point{Type: points.Float32, Multiplier: decimal(t, "1073741823")}, "1073741887", []uint16{0x3f80, 1}},
		{points.Point{Type: points.String, Length: 1}, "1", nil},
	} {
		got, err := new(points.Packer).Append(nil, &c.point, decimal(t, c.value), 0)
		assert.Equal(t, c.want, got, "%s as %v", c.value, c.point.Type)
		assert.Equal(t, c.want == nil, err != nil)
	}
}

func TestAnInvalidPatternDecodesAsNoValue(t *testing.T) {
	between := func(low, high int64) []points.RawRange {
		return []points.RawRange{{Low: points.IntValue(low), High: points.IntValue(high)}}
	}
	for _, c := range []struct {
		point points.Point
		want  []uint16
	}{
		{points.Point{}, nil},
		{points.Point{Invalid: []points.Value{points.IntValue(9), points.IntValue(8)}, InvalidRanges: between(1, 2)}, []uint16{9}},
		{points.Point{InvalidRanges: between(0xff00, 1e6)}, []uint16{0xffff}},
		{points.Point{InvalidRanges: between(1e5, 1e6)}, nil},
		{points.Point{Type: points.Int16, InvalidRanges: between(-32768, -32000)}, []uint16{0x8000}},
		{points.Point{Type: points.Float32, Invalid: []points.Value{{}}}, []uint16{0x7fc0, 0}},
		{points.Point{Type: points.String, Length: 2, Invalid: []points.Value{points.TextValue("n/a")}}, []uint16{0x6e2f, 0x6100}},
	} {
		c.point.Name = "p"
		require.Equal(t, c.want, c.point.InvalidRegisters())
		m, err := points.NewMap([]points.Point{c.point})
		require.NoError(t, err)
		v, _ := m.Decode(0, points.Block{Registers: c.want}, points.Value{})
		assert.True(t, v.IsNone())
	}
}

func TestPackingThenDecodingGivesTheNearestStep(t *testing.T) {
	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(texts ...string) points.Value { return decimal(t, texts[random.IntN(len(texts))]) }
	var packer points.Packer
	for range 20_000 {
		p := points.Point{
			Name: "p", Type: points.Type(random.IntN(int(points.BCD64) + 1)), Order: modbus.Order(random.IntN(4)), ScaleFactor: "sf",
			Multiplier: pick("1", "0.1", "-0.5", "0.003", "40"), Offset: pick("0", "0", "-273.15", "7"),
		}
		power := random.IntN(7) - 3
		v := decimal(t, fmt.Sprintf("%de%d", int64(random.Uint64())>>random.IntN(64), random.IntN(8)-6))
		about := fmt.Sprintf("%v as %v × %v × 10^%d + %v", v, p.Type, p.Multiplier, power, p.Offset)

		step := new(big.Rat).Mul(p.Multiplier.Rat(), decimal(t, fmt.Sprint("1e", power)).Rat())
		raw := v.Rat()
		raw.Sub(raw, p.Offset.Rat()).Quo(raw, step)
		registers, err := packer.Append(nil, &p, v, power)
		switch p.Type {
		case points.Float16:
			if f, _ := raw.Float64(); assert.Equal(t, math.Abs(f) >= 65520, err != nil, about) && err == nil {
				bits := modbus.Value[uint16](registers, p.Order)
				gap := math.Abs(half(bits) - f)
				require.LessOrEqual(t, gap, math.Abs(half(bits+1)-f), about)
				require.LessOrEqual(t, gap, math.Abs(half(bits&0x8000|(max(bits&0x7fff, 1)-1))-f), about)
			}
		case points.Float32:
			want, _ := raw.Float32()
			require.Equal(t, want, modbus.Value[float32](registers, p.Order), about)
		case points.Float64:
			want, _ := raw.Float64()
			require.Equal(t, want, modbus.Value[float64](registers, p.Order), about)
		default:
			nearest, _ := new(big.Rat).SetString(raw.FloatString(0)) // which rounds half away from zero
			ends := integerRanges[p.Type]
			fits := nearest.Cmp(decimal(t, ends[0]).Rat()) >= 0 && nearest.Cmp(decimal(t, ends[1]).Rat()) <= 0
			require.Equal(t, fits, err == nil, about)
			if fits {
				factor := points.Point{Name: "sf", Type: points.Int16, Address: modbus.Address{Offset: uint16(len(registers))}}
				m, err := points.NewMap([]points.Point{p, factor})
				require.NoError(t, err)
				got, _ := m.Decode(0, points.Block{Registers: append(registers, uint16(power))}, points.Value{})
				require.Equal(t, nearest.Mul(nearest, step).Add(nearest, p.Offset.Rat()).String(), got.Rat().String(), about)
			}
		}
	}
}

var integerRanges = map[points.Type][2]string{
	points.Uint8: {"0", "255"}, points.Int8: {"-128", "127"},
	points.Uint16: {"0", "65535"}, points.Int16: {"-32768", "32767"},
	points.Uint32: {"0", "4294967295"}, points.Int32: {"-2147483648", "2147483647"},
	points.Uint64: {"0", "18446744073709551615"}, points.Int64: {"-9223372036854775808", "9223372036854775807"},
	points.BCD16: {"0", "9999"}, points.BCD32: {"0", "99999999"}, points.BCD64: {"0", "9999999999999999"},
}

// half returns the value of an IEEE 754 half, as if its highest exponent were like the others.
func half(bits uint16) float64 {
	exponent, fraction := int(bits>>10&31), float64(bits&0x3ff)
	if exponent > 0 {
		fraction += 0x400
	}
	return math.Ldexp(fraction, max(exponent, 1)-25) * float64(1-2*int(bits>>15))
}

func TestPackingAllocatesNothing(t *testing.T) {
	var packer points.Packer
	registers, v := make([]uint16, 4), decimal(t, "230.456")
	for typ := range points.BCD64 + 1 {
		p := &points.Point{Type: typ, Multiplier: decimal(t, "2.5"), Offset: decimal(t, "-1")}
		pack := func() { registers, _ = packer.Append(registers[:0], p, v, 0) }
		pack()
		require.NotEmpty(t, registers)
		testalloc.None(t, 100, typ.String(), pack)
	}
}
