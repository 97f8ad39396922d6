package mapfile_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile"
	"github.com/devsdk/devsdk/proto/modbus"
)

// formulas returns each point's name, with its formula if it has one.
func formulas(t *testing.T, list string, o mapfile.Options) (all []string) {
	t.Helper()
	checkRead(t, list, o)
	m, _ := read(t, list, o)
	for _, p := range m.All() {
		if p.Formula == nil {
			all = append(all, p.Name)
		} else {
			all = append(all, p.Name+" = "+p.Formula.String())
		}
	}
	return all
}

// The sample is a stored format, as the earlier ones are.
func TestFormulasAndWriteAddressesStillMeanWhatTheyDid(t *testing.T) {
	stored, err := os.ReadFile("testdata/canonical-v3.csv")
	require.NoError(t, err)
	n := points.IntValue
	m, warnings := read(t, string(stored), mapfile.Options{Params: map[string]points.Value{"CT": n(40)}})
	require.Empty(t, warnings)
	require.Equal(t, string(stored), canonical(t, m))

	assert.True(t, m.Point(0).NoAddress)
	assert.Equal(t, []points.Input{{Point: 3, Name: "bus voltage"}, {Point: 2, Name: "current"}}, m.Inputs(0))
	assert.Equal(t, points.Hidden, m.Point(1).Access)
	assert.Equal(t, n(-80), new(points.Evaluator).Evaluate(m.Point(2), []points.Value{points.BoolValue(true), n(2)}).Value)
	assert.Equal(t, &modbus.Address{Offset: 200}, m.Point(6).WriteAddress)

	assert.Equal(t, []string{"discharging", "current", "bus voltage", "limit"}, formulas(t, string(stored), mapfile.Options{RegistersOnly: true}))
}

func TestRowsWithOnlyAFormula(t *testing.T) {
	for list, want := range map[string][]string{
		"Name,FORMULA\nsum,={a/p} + {b/p}\nrated,5000":                                           {"sum = {a/p} + {b/p}", "rated = 5000"},
		"name;address;formula\nbest;;\"max({a/p}; 0)\"":                                          {"best = max({a/p}; 0)"},
		"name,address,formula,Notes\nMeters\nsum,,a*0.1,in 0.1 V\na,hr:1":                        {"sum = a*0.1", "a"},
		"name,address,formula,unit,type\nsum (0.1V),,a*0.1 - 40,V,float32\na,1,,V":               {"sum (0.1V) = a*0.1 - 40", "a"},
		"name,address,transform\nPart 2,,see a\nPower,,U * I\nAll,,1\nb,,Math.abs(sf['1'])\na,1": {"b = abs({a})", "a"},
	} {
		assert.Equal(t, want, formulas(t, list, holding), list)
	}
	assert.Contains(t, refused(t, "name,address,type,formula\na,1,u16\nlost,,u16,0.1", holding)[0].Text, "there is no address")
	assert.Equal(t, "column", refused(t, "name,Adr,formula\na,1,x/10", holding)[0].Setting)

	m, _ := read(t, "name,formula,invalid,values\na,{b/c},0xffff,0x10=on", mapfile.Options{})
	assert.Equal(t, []points.Value{points.IntValue(65535)}, m.Point(0).Invalid)
	assert.Equal(t, points.IntValue(16), m.Point(0).Labels[0].Raw)
}

func TestACanonicalRowWithAFormulaIsAskedNothingAndOnlyRead(t *testing.T) {
	m, warnings := read(t, "name,address,access,min,formula\nsum,,,,a\na,hr:1,rw,-5,x * 5\nb x10,hr:3,w,,x", mapfile.Options{})
	require.Len(t, warnings, 1)
	assert.Regexp(t, "use multiplier and offset.*rows: 3, 4$", warnings[0].Text)
	for _, p := range m.All() {
		assert.Equal(t, points.ReadOnly, p.Access)
		assert.NotNil(t, p.Formula)
	}
}

