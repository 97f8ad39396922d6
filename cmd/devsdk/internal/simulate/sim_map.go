//go:build linux

package simulate

import (
	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/simulate/mapsim"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/linux/loopback"
)

// chooseModbus gives a device with a map the protocol that a client expects on its link.
func (s *simCommand) chooseModbus() error {
	switch {
	case !s.Table.Given("map"):
		return cli.RefuseListFlags(s.Table)
	case s.Table.Given("proto") && !s.Name.IsModbus():
		return config.Invalid("--map is for --proto %s, not %s", config.ModbusNames, s.Name)
	case !s.Table.Given("proto"):
		s.Name = config.ModbusTCP
		if a, _ := address.ParseListen(s.device.Address); s.device.Link == loopback.PTY || s.device.Link == "" && a.Kind == address.Serial {
			s.Name = config.ModbusRTU
		}
	}
	return nil
}

func (s *simCommand) start() (*loopback.Device, error) {
	if !s.Table.Given("map") {
		return loopback.Start(s.device)
	}
	m, err := cli.LoadList(&s.list, s.mapPath, cli.MapLine(s.Table, s.mapPath))
	if err != nil {
		return nil, err
	}
	return mapsim.Start(m, s.device)
}
