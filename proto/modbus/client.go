package modbus

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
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
// are: with [core.ErrDoubtful], a write may have been carried out. A read fills all
// of dst or, after an error, none of it.
//
// On a device with wide registers (see [TCP.RegisterSize]) slices still hold 16-bit
// words, which must fill whole registers, and the limits count those words.
type Client struct {
	doer         Doer
	replyTimeout time.Duration
	widths       mbwire.Widths
	unit         uint8
	urgent       bool
}

// NewClient returns a client for one unit of d, which must have been opened
// with [TCP], [RTU] or [ASCII]. It takes the size of registers from d's method
// Protocol, which an open device has.
func NewClient(d Doer, unit uint8) Client {
	c := Client{doer: d, unit: unit}
	if device, ok := d.(interface{ Protocol() proto.Protocol }); ok {
		if p, ok := proto.Underlying(device.Protocol()).(interface{ rules() rules }); ok {
			c.widths = p.rules().widths
		}
	}
	return c
}

// WithRegisterSize returns a client like c for registers of so many bytes. It is for
// a Doer that cannot name its protocol, whose RegisterSize must still be set.
func (c Client) WithRegisterSize(bytes int) Client {
	c.widths = mbwire.Widths{Size: bytes}
	return c
}

// RegisterSize returns how many bytes the register at an address has.
func (c Client) RegisterSize(address uint16) int { return c.widths.At(int(address)) }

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
	return c.readRegisters(ctx, mbwire.ReadHolding, address, dst)
}

// ReadInput fills dst with 1 to 125 input registers (function 4).
func (c Client) ReadInput(ctx context.Context, address uint16, dst []uint16) error {
	return c.readRegisters(ctx, mbwire.ReadInput, address, dst)
}

func (c Client) readRegisters(ctx context.Context, function byte, address uint16, dst []uint16) error {
	return c.call(ctx,
		func(b []byte) ([]byte, error) { return appendReadWords(b, c.widths, function, address, len(dst)) },
		func(reply []byte) error { return ParseRegisters(reply, dst) })
}

// WriteCoil writes one coil (function 5).
func (c Client) WriteCoil(ctx context.Context, address uint16, on bool) error {
	return c.call(ctx, func(b []byte) ([]byte, error) { return AppendWriteCoil(b, address, on), nil }, nil)
}

// WriteRegister writes one holding register (function 6).
func (c Client) WriteRegister(ctx context.Context, address, value uint16) error {
	return c.WriteWideRegister(ctx, address, []uint16{value})
}

// WriteWideRegister writes one holding register of any size (function 6).
func (c Client) WriteWideRegister(ctx context.Context, address uint16, words []uint16) error {
	if size := c.widths.At(int(address)); 2*len(words) != size {
		return invalid("register %d has %d bytes, not %d", address, size, 2*len(words))
	}
	return c.call(ctx, func(b []byte) ([]byte, error) { return AppendWriteWideRegister(b, address, words) }, nil)
}

// WriteCoils writes 1 to 1968 coils (function 15).
func (c Client) WriteCoils(ctx context.Context, address uint16, values []bool) error {
	return c.call(ctx, func(b []byte) ([]byte, error) { return AppendWriteCoils(b, address, values) }, nil)
}

// WriteRegisters writes 1 to 123 holding registers (function 16).
func (c Client) WriteRegisters(ctx context.Context, address uint16, values []uint16) error {
	return c.call(ctx, func(b []byte) ([]byte, error) { return appendWriteRegisters(b, c.widths, address, values) }, nil)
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
		func(b []byte) ([]byte, error) {
			return appendReadWrite(b, c.widths, readAddress, len(dst), writeAddress, values)
		},
		func(reply []byte) error { return ParseRegisters(reply, dst) })
}

// Raw sends any PDU and appends the reply PDU, function code included, to dst.
// After an error, an [Exception] too, it returns dst as it was.
func (c Client) Raw(ctx context.Context, pdu, dst []byte) ([]byte, error) {
	if err := checkRequest(c.widths, pdu); err != nil {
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
	if err := verify(c.widths, request, reply); err != nil {
		return nil, &core.Diagnosis{Err: err, Reply: bytes.Clone(reply), Expected: expected(c.widths, request, c.unit)}
	}
	return reply, ReplyError(reply)
}

// scratch is pooled because what is passed through an interface cannot stay on
// the stack.
type scratch struct{ request, reply [mbwire.MaxPDU]byte }

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func newScratch() *scratch { return scratches.Get().(*scratch) }

func (s *scratch) free() { scratches.Put(s) }
