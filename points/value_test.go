package points_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/devsdk/devsdk/points"
)

func TestNumbersAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0", "-0.0": "0", " +12.50 ": "12.5", "12,5": "12.5", "0,125": "0.125", ".5": "0.5", "5.": "5", "010": "10", "−3": "-3",
		"1E-3": "0.001", "1e-7": "1e-7", "1e20": "100000000000000000000", "15e20": "1.5e+21", "0X1F": "31", "-0x10": "-16", "0b101": "5",
		"1/60": "1/60", "2 / 120": "1/60", "1/8": "0.125", "0.1/3": "1/30", "-1/-3": "1/3", "18446744073709551617": "18446744073709551617",
	} {
		v, err := points.ParseNumber(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, v.Exact(), text)
		assert.True(t, v == num(want), text)
	}
	for text, want := range map[string]string{
		"": "not a number", "1 2": "not a number", "1,000.5": "not a number", "nan": "not a number", "1/2/3": "not a number",
		"1e9999999": "not a number", "1,500": "write 1500 or 1.500", "1/0": "divides by zero", "1e500": "too large",
		strings.Repeat("7", 40): "too many digits", strings.Repeat("7", 600): "over the limit",
	} {
		_, err := points.ParseNumber(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestAFloatPrintsAsJSONWouldAndComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := rapid.Float64().Draw(t, "f")
		if f == 0 {
			f = 0 // without its sign
		}
		want, err := json.Marshal(f)
		require.NoError(t, err)
		v := points.FloatValue(f)
		require.Equal(t, string(want), v.String())
		require.Equal(t, f, v.Float64())
	})
}

func TestWholeNumbersConvertOnlyIfTheyFit(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0 true 0 true", "1200": "1200 true 1200 true", "-1": "-1 true 0 false", "1.5": "0 false 0 false", "10/3": "0 false 0 false",
		"-9223372036854775808": "-9223372036854775808 true 0 false", "-9223372036854775809": "0 false 0 false",
		"9223372036854775808": "0 false 9223372036854775808 true", "2e19": "0 false 0 false", "1e300": "0 false 0 false",
	} {
		i, isInt := num(text).Int64()
		u, isUint := num(text).Uint64()
		assert.Equal(t, want, fmt.Sprint(i, isInt, u, isUint), text)
	}
	assert.True(t, math.IsNaN(points.TextValue("1").Float64()))
	assert.True(t, math.IsNaN(points.Value{}.Float64()))
}

func TestScalingEqualsExactArithmetic(t *testing.T) {
	fraction := func(t *rapid.T, name string) *big.Rat {
		above := rapid.Int64Range(-99999, 99999).Filter(func(n int64) bool { return n != 0 }).Draw(t, name)
		return big.NewRat(above, rapid.SampledFrom([]int64{1, 10, 1000, 3, 60, 256, 3600, 4095}).Draw(t, name+" divisor"))
	}
	rapid.Check(t, func(t *rapid.T) {
		raw, multiplier, offset := rapid.Int64().Draw(t, "raw"), fraction(t, "multiplier"), fraction(t, "offset")
		m := single(t, points.Point{Type: points.Int64, Multiplier: num(multiplier.String()), Offset: num(offset.String())})
		exact := func(raw int64) (*big.Rat, points.Value) {
			r := new(big.Rat).SetInt64(raw)
			return r.Mul(r, multiplier).Add(r, offset), decode(m, registers(uint16(raw>>48), uint16(raw>>32), uint16(raw>>16), uint16(raw)))
		}
		want, got := exact(raw)
		require.Equal(t, want.String(), got.Rat().String())
		require.True(t, got == num(want.String()), "a number has one form")
		f, _ := want.Float64()
		require.Equal(t, f, got.Float64())
		_, neighbour := exact(raw ^ 1)
		require.NotEqual(t, neighbour.String(), got.String())
	})
}

func TestJSONIsValidAndKeepsTextAsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "text") + "\x1b\u009b<\"\\"
		encoded := points.TextValue(text).AppendJSON(nil)
		var got string
		require.NoError(t, json.Unmarshal(encoded, &got))
		require.Equal(t, string([]rune(text)), got)
		require.False(t, strings.ContainsAny(string(encoded), "\x1b\u009b<"))
	})
	hex := decode(single(t, points.Point{Type: points.Hex}), registers(0x1f))
	all, err := json.Marshal([]points.Value{{}, points.BoolValue(true), points.UintValue(math.MaxUint64), num("-2/3"), hex})
	require.NoError(t, err)
	assert.Equal(t, `[null,true,18446744073709551615,-0.666666666666667,"0x001f"]`, string(all))
}

func FuzzParseNumber(f *testing.F) {
	for _, seed := range []string{"1/60", "-12,5e3", "0x1f", "1e399/7e-1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := points.ParseNumber(text); err == nil {
			require.True(t, v == num(v.Exact()))
			require.True(t, json.Valid(v.AppendJSON(nil)))
		}
	})
}
