//go:build linux

package main

import (
	"github.com/devsdk/devsdk/cmd/devsdk/internal/mapsim"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/loopback"
)

// chooseModbus gives a device with a map the protocol that a client expects on its link.
func (s *simCommand) chooseModbus() error {
	switch {
	case !s.changed("map"):
		return s.list.refuseWithoutList()
	case s.changed("proto") && !s.name.isModbus():
		return usagef("--map is for --proto %s, not %s", modbusNames, s.name)
	case !s.changed("proto"):
		s.name = protoModbusTCP
		if a, _ := address.ParseListen(s.device.Address); s.device.Link == loopback.PTY || s.device.Link == "" && a.Kind == address.Serial {
			s.name = protoModbusRTU
		}
	}
	return nil
}

func (s *simCommand) start() (*loopback.Device, error) {
	if !s.changed("map") {
		return loopback.Start(s.device)
	}
	m, err := s.list.load(s.mapPath)
	if err != nil {
		return nil, err
	}
	return mapsim.Start(m, s.device)
}
