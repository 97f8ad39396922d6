package mbwire

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/setting"
)

// Widths says how wide a device's registers are. The zero value is the standard.
type Widths struct {
	Size int    // in bytes; 0 means 2
	From uint16 // registers below this address have 2 bytes whatever Size says
}

// At returns the size in bytes of the register at an address.
func (w Widths) At(address int) int {
	if w.Size == 0 || address < int(w.From) {
		return StandardWidth
	}
	return w.Size
}

// Check refuses widths that no device can have.
func (w Widths) Check() error {
	switch {
	case w.Size < 0 || w.Size > MaxWidth || w.Size%2 != 0:
		return fmt.Errorf("%w: a register size of %d bytes is not an even number from 2 to %d", core.ErrInvalid, w.Size, MaxWidth)
	case w.From != 0 && w.Size == 0:
		return setting.Blame(fmt.Errorf("%w: wide registers begin at address %d, but no register size is given", core.ErrInvalid, w.From), "WideFrom")
	}
	return nil
}

// RequestError is why a request breaks the rules. It matches [core.ErrInvalid].
type RequestError struct {
	Exception byte // with which a server answers the request
	reason    string
}

func (e *RequestError) Error() string { return core.ErrInvalid.Error() + ": " + e.reason }
func (e *RequestError) Unwrap() error { return core.ErrInvalid }

func refuse(exception byte, format string, args ...any) error {
	return &RequestError{exception, fmt.Sprintf(format, args...)}
}

// Limit is how many items one request may name.
type Limit struct {
	most  int // of the standard width
	bits  bool
	items string
}

// The limits of the functions that name a range.
var (
	BitsRead           = Limit{MaxReadBits, true, "bits read"}
	BitsWritten        = Limit{MaxWriteBits, true, "bits written"}
	RegistersRead      = Limit{MaxReadRegisters, false, "registers read"}
	RegistersWritten   = Limit{MaxWriteRegisters, false, "registers written"}
	RegistersExchanged = Limit{MaxReadWrite, false, "registers written by function 23"}
)

// bytes returns the size of a range's data.
func (l *Limit) bytes(w Widths, address, count int) int {
	if l.bits {
		return BitBytes(count)
	}
	return count * w.At(address)
}

// Check refuses a range that is empty, too long, or not all in one table and width.
func (l *Limit) Check(w Widths, address, count int) error {
	most, last := l.most, address+count-1
	if width := w.At(address); !l.bits && width != StandardWidth {
		most = most * StandardWidth / width
	}
	switch {
	case count < 1 || count > most:
		return refuse(IllegalValue, "%d %s: one request takes from 1 to %d", count, l.items, most)
	case last > MaxAddress:
		return refuse(IllegalAddress, "%d %s from address %d run past the last address, %d", count, l.items, address, MaxAddress)
	case !l.bits && w.At(address) != w.At(last):
		return refuse(IllegalAddress, "%d %s from address %d run into the wide registers, which begin at %d", count, l.items, address, w.From)
	}
	return nil
}

// RequestSize returns the least size of a request that begins as start does, which
// is not empty. The size is exact once start is that long, or else is [Unknown].
func (w Widths) RequestSize(start []byte) int {
	return w.size(FunctionOf(start).request, start)
}

// CheckRequest returns nil or a [*RequestError]. A request that passes can be indexed
// as its function describes.
func (w Widths) CheckRequest(pdu []byte) error {
	if len(pdu) < 1 || len(pdu) > MaxPDU {
		return refuse(IllegalValue, "a PDU of %d bytes is not from 1 to %d", len(pdu), MaxPDU)
	}
	if pdu[0] == 0 || pdu[0] >= ExceptionBit {
		return refuse(IllegalFunction, "function %d is not from 1 to 127", pdu[0])
	}
	f := FunctionOf(pdu)
	if f.Optional || f.request.head == 0 {
		return nil
	}
	if f.Write != nil {
		return w.checkWrite(f, pdu)
	}
	switch size := w.size(f.request, pdu); {
	case len(pdu) != size:
		return wrongSize(pdu, size)
	case f.Read != nil:
		return f.Read.Check(w, Word(pdu, 1), Word(pdu, 3))
	case f == &readDeviceID:
		return CheckIDLevel(pdu[2])
	}
	return nil
}

// checkWrite checks a request whose head ends in an address, a count of items and a
// count of bytes. As the specification asks, a bad value outranks a bad address.
func (w Widths) checkWrite(f *Function, pdu []byte) error {
	head := f.request.head
	if len(pdu) < head {
		return refuse(IllegalValue, "a PDU of %d bytes is too short for function %d, whose data follows byte %d", len(pdu), pdu[0], head)
	}
	address, count := Word(pdu, head-5), Word(pdu, head-3)
	writeErr := f.Write.Check(w, address, count)
	var readErr error
	if f.Read != nil {
		readErr = f.Read.Check(w, Word(pdu, 1), Word(pdu, 3))
	}
	switch size := f.Write.bytes(w, address, count); {
	case ExceptionFor(writeErr) == IllegalValue:
		return writeErr
	case ExceptionFor(readErr) == IllegalValue:
		return readErr
	case int(pdu[head-1]) != size:
		return refuse(IllegalValue, "%d %s need a byte count of %d, not %d", count, f.Write.items, size, pdu[head-1])
	case len(pdu) != head+size:
		return wrongSize(pdu, head+size)
	}
	return cmp.Or(writeErr, readErr)
}

// ExceptionFor returns the exception for a result of [Widths.CheckRequest], or 0.
func ExceptionFor(err error) byte {
	if e, ok := err.(*RequestError); ok { //nolint:errorlint // it is never wrapped
		return e.Exception
	}
	return 0
}

// CheckIDLevel checks the access code of function 43/14.
func CheckIDLevel(level byte) error {
	if level < 1 || level > OneObject {
		return refuse(IllegalValue, "identification level %d is not from 1 to %d", level, OneObject)
	}
	return nil
}

func wrongSize(pdu []byte, want int) error {
	return refuse(IllegalValue, "this request of function %d needs a PDU of %d bytes, not %d", pdu[0], want, len(pdu))
}

// RegisterRead returns the bytes of data that a valid read of standard registers asks
// for, and 0 for any other PDU. It is a short way for the commonest request, and agrees
// with [Widths.CheckRequest] and [Widths.ShapeOf].
func (w Widths) RegisterRead(pdu []byte) int {
	if len(pdu) != PairSize || pdu[0] != ReadHolding && pdu[0] != ReadInput || w.Size != 0 {
		return 0
	}
	startAndCount := binary.BigEndian.Uint32(pdu[1:])
	start, count := int(startAndCount>>16), int(uint16(startAndCount))
	if count > MaxReadRegisters || start+count > MaxAddress+1 {
		return 0
	}
	return StandardWidth * count
}
