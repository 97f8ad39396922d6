//go:build linux

package mapsim

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile"
)

func TestEveryPointHoldsAValidValueWithinItsBounds(t *testing.T) {
	m, _, err := mapfile.Read(strings.NewReader(`name,address,type,order,multiplier,offset,unit,values,invalid,min,max
mains,input:0,float32,cdab,,,V,,,,
tenths,input:2,int16,,-0.1,,V,,,,
too small for mains,input:3,uint8,,0.1,,V,,,,
shifted,input:4,uint16,,0.5,-40,°C,,,,
half,input:5,float16,,,,Hz,,,,
digits,input:6,bcd32,dcba,,,kWh,,,,
hours,input:8,uint64,,1/60,,,,,,
narrow,input:12,int16,,0.1,,V,,,-3.05,-2.95
high,input:13,uint32,,,,,,,70000,
state,input:15,uint16,,,,,0=none;512=on,0,,
two bits,input:16.4-5,uint16,,,,W,,,,
word,input:16,hex,,,,,,,,
größe,input:17,string[2],,,,,,,,
port,input:19,mac,,,,,,,,
pump,coil:65535,,,,,,,,,`), mapfile.Options{})
	require.NoError(t, err)
	c, got := plausibleContents(m), map[string]points.Value{}
	for i, p := range m.All() {
		v, _ := m.Decode(i, c[p.Address.Table], points.Value{})
		require.False(t, v.IsNone(), p.Name)
		assert.False(t, v.Float64() < p.Min.Float64() || v.Float64() > p.Max.Float64(), "%s is %v", p.Name, v)
		got[p.Name] = v
	}
	for name, want := range map[string]float64{"mains": 230, "tenths": 230, "shifted": 22, "half": 50, "digits": 1234, "state": 512, "two bits": 1} {
		assert.InEpsilon(t, want, got[name].Float64(), 0.03, name)
	}
	assert.Equal(t, "grö", got["größe"].String())
	assert.Equal(t, "02:00:00:00:00:0d", got["port"].String())
}
