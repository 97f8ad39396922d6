//go:build linux

package gateway

import (
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

// refusal returns the exception for a request that must not be sent, or zero.
func (c *Config) refusal(pdu []byte, broadcast bool) modbus.Exception {
	switch err := c.widths().CheckRequest(pdu); {
	case broadcast && !c.Broadcast:
		return modbus.GatewayPathUnavailable
	case c.ReadOnly && !mbwire.OnlyReads(pdu):
		return modbus.IllegalFunction
	case err != nil:
		return modbus.Exception(mbwire.ExceptionFor(err))
	case broadcast && c.widths().WriteEcho(pdu) == nil:
		return modbus.GatewayPathUnavailable
	}
	return 0
}

// widths returns the sizes of the device's registers.
func (c *Config) widths() mbwire.Widths {
	switch p := c.Device.Protocol.(type) {
	case modbus.TCP:
		return mbwire.Widths{Size: p.RegisterSize, From: p.WideFrom}
	case modbus.RTU:
		return mbwire.Widths{Size: p.RegisterSize, From: p.WideFrom}
	case modbus.ASCII:
		return mbwire.Widths{Size: p.RegisterSize, From: p.WideFrom}
	}
	return mbwire.Widths{}
}
