//go:build linux && !race

package field

import (
	"errors"
	"testing"

	"github.com/devsdk/devsdk/internal/rig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

// The race detector makes sync.Pool drop items, which the client then replaces.
func TestClientAllocatesNothing(t *testing.T) {
	allocatesNothing(t, func(dev *linux.Device) func() error {
		ctx, c := rig.Context(t), modbus.NewClient(dev, 1)
		return func() error {
			var bits [2]bool
			var registers [2]uint16
			return errors.Join(
				c.ReadCoils(ctx, 0, bits[:]),
				c.ReadDiscrete(ctx, 0, bits[:]),
				c.ReadHolding(ctx, 0, registers[:]),
				c.ReadInput(ctx, 0, registers[:]),
				c.WriteCoil(ctx, 0, true),
				c.WriteRegister(ctx, 0, 1),
				c.WriteCoils(ctx, 0, bits[:]),
				c.WriteRegisters(ctx, 0, registers[:]),
				c.MaskWrite(ctx, 0, 1, 2),
				c.ReadWrite(ctx, 0, registers[:], 0, registers[:]),
				c.ReadDeviceID(ctx, modbus.BasicID, 0, func(uint8, []byte) {}),
			)
		}
	})
}
