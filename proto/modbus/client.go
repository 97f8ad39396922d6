package modbus

import (
	"context"
	"sync"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
)

// Doer runs one command and appends its reply to dst, as an open device does.
// It must not use the payload or dst after it has returned.
type Doer interface {
	Do(ctx context.Context, c core.Command, dst []byte) ([]byte, error)
}

// Client makes typed calls to one unit. It is a small value, meant to be
// copied, and is safe for concurrent use.
//
// Each call blocks until its command ends, and allocates nothing. A request
// over a limit is refused unsent, with an error that wraps [core.ErrInvalid].
// A device's refusal is an [Exception]. The Doer's errors are returned as they
// are. A read fills all of dst or, after an error, none of it.
type Client struct {
	doer         Doer
	replyTimeout time.Duration
	unit         uint8
	urgent       bool
}

// NewClient returns a client for one unit of d, which must have been opened
// with [TCP], [RTU] or [ASCII].
func NewClient(d Doer, unit uint8) Client { return Client{doer: d, unit: unit} }

// WithUnit returns a client like c for another unit on the same link.
func (c Client) WithUnit(unit uint8) Client {
	c.unit = unit
	return c
}

// WithReplyTimeout returns a client like c that gives the unit d to answer.
// Zero means the device's default.
func (c Client) WithReplyTimeout(d time.Duration) Client {
	c.replyTimeout = d
	return c
}

// Urgent returns a client like c whose commands overtake the ordinary ones
// that are not yet written.
func (c Client) Urgent() Client {
	c.urgent = true
	return c
}

// ReadCoils fills dst with 1 to 2000 coils (function 1).
func (c Client) ReadCoils(ctx context.Context, address uint16, dst []bool) error {
	return c.call(ctx,
		func(b []byte) ([]byte, error) { return AppendReadCoils(b, address, len(dst)) },
		func(reply []byte) error { return ParseBits(reply, dst) })
}

// ReadDiscrete fills dst with 1 to 2000 discrete inputs (function 2).
func (c Client) ReadDiscrete(ctx context.Context, address uint16, dst []bool) error {
	return c.call(ctx,
		func(b []byte) ([]byte, error) { return AppendReadDiscrete(b, address, len(dst)) },
		func(reply []byte) error { return ParseBits(reply, dst) })
}

// ReadHolding fills dst with 1 to 125 holding registers (function 3).
func (c Client) ReadHolding(ctx context.Context, address uint16, dst []uint16) error {
	return c.call(ctx,
		func(b []byte) ([]byte, error) { return AppendReadHolding(b, address, len(dst)) },
		func(reply []byte) error { return ParseRegisters(reply, dst) })
}

// ReadInput fills dst with 1 to 125 input registers (function 4).
func (c Client) ReadInput(ctx context.Context, address uint16, dst []uint16) error {
	return c.call(ctx,
		func(b []byte) ([]byte, error) { return AppendReadInput(b, address, len(dst)) },
		func(reply []byte) error { return ParseRegisters(reply, dst) })
}

// WriteCoil writes one coil (function 5).
func (c Client) WriteCoil(ctx context.Context, address uint16, on bool) error {
	return c.call(ctx, func(b []byte) ([]byte, error) { return AppendWriteCoil(b, address, on), nil }, nil)
}

// WriteRegister writes one holding register (function 6).
func (c Client) WriteRegister(ctx context.Context, address, value uint16) error {
	return c.call(ctx, func(b []byte) ([]byte, error) { return AppendWriteRegister(b, address, value), nil }, nil)
}

// WriteCoils writes 1 to 1968 coils (function 15).
func (c Client) WriteCoils(ctx context.Context, address uint16, values []bool) error {
	return c.call(ctx, func(b []byte) ([]byte, error) { return AppendWriteCoils(b, address, values) }, nil)
}

// WriteRegisters writes 1 to 123 holding registers (function 16).
func (c Client) WriteRegisters(ctx context.Context, address uint16, values []uint16) error {
	return c.call(ctx, func(b []byte) ([]byte, error) { return AppendWriteRegisters(b, address, values) }, nil)
}

// MaskWrite has the device set a holding register to register&and | or&^and
// (function 22).
func (c Client) MaskWrite(ctx context.Context, address, and, or uint16) error {
	return c.call(ctx, func(b []byte) ([]byte, error) { return AppendMaskWrite(b, address, and, or), nil }, nil)
}

// ReadWrite writes 1 to 121 holding registers and then fills dst with 1 to 125,
// in one request (function 23).
func (c Client) ReadWrite(ctx context.Context, readAddress uint16, dst []uint16, writeAddress uint16, values []uint16) error {
	return c.call(ctx,
		func(b []byte) ([]byte, error) { return AppendReadWrite(b, readAddress, len(dst), writeAddress, values) },
		func(reply []byte) error { return ParseRegisters(reply, dst) })
}

// Raw sends any PDU and appends the reply PDU, function code included, to dst.
// After an error, an [Exception] too, it returns dst as it was.
func (c Client) Raw(ctx context.Context, pdu, dst []byte) ([]byte, error) {
	if err := checkPDU(pdu); err != nil {
		return dst, err
	}
	err := c.call(ctx,
		func(b []byte) ([]byte, error) { return append(b, pdu...), nil },
		func(reply []byte) error {
			dst = append(dst, reply...)
			return nil
		})
	return dst, err
}

// call builds a request and parses its reply, both in pooled memory. A write
// has nothing to parse.
func (c Client) call(ctx context.Context, build func([]byte) ([]byte, error), parse func([]byte) error) error {
	s := newScratch()
	defer s.free()
	request, err := build(s.request[:0])
	if err != nil {
		return err
	}
	reply, err := c.exchange(ctx, request, s.reply[:0])
	if err != nil || parse == nil {
		return err
	}
	return parse(reply)
}

// exchange returns a reply that fits the request and is no exception.
func (c Client) exchange(ctx context.Context, request, buffer []byte) ([]byte, error) {
	command := core.Command{Payload: request, Unit: c.unit, ReplyTimeout: c.replyTimeout, Urgent: c.urgent}
	reply, err := c.doer.Do(ctx, command, buffer)
	if err != nil || len(reply) == 0 && c.unit == broadcast {
		return nil, err
	}
	// The driver has verified it, but the Doer may be something else.
	if err := verify(request, reply); err != nil {
		return nil, err
	}
	return reply, ReplyError(reply)
}

// scratch is pooled because what is passed through an interface cannot stay on
// the stack.
type scratch struct{ request, reply [mbwire.MaxPDU]byte }

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func newScratch() *scratch { return scratches.Get().(*scratch) }

func (s *scratch) free() { scratches.Put(s) }
