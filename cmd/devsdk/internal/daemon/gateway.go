//go:build linux

package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/daemon/logqueue"
	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/listen"
	"github.com/devsdk/devsdk/internal/app/monitor"
	"github.com/devsdk/devsdk/internal/app/owed"
	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/internal/app/spelling"
	"github.com/devsdk/devsdk/internal/app/tuning"
	"github.com/devsdk/devsdk/internal/logthrottle"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/linux"
)

// metricsOff is both the value of --metrics and the line printed for no address.
const metricsOff = "off"

type gatewayCommand struct {
	config.Gateway
	link    cli.Link
	metrics string
}

// Gateway returns devsdk gateway.
func Gateway() *cobra.Command {
	g := gatewayCommand{metrics: metricsOff}
	cmd := &cobra.Command{
		Use:   "gateway ADDRESS",
		Short: "Share one Modbus link among many Modbus clients",
		Long: `Share one Modbus link among many Modbus clients, who take turns. They come
by TCP, by TLS, or on a serial port.

The first line of output is the address for clients. The second is the address
of /metrics and /healthz, or "off". Logs go to stderr.

A link that is down is exception 10, a unit that does not answer 11, and
overload 6. No write is sent twice. Clients should wait three times --timeout.
Modbus has no authentication: whoever can connect can write, unless --read-only,
--allow, a client certificate or --write-role says otherwise.`,
		Example: `  devsdk gateway 'serial:///dev/ttyUSB0?baud=19200&parity=even'
  devsdk gateway plc:502 --listen :1502 --allow 192.168.1.0/24 --read-only --metrics 9502
  devsdk gateway inverter --cache 1s --retries 2 --map-unit 255=1
  devsdk gateway plc --listen 'tls://:802?cert=server.pem&key=server.key&ca=clients.pem'`,
		Args: cli.Needs("ADDRESS"),
		RunE: func(cmd *cobra.Command, args []string) error { return g.run(cmd.Context(), args[0]) },
	}
	t := &config.Table{}
	g.AddFields(t)
	t.Text(&g.metrics, "metrics", "the `address` of /metrics and /healthz: HOST:PORT, PORT or :PORT")
	g.link.AddModbus(t)
	t.Field("json").Help = "log in JSON"
	return cli.WithFlags(cmd, t)
}

// resolve turns the flags into the settings of the gateway's link, and its clients' address.
func (g *gatewayCommand) resolve(ctx context.Context, target string) (o linux.Options, clients address.Address, err error) {
	if g.Options.ReadOnly && g.Options.WriteRoles != nil {
		return o, clients, config.Invalid("--write-role lets some clients write, and --read-only none")
	}
	if o, err = g.link.Options(ctx, target); err != nil {
		return o, clients, err
	}
	if !g.link.StrictSetup {
		o.CheckSetup = nil // the log has each refusal, and never blocks
	}
	tuning.AllowForRetries(&o, g.Options.Retries)
	o.Quota = g.Options.Clients.MaxClients // a client has one command in the driver at most
	o.MaxBackoff = tuning.GatewayBackoff
	o.Logger = nil
	clients, err = listen.Parse(g.Listen)
	return o, clients, cmp.Or(g.link.Check(&o), setting.About("listen", err), cmp.Or(g.Resolve(&g.link.Link, clients)...))
}

func (g *gatewayCommand) logFormat(w io.Writer) slog.Handler {
	if g.link.Trace {
		return cli.TraceHandler(w, g.link.Name)
	}
	return cli.LogHandler(w, g.link.JSON, &slog.HandlerOptions{ReplaceAttr: cli.Flags.DescribeAttr})
}

