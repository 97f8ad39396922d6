package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

// sendBuffer is asked of the kernel for each client. It is the only place where
// replies wait, and would otherwise grow to megabytes.
const sendBuffer = 64 << 10

// conn is what every protocol needs of one connection or stream.
type conn struct {
	// Fixed before the first request is read.
	server      *Server
	stream      io.ReadWriteCloser
	transport   io.Closer // what lies under TLS, or else the stream
	deadlines   deadlines
	medium      proto.Medium
	idleTimeout time.Duration // 0 for none
	client      net.Addr
	tls         *tls.ConnectionState
	end         context.CancelCauseFunc // closes the transport; the first cause is kept
	helpers     sync.WaitGroup          // its other goroutines

	// These belong to the goroutine that calls the handler.
	request  Request
	replyPDU [mbwire.MaxPDU]byte
}

type deadlines interface {
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

// noDeadlines stands in for a stream that takes none.
type noDeadlines struct{}

func (noDeadlines) SetReadDeadline(time.Time) error  { return nil }
func (noDeadlines) SetWriteDeadline(time.Time) error { return nil }

func newConn(s *Server, stream io.ReadWriteCloser) *conn {
	c := &conn{server: s, stream: stream, transport: stream, deadlines: noDeadlines{}}
	if d, ok := stream.(deadlines); ok {
		c.deadlines = d
	}
	if socket, ok := stream.(net.Conn); ok {
		c.client = socket.RemoteAddr()
	}
	if secure, ok := stream.(*tls.Conn); ok {
		c.transport = secure.NetConn()
	}
	return c
}

// serve answers requests until the stream is of no more use, closes it, and returns why.
func (c *conn) serve(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	closeTransport := sync.OnceFunc(func() { c.transport.Close() })
	context.AfterFunc(ctx, closeTransport)
	c.end = func(cause error) {
		cancel(cause)
		closeTransport()
	}

	if tcp, ok := c.transport.(*net.TCPConn); ok {
		_ = tcp.SetWriteBuffer(sendBuffer)
	}
	err := c.shakeHands(ctx)
	if err == nil {
		err = c.speak(ctx)
	}
	if errors.Is(err, idle) || errors.Is(err, io.EOF) {
		c.endInOrder(err)
	} else {
		c.end(err)
	}
	c.helpers.Wait()
	return context.Cause(ctx)
}

// endInOrder ends a connection that is owed no reply. On TLS it says so first, which
// lets the client tell the end from a cut.
func (c *conn) endInOrder(cause error) {
	if secure, ok := c.stream.(*tls.Conn); ok {
		_ = secure.CloseWrite()
	}
	c.end(cause)
}

func (c *conn) shakeHands(ctx context.Context) error {
	secure, ok := c.stream.(*tls.Conn)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.server.HandshakeTimeout)
	defer cancel()
	if err := secure.HandshakeContext(ctx); err != nil {
		return fmt.Errorf("%w: %w", noHandshake, err)
	}
	c.tls = new(secure.ConnectionState())
	return nil
}

// speak runs the connection's protocol.
func (c *conn) speak(ctx context.Context) error {
	p := c.server.Protocol
	if p == nil && c.onSerialLine() {
		p = modbus.RTU{}
	}
	switch p.(type) {
	case modbus.RTU:
		return serveBus(ctx, c, p, &rtuFraming{settings: &c.server.settings})
	case modbus.ASCII:
		return serveBus(ctx, c, p, asciiFraming{})
	}
	if c.server.MaxPipeline > 0 {
		return servePipeline(ctx, c)
	}
	return serveTCP(ctx, c)
}

func (c *conn) onSerialLine() bool { return c.medium != proto.Medium{} }

// answer returns the PDU that answers r, valid until the next call. It is not to be
// sent if ctx has ended.
func (c *conn) answer(ctx context.Context, r Request) []byte {
	r.Client, r.TLS, r.values = c.client, c.tls, c.request.values
	c.request = r
	return c.server.reply(ctx, c.replyPDU[:0], &c.request)
}

// write sends b, or else ends the connection, so that no other reply follows a part of
// this one.
func (c *conn) write(b []byte) {
	_ = c.deadlines.SetWriteDeadline(time.Now().Add(c.server.WriteTimeout))
	_, err := c.stream.Write(b)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		if tcp, ok := c.transport.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0) // or the kernel would keep what the client never read
		}
		err = stalled
	}
	if err != nil {
		c.end(err)
	}
}
