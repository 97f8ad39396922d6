//go:build linux

package mapsim

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestAWriteToAWriteAddressShowsWhereThePointIsRead(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		at := func(table modbus.Table, offset uint16) modbus.Address {
			return modbus.Address{Table: table, Offset: offset}
		}
		const rw = points.ReadWrite
		m, err := points.NewMap([]points.Point{
			{Name: "total", Address: at(modbus.Input, 0), WriteAddress: new(at(modbus.Holding, 100)), Type: points.Uint32, OrderStated: true, Access: rw},
			{Name: "mode", Address: at(modbus.Holding, 5), WriteAddress: new(at(modbus.Holding, 105)), Bits: points.Bits{First: 4, Count: 2}, Access: rw},
			{Name: "pump", Address: at(modbus.Discrete, 0), WriteAddress: new(at(modbus.Coil, 9)), Access: rw},
		})
		require.NoError(t, err)
		device, err := Start(m, loopback.Options{Protocol: modbus.TCP{}})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, device.Close()) })
		link := testrig.Open(t, device.Address(), linux.Options{Protocol: modbus.TCP{}})
		for _, p := range m.All() {
			for value := range int64(2) {
				_, err := poll.Write(t.Context(), link, poll.Config{Unit: 1, Map: m}, p.Name, points.IntValue(value))
				assert.NoError(t, err, p.Name)
			}
		}
		assert.ErrorIs(t, modbus.NewClient(link, 1).WriteRegister(t.Context(), 5, 0), modbus.IllegalDataAddress)
	})
}
