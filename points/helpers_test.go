package points_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

func num(s string) points.Value {
	v, err := points.ParseNumber(s)
	if err != nil {
		panic(err)
	}
	return v
}

func holding(offset int) modbus.Address { return modbus.Address{Offset: uint16(offset)} }

func registers(values ...uint16) points.Block { return points.Block{Registers: values} }

func newMap(t require.TestingT, list ...points.Point) *points.Map {
	m, err := points.NewMap(list)
	require.NoError(t, err)
	return m
}

// single returns the map of one writable point at holding:0.
func single(t require.TestingT, p points.Point) *points.Map {
	p.Name, p.Access, p.OrderStated = "p", points.ReadWrite, true
	return newMap(t, p)
}

func decode(m *points.Map, b points.Block) points.Value {
	v, _ := m.Decode(0, b, points.Value{})
	return v
}

// write parses and encodes a text for a map's first point.
func write(t *testing.T, m *points.Map, text string) (points.Write, error) {
	t.Helper()
	v, err := m.Point(0).Parse(text)
	if err != nil {
		return points.Write{}, err
	}
	return m.Encode(0, v, points.Block{})
}
