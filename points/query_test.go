package points_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestAPointWithAQueryIsInNoRegister(t *testing.T) {
	asked := points.Point{Name: "v", Query: "V?", Set: "V {}", Access: points.ReadWrite}
	m, err := points.NewMap([]points.Point{asked})
	require.NoError(t, err)
	require.Empty(t, points.NewPlanner(m, points.Cost{}, points.Limits{}).Plan([]int{0}))
	first := points.Block{Start: modbus.Address{Table: modbus.Holding}, Registers: []uint16{1, 2, 3, 4}}
	v, _ := m.Decode(0, first, points.Value{})
	require.True(t, v.IsNone())
	require.Error(t, m.Store(0, points.IntValue(1), first))
	w, err := m.Encode(0, points.IntValue(1), points.Block{})
	require.NoError(t, err)
	require.Equal(t, points.Write{Value: points.IntValue(1)}, w)

	_, err = points.NewMap([]points.Point{asked, {Name: "register"}})
	require.ErrorContains(t, err, "other points have queries")
}
