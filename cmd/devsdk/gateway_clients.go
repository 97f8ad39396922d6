//go:build linux

package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/netaddr"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/modbus/server"
)

// clientFlags say where a gateway's clients come from, and limit them.
type clientFlags struct {
	listen       string
	proto        protoName
	units, allow []string
	options      server.Options
}

func (c *clientFlags) add(cmd *cobra.Command) {
	o, f := &c.options, cmd.Flags()
	o.MaxClients, o.MaxPipeline, o.IdleTimeout = defaultMaxClients, defaultMaxPipeline, defaultIdleTimeout
	f.StringVar(&c.listen, "listen", "127.0.0.1:1502",
		"the `address` for clients: HOST:PORT, PORT on loopback, :PORT on every interface, tls://HOST:PORT?cert=FILE, or a serial port")
	f.Var(parsed[protoName]{&c.proto, "name", parseProto}, "listen-proto", "what clients speak: "+modbusNames+" (default RTU on a serial port, TCP elsewhere)")
	f.StringSliceVar(&c.units, "listen-units", nil, "answer only for these units, as a `list` such as 1,5-9 (default all)")
	f.BoolVar(&o.Echo, "listen-echo", false, "replies come back as an echo (found without this on a serial port)")
	f.StringSliceVar(&c.allow, "allow", nil, "take clients only from this `network` (CIDR) or IP address; repeatable")
	intFlag(cmd, &o.MaxClients, "max-clients", 1, mostClients, "clients connected at once")
	intFlag(cmd, &o.MaxPipeline, "max-pipeline", 1, mostPipeline, "unanswered requests of one client; more get exception 6")
	f.Var(parsed[time.Duration]{&o.IdleTimeout, "time", parseTimeOrOff}, "idle-timeout", "close a client that asks nothing for this long; 0 for never")
}

// serverOptions returns what the flags mean, for a device whose registers have widths w.
func (c *clientFlags) serverOptions(w mbwire.Widths) (o server.Options, err error) {
	o = c.options
	switch {
	case c.proto == protoModbusTCP:
		o.Protocol = modbus.TCP{}
	case c.proto == protoModbusASCII:
		o.Protocol = modbus.ASCII{}
	case c.proto == protoModbusRTU, c.proto == "" && isSerialAddress(c.listen):
		o.Protocol = modbus.RTU{RegisterSize: w.Size, WideFrom: w.From} // which its framing needs
	case c.proto != "":
		return o, usagef("--listen-proto: clients speak %s, not %s", modbusNames, c.proto)
	}
	if c.units != nil {
		if o.Units, err = parseUnits(c.units); err != nil {
			return o, usagef("--listen-units: %w", err)
		}
	}
	// An unset variable in a script must not open the gateway to everybody.
	if c.allow != nil && len(c.allow) == 0 {
		return o, usagef("--allow is empty: name a network, or leave the flag out")
	}
	for _, s := range c.allow {
		network, err := netaddr.ParseNetwork(s)
		if err != nil {
			return o, fmt.Errorf("--allow: %w", err)
		}
		o.Allow = append(o.Allow, network)
	}
	return o, nil
}

func isSerialAddress(s string) bool {
	a, err := address.Parse(s)
	return err == nil && a.Kind == address.Serial
}
