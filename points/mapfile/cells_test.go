package mapfile_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"

	"github.com/devsdk/devsdk/points/mapfile"
)

// oneRow returns a list with a point "a", from headers and cells that are divided by "|".
func oneRow(t *testing.T, headers, cells string) string {
	return text('\t', "\n", encoding.Nop)(t, grid("name|"+headers+"\na|"+cells))
}

func TestOtherSpellings(t *testing.T) {
	for _, c := range [][3]string{
		{"Register", "0101H", "holding:257,uint16,,,,,r"},
		{"Address (hex)", "0010", "holding:16,uint16,,,,,r"},
		{"Reg. Addr.", "0010", "holding:10,uint16,,,,,r"},
		{"address", "1,205", "holding:1205,uint16,,,,,r"},
		{"address", "１２", "holding:12,uint16,,,,,r"},
		{"address", "100.0", "holding:100,uint16,,,,,r"},
		{"address|type", "100.0|bool", "holding:100.0,bool,,,,,r"},
		{"address", "100 Bit 3", "holding:100.3,bool,,,,,r"},
		{"address|Bit", "100|b7:4", "holding:100.4-7,uint16,,,,,r"},
		{"address", "3x0001", "input:0,uint16,,,,,r"},
		{"address", "Input Register: 0x10", "input:16,uint16,,,,,r"},
		{"address|Function code", "1|0x04", "input:1,uint16,,,,,r"},
		{"address|FC", "1|3/6/16", "holding:1,uint16,,,,,r"},
		{"address|Register type", "1|Coils", "coil:1,bool,,,,,r"},
		{"address|Data type", "3~4|REAL", "holding:3,float32,,,,,r"},
		{"address|Format", "3 - 4|Long", "holding:3,int32,,,,,r"},
		{"address|type|Words", "3|unsigned int|4", "holding:3,uint64,,,,,r"},
		{"address|type", "3|Signed 32-bit", "holding:3,int32,,,,,r"},
		{"address|type|Size", "3|U32|4", "holding:3,uint32,,,,,r"},
		{"address|type|Length (bytes)", "3|STR15|15", "holding:3,string[8],,,,,r"},
		{"address|Scale", "3|x0,25", "holding:3,uint16,,0.25,,,r"},
		{"address|Multiplier|offset", "3|1 000|−1.234,5", "holding:3,uint16,,1000,-1234.5,,r"},
		{"address|Scale|min", "3|1,500|0,5", "holding:3,uint16,,1.5,,,r,,,,0.5"},
		{"address|Divisor", "3|100", "holding:3,uint16,,0.01,,,r"},
		{"address|Gain|Units", "3|1|1/min", "holding:3,uint16,,,,1/min,r"},
		{"address|unit|multiplier", "3|1/10 °C|-", "holding:3,uint16,,0.1,,°C,r"},
		{"address|R/W|every", "3|Read / Write|2 min", "holding:3,uint16,,,,,rw,120s"},
		{"address|values", "3|0: off 1: on", "holding:3,uint16,,,,,r,,0=off;1=on"},
		{"address|type|invalid", "3|S16|8000H", "holding:3,int16,,,,,r,,,'-32768"},
		{"address|type", "16,17|u32", "holding:16,uint32,,,,,r"},
		{"address|type", "3,4|u32", "holding:3,uint32,,,,,r"},
		{"address|type", "101/102/103/104|INT", "holding:101,int64,,,,,r"},
		{"address", "100,3", "holding:100.3,bool,,,,,r"},
		{"address|Register type", "1|03", "holding:1,uint16,,,,,r"},
		{"address|Register type", "1|Discrete Output Coil", "coil:1,bool,,,,,r"},
		{"address|type", "3|<H", "holding:3,uint16,dcba,,,,r"},
		{"address|type", "3|FLOAT_CDAB", "holding:3,float32,cdab,,,,r"},
		{"address|type|Word order", "3|u32|Low word first", "holding:3,uint32,cdab,,,,r"},
		{"address|type|Note", "3|u32|Total (low word first)", "holding:3,uint32,cdab,,,,r,,,,,,Total (low word first)"},
		{"address|type", "3|double", "holding:3,float64,,,,,r"},
		{"address|type|Words", "3|Bitfield|2", "holding:3,uint32,,,,,r"},
		{"address|type|Signed", "3|WORD|yes", "holding:3,int16,,,,,r"},
		{"address|type|Sign", "3|32 bit signed|S", "holding:3,int32,,,,,r"},
		{"address|Gain", "3|/10", "holding:3,uint16,,0.1,,,r"},
		{"address|Resolution", "3|0.01 Hz", "holding:3,uint16,,0.01,,Hz,r"},
		{"address|Exponent", "3|-2", "holding:3,uint16,,0.01,,,r"},
		{"address|Multiplier", "3|10^-1", "holding:3,uint16,,0.1,,,r"},
		{"address|Formula", "3|(raw - 400) / 10", "holding:3,uint16,,0.1,-40,,r"},
		{"address|Formula", "3|x * 5", "holding:3,uint16,,5,,,r"},
		{"address|Formula", "3|x * Math.pow(10, -3)", "holding:3,uint16,,0.001,,,r"},
		{"address|unit", "3|0 - off; 1 - on", "holding:3,uint16,,,,,r,,0=off;1=on"},
		{"address|range", "3|0: stop 1: run", "holding:3,uint16,,,,,r,,0=stop;1=run"},
		{"address|type|range", "3|s16|-80~100 °C (outdoors)", "holding:3,int16,,,,°C,r,,,,-80,100,outdoors"},
		{"address|type|range", "3|s16|±15", "holding:3,int16,,,,,r,,,,-15,15"},
		{"address|multiplier|range", "3|0.1|50~350 (5.0~35.0 K)", "holding:3,uint16,,0.1,,K,r,,,,5,35"},
		{"address|Group|Counter", "3|Battery|7", "holding:3,uint16,,,,,r"},
		{"address|unit|max", "3|V|250 V", "holding:3,uint16,,,,V,r,,,,,250"},
	} {
		assert.Equal(t, []string{"a," + c[2]}, rows(t, oneRow(t, c[0], c[1]), holding), c)
	}
}