// run takes the ports before the device, so that a second gateway started by
// mistake leaves the device alone.
func (g *gatewayCommand) run(ctx context.Context, target string) error {
	o, where, err := g.resolve(ctx, target)
	if err != nil {
		return err
	}
	clients, err := listen.Open(ctx, where)
	if err != nil {
		return setting.About("listen", err)
	}
	defer clients.Close()
	var metrics net.Listener
	if spelling.Word(g.metrics) != metricsOff {
		if metrics, err = listen.TCP(g.metrics); err != nil {
			return setting.About("metrics", err)
		}
		defer metrics.Close()
	}
	log := logqueue.Stderr(g.logFormat)
	defer log.Close()
	r, err := g.open(o, log.Logger)
	if err != nil {
		return err
	}
	g.announce(log.Logger, clients, metrics)
	if err := errors.Join(r.serve(ctx, clients, metrics), r.close()); err != nil {
		log.Error("failed", "cause", err) // writing it to stderr directly could block for ever
		return cli.ErrReported
	}
	return nil
}

// runningGateway is a gateway with its one link.
type runningGateway struct {
	gateway *gateway.Gateway
	loop    *linux.Loop
	link    *linux.Device
	note    *owed.Note
	log     *slog.Logger
}

// open starts to connect, and returns at once: the device may be absent.
func (g *gatewayCommand) open(o linux.Options, log *slog.Logger) (r runningGateway, err error) {
	r = runningGateway{note: owed.UserFolder().Find(g.link.Target), log: log}
	o.Owed = r.note.Owed
	r.loop, err = linux.NewLoop(linux.LoopOptions{Backend: o.Backend, Logger: logthrottle.New(log)})
	if err != nil {
		return r, err
	}
	r.link, err = r.loop.Open(g.link.Target, o)
	if err == nil {
		g.Options.Routes = []gateway.Route{{Device: r.link, Map: g.Units}}
		g.Options.Logger = log
		r.gateway, err = gateway.New(g.Options)
	}
	if err != nil {
		return r, errors.Join(err, r.loop.Close())
	}
	return r, nil
}

// serve serves Modbus and, unless metrics is nil, HTTP. It returns when ctx ends or either
// of them stops.
func (r *runningGateway) serve(ctx context.Context, clients *listen.Port, metrics net.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	var web sync.WaitGroup
	var webErr error
	if metrics != nil {
		web.Go(func() {
			webErr = monitor.Serve(ctx, metrics, monitor.GatewayHandler(r.gateway, r.loop, r.link, r.log), r.log)
			cancel()
		})
	}
	err := clients.Serve(ctx, r.gateway, r.log)
	cancel()
	web.Wait()
	return errors.Join(err, webErr)
}

// close releases the link, logs the books, and reports if they do not balance.
func (r *runningGateway) close() error {
	err := r.loop.Close()
	if err := r.note.Leave(r.link.Owed()); err != nil {
		r.log.Warn("left no note", "cause", err)
	}
	b := r.link.Snapshot()
	err = errors.Join(err, report.CheckClosed(b.Books))
	r.log.Info("stopped", "balanced", err == nil,
		"queued", b.Queued, "accepted", b.Accepted, "rejected", b.Rejected, "pending", b.Pending,
		"completed", b.Completed, "timed_out", b.TimedOut, "cancelled", b.Cancelled, "failed", b.Failed, "live", b.Live)
	return err
}

func (g *gatewayCommand) announce(log *slog.Logger, clients *listen.Port, metrics net.Listener) {
	second := metricsOff
	if metrics != nil {
		second = metrics.Addr().String()
	}
	printOrMoveOn(fmt.Sprintf("%s\n%s\n", clients.Name, second))
	log.Info("listening", "clients", clients.Name, "metrics", second, "read_only", g.Options.ReadOnly, "version", cli.Version())
	switch {
	case clients.IsSerial():
		if len(g.Options.Clients.Units) == 0 {
			log.Info("every unit is answered; on a bus that has other devices, give --listen-units")
		}
	case clients.IsLoopback():
		log.Info("only this machine can connect; --listen :PORT takes clients on every interface")
	case len(g.Options.Clients.Allow) == 0 && clients.IsPublic():
		log.Warn("any host that reaches this port can command the device; see --allow and --read-only")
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
