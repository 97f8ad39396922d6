package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"time"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Handler answers requests. It is called for one request at a time of each client, in
// that client's order, and concurrently for different clients.
type Handler interface {
	// ServeModbus returns the reply's PDU. It may append that to dst, which is empty
	// and has room for any. It must not keep dst or r.
	//
	// An error that wraps a [modbus.Exception] is sent as that exception. Any other
	// error, a panic, and a reply that is empty or too long are exception 4.
	//
	// The context ends when the server stops, or learns that the client has gone: see
	// [Options.MaxPipeline]. No reply is sent after that.
	ServeModbus(ctx context.Context, dst []byte, r *Request) ([]byte, error)
}

// HandlerFunc is a function that is a [Handler].
type HandlerFunc func(ctx context.Context, dst []byte, r *Request) ([]byte, error)

// ServeModbus calls f.
func (f HandlerFunc) ServeModbus(ctx context.Context, dst []byte, r *Request) ([]byte, error) {
	return f(ctx, dst, r)
}

// Request is what a client asks.
type Request struct {
	Unit uint8

	// PDU is the function code and its data. That of a standard function has the right
	// length, a count within the limit and a range within the table, unless
	// [Options.Unchecked] is set. Other functions are passed on as they came.
	PDU []byte

	// Broadcast says that the request is for unit 0 on RTU or ASCII. Every unit is to
	// obey it, and no reply is sent.
	Broadcast bool

	// Arrived is when the server read the request.
	Arrived time.Time

	// Client is nil on a stream that is not a [net.Conn].
	Client net.Addr

	// TLS has the client's certificates. It is nil without TLS.
	TLS *tls.ConnectionState

	values []uint16 // for Answer, and kept from one request to the next
}

// reply returns the PDU that answers r. It may be built in dst.
func (s *Server) reply(ctx context.Context, dst []byte, r *Request) []byte {
	function := r.PDU[0] // the handler may change r
	if !s.Unchecked {
		if e := check(s.widths, r.PDU); e != 0 {
			return s.exception(dst, function, e)
		}
	}
	pdu, err := s.callHandler(ctx, dst, r)
	if err == nil {
		return pdu
	}
	if ctx.Err() != nil {
		return nil // nobody is left to tell
	}
	e, ok := errors.AsType[modbus.Exception](err)
	if !ok || e == 0 {
		s.Logger.Error("the handler failed", "unit", r.Unit, "function", function, "cause", err)
		e = modbus.ServerDeviceFailure
	}
	return s.exception(dst, function, e)
}

func (s *Server) callHandler(ctx context.Context, dst []byte, r *Request) (pdu []byte, err error) {
	defer func() {
		if p := recover(); p != nil {
			s.Logger.Error("the handler panicked", "unit", r.Unit, "panic", p, "stack", string(debug.Stack()))
			err = modbus.ServerDeviceFailure
		}
	}()
	pdu, err = s.handler.ServeModbus(ctx, dst, r)
	if err == nil && !r.Broadcast && (len(pdu) == 0 || len(pdu) > mbwire.MaxPDU) {
		err = fmt.Errorf("its reply of %d bytes is not from 1 to %d", len(pdu), mbwire.MaxPDU)
	}
	return pdu, err
}

// exception counts e, and appends it as a reply.
func (s *Server) exception(dst []byte, function byte, e modbus.Exception) []byte {
	s.counts.exceptions[e].Add(1)
	return append(dst, function|mbwire.ExceptionBit, byte(e))
}

// check returns the exception for a request that breaks its function's rules, or 0.
func check(w mbwire.Widths, pdu []byte) modbus.Exception {
	return modbus.Exception(mbwire.ExceptionFor(w.CheckRequest(pdu)))
}
