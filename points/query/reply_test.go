package query

import (
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

// A sample wants a raw value, or after "!" a part of the error.
type sample struct {
	reply string
	point points.Point
	want  string
}

func part(n int, unit string) points.Point { return points.Point{Field: n, Unit: unit} }
func text(n int) points.Point              { return points.Point{Field: n, Type: points.String} }

func scaled(multiplier float64, unit string) points.Point {
	return points.Point{Multiplier: points.FloatValue(multiplier), Unit: unit}
}

var (
	number = points.Point{}
	truth  = points.Point{Type: points.Bool}
	volts  = part(0, "V")
)

var scpiSamples = []sample{
	{"+1.23456789E+01", number, "12.3456789"},
	{"-0.000000000000000000012345678901234567890123", number, "-1.2345678901234567890123e-20"},
	{"18446744073709551617", number, "18446744073709551617"},
	{"010", number, "10"}, {"-.5", number, "-0.5"}, {"5.", number, "5"}, {"1e+0003", number, "1000"}, {` "7" `, number, "7"},
	{"#H1F", number, "31"}, {"#q17", number, "15"}, {"#B101", number, "5"}, {"#H1G", number, "!base 16"},
	{"1e9999", number, "!too large"}, {"", number, "!not a number"}, {"1.2.3", number, "!follows the number"},
	{"12abc", volts, "!follows the number"}, {"1 2", number, "!follows the number"}, {"1/2", number, "!follows the number"},
	{"1E", number, "!follows the number"}, {"1_000", number, "!follows the number"}, {"- -1", number, "!not a number"},

	{"9.91E37", number, "!no reading"}, {"+9.90000000E+37", number, "!no reading"}, {"-9.9e37", scaled(1e-37, ""), "!no reading"},
	{"9.90999953E+37", number, "!no reading"}, {"9.8999999E37VDC", volts, "!no reading"}, {"99.1E+36", number, "!no reading"},
	{"NaN", number, "!no reading"}, {"-INF", number, "!no reading"}, {"OVLD", number, "!no reading"}, {"9.91E37", truth, "!not 0, 1"},

	{"12,5", number, "!may be a decimal one"}, {"12,5", part(1, ""), "!part of a number"}, {"12,5", part(2, ""), "5"},
	{"1,234.5", part(1, ""), "!part of a number"}, {"1.5,2.5", part(1, ""), "1.5"}, {"2031,5,3", part(1, ""), "2031"},
	{"1.5,2.5", number, "!2 fields"}, {"1.5;2.5", part(2, ""), "2.5"}, {"1.5;2.5", part(3, ""), "!no field 3"},
	{`"a,b",7`, part(2, ""), "7"}, {`"a,7`, part(2, ""), "!never closed"}, {"1,,3", part(2, ""), "!not a number"},
	{"#151,2,3", part(2, ""), "!block"}, {":CH1:SCALE 2.0", number, "2"}, {"MEAS 2.0", number, "2"}, {"CURR 2.0", number, "!not a number"},

	{"12 V", volts, "12"}, {"+1.2E+01VDC", volts, "12"}, {"12 mV", volts, "!multiplier of 0.001, not 1"}, {"12 A", volts, "!unit is"},
	{"12 V", number, "!has no unit"}, {"12 mV", scaled(0.001, "V"), "12"}, {"1.2 V", scaled(0.001, "V"), "!multiplier of 1, not 0.001"},
	{"1.2 V", scaled(10, "V"), "1.2"}, {"12 MV", scaled(0.001, "V"), "!unit is"}, {"3 mW", part(0, "MW"), "!unit is"},
	{"5 KOHM", part(0, "kΩ"), "5"}, {"5 s", part(0, "S"), "!unit is"}, {"50 HZ", part(0, "Hz"), "50"},
	{"12.5,mV", part(1, "V"), "!multiplier"}, {"12.5,MV", part(1, "V"), "!unit is"}, {"12.5,V", part(1, "V"), "12.5"}, {"12.5,CV", part(1, "V"), "12.5"},

	{"1.2VAC", part(0, "VDC"), "!unit is"}, {"1.2VDC", part(0, "VDC"), "1.2"}, {"1.2,OHM,NORMAL", part(1, "V"), "!unit is"},
	{"+4.7E+00OHM4W,+12.3SECS", part(1, "Ω"), "4.7"}, {"+4.7E+00OHM4W,+12.3SECS", part(2, "s"), "12.3"},
	{"1,5;2,5", part(2, ""), "!part of a number"},

	{"1", truth, "true"}, {"off", truth, "false"}, {"+0.0E0", truth, "false"}, {"2", truth, "!not 0, 1"}, {"1 V", truth, "!not 0, 1"},
	{"VOLT", text(0), "VOLT"}, {`"say ""hi"""`, text(0), `say "hi"`}, {"007", text(0), "007"}, {"9.91E37", text(0), "9.91E37"},
	{"Maker,Model 5,12,1.0", text(0), "Maker,Model 5,12,1.0"}, {"Maker,Model 5,12,1.0", text(2), "Model 5"},
	{`"a","b"`, text(0), `"a","b"`}, {strings.Repeat("x", 1025), text(0), "!over the limit"},
}

var atSamples = []sample{
	{"+MEAS: 20,99\nOK", part(1, ""), "20"}, {"+MEAS: 20,99\nOK", number, "!2 fields"}, {"+MEAS: 20,99\nOK", text(0), "20,99"},
	{`+MEAS: 0,0,"Net, Inc",7` + "\nOK", text(3), "Net, Inc"}, {`+MEAS: "1A2B"` + "\nOK", number, "!follows the number"},
	{"490154203237518\nOK", text(0), "490154203237518"}, {"^OTHER:5\nOK", number, "5"}, {"+31612345678\nOK", text(0), "+31612345678"},
	{"+NEWS: 9\n+MEAS: 4\nOK", number, "4"}, {"+MEAS: 1\n+MEAS: 0,5\nOK", part(1, ""), "!2 lines"}, {"a\nb\nOK", text(0), "a\nb"},
	{"OK", text(0), "!no value"}, {"ERROR", text(0), `!answered "ERROR"`}, {"+MEAS: 1\n+CME ERROR: 10", number, "!+CME ERROR: 10"},
}

var plainSamples = []sample{
	{"ST,GS,+  12.34kg", part(3, "kg"), "12.34"}, {"ST,GS,-  12.34 kg", part(3, "kg"), "-12.34"}, {"ST,GS,+  12.34kg", text(1), "ST"},
	{"ST,GS,+  12.34lb", part(3, "kg"), "!unit is"}, {"ST,GS,+  12,34kg", part(3, "kg"), "!part of a number"},
	{"OL,GS,+  99.99kg", part(3, "kg"), "!overload"}, {"OL,GS,+  99.99kg", text(1), "OL"}, {"ST,GS,-------kg", part(3, "kg"), "!not a number"},
	{"ST,12.5,lb", part(2, "kg"), "!unit is"}, {"ST,12.5,kg", part(2, "kg"), "12.5"}, {"ST,-,12.5", part(3, ""), "!its sign"},
	{"S S     100.00 g", part(3, "g"), "100"}, {"N  -   1.5 kg", part(2, "kg"), "-1.5"}, {"\x02 12.5 g\x03", part(0, "g"), "12.5"},
	{"T=21.5 H=40", part(1, "°C"), "21.5"}, {"T=21.5 H=40", part(2, ""), "40"}, {"T=21.5 H=40", number, "!2 fields"},
	{"T = 21.5 C H = 40 %", part(2, "%"), "40"}, {"Temp: 21.5\xb0C, Hum: 40 %RH", part(1, "°C"), "21.5"}, {"T=70.1F", part(0, "°C"), "!unit is"},
	{"T=21,5 H=40", part(1, ""), "!decimal"}, {"T=21,5 H=40", part(2, ""), "40"}, {"21,5;40,2", part(2, ""), "!decimal"},
	{"21,5", number, "!decimal"}, {"21,5,40,2", part(2, ""), "!part of a number"}, {"512,300,7", part(3, ""), "7"},
	{"1.234,5", part(1, ""), "!part of a number"}, {"21.5,40", part(1, ""), "21.5"},
	{"1.5\t\t3", part(3, ""), "3"}, {"\t2", part(2, ""), "2"}, {"  1.5   -2   3", part(2, ""), "-2"}, {"12 mV", part(1, "V"), "!multiplier"},
	{"12:30", number, "!follows the number"}, {"12:30", text(1), "12:30"}, {"mode=auto n=1", text(1), "auto"}, {"pump=ON", truth, "true"},
	{"UL,GS,-  99.99kg", part(3, "kg"), "!underload"}, {"@01OL,+99.99kg", part(2, "kg"), "!overload"}, {"1,OL,99.99", part(3, ""), "!overload"},
	{"- kg 12.5", part(2, ""), "!its sign"}, {"-,kg,12.5", part(3, ""), "!its sign"}, {"GS-,12.5", part(2, ""), "!its sign"},
	{"---,12.5", part(2, ""), "12.5"}, {"-,1.5,12.5", part(3, ""), "12.5"}, {"ST,12.5,pcs", part(2, "kg"), "!unit is"},
	{"T= H=40 P=9", part(2, ""), "40"}, {"T=--- H=40 P=9", part(2, ""), "40"}, {"T=nan C H=40 P=9", part(3, ""), "9"},
	{"RH= **.* %RH T= 21.5 C Td= 5 C", part(3, "C"), "5"}, {"MAC: aa:bb:cc T: 5", part(2, ""), "5"}, {"at: 12:30 T: 5", part(2, ""), "5"},
	{"0x1f", number, "31"}, {"ERR 5", part(2, ""), `!answered "ERR 5"`}, {"ERROR", text(0), "ERROR"}, {"1.5\n2.5", part(2, ""), "2.5"},
}

func TestReplies(t *testing.T) {
	for _, set := range []struct {
		protocol proto.Protocol
		query    string
		samples  []sample
	}{
		{line.SCPI{}, "MEAS?", scpiSamples}, {line.AT{}, "AT+MEAS?", atSamples}, {line.Plain{}, "M", plainSamples},
		{line.SCPI{}, "A?;:B? 1", []sample{{"1.5;2.5", part(1, ""), "1.5"}, {"2.5", part(1, ""), "!only 1 of 2 queries"}}},
		{line.Plain{Finals: []string{"ok", "error"}}, "M", []sample{{"21.5\nok", number, "21.5"}, {"21.5\nerror 3", text(0), "!error 3"}}},
	} {
		for _, s := range set.samples {
			t.Run(s.reply[:min(len(s.reply), 40)], func(t *testing.T) {
				r := dialectOf(set.protocol)(set.query, s.reply)
				v, err := r.value(&s.point, s.point.Field)
				if cause, bad := strings.CutPrefix(s.want, "!"); bad {
					require.ErrorContains(t, err, cause, "it gave %v", v)
					require.True(t, v.IsNone())
					return
				}
				require.NoError(t, err)
				require.Equal(t, s.want, v.String())
			})
		}
	}
}

func TestAReplyHasALimitOfFields(t *testing.T) {
	r := scpiReply("A?", strings.Repeat("1.0,", maxFields+1))
	_, err := r.value(&points.Point{Field: 1}, 1)
	require.ErrorContains(t, err, "more than 65536 fields")
}

func FuzzReply(f *testing.F) {
	for _, samples := range [][]sample{scpiSamples, atSamples, plainSamples} {
		for _, s := range samples {
			f.Add(s.reply, uint8(s.point.Field), s.point.Unit)
		}
	}
	f.Fuzz(func(t *testing.T, text string, field uint8, unit string) {
		for _, p := range []proto.Protocol{line.SCPI{}, line.AT{}, line.Plain{}, line.Plain{Finals: []string{"ok"}}} {
			r := dialectOf(p)("AT+MEAS?", text)
			for _, kind := range []points.Type{points.Float64, points.Bool, points.String} {
				v, err := r.value(&points.Point{Type: kind, Field: int(field), Unit: unit}, int(field))
				require.Equal(t, err != nil, v.IsNone())
				require.False(t, isSentinel(v))
				// A reply that is just a decimal must give that very number.
				if v.Kind() == points.KindNumber && strings.Trim(text, "+-.eE"+digits) == "" {
					want, ok := new(big.Rat).SetString(text)
					require.True(t, ok && want.Cmp(v.Rat()) == 0, "%q gave %v", text, v)
				}
			}
		}
	})
}
