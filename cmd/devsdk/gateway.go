//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/logqueue"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/monitor"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/netaddr"
	"github.com/devsdk/devsdk/gateway"
)

// metricsOff is both the value of --metrics and the line printed for no address.
const metricsOff = "off"

type gatewayFlags struct {
	link            linkFlags
	config          gateway.Config
	listen, metrics string
	allow           []string
}

func newGateway() *cobra.Command {
	var g gatewayFlags
	cmd := &cobra.Command{
		Use:   "gateway ADDRESS",
		Short: "Share one Modbus link among many Modbus TCP clients",
		Long: `Share one Modbus link among many Modbus TCP clients, who take turns.

The first line of output is the address for clients. The second is the address
of /metrics and /healthz, or "off". Logs go to stderr.

A link that is down is exception 10, a unit that does not answer 11, and
overload 6. Nothing is sent twice. Modbus has no authentication: whoever can
connect can write, unless --read-only or --allow says otherwise.`,
		Example: `  devsdk gateway 'serial:///dev/ttyUSB0?baud=19200&parity=even'
  devsdk gateway plc:502 --listen :1502 --allow 192.168.1.0/24 --read-only --metrics 9502`,
		Args: needs("ADDRESS"),
		RunE: func(cmd *cobra.Command, args []string) error { return g.run(cmd.Context(), args[0]) },
	}
	g.add(cmd)
	return cmd
}

func (g *gatewayFlags) add(cmd *cobra.Command) {
	c, f := &g.config, cmd.Flags()
	c.MaxClients, c.MaxPipeline, c.IdleTimeout = gateway.DefaultMaxClients, gateway.DefaultMaxPipeline, gateway.DefaultIdleTimeout
	f.StringVar(&g.listen, "listen", "127.0.0.1:1502", "the `address` for clients: HOST:PORT, PORT on loopback, or :PORT on every interface")
	f.StringVar(&g.metrics, "metrics", metricsOff, "the `address` of /metrics and /healthz, written like --listen")
	f.BoolVar(&c.ReadOnly, "read-only", false, "pass only the functions that are known to read")
	f.StringSliceVar(&g.allow, "allow", nil, "take clients only from this `network` (CIDR) or IP address; repeatable")
	intFlag(cmd, &c.UnitZeroAs, "unit-zero-as", 1, 255, "send requests for unit 0 to this unit")
	f.BoolVar(&c.Broadcast, "broadcast", false, "let writes to unit 0 onto a serial bus, where every unit obeys them")
	intFlag(cmd, &c.MaxClients, "max-clients", 1, gateway.MostClients, "clients connected at once")
	intFlag(cmd, &c.MaxPipeline, "max-pipeline", 1, gateway.MostPipeline, "unanswered requests of one client; more get exception 6")
	f.Var(parsed[time.Duration]{&c.IdleTimeout, "time", parseIdleTimeout}, "idle-timeout", "close a client that asks nothing for this long; 0 for never")
	g.link.addModbus(cmd)
	f.Lookup("json").Usage = "log in JSON"
}

func parseIdleTimeout(s string) (time.Duration, error) {
	if word(s) == "never" {
		return 0, nil
	}
	return parsePause(s)
}

// settings turns the flags into the gateway's settings.
func (g *gatewayFlags) settings(target string) (c gateway.Config, err error) {
	c = g.config
	if c.Device, err = g.link.options(target); err != nil {
		return c, err
	}
	c.Address = g.link.target
	if !g.link.strictSetup {
		c.Device.CheckSetup = nil // the log has each refusal, and never blocks
	}
	// An unset variable in a script must not open the gateway to everybody.
	if g.allow != nil && len(g.allow) == 0 {
		return c, usagef("--allow is empty: name a network, or leave the flag out")
	}
	for _, s := range g.allow {
		network, err := netaddr.ParseNetwork(s)
		if err != nil {
			return c, fmt.Errorf("--allow: %w", err)
		}
		c.Allow = append(c.Allow, network)
	}
	return c, nil
}

func (g *gatewayFlags) logFormat(w io.Writer) slog.Handler {
	switch {
	case g.link.trace:
		return traceHandler(w, g.link.name)
	case g.link.json:
		return slog.NewJSONHandler(w, &slog.HandlerOptions{ReplaceAttr: describeAttr})
	}
	return slog.NewTextHandler(w, &slog.HandlerOptions{ReplaceAttr: describeAttr})
}

// run takes the ports before the device, so that a second gateway started by
// mistake leaves the device alone.
func (g *gatewayFlags) run(ctx context.Context, target string) error {
	config, err := g.settings(target)
	if err != nil {
		return err
	}
	clients, err := netaddr.Listen(g.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer clients.Close()
	var metrics net.Listener
	if word(g.metrics) != metricsOff {
		if metrics, err = netaddr.Listen(g.metrics); err != nil {
			return fmt.Errorf("--metrics: %w", err)
		}
		defer metrics.Close()
	}
	log := logqueue.Stderr(g.logFormat)
	defer log.Close()
	config.Logger = log.Logger
	gw, err := gateway.Open(config)
	if err != nil {
		return err
	}
	announceGateway(&config, clients, metrics)
	if err := errors.Join(serveGateway(ctx, gw, clients, metrics, log), gw.Close()); err != nil {
		log.Error("failed", "cause", err) // writing it to stderr directly could block for ever
		return errReported
	}
	return nil
}

// serveGateway serves Modbus and, unless metrics is nil, HTTP. It returns when
// ctx ends or either of them stops.
func serveGateway(ctx context.Context, gw *gateway.Gateway, clients, metrics net.Listener, log *logqueue.Log) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	var web sync.WaitGroup
	if metrics != nil {
		web.Go(func() {
			err = monitor.Serve(ctx, metrics, monitor.Handler(gw, log), log.Logger)
			cancel()
		})
	}
	gw.Run(ctx, clients)
	cancel()
	web.Wait()
	return err
}

func announceGateway(c *gateway.Config, clients, metrics net.Listener) {
	second := metricsOff
	if metrics != nil {
		second = metrics.Addr().String()
	}
	printOrMoveOn(fmt.Sprintf("%s\n%s\n", clients.Addr(), second))
	c.Logger.Info("listening", "clients", clients.Addr().String(), "metrics", second, "read_only", c.ReadOnly, "version", version())
	switch {
	case clients.Addr().(*net.TCPAddr).IP.IsLoopback():
		c.Logger.Info("only this machine can connect; --listen :PORT takes clients on every interface")
	case len(c.Allow) == 0:
		c.Logger.Warn("any host that reaches this port can command the device; see --allow and --read-only")
	}
}

// printOrMoveOn waits a second at most for text to be printed, since stdout may
// be the same stalled pipe as the log.
func printOrMoveOn(text string) {
	printed := make(chan struct{})
	go func() {
		fmt.Print(text)
		close(printed)
	}()
	select {
	case <-printed:
	case <-time.After(time.Second):
	}
}
