package mapfile_test

import (
	"encoding/csv"
	"os"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"pgregory.net/rapid"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile"
	"github.com/devsdk/devsdk/proto/modbus"
)

func isPrintable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) })
}

// checkStaysText checks a canonical form as a terminal and as a spreadsheet would take it.
func checkStaysText(t require.TestingT, form string) {
	records, err := csv.NewReader(strings.NewReader(form)).ReadAll()
	require.NoError(t, err)
	for _, record := range records {
		for _, cell := range record {
			require.True(t, isPrintable(cell), "%q", cell)
			if _, err := points.ParseNumber(cell); err != nil {
				require.NotRegexp(t, `(^|;)[ "]*[=+\-@＝]`, cell)
			}
		}
	}
}

// checkRead checks that a file is refused in printable words, and opens with the answers if it is said to.
// Its map must be what the canonical form gives again.
func checkRead(t *testing.T, file string, o mapfile.Options) {
	m, problems, err := mapfile.Read(strings.NewReader(file), o)
	if err != nil {
		e := refusal(t, file, o)
		require.NotEmpty(t, e.Problems)
		problems = e.Problems
		if e.Opens {
			m, _ = read(t, file, mapfile.WithAnswers(o, e.Answers))
		}
	}
	for _, p := range problems {
		require.True(t, isPrintable(p.String()), "%q", p)
	}
	if m != nil {
		form := canonical(t, m)
		checkStaysText(t, form)
		again, _ := read(t, form, mapfile.Options{})
		require.Equal(t, pointsOf(m), pointsOf(again), form)
	}
}

var lenient = mapfile.Options{
	Addresses: mapfile.Wire, Table: new(modbus.Holding), Scale: mapfile.Divide, Bounds: mapfile.RawBounds, Length: mapfile.Registers,
	Sign: mapfile.Signed, Pairs: mapfile.JoinPairs, Means: []mapfile.Meaning{{Field: "type", Means: "uint16"}}, SkipBadRows: true,
}

func FuzzRead(f *testing.F) {
	stored, err := os.ReadFile("testdata/canonical-v1.csv")
	require.NoError(f, err)
	f.Add(string(stored), false)
	f.Add(queryForm, false)
	f.Add("name,query,set,type,formula\na,A?,A {},int,x/10\n", true)
	for _, list := range makers {
		f.Add(text(';', "\r\n", charmap.Windows1252)(f, grid(list.cells)), true)
		f.Add(workbook(f, grid(list.cells)), true)
	}
	f.Add("name,address,sf,formula\na,1,*b\nb,hr:2,,x>0?-x:sf['1']\nc,,,\"max(a, {b})\"", true)
	for _, c := range traits {
		f.Add(c.list, false)
	}
	f.Fuzz(func(t *testing.T, file string, withSettings bool) {
		checkRead(t, file, map[bool]mapfile.Options{true: lenient}[withSettings])
	})
}

// FuzzSheet gets past the checksums of a zip file, which stop FuzzRead.
func FuzzSheet(f *testing.F) {
	f.Add(`<row r="4"><c r="A4" t="s"><v>0</v></c><c r="B4" s="0"><f>1+1</f><v>2</v></c></row>`, `<mergeCells><mergeCell ref="A2:A4"/></mergeCells>`)
	f.Add(`<row r="-1"><c t="s" s="-1"><v>-1</v></c><c s="99"><v>1</v></c><c t="inlineStr"><is><t>3</t></is></c></row>`, `<mergeCell ref="B9:A1"/>`)
	f.Fuzz(func(t *testing.T, rows, after string) { checkRead(t, withRows(t, rows, after), lenient) })
}

// Mutated bytes seldom make a good row, so this draws each cell from those that might be.
func TestAnyMixOfCellsReadsBackFromItsCanonicalForm(t *testing.T) {
	columns := grid(`name|a|a H|a L|a_1|Reserved|'|'=x||＝x
address||1|1.0|1.b8|1.3-3|1.high|1~2|coil:1|ir:65535|1.0-7|2
type||u8|1bit|4bit|float16|uint|i64|string[2]|hex|bcd32|bool|REAL
order|||cdab|ab
gain|||3|-0,5|1e-3|7/9|a|10^a_1|x/8|*10
offset||||-1/3
unit||V|1/s|2/s|0.1 5x|0=a|'5 m|x|1 -|1 ％
access||rw|w|reserved|hidden
every||1.5s|0
values|||0=a;1=-b|0: x, 1: y=z|{"1": "a;b=c"}|1~5|b0=x|0x1=";0=|{"nan": "x"}
invalid|||1|0x1;0|nan|["a;=b"]|-|1..0xf
min|||-1|0|x
max|||0|9
counter|||yes
group||||holding:0-3
formula||||x*x|-a_1|raw/2|x*a|a?1:sf[2]|max(x;-1)|3
scale register|||||*2|a
write address|||||7
note||-|;=|' @`)
	rapid.Check(t, func(rt *rapid.T) {
		list := make([][]string, 7)
		for _, c := range columns {
			list[0] = append(list[0], c[0])
			for i := 1; i < len(list); i++ {
				list[i] = append(list[i], rapid.SampledFrom(c[1:]).Draw(rt, c[0]))
			}
		}
		checkRead(t, text(',', "\n", encoding.Nop)(t, list), lenient)
	})
}

func TestAnyTextStaysTextAndReadsBack(t *testing.T) {
	pieces := []string{"=", "+", "-", "@", "'", `"`, ";", ",", ":", "/", "{", "1", "0.1", "10", "V", "x", "ascii", "reserved", "address", "name", "`", "°", "a b"}
	texts := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 5), func(all []string) string { return strings.Join(all, "") })
	rapid.Check(t, func(rt *rapid.T) {
		m, err := points.NewMap([]points.Point{{
			Name: texts.Draw(rt, "name"), Unit: texts.Draw(rt, "unit"), Description: texts.Draw(rt, "description"),
			Labels: []points.Label{{Raw: points.IntValue(0), Text: texts.Draw(rt, "off")}, {Raw: points.IntValue(1), Text: texts.Draw(rt, "on")}},
		}})
		require.NoError(rt, err)
		form := canonical(t, m)
		checkStaysText(rt, form)
		again, _, err := mapfile.Read(strings.NewReader(form), mapfile.Options{})
		require.NoError(rt, err, form)
		require.Equal(rt, pointsOf(m), pointsOf(again), form)
	})
}

func TestControlCharactersDoNotReachTheMap(t *testing.T) {
	m, _ := read(t, "name,address,unit,description\n\"a\x1b[2J\tb\",1,\u202eV,\"one\r\n two\u009b\"", holding)
	require.Equal(t, []points.Point{{Name: "a [2J b", Address: modbus.Address{Offset: 1}, Unit: "V", Description: "one two"}}, pointsOf(m))
}
