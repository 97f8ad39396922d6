package mapfile_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile"
	"github.com/devsdk/devsdk/proto/modbus"
)

// The sample is a stored format: every release must read it so. Add a sample; never change this one.
func TestTheStoredSampleStillMeansWhatItDid(t *testing.T) {
	at := func(table modbus.Table, offset uint16) modbus.Address {
		return modbus.Address{Table: table, Offset: offset}
	}
	n := func(s string) points.Value {
		v, err := points.ParseNumber(s)
		require.NoError(t, err)
		return v
	}
	const h, i = modbus.Holding, modbus.Input
	want := []points.Point{
		{Name: "voltage", Address: at(i, 0), Type: points.Float32, OrderStated: true, Unit: "V", Description: "Phase 1 to neutral"},
		{
			Name: "energy", Address: at(h, 32106), Type: points.Uint32, Order: modbus.CDAB, OrderStated: true,
			Multiplier: n("0.01"), Unit: "kWh", Every: time.Minute, Invalid: []points.Value{n("4294967295")},
		},
		{Name: "state", Address: at(h, 32089), Labels: []points.Label{{Raw: n("0"), Text: "standby"}, {Raw: n("512"), Text: "running"}}},
		{Name: "overheat", Address: at(h, 32008), Type: points.Bool, Bits: points.Bits{First: 3, Count: 1}, Description: "Bit 3"},
		{Name: "limit", Address: at(h, 40125), Type: points.Int16, Multiplier: n("0.1"), Unit: "%", Access: points.ReadWrite, Min: n("0"), Max: n("100")},
		{
			Name: "serial", Address: at(h, 30015), Type: points.String, Length: 10, Every: time.Hour,
			Invalid: []points.Value{points.TextValue("none")}, Description: "Ten registers",
		},
		{
			Name: "temperature", Address: at(i, 2), Type: points.Int16, Multiplier: n("0.5"), Offset: n("-40"), Unit: "°C",
			Every: 500 * time.Millisecond, Invalid: []points.Value{n("-32768"), n("32767")},
		},
		{Name: "run time", Address: at(i, 3), Type: points.Uint64, Multiplier: n("1/60"), Unit: "h", Description: "No order, so never written"},
		{
			Name: "mode", Address: at(h, 7), Bits: points.Bits{First: 4, Count: 3}, Access: points.ReadWrite,
			Labels: []points.Label{{Raw: n("0"), Text: "a;1=b"}, {Raw: n("1"), Text: "c"}},
		},
		{
			Name: "trend", Address: at(h, 7), Type: points.Int8, Bits: points.Bits{First: 8, Count: 8},
			Labels: []points.Label{{Raw: n("-1"), Text: "falling"}, {Raw: n("1"), Text: "rising"}}, Description: "=1+1;@x",
		},
		{Name: "pump", Address: at(modbus.Coil, 0), Type: points.Bool, Access: points.WriteOnly},
		{Address: at(h, 8), Length: 2, Access: points.Reserved},
		{Name: "reserved", Address: at(i, 7), Type: points.BCD16, Unit: "10 min"},
	}
	const path = "testdata/canonical-v1.csv"
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	// Settings that were meant for a maker's list do not change it.
	for _, o := range []mapfile.Options{{}, {Addresses: mapfile.OneBased, Table: new(modbus.Coil), Scale: mapfile.Divide}} {
		m, _, err := mapfile.Load(path, o)
		require.NoError(t, err)
		require.Equal(t, want, pointsOf(m))
		require.Equal(t, string(stored), canonical(t, m))
	}
}

func TestAMapWithAScaleFactorIsNotWritten(t *testing.T) {
	m, err := points.NewMap([]points.Point{{Name: "W", ScaleFactor: "W_SF"}, {Name: "W_SF", Address: modbus.Address{Offset: 1}}})
	require.NoError(t, err)
	require.ErrorContains(t, mapfile.Write(nil, m), `"W" has a scale factor`)
}