func TestACellWithTwoMeaningsOrNoneIsNamed(t *testing.T) {
	for _, c := range [][4]string{
		{"address|type", "|int16", "B", "there is no address"},
		{"address", "65536", "B", "outside addresses 0 to 65535"},
		{"address", "3 4", "B", "is not an address"},
		{"address", "3,4", "B", "two registers or one bit"},
		{"address", "16,18", "B", "two registers or one bit"},
		{"address|type", "40, 2|u32", "B", "is not an address"},
		{"address|type", "5,4|u32", "B", "two registers or one bit"},
		{"address|multiplier", "3|0", "C", "cannot be 0"},
		{"address|formula", "3|x * 10^-1 + 1", "C", "write a power as pow(a, b)"},
		{"address|formula", "3|(x + 1) * pow(10, sf[3])", "C", "depends on itself"},
		{"address|formula", "3|x > 9 ? null : x", "C", `the name "null"`},
		{"address|formula", "3|x ? 1", "C", "write a choice as"},
		{"address|formula", "3|x * data[1]", "C", "stands where"},
		{"address|formula", "3|x * x / 1.000", "C", "1000 or the fraction"},
		{"address|formula", "3|y = x * x", "C", "an equation or a comparison"},
		{"address|formula", "3|2 * 3", "C", "has no x"},
		{"address|formula|unit", "3|x * x|0.1V", "D", "one or both"},
		{"address|formula|access", "3|x * x|w", "D", "write-only"},
		{"address|formula", "hr:3|x = x * 2", "C", "would compare"},
		{"address|formula", "hr:3|x*0,1", "C", "decimal point"},
		{"address|formula", "hr:3|x*1.000", "C", "1000 or the fraction"},
		{"address|formula", "hr:3|0.1", "C", "may mean raw"},
		{"address|formula", "|x * 2", "C", "it has none"},
		{"address|formula|type", "|2|string", "D", "no string"},
		{"address|formula|multiplier", "|2|10", "", "cannot apply"},
		{"address|formula|access", "|2|reserved", "D", "is not r, rw"},
		{"address|write-address", "hr:3|hr:4", "C", "access is rw"},
		{"address|write-address|access", "hr:3|4|rw", "C", "names no table"},
		{"address|multiplier|formula", "3|10|x / 2", "D", "one or both"},
		{"address|type|order", "3|int32sw|abcd", "D", "not the order of the type"},
		{"address|type|signed", "3|u16|yes", "D", "it says signed"},
		{"address|range", "3|0 to 655.35", "", "a factor may be missing"},
		{"address|max", "3|999999", "", "needs a type"},
		{"address|every", "hr:3|10", "C", "with its unit"},
		{"address|values", "hr:3|0=a;2-5=b", "C", `"2-5="`},
		{"address|values", "hr:3|0=a;0=b", "C", "two labels"},
		{"address|max", "hr:3|high", "C", "is not a number"},
		{"address|invalid", "hr:3|9..1", "C", "runs backwards"},
		{"address|invalid", "hr:3|1...9", "C", "is not a range"},
		{"address|group", "hr:3|holding:4-5", "C", "include the point"},
		{"address", "4-3", "B", "does not rise"},
		{"address|type", "65535|u32", "B", "past address 65535"},
		{"address|type", "3-4|", "C", "needs a type"},
		{"address|type", "3-4|u16", "C", "gives 2 registers"},
		{"address|type", "3|INT", "C", "16 bits in some manuals and 32 in others"},
		{"address|type", "3|32bit", "C", "is not a type"},
		{"address|type", "3|in16", "C", "is not a type"},
		{"address|type", "3.1|byte", "C", "bit 0 or 8"},
		{"address|table", "3|4", "C", "is not holding"},
		{"address|table", "holding:3|input", "C", "it says input"},
		{"address|order", "3|little endian", "C", "both cdab and dcba"},
		{"address|scale", "3|1.000", "C", "1000 or the fraction 1.000"},
		{"address|unit", "3|01.c", "C", "not clear"},
		{"address|unit", "3|V/10", "C", "not clear"},
		{"address|unit|scale", "3|0.1V|0.1", "C", "one or both"},
		{"address|access", "3|yes", "C", "is not r, rw"},
		{"address|access", "input:3|rw", "C", "cannot be written"},
		{"address|unit", "3|V|more", "", "more cells than the header"},
	} {
		p := refused(t, oneRow(t, c[0], c[1]), holding)
		require.Len(t, p, 1, c)
		letter, _, _ := strings.Cut(p[0].Column, " ")
		assert.Equal(t, 2, p[0].Row, c)
		assert.Equal(t, c[2], letter, c)
		assert.Contains(t, p[0].Text, c[3], c)
	}
}

