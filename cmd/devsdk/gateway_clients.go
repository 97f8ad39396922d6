//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/netaddr"
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/logthrottle"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/linux"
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
	f.BoolVar(&o.Echo, "listen-echo", false, "the clients' serial adapter reads back what it sends")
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

// clientPort is where clients come from: a listener, or else a serial port.
type clientPort struct {
	name          string
	listener      net.Listener
	authenticates bool // clients need a certificate
	serial        *linux.SerialPort
}

func openClientPort(ctx context.Context, where string) (*clientPort, error) {
	l, plainErr := netaddr.Listen(where)
	if plainErr == nil {
		return &clientPort{name: l.Addr().String(), listener: l}, nil
	}
	if !errors.Is(plainErr, core.ErrInvalid) || !strings.Contains(where, "/") {
		return nil, plainErr
	}
	switch a, err := address.ParseListen(address.WithPort(where, modbusPort)); {
	case err != nil:
		return nil, err
	case a.Kind == address.TLS:
		return listenTLS(a)
	case a.Kind == address.Serial:
		port, err := linux.OpenSerial(ctx, where)
		return &clientPort{name: a.String(), serial: port}, err
	}
	return nil, plainErr
}

func listenTLS(a address.Address) (*clientPort, error) {
	if _, err := a.Security.ServerConfig(); err != nil {
		return nil, err
	}
	l, err := netaddr.Listen(a.HostPort())
	if err != nil {
		return nil, err
	}
	// The files are read for each client, so that they can be renewed.
	l = tls.NewListener(l, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return a.Security.ServerConfig() }})
	return &clientPort{name: l.Addr().String(), listener: l, authenticates: a.Security.CA != ""}, nil
}

// serve runs until ctx ends. A serial port that is unplugged is opened again.
func (p *clientPort) serve(ctx context.Context, g *gateway.Gateway, log *slog.Logger) error {
	if p.listener != nil {
		return g.Serve(ctx, p.listener)
	}
	log = logthrottle.New(log)
	for err := g.ServeStream(ctx, p.serial); ctx.Err() == nil; {
		log.Warn("the clients' port is down", "cause", err)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(gatewayBackoff):
		}
		var port *linux.SerialPort
		if port, err = linux.OpenSerial(ctx, p.name); err == nil {
			log.Info("the clients' port is back")
			err = g.ServeStream(ctx, port)
		}
	}
	return nil
}

func (p *clientPort) close() {
	if p.listener != nil {
		p.listener.Close()
	} else {
		p.serial.Close()
	}
}