func TestAMakersFactorInACanonicalRowIsStillAMultiplier(t *testing.T) {
	for _, cell := range []string{"raw / 10", "scale(0.1)", "/10", "FIX1", "x * Math.pow(10, -1)"} {
		assert.Equal(t, []string{"a,holding:1,uint16,,0.1,,,rw"}, rows(t, oneRow(t, "address|access|formula", "hr:1|rw|"+cell), holding))
	}
}

func TestAFormulaIsNeverCutShort(t *testing.T) {
	for _, list := range []string{
		"formula\na,hr:1,x*0,1", "formula\na,hr:1,x*1,5\nb,hr:2,x*2,5", "formula,\na,hr:1,x*1,5", "formula\na,,2,5",
		"formula,description\na,hr:1,x*1,5", "formula,description\na,hr:1,x*1,5,text", "formula,unit\na,hr:1,x/1,000",
		"formula,max\na,hr:1,x*0,1", "formula,min,max\na,hr:1,x*1,5", "formula,min,max\na,hr:1,x*1,5,,", "formula,unit\na,hr:1,x*1,5*x",
		"formula,unit,description\na,hr:1,max(x,0)", "formula\na,hr:1,if(x,1,2)", "formula,note\na,1,x*x*0,1",
		"formula,note\na,hr:1,Math.abs(x)*1,5",
	} {
		assert.Regexp(t, "decimal point|needs quotes", refused(t, "name,address,"+list, holding)[0].Text, list)
	}
	assert.Contains(t, refused(t, "name;address;formula;note\na;hr:1;max(x;0)", holding)[0].Text, "needs quotes")
	for _, list := range []string{"min,max\na,hr:1,x*2,0,100", "note\na,hr:1,x*2,3 phases", "unit\na,hr:1,x*2,1/min"} {
		assert.Equal(t, []string{"a = x*2"}, formulas(t, "name,address,formula,"+list, holding))
	}
}

func TestAFormulaThatAWorkbookWorkedOutIsRefused(t *testing.T) {
	text := func(s string) string { return `<c t="str"><v>` + s + `</v></c>` }
	for _, result := range []string{`<c><f>V1+V2</f><v>0</v></c>`, `<c t="e"><f>x*2</f><v>#NAME?</v></c>`, `<c><f>x*2</f></c>`} {
		for _, address := range []string{"", "hr:1"} {
			header := "<row>" + text("name") + text("address") + text("formula") + "</row>"
			book := withRows(t, header+"<row>"+text("b")+text(address)+result+"</row>", "")
			p := refused(t, book, mapfile.Options{Table: new(modbus.Holding), Columns: map[string]string{"formula": "C"}})
			assert.Contains(t, p[len(p)-1].Text, "for one of its own", result)
		}
	}
	asText := func(f *excelize.File) error { return f.SetCellStr("List", "C2", "=x*x") }
	assert.Equal(t, []string{"a = x*x"}, formulas(t, workbook(t, grid("name|address|formula\na|hr:1"), asText), holding))
}

func TestAFormulaNeverUsesTheWrongRow(t *testing.T) {
	const list = `name,address,type,formula
V,hr:1
V,hr:2
either,,,V
second,,,V_2
Power,hr:3,nonsense
power,hr:4
skipped,,,Power
a/b,hr:5,nonsense
local,,,{a/b}
later,,,local + 1
ring,,,round
round,,,ring
slip,,,secnd
`
	var texts []string
	for _, p := range refused(t, list, holding) {
		texts = append(texts, fmt.Sprint(p.Row, " ", p.Text))
	}
	for _, want := range []string{"4 several rows", "8 it needs row 6", "10 it needs row 9", "11 its formula needs row 10", "13 it depends on itself"} {
		assert.Contains(t, strings.Join(texts, "\n"), want)
	}
	slip := refused(t, list, holding)[len(texts)-1]
	assert.Equal(t, "secnd", slip.Unknown)
	assert.Contains(t, slip.Known, "second")
	assert.Equal(t, []string{"V", "V_2", "second = V_2", "power"}, formulas(t, list, mapfile.Options{SkipBadRows: true}))
}