func TestAllBadRowsAreReportedAtOnceOrSkipped(t *testing.T) {
	const list = "Title\n\nname,address,type,access,note\na,1,u17,,\"two\nlines\"\na,2,u16\nc,z3,u16\nreset,4,u32,w\nkey,6-7,u16,w"
	var found []string
	for _, p := range refused(t, list, holding) {
		found = append(found, strings.SplitN(p.String(), ":", 2)[0])
	}
	require.Equal(t, []string{`row 4, column C "type"`, `row 6, column B "address"`, `row 8, column C "type"`}, found)

	o := holding
	o.SkipBadRows = true
	require.Equal(t, []string{"a_2,holding:2,uint16,,,,,r", "reset,holding:4,uint32,,,,,w", ",holding:6-7,,,,,,reserved"}, rows(t, list, o),
		"a skipped row keeps its name from the others, and if it is write-only it is still never read")
	_, warnings := read(t, list, o)
	require.Equal(t, 3, strings.Count((&mapfile.Error{Problems: warnings}).Error(), "skipped: "))
	require.Len(t, refused(t, "name,address\na,-", mapfile.Options{SkipBadRows: true}), 1, "nothing is left")
}

func TestWhatOnlyOtherRowsReveal(t *testing.T) {
	for list, want := range map[string]string{
		"name,address\na,100.9\nb,100.1":          "bit 10 without its 0",
		"name,address\nInput registers\na,1":      `under the heading "Input registers"`,
		"name,address,note\na,1,\"open\nb,2\nc,3": "row 2: a cell begins with a quote",
		"name,Address (1-based)\na,1":             "1 is address 0",
	} {
		assert.Contains(t, refused(t, list, holding)[0].Text, want)
	}
	assert.Equal(t, "a,holding:100.0,bool,,,,,r", rows(t, "name,address\na,100.0\nb,100.1", holding)[0])
	assert.Equal(t, "b,holding:2,string[5],,,,,r", rows(t, "name,address,type,size\na,0,u32,4\nname,address\nb,2,string,10", holding)[1])
	assert.Len(t, rows(t, "name,address,type,access\na,0,u32\n,1,,reserved", holding), 2)
}

func TestWhatMayBeAMistakeIsWarnedOf(t *testing.T) {
	for list, want := range map[string]string{
		"name,address\na,1\na,2":                      `suffix: "a_2"`,
		"name,address,Page\na,1,5":                    `not used: C "Page"`,
		"name,address\na,1\nforgotten":                "headings: 3",
		"name,address,type\na,1,u32":                  "not written",
		"name,address,type\na,1,string[8]\nb,5,u16":   "rows: 2 and 3",
		"name,address,type,order\na,1,string[8],cdab": "from its last register",
		"name,address,access,max\na,1,rw,see text":    "writes are not held",
		"name,address,type\n,1,u16":                   "named after their address",
	} {
		m, warnings := read(t, list, holding)
		require.Len(t, warnings, 1, list)
		assert.Contains(t, warnings[0].Text, want)
		assert.True(t, m.Point(0).Max.IsNone(), list)
	}
}
