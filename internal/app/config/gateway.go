//go:build linux

package config

import (
	"fmt"
	"slices"
	"time"

	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/modbus/server"
)

const (
	defaultMaxClients, mostClients   = 256, 10000
	defaultMaxPipeline, mostPipeline = 256, 4096
	defaultIdleTimeout               = 10 * time.Minute
)

// Gateway is the settings that say who shares a link, and how. A default for ReadOnly may be
// put in Options before its fields are added.
type Gateway struct {
	Listen string

	// Options and Units are complete once Resolve has run, but for the routes and the log.
	Options gateway.Options
	Units   map[uint8]uint8

	proto                       ProtoName
	listenUnits, allow, mapUnit []string
	unitZeroAs                  uint8
}

// AddFields adds the settings to a table.
func (g *Gateway) AddFields(t *Table) {
	o, c := &g.Options, &g.Options.Clients
	g.Listen = "127.0.0.1:1502"
	*c = server.Options{MaxClients: defaultMaxClients, MaxPipeline: defaultMaxPipeline, IdleTimeout: defaultIdleTimeout}
	t.Text(&g.Listen, "listen", "the `address` for clients: HOST:PORT, PORT on loopback, :PORT on every interface, tls://HOST:PORT?cert=FILE, or a serial port")
	Add(t, &g.proto, "listen-proto", "name", ParseProto, "what clients speak: "+ModbusProtocols.String()+" (default RTU on a serial port, TCP elsewhere)")
	t.List(&g.listenUnits, "listen-units", "answer only for these units, as a `list` such as 1,5-9 (default all)")
	t.Switch(&c.Echo, "listen-echo", "replies come back as an echo (found without this on a serial port)")
	t.List(&g.allow, "allow", "take clients only from this `network` (CIDR) or IP address; repeatable")
	Int(t, &c.MaxClients, "max-clients", 1, mostClients, "clients connected at once")
	Int(t, &c.MaxPipeline, "max-pipeline", 1, mostPipeline, "unanswered requests of one client; more get exception 6")
	Add(t, &c.IdleTimeout, "idle-timeout", "time", parseTimeOrOff, "close a client that asks nothing for this long; 0 for never")
	t.Switch(&o.ReadOnly, "read-only", "pass only the functions that are known to read")
	t.List(&o.WriteRoles, "write-role", "let only clients whose certificate has this `role` write; repeatable")
	Int(t, &o.Retries, "retries", 0, gateway.MaxRetries, "send a read (functions 1 to 4) again up to this often, if its reply is lost")
	t.Pause(&o.Cache, "cache", "let equal reads share a reply for this long")
	t.List(&g.mapUnit, "map-unit", "send requests for one unit to another, as `FROM=TO`; repeatable")
	Int(t, &g.unitZeroAs, "unit-zero-as", 1, 255, "send requests for unit 0 to this unit")
	t.Switch(&o.Broadcast, "broadcast", "let writes to unit 0 onto a serial bus, where every unit obeys them")
}

// Resolve works out what the settings mean for a link, whose Options has run, and for the
// clients of an address. It returns every mistake.
func (g *Gateway) Resolve(link *Link, listen address.Address) (mistakes []error) {
	g.Options.Deadline = link.Base.Deadline
	mistakes = []error{g.mapUnits(link.Name), g.chooseProtocol(link.Widths(), listen), g.chooseUnits(), g.parseAllow(), g.checkRoles(listen)}
	return slices.DeleteFunc(mistakes, func(err error) bool { return err == nil })
}

func (g *Gateway) mapUnits(link ProtoName) error {
	g.Units = map[uint8]uint8{}
	if g.unitZeroAs != 0 {
		g.Units[0] = g.unitZeroAs
	}
	for _, pair := range g.mapUnit {
		from, to, err := parseUnitPair(pair)
		if err != nil {
			return InvalidValue("map-unit", err)
		}
		if other, ok := g.Units[from]; ok && other != to {
			return setting.Blame(Invalid("unit %d is mapped to both %d and %d", from, other, to), "map-unit")
		}
		g.Units[from] = to
	}
	switch {
	case g.Options.Broadcast && g.Units[0] != 0:
		return setting.Blame(Invalid("unit 0 cannot be both a broadcast and unit %d", g.Units[0]), "broadcast")
	case g.Options.Broadcast && link == ModbusTCP:
		return setting.Blame(Invalid("Modbus TCP has no broadcasts: unit 0 is passed on like any other"), "broadcast")
	}
	return nil
}

// chooseProtocol is for clients of a device whose registers have widths w.
func (g *Gateway) chooseProtocol(w mbwire.Widths, listen address.Address) error {
	switch c := &g.Options.Clients; {
	case g.proto == ModbusTCP:
		c.Protocol = modbus.TCP{}
	case g.proto == ModbusASCII:
		c.Protocol = modbus.ASCII{}
	case g.proto == ModbusRTU, g.proto == "" && listen.Kind == address.Serial:
		c.Protocol = modbus.RTU{RegisterSize: w.Size, WideFrom: w.From} // which its framing needs
	case g.proto != "":
		return InvalidValue("listen-proto", fmt.Errorf("clients speak %v, not %s", ModbusProtocols, g.proto))
	}
	return nil
}

func (g *Gateway) chooseUnits() (err error) {
	if g.listenUnits != nil {
		g.Options.Clients.Units, err = ParseUnits("listen-units", g.listenUnits)
	}
	return err
}

func (g *Gateway) parseAllow() error {
	// An unset variable in a script must not open the gateway to everybody.
	if g.allow != nil && len(g.allow) == 0 {
		return Invalid("%s is empty: name a network, or leave it out", setting.Name("allow"))
	}
	for _, s := range g.allow {
		network, err := address.ParseNetwork(s)
		if err != nil {
			return InvalidValue("allow", err)
		}
		g.Options.Clients.Allow = append(g.Options.Clients.Allow, network)
	}
	return nil
}

// checkRoles refuses roles that could not be enforced on the clients of an address.
func (g *Gateway) checkRoles(listen address.Address) error {
	switch roles := g.Options.WriteRoles; {
	case roles == nil:
		return nil
	case len(roles) == 0 || slices.Contains(roles, ""):
		return Invalid("%s is empty: name a role, or leave it out", setting.Name("write-role"))
	case listen.Security.CA == "":
		return Invalid("%s needs client certificates: give %s as tls://HOST:PORT?cert=FILE&key=FILE&ca=FILE", setting.Name("write-role"), setting.Name("listen"))
	}
	return nil
}