func TestALongChainOfDependantsIsSkippedAtOnce(t *testing.T) {
	const length = 20_000 // which would take minutes if each were found by a further pass
	var list strings.Builder
	list.WriteString("name,address,formula\ngood,hr:1\n")
	for i := range length {
		fmt.Fprintf(&list, "p%d,,p%d\n", i, i+1)
	}
	m, warnings := read(t, list.String(), mapfile.Options{SkipBadRows: true})
	assert.Equal(t, 1, m.Len())
	assert.Len(t, warnings, length)
}

func TestAMakersFormulaIsRespelt(t *testing.T) {
	for cell, want := range map[string]string{
		"x < 0 ? 0 : x * 0.1":                  "if(x < 0, 0, x * 0.1)",
		"x>9?1:x===5?2:3":                      "if(x>9,1,if(x==5,2,3))",
		"x ? x > 1 ? 2 : 3 : 4":                "if(x, if(x > 1, 2, 3), 4)",
		"1 + Math.max(x ? 1 : 2, (x ? 3 : 4))": "1 + max(if(x, 1, 2), (if(x, 3, 4)))",
		"raw * raw / 010":                      "x * x / 10",
		"x * (x - 1) * (x - 2) + x":            "x * (x - 1) * (x - 2) + x",
		"Math.abs(x)":                          "abs(x)",
		"100 / (x + 1)":                        "100 / (x + 1)",
		"(x + 1) * Math.pow(10, sf['4'])":      "(x + 1) * pow(10, {b})",
		"(x + 1) * 10^b":                       "(x + 1) * pow(10, b)",
		"x + B * 1000":                         "x + B * 1000",
		"x * Math.pow(10, sf['900']) - 40":     "x * pow(10, {far}}}) - 40",
		"x * 10^b":                             "",
		"2 * (x + x) - x / 4":                  "",
	} {
		got := formulas(t, oneRow(t, "address|formula", "3|"+cell+"\nb|4\nfar}|900"), holding)[0]
		assert.Equal(t, strings.TrimSuffix("a = "+want, " = "), got, cell)
	}
}

func TestAScaleRegisterIsUnderstoodOrAskedAbout(t *testing.T) {
	for _, c := range []struct{ list, asked, want string }{
		{"SF,offset\na,hr:1,u16,k_SF,-1/3\nk_SF,ir:2,s16", "", "a = x * pow(10, {k_SF}) - 1/3"},
		{"Scale factor\na,1,u16,k\nk,900,sunssf", "", "a = x * pow(10, {k})"},
		{"Scale factor\na,1,u16,k\nk,900,u16", "means multiplier:k=*k", "a = x * {k}"},
		{"Scale register\na,1,u16,k\nk,2,s16", "means scaleregister:k=10^k", "a: 10^k"},
		{"Scale register\na,1,u16,/2\nk,2,u16", "", "a = x / {k}"},
		{"SF\na,1,u16,75\nk,75,sunssf", "column scaleregister=D", "a: 10^k"},
		{"SF\na,1,u16,100\nk,100,u16", "scale divide", "a: 10^"},
	} {
		list, o := "name,address,type,"+c.list, holding
		asked, _ := answered(t, list, o)
		assert.Equal(t, c.asked, asked, list)
		if asked != "" {
			o = mapfile.WithAnswers(o, refusal(t, list, o).Answers)
		}
		got := formulas(t, list, o)[0]
		if m, _ := read(t, list, o); m.Point(0).Formula == nil {
			got += ": 10^" + m.Point(0).ScaleFactor
		}
		assert.Equal(t, c.want, got, list)
	}
}

func TestAMakersWriteAddressIsNumberedAsTheOthers(t *testing.T) {
	o := mapfile.Options{Addresses: mapfile.Reference}
	assert.Equal(t, []string{"a,input:0,uint16,,,,,rw,,,,,,,holding:9", "b,holding:1,uint16,,,,,rw", "c,holding:2,uint16,,,,,r"},
		rows(t, "name,address,R/W,Write address\na,30001,RW,40010\nb,40002,RW,40002\nc,40003,R,40011", o))
	assert.Equal(t, []string{"a,holding:1,uint16,,,,,rw"}, rows(t, "name,address,R/W,Write register\na,1,RW,6", holding))
}
