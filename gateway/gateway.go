//go:build linux

// Package gateway shares one Modbus link among many Modbus TCP clients.
//
// A request's way is: its client's queue, the client's turn, [linux.Device.Do],
// and the reply under the client's own id. Only a client's own goroutines ever
// wait for its socket, so one that stalls holds nobody up.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

// acceptPause keeps a lasting accept error, such as a lack of descriptors, from
// becoming a busy loop.
const acceptPause = 100 * time.Millisecond

// Gateway is an open link and the clients that share it.
type Gateway struct {
	config Config
	log    *slog.Logger
	loop   *linux.Loop
	device *linux.Device
	link   *link
	turns  *turns

	clients    atomic.Int64 // connected
	unanswered atomic.Int64 // requests in all their queues
	requests   atomic.Uint64
	exceptions counters[modbus.Exception]
	dismissed  counters[string] // by label
}

// Open starts to connect, and returns at once: the device may be absent. An
// error that wraps [core.ErrInvalid] is a bad setting.
func Open(c Config) (*Gateway, error) {
	if err := c.complete(); err != nil {
		return nil, err
	}
	log := slog.New(newThrottle(c.Logger.Handler()))
	loop, err := linux.NewLoop(linux.LoopOptions{Backend: c.Device.Backend, Logger: log})
	if err != nil {
		return nil, err
	}
	g := &Gateway{config: c, log: log, loop: loop, link: newLink()}
	g.exceptions, g.dismissed = newCounters(ownExceptions...), newCounters(dismissalLabels...)
	c.Device.OnState, c.Device.Logger = g.link.changed, log
	if g.device, err = loop.Open(c.Address, c.Device); err != nil {
		return nil, errors.Join(err, loop.Close())
	}
	// One more than fits on the wire, so that the next is always at hand.
	g.turns = &turns{depth: g.device.Capabilities().Window + 1}
	return g, nil
}

// Run serves the clients of a TCP listener until ctx ends or l is closed. It
// returns with l and every client closed, and their unsent commands cancelled.
func (g *Gateway) Run(ctx context.Context, l net.Listener) {
	var clients sync.WaitGroup
	defer clients.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { l.Close() })
	for {
		conn, err := l.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			g.log.Error("cannot accept clients", "cause", err)
			time.Sleep(acceptPause)
		case g.admit(conn):
			clients.Go(func() { g.serveClient(ctx, conn.(*net.TCPConn)) })
		}
	}
}

// admit counts conn as a client, or closes it.
func (g *Gateway) admit(conn net.Conn) bool {
	switch {
	case !g.config.allows(conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr()):
		g.report(conn, notAllowed)
	case g.clients.Load() >= int64(g.config.MaxClients):
		g.report(conn, tooMany)
	default:
		g.clients.Add(1)
		return true
	}
	conn.Close()
	return false
}

// report counts and logs a connection that the gateway ends.
func (g *Gateway) report(conn net.Conn, d *dismissal) {
	g.dismissed[d.label].Add(1)
	g.log.Warn(d.message, "client", conn.RemoteAddr().String())
}

// Ping reports whether the driver's owner thread responds, as [linux.Loop.Ping] does.
func (g *Gateway) Ping(ctx context.Context) error { return g.loop.Ping(ctx) }

// Close releases the link, logs the books, and reports if they do not balance.
// It follows Run.
func (g *Gateway) Close() error {
	err := g.loop.Close()
	s := g.device.Snapshot()
	if err = errors.Join(err, s.Check()); err == nil && s.Pending+s.Live > 0 {
		err = fmt.Errorf("%d commands are pending and %d live after the stop", s.Pending, s.Live)
	}
	g.log.Info("stopped", "balanced", err == nil,
		"queued", s.Queued, "accepted", s.Accepted, "rejected", s.Rejected, "pending", s.Pending,
		"completed", s.Completed, "timed_out", s.TimedOut, "cancelled", s.Cancelled, "failed", s.Failed, "live", s.Live)
	return err
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", core.ErrInvalid, fmt.Sprintf(format, args...))
}
