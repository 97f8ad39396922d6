//go:build linux

package scan

import (
	"context"
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/proto/modbus"
)

var modbusProtocol = protocol{
	speaks: config.ProtoName.IsModbus,
	lines: []line{
		{9600, address.None, 0}, {19200, address.Even, 0}, {9600, address.Even, 0}, {19200, address.None, 0},
		{38400, address.None, 0}, {115200, address.None, 0}, {38400, address.Even, 0}, {4800, address.None, 0},
		{9600, address.None, 2}, {19200, address.None, 2}, {57600, address.None, 0}, {2400, address.None, 0},
		{9600, address.Odd, 0}, {19200, address.Odd, 0}, {115200, address.Even, 0}, {57600, address.Even, 0},
		{4800, address.Even, 0}, {2400, address.Even, 0}, {1200, address.None, 0}, {1200, address.Even, 0},
	},
	plan: planModbus,
}

// unitFind is a Modbus unit that has answered.
type unitFind struct {
	Unit uint8 `json:"unit"`
	line
	Exception *modbus.Exception `json:"exception,omitempty"`
}

func (f unitFind) String() string {
	text := fmt.Sprintf("unit %d%s", f.Unit, f.suffix())
	if f.Exception != nil {
		text += fmt.Sprintf(" (%v)", *f.Exception)
	}
	return text
}

func planModbus(c *command) ([]round, error) {
	units, err := c.units("1-247")
	if err != nil {
		return nil, err
	}
	if err := c.Check(&c.options, core.Command{Payload: scanRequest, Unit: slices.Min(units)}); err != nil {
		return nil, err
	}
	return []round{func(ctx context.Context, b *bus) error {
		w := unitSearch{bus: b, timeout: c.options.ReplyTimeout, patience: max(busPatience, c.options.ReplyTimeout)}
		if c.Name == config.ModbusTCP {
			w.viaGateway, w.patience = true, max(gatewayPatience, w.timeout)
		}
		return w.run(ctx, units)
	}}, nil
}
