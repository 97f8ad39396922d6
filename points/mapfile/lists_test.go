package mapfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile"
	"github.com/devsdk/devsdk/proto/modbus"
)

func sampleList(t *testing.T, name string) string {
	list, err := os.ReadFile(filepath.Join("testdata", "lists", name+".csv"))
	require.NoError(t, err)
	return string(list)
}

// with returns the options of a list of holding registers, and these answers, as in "scale divide".
func with(answers ...string) mapfile.Options {
	var all []mapfile.Answer
	for _, a := range answers {
		setting, value, _ := strings.Cut(a, " ")
		all = append(all, mapfile.Answer{Setting: setting, Value: value})
	}
	return mapfile.WithAnswers(holding, all)
}

func TestEachSampleListGivesItsValues(t *testing.T) {
	samples := map[string]struct {
		given       []string
		asked, rows string
	}{
		"displaced-column": {
			[]string{"column type=C"}, "column multiplier=D; means multiplier:TEMP=0.1",
			"Line voltage,holding:100,uint32,,0.01,,V,r\nCabinet heat,holding:102,int32,,0.1,,C,r\nOutput,holding:104,int32,,,,W,r",
		},
		"negative-factor-in-unit": {
			nil, "means unit:-0.1V=0.1V; means unit:-1W=1W", "Bus voltage,holding:10,int16,,0.1,,V,r\nFeed power,holding:11,int16,,,,W,r",
		},
		"high-low-rows": {nil, "", "Yield,holding:20,uint32,abcd,0.1,,kWh,r,,,,,,Lifetime yield\nRuntime,holding:30,uint32,cdab,,,s,r"},
		"negative-min-no-type": {
			nil, "sign signed; bounds scaled", "Yard temperature,holding:5,int16,,0.1,,C,r,,,,-40,60\nFan,holding:6,uint16,,,,%,r,,,,0,100",
		},
		"mixed-scale-directions": {
			[]string{"scale multiply"}, "means multiplier:*10=1/10",
			"Tank,holding:1,int16,,0.1,,C,r,,,,,,215 = 21.5 C\nTank target,holding:2,int16,,0.1,,C,r,,,,,,500 = 50.0 C",
		},
		"origin-1-header": {nil, "addresses one-based", "Energy,holding:1000,uint16,,,,,r\nPower,holding:1001,uint16,,,,,r"},
		"unheaded-columns": {
			[]string{"column unit=D"}, "column multiplier=E; scale multiply", "Air,holding:1,int16,,0.1,,C,r\nDamp,holding:2,int16,,0.1,,%,r",
		},
		"no-header-row": {
			[]string{"column address=A", "column name=B", "column type=C", "column divisor=D"}, "",
			"Supply air,holding:1,int16,,0.1,,,r\nExtract air,holding:2,int16,,0.1,,,r\nOutdoor air,holding:3,int16,,0.1,,,r",
		},
		"zero-zero-bounds": {nil, "", "Boost step,holding:7,int16,,,,,rw\nCurve,holding:8,int16,,,,,rw,,,,0,15"},
		"raw-bounds":       {nil, "bounds raw", "Flow floor,holding:9,int16,,0.1,,C,rw,,,,10,60"},
		"transform-column": {nil, "", "volts,holding:100,uint16,,0.1,,,r\namps,holding:101,uint16,,0.01,,,r"},
		"w-means-writable": {nil, "", "Start delay,holding:1,uint16,,,,,rw\nStop delay,holding:2,uint16,,,,,rw\nFirmware,holding:3,uint16,,,,,r"},
		"values-cell-drops-row": {
			nil, "", "Relay,holding:1,uint16,,,,,r,,,,,,0 or 1\nCurrent,holding:2,int16,,0.1,,A,r,,,,-15,15\n" +
				"Mode,holding:3,uint16,,,,,r,,0=off;1=on\nSpeed,holding:4,uint16,,,,rpm,r",
		},
		"table-spellings": {nil, "", "a,input:1,uint16,,,,,r\nb,holding:1,uint16,,,,,r\nc,input:2,uint16,,,,,r\nd,holding:2,uint16,,,,,r"},
		"type-spellings": {
			nil, "", "a,holding:0,uint16,,,,,r\nb,holding:1,int32,cdab,,,,r\nc,holding:3,float32,abcd,,,,r\nd,holding:5,float32,abcd,,,,r\n" +
				"e,holding:7,uint16,,,,,r\nf,holding:8,uint16,,,,,r\ng,holding:9,string[16],,,,,r",
		},
		"address-and-access-spellings": {nil, "", "a,holding:26,uint16,,,,,r\nb,holding:101,uint32,,,,,rw"},
		"scale-factor-register":        {nil, "", "Amps,holding:70,uint16,,10^Amps_SF,,A,r\nAmps_SF,holding:71,int16,,,,,r"},
		"headers":                      {nil, "", "Outdoor,holding:1,int16,,0.1,,,r"},
		"false-header": {
			nil, "column address=A; column name=B; column type=C",
			"Hour,holding:1,uint16,,,,,r\nMinute,holding:2,uint16,,,,,r\nDay,holding:3,uint16,,,,,r",
		},
		"length-bytes-or-registers": {nil, "length registers", "serial,holding:0,string[5],,,,,r"},
	}
	files, err := os.ReadDir(filepath.Join("testdata", "lists"))
	require.NoError(t, err)
	require.Len(t, files, len(samples))
	for name, c := range samples {
		t.Run(name, func(t *testing.T) {
			asked, got := answered(t, sampleList(t, name), with(c.given...))
			assert.Equal(t, c.asked, asked)
			assert.Equal(t, c.rows, got)
		})
	}
	assert.Contains(t, refused(t, sampleList(t, "false-header"), holding)[0].Text, "the list has no header")
}

