// Package server is the device's side of Modbus, over TCP, TLS, RTU and ASCII. It
// runs on any system, on a listener or a stream that it is given.
//
// A [Server] frames and checks requests, and passes them to a [Handler]. A [Store] is
// a ready handler that keeps registers and bits in memory. Only a client's own
// goroutines ever wait for its socket, so one that stalls holds nobody up.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// acceptPause keeps a lasting accept error, such as a lack of descriptors, from
// becoming a busy loop.
const acceptPause = 100 * time.Millisecond

// Server answers Modbus requests. It may serve any number of listeners and streams at
// once, which then share its limits and counts.
type Server struct {
	settings
	handler Handler
	counts  counts
}

// New returns a server that is not yet serving. Its errors wrap [core.ErrInvalid].
func New(h Handler, o Options) (*Server, error) {
	settings, err := newSettings(o)
	if err != nil {
		return nil, err
	}
	if h == nil {
		return nil, invalid("the server has no handler")
	}
	if _, isStore := h.(*Store); isStore && settings.hasWideRegisters() {
		return nil, invalid("a Store has registers of 2 bytes, not %d", settings.widths.Size)
	}
	return &Server{settings: settings, handler: h}, nil
}

// Serve serves the clients of l. For TLS, give it a listener from package crypto/tls.
//
// It returns nil when ctx ends, or [net.ErrClosed] if l is closed before that. By then
// l and every client are closed, and every call of the handler has returned.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	var clients sync.WaitGroup
	defer clients.Wait()
	closeListener := sync.OnceFunc(func() { l.Close() })
	defer closeListener()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, closeListener)

	for ctx.Err() == nil {
		conn, err := l.Accept()
		switch {
		case err == nil:
			if s.admit(conn) {
				clients.Go(func() { s.serveClient(ctx, conn) })
			}
		case ctx.Err() != nil:
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			s.Logger.Error("cannot accept clients", "cause", err)
			time.Sleep(acceptPause)
		}
	}
	return nil
}

// ServeStream serves the one client at the other end of a stream, such as a serial
// port. Closing the stream must interrupt its reads and writes. The limits on clients,
// networks and idle time do not apply.
//
// A stream is a serial line if it has the method Medium() [proto.Medium], as the
// ports of linux.OpenSerial do. The server then keeps the gap between frames, and
// never answers a request that the master has already followed with another. On any
// stream but a socket it finds out whether its replies are echoed, and ignores the echo.
//
// It returns nil when ctx ends, or else why the stream is of no more use, such as
// [io.EOF]. By then the stream is closed, and the handler has returned.
func (s *Server) ServeStream(ctx context.Context, stream io.ReadWriteCloser) error {
	c := newConn(s, stream)
	if port, ok := stream.(interface{ Medium() proto.Medium }); ok {
		c.medium = port.Medium()
	}
	err := c.serve(ctx)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the stop is what ended the stream
	}
	return err
}

// admit counts conn as a client, or closes it.
func (s *Server) admit(conn net.Conn) bool {
	switch {
	case !s.allows(conn.RemoteAddr()):
		s.reportDrop(conn, notAllowed)
	case !s.counts.addClient(s.MaxClients):
		s.reportDrop(conn, tooMany)
	default:
		return true
	}
	conn.Close()
	return false
}

func (s *Server) serveClient(ctx context.Context, client net.Conn) {
	s.Logger.Debug("client connected", "client", addressOf(client))
	c := newConn(s, client)
	c.idleTimeout = max(0, s.IdleTimeout)
	err := c.serve(ctx)
	s.counts.clients.Add(-1)
	if errors.Is(err, noHandshake) {
		s.reportDrop(client, noHandshake, "cause", err)
	} else if reason, ok := errors.AsType[dropReason](err); ok {
		s.reportDrop(client, reason)
	} else {
		s.Logger.Debug("client left", "client", addressOf(client), "cause", err)
	}
}

// reportDrop logs and counts a connection that the server refuses or ends.
func (s *Server) reportDrop(client net.Conn, reason dropReason, details ...any) {
	s.Logger.Warn(reason.Error(), append([]any{"client", addressOf(client)}, details...)...)
	s.counts.dropped[reason].Add(1)
}

func addressOf(client net.Conn) string { return fmt.Sprint(client.RemoteAddr()) }

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", core.ErrInvalid, fmt.Sprintf(format, args...))
}
