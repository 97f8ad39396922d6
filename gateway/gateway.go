//go:build linux

// Package gateway shares Modbus links among many Modbus clients. It works on devices
// that the caller has opened, and may go on using itself.
//
// A request's way is: its client's pipeline in a [server.Server], the route of its
// unit, the cache, its client's turn, and [linux.Device.Do].
package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync/atomic"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/logthrottle"
	"github.com/devsdk/devsdk/proto/modbus/server"
)

// Gateway passes its clients' requests to devices. It may serve any number of
// listeners and streams at once, and holds nothing that needs closing.
type Gateway struct {
	options  Options
	log      *slog.Logger
	routes   routeTable
	unlisted [256]bool
	server   *server.Server
	patience patience

	retries, shared atomic.Uint64
}

// New returns a gateway that is not yet serving. Its devices need not be ready. Its
// errors wrap [core.ErrInvalid].
func New(o Options) (*Gateway, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	o.WriteRoles = slices.Clone(o.WriteRoles)
	g := &Gateway{options: o, unlisted: unlisted(&o), log: logthrottle.New(cmp.Or(o.Logger, slog.New(slog.DiscardHandler)))}
	g.patience.log = g.log
	if err := g.routes.fill(&o); err != nil {
		return nil, err
	}
	clients := o.Clients
	clients.MaxPipeline = cmp.Or(clients.MaxPipeline, defaultMaxPipeline)
	clients.Unchecked, clients.MayWait, clients.Logger = true, g.routes.missedLast, g.log
	var err error
	g.server, err = server.New(server.HandlerFunc(g.answer), clients)
	if err != nil {
		return nil, err
	}
	return g, nil
}

// Serve serves the clients of l, as [server.Server.Serve] does. When it returns, their
// unsent commands have been cancelled.
func (g *Gateway) Serve(ctx context.Context, l net.Listener) error {
	switch l.(type) {
	case *net.TCPListener, *net.UnixListener:
		if g.options.WriteRoles != nil {
			l.Close()
			return errRolesNeedTLS
		}
	}
	return g.server.Serve(ctx, l)
}

// ServeStream serves the master at the other end of a stream, such as a port from
// linux.OpenSerial, as [server.Server.ServeStream] does. On a bus that has other
// devices, list the gateway's own units in [Options.Clients].
func (g *Gateway) ServeStream(ctx context.Context, stream io.ReadWriteCloser) error {
	if _, isTLS := stream.(*tls.Conn); !isTLS && g.options.WriteRoles != nil {
		stream.Close()
		return errRolesNeedTLS
	}
	return g.server.ServeStream(ctx, stream)
}

// Snapshot is what a gateway has counted. Its Exceptions are those that the gateway
// made, and not its devices' own.
type Snapshot struct {
	server.Snapshot

	Retries uint64 // reads that were sent again under [Options.Retries]
	Shared  uint64 // reads that got another's reply under [Options.Cache]
}

// Snapshot never blocks, and may be called at any time.
func (g *Gateway) Snapshot() Snapshot {
	return Snapshot{g.server.Snapshot(), g.retries.Load(), g.shared.Load()}
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", core.ErrInvalid, fmt.Sprintf(format, args...))
}