func TestTheOtherAnswersGiveTheOtherReadings(t *testing.T) {
	for _, c := range []struct {
		name    string
		answers []string
		first   string
	}{
		{"raw-bounds", []string{"bounds scaled"}, "Flow floor,holding:9,int16,,0.1,,C,rw,,,,100,600"},
		{"raw-bounds", []string{"bounds none"}, `Flow floor,holding:9,int16,,0.1,,C,rw,,,,,,"min 100, max 600"`},
		{"length-bytes-or-registers", []string{"length bytes"}, "serial,holding:0,string[3],,,,,r"},
		{"high-low-rows", []string{"pairs apart"}, "Yield H,holding:20,uint16,,0.1,,kWh,r,,,,,,Lifetime yield (high)"},
		{"negative-min-no-type", []string{"sign unsigned", "bounds raw"}, "Yard temperature,holding:5,uint16,,0.1,,C,r,,,,-4,6"},
		{"negative-factor-in-unit", []string{"means unit:-0.1v=-0.1V", "means unit:-1W=W"}, "Bus voltage,holding:10,int16,,-0.1,,V,r"},
		{"displaced-column", []string{"column type=C", "column unused=Format"}, "Line voltage,holding:100,uint32,,,,V,r"},
	} {
		assert.Equal(t, c.first, rows(t, sampleList(t, c.name), with(c.answers...))[0], c)
	}
}

func TestAScaleFactorIsReadFromTheRegisterThatARowNames(t *testing.T) {
	m, _ := read(t, sampleList(t, "scale-factor-register"), holding)
	v, _ := m.Decode(0, points.Block{Start: modbus.Address{Offset: 70}, Registers: []uint16{1234, 0xfffe}}, points.Value{})
	assert.Equal(t, "12.34", v.String())

	const list = "name,address,type,sf,access\nfar,0,u16,F,r\norphan,300,u16,broken,w\nbroken,301,s17\nF,302,s16\nnear,303,u16,F"
	assert.Equal(t, []string{",holding:300,,,,,,reserved", "F,holding:302,int16,,,,,r", "near,holding:303,uint16,,10^F,,,r"}, rows(t, list, lenient))
	assert.Contains(t, refused(t, list, holding)[0].Text, "may hold a power of ten, a factor")
}

