package mapfile_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile"
)

const queryForm = `name,query,field,set,type,multiplier,offset,unit,access,every,values,invalid,min,max,description,counter,formula
voltage,"MEAS? 10,0.001",1,,,0.001,,V,r,500ms,,'-999,,,DC,,
limit,VOLT?,,VOLT {},float32,,,V,rw,,,,0,30,,,
mode,MODE?,2,,uint16,,,,hidden,,0=off;1=on,,,,,,
title,TEXT?,,"TEXT ""{}""",string,,,,rw,,"{""a"": ""first""}",,,,,,
tare,,,\x1bT  {}\x20,bool,,,,w,,,,,,,,
energy,'@E;'+\x5cx41,,,int64,,,Wh,r,,,,,,,yes,x * 2
slash,\x2f,,,,,,,r,,,,,,,,
both,,,,,,,,r,,,,,,,,voltage + mode
`

func canonicalOf(t *testing.T, list string, o mapfile.Options) (*points.Map, string) {
	t.Helper()
	m, _ := read(t, list, o)
	return m, canonical(t, m)
}

func TestTheCanonicalFormOfQueries(t *testing.T) {
	m, again := canonicalOf(t, queryForm, mapfile.Options{})
	require.Equal(t, queryForm, again)
	require.True(t, m.HasQueries())
	require.Equal(t, "\x1bT  {} ", m.Point(4).Set)
	require.Equal(t, `@E;+\x41`, m.Point(5).Query)
}

func TestQueriesAsPeopleSaveThem(t *testing.T) {
	const want = `name,query,field,set,type,multiplier,offset,unit,access,every,values,invalid,min,max,description
a,A?,2,A {},int64,0.5,,V,rw,,,,,,
b,,,B {},,,,,w,,,,,,
`
	for name, list := range map[string]string{
		"plain":      "name,query,field,set,type,multiplier,unit\na,A?,2,A {},int,0.5,V\nb,,,B {},number,,\n",
		"semicolons": "Bench supply\r\n\r\nName;QUERY;Field (from 1);Set;Data type;Multiplier;Units\r\nOutputs\r\na; A? ;2,0;A\u00a0{};Integer;0,5;V\r\nb;-;-;B {};float;;\r\n",
		"two parts":  "name\tquery\tfield\tset\ttype\tunit\taddress\na\tA?\t2\tA {}\tint\t0.5 V\nname\tquery\tfield\tset\ttype\tunit\taddress\nb\t\t\tB {}\n",
	} {
		_, got := canonicalOf(t, list, mapfile.Options{})
		require.Equal(t, want, got, name)
	}
	m, _ := canonicalOf(t, "Signal,Command\na,A?\n", mapfile.Options{Columns: map[string]string{"query": "Command"}})
	require.Equal(t, "A?", m.Point(0).Query)
}

func TestFaultsInQueries(t *testing.T) {
	for list, want := range map[string]string{
		"name,query,order\na,A?,cdab\n":              `column C "order": it is about Modbus registers`,
		"name,query,gain\na,A?,10\n":                 "may mean raw × 10 or raw ÷ 10",
		"name,query,multipler\na,A?,0.001\n":         "it may hold the multiplier",
		"name,query,field\na,A?,0\n":                 "counts from 1",
		"name,query,field\na,A?,99999\n":             "not from 1 to 65536",
		"name,query,field\na,A? 10,1,\n":             "needs quotes",
		"name,query,unit\na,A?,V\nb,B? 1,2,V\n":      "row 3: the row has more cells",
		"name,query,set\na,A?,A\n":                   "needs one {}",
		"name,query,set\na,A {},\n":                  "a query takes no value",
		"name,query,set,type\na,A?,X;{},string\n":    "could be any command",
		"name,query,access\na,A?,rw\n":               "needs a command to set it",
		"name,query,set,access\na,,A {},rw\n":        "must be w",
		"name,query,access\na,A?,reserved\n":         "is not r, rw",
		"name,query,type\na,A?,bcd16\n":              "a way to keep a value in registers",
		"name,query,type\na,A?,int32sw\n":            "order of bytes",
		"name,query,type,multiplier\na,A?,bool,2\n":  "cannot be scaled",
		"name,query,unit\na,,V\n":                    "needs a query",
		"name,query\na,A?\na,B?\n":                   "another row has this name",
		"name,query\n,A?\n":                          "no name",
		"name,query\na,\"A?\nB?\"\n":                 "one line of ASCII",
		"name,query\na,A? “x”\n":                     "one line of ASCII",
		"name,query\n":                               "no rows with a query",
		"name,query,field,formula\na,A?,,\nb,,2,a\n": "cannot apply",
	} {
		_, _, err := mapfile.Read(strings.NewReader(list), mapfile.Options{})
		require.ErrorContains(t, err, want, list)
	}
}

func TestOtherListsKeepColumnsOfTheSameNames(t *testing.T) {
	for _, list := range []string{
		"name,address,query,field,set\na,holding:7,A?,2,A {}\n",
		"name,formula,query,set\na,{meter/power},ask Jo,first\n",
	} {
		m, warnings, err := mapfile.Read(strings.NewReader(list), mapfile.Options{})
		require.NoError(t, err)
		require.False(t, m.HasQueries())
		require.Contains(t, warnings[0].Text, "columns that were not used")
	}
	_, _, err := mapfile.Read(strings.NewReader("name,Adresse,query\na,7,yes\nb,9,no\n"), mapfile.Options{})
	require.ErrorContains(t, err, "no column is known to hold the address")
}
