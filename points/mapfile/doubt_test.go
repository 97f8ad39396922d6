package mapfile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points/mapfile"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestADoubtGivesBothReadingsAndTheSettingThatDecides(t *testing.T) {
	table := new(modbus.Holding)
	type answer struct {
		options mapfile.Options
		row     string
	}
	for name, c := range map[string]struct {
		list, setting string
		options       mapfile.Options
		readings      []string
		answers       []answer
	}{
		"references": {"name,address\na,40125\nb,30001", "addresses", holding, []string{"holding:124", "address 40125"}, []answer{
			{mapfile.Options{Addresses: mapfile.Reference}, "a,holding:124,uint16,,,,,r"},
			{mapfile.Options{Addresses: mapfile.Wire, Table: table}, "a,holding:40125,uint16,,,,,r"},
			{mapfile.Options{Addresses: "One Based", Table: table}, "a,holding:40124,uint16,,,,,r"},
		}},
		"hex with no mark": {"name,address\na,0010\nb,001A", "addresses", holding, []string{"16", "10"}, []answer{
			{mapfile.Options{Addresses: mapfile.Hex, Table: table}, "a,holding:16,uint16,,,,,r"},
		}},
		"no table": {"name,address\na,7", "table", mapfile.Options{}, []string{"holding:7", "input:7"}, []answer{
			{mapfile.Options{Table: new(modbus.Input)}, "a,input:7,uint16,,,,,r"},
			{mapfile.Options{Table: new(modbus.Coil)}, "a,coil:7,bool,,,,,r"},
		}},
		"two functions": {"name,address,function\na,7,03/04", "table", mapfile.Options{}, []string{"holding:7", "input:7"}, []answer{
			{mapfile.Options{Table: new(modbus.Input)}, "a,input:7,uint16,,,,,r"},
		}},
		"gain": {"name,address,Gain\na,hr:7,60", "scale", holding, []string{"× 60", "÷ 60"}, []answer{
			{mapfile.Options{Scale: mapfile.Multiply}, "a,holding:7,uint16,,60,,,r"},
			{mapfile.Options{Scale: mapfile.Divide}, "a,holding:7,uint16,,1/60,,,r"},
		}},
		"two addresses": {"name,Register,Address\na,8,7", "column", holding, []string{`B "Register"`, `C "Address"`}, []answer{
			{mapfile.Options{Table: table, Columns: map[string]string{"address": "register"}}, "a,holding:8,uint16,,,,,r"},
			{mapfile.Options{Table: table, Columns: map[string]string{"address": "C"}}, "a,holding:7,uint16,,,,,r"},
		}},
		"an offset that is the address": {"name,address,offset\na,8,7\nb,9,8", "column", holding, []string{"an address", "to add"}, []answer{
			{mapfile.Options{Table: table, Columns: map[string]string{"offset": ""}}, "a,holding:8,uint16,,,,,r"},
			{mapfile.Options{Table: table, Columns: map[string]string{"offset": "C"}}, "a,holding:8,uint16,,,7,,r"},
		}},
		"an unknown header": {"Größe,address\na,7", "column", holding, []string{`"Größe"`}, []answer{
			{mapfile.Options{Table: table, Columns: map[string]string{"name": "größe"}}, "a,holding:7,uint16,,,,,r"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.SkipBadRows = true // which settles no doubt
			problems := refused(t, c.list, c.options)
			require.Len(t, problems, 1)
			assert.Equal(t, c.setting, problems[0].Setting)
			for _, reading := range c.readings {
				assert.Contains(t, problems[0].Text, reading)
			}
			for _, a := range c.answers {
				assert.Equal(t, a.row, rows(t, c.list, a.options)[0])
			}
		})
	}
}