// traits are lists of our own that are written as real ones are. Each is given no settings.
var traits = map[string]struct{ list, asked, rows string }{
	"a note above the header, a factor that divides, and states as units": {
		`Ask unit 100,,,Register list
service,description,Address,Type,Scalefactor,Range,writable,bus-unit
tank,Level,10,uint16,10,0 to 100,no,%
tank,Drawn,11,uint16,-10,0 to -6553.6,no,Ah
tank,Flow,12,int16,100,-327.68 to 327.67,no,l/s
tank,Valve,13,uint16,1,0 to 1,yes,0=Shut;1=Open`,
		"table holding; scale divide; bounds scaled",
		`Level,holding:10,uint16,,0.1,,%,r,,,,0,100
Drawn,holding:11,uint16,,-0.1,,Ah,r,,,,,,range 0 to -6553.6
Flow,holding:12,int16,,0.01,,l/s,r,,,,-327.68,327.67
Valve,holding:13,uint16,,,,,rw,,0=Shut;1=Open,,0,1`,
	},
	"semicolons, two names, bits, a misplaced point and ragged rows": {
		`variable name;data type;register;documented name;length;writable;unit;values;note;
;8BIT_FLAGS ;11.b8;State;;R;;;;
;SHORT;12;Probe;2byte;R;01.c;;Left; not right
wait;UINT8;13;Trip delay;2byte;RW;0.1S;1~255;;`,
		"table holding; bounds raw; means unit:01.c=0.1c",
		`State,holding:11.8-15,uint8,,,,,r
Probe,holding:12,int16,,0.1,,c,r,,,,,,Left; not right
wait,holding:13,uint8,,0.1,,S,rw,,,,0.1,25.5`,
	},
	"hex ranges, blank types and a scale in the unit": {
		`data type,register,name,unit
ASCII,0x000C~0x000F,Model,
,0x0101,Panel,0.1V
9SMBIT,0x0103,Case,C`,
		"table holding; means type:=uint16; skip-bad-rows",
		"Model,holding:12,string[4],,,,,r\nPanel,holding:257,uint16,,0.1,,V,r",
	},
	"high and low rows, and prose among the values": {
		`variable name,register,documented name,description,values,unit
Sun,1,Psun H,Sun power (high),,0.1W
,2,Psun L,Sun power (low),,0.1W
,3,QoutH,,Int32,0.1var
,4,QoutL
,5,Cap,Export cap H,,
,6,Cap,Export cap L,,0.1?
,7,Leak,,-10~10mA,0.1mA
,8,Order,,1.Load 2.Grid,/`,
		"pairs join; table holding; sign signed",
		`Sun,holding:1,uint32,abcd,0.1,,W,r,,,,,,Sun power
Qout,holding:3,int32,abcd,0.1,,var,r,,,,,,Int32
Cap,holding:5,uint32,abcd,0.1,,?,r,,,,,,Export cap
Leak,holding:7,int16,,0.1,,mA,r,,,,-10,10
Order,holding:8,uint16,,,,,r,,,,,,1.Load 2.Grid`,
	},
	"a sign before the factor in a unit": {
		"data type,register,name,unit\nSHORT,2,Mains,-0.1V\nSHORT,3,Bus,-0.1V\nSHORT,4,Case,±1 C",
		"table holding; means unit:-0.1V=0.1V; means unit:±1 C=1 C",
		"Mains,holding:2,int16,,0.1,,V,r\nBus,holding:3,int16,,0.1,,V,r\nCase,holding:4,int16,,,,C,r",
	},
	"no types, negative minimums, two addresses and commas with no quotes": {
		`Function_Code,Address_HEX,Address_DEC,Access,Register_Name,Description,Min,Max,Default_Value,Multiplier,Unit,Notes
# 01 - READ COILS
01,0x0005,5,R/-,pump,Relay,0,1,,,"0 - OFF; 1 - ON"
04,0x0010,16,R/-,outside,Air,-999,999,,0.1,°C,
03,0x0011,17,R/W,boost,Rooms 3, 4,100,150,120,1,%,
03,0x0012,18,R/W,day,The day, from Monday,0,6,5,1,
03,0x0013,19,R/W,night,Fan,10,90,40,1,%,`,
		"column address=B; sign signed; bounds raw; skip-bad-rows",
		`pump,coil:5,bool,,,,,r,,0=OFF;1=ON,,0,1,Relay
outside,input:16,int16,,0.1,,°C,r,,,,-99.9,99.9,Air
night,holding:19,uint16,,,,%,rw,,,,10,90,Fan`,
	},
	"ioBroker's input registers": {
		strings.ReplaceAll(`_address|name|unit|type|len|factor|offset|formula|role|room|cw|isScale
500|Power|W|int32sw|2|0,1|0||value||false|false
502|Code||uint16be|1|0|0||value||false|false
503|Total|Wh|uint64le|4|10|5|x/1000|value||false|false
507|Serial||string|5|1|0||value||false|false`, "|", "\t"),
		"table input",
		`Power,input:500,int32,cdab,0.1,,W,r
Code,input:502,uint16,,,,,r
Total,input:503,uint64,dcba,0.001,,Wh,r
Serial,input:507,string[5],,,,,r`,
	},
	"ioBroker's references, scale factors and devices": {
		strings.ReplaceAll(`_address|deviceId|name|type|len|factor|formula|role|room|poll|wp|cw|isScale
40072|1|A|uint16be|1|1|x * Math.pow(10, sf['40073'] - 3)|||true|false|false|false
40073|1|A_SF|int16be|1|1||||true|false|false|true
101763|1|Far|uint16be|1|1||||true|false|false|false
40072|2|Other|uint16be|1|1||||true|false|false|false`, "|", "\t"),
		"device-id 1; addresses reference; skip-bad-rows",
		"A,holding:71,uint16,,0.001*10^A_SF,,,r\nA_SF,holding:72,int16,,,,,r",
	},
	"Nibe's S series": {
		strings.ReplaceAll(`Title|Register type|Register|Division factor|Unit|Size of variable|Min value|Max value|Default value
Yard|MODBUS_INPUT_REGISTER|1|10|°C|2|0|0|0
Debt|MODBUS_HOLDING_REGISTER|11|10|DM|3|-300|300|100`, "|", "\t"),
		"means type:2=int16; means type:3=int32; order cdab; bounds raw",
		"Yard,input:1,int16,,0.1,,°C,r\nDebt,holding:11,int32,cdab,0.1,,DM,r,,,,-30,30",
	},
	"Nibe's ModbusManager": {
		"Manager 1\nProduct: X\nTitle;Info;ID;Unit;Size;Factor;Min;Max;Default;Mode\n" +
			"Yard;Outdoors;40004;\xb0C;s16;10;0;0;0;R;\nFloor;;47015;\xb0C;s16;10;50;700;100;R/W;",
		"encoding windows-1252; column address=C; column access=J; column type=E; addresses wire; table holding; scale divide; bounds raw",
		"Yard,holding:40004,int16,,0.1,,°C,r,,,,,,Outdoors\nFloor,holding:47015,int16,,0.1,,°C,rw,,,,5,70",
	},
	"ranges that have the unit, the sign and the scale": {
		`register,address,description,range,type
11,10,Outside,-80~100 °C,R
12,11,Room,"50~350 (5,0~35,0 °C)",R/W`,
		"column address=B; column access=E; table holding; sign signed; means multiplier:50~350 (5,0~35,0 °C)=0.1",
		"Outside,holding:10,int16,,,,°C,r,,,,-80,100\nRoom,holding:11,uint16,,0.1,,°C,rw,,,,5,35",
	},
	"no header, no types, and addresses two apart": {
		"0x0000;v1\n0x0002;v2\n0x0004;v3", "column address=A; column name=B; table holding; means type:=float32",
		"v1,holding:0,float32,,,,,r\nv2,holding:2,float32,,,,,r\nv3,holding:4,float32,,,,,r",
	},
}

func TestARealListOpensOnTheSecondTry(t *testing.T) {
	for name, c := range traits {
		t.Run(name, func(t *testing.T) {
			asked, got := answered(t, c.list, mapfile.Options{})
			assert.Equal(t, c.asked, asked)
			assert.Equal(t, c.rows, got)
		})
	}
}
