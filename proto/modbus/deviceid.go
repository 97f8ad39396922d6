package modbus

import (
	"context"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
)

// IDLevel is how much of a device's identification to read.
type IDLevel uint8

// Each of the first three levels includes those before it.
const (
	BasicID    IDLevel = iota + 1 // objects 0 to 2: vendor, product code, revision
	RegularID                     // to 127: vendor's URL, product, model, application
	ExtendedID                    // to 255: the maker's own
	SingleID                      // only the object asked for
)

func (l IDLevel) check() error {
	if l < BasicID || l > SingleID {
		return invalid("identification level %d is not from %d to %d", l, BasicID, SingleID)
	}
	return nil
}

// A reply is a head, then objects, each an id, a length and a value.
const (
	idMoreAt   = 4
	idNextAt   = 5
	idCountAt  = 6
	idHead     = 7
	objectHead = 2
)

var errNoProgress = fmt.Errorf("%w: it promises more identification, but names no later object", core.ErrBadReply)

// ReadDeviceID reads the device's identification (function 43/14) from object
// first on, and calls visit for each object. The value is valid only during
// that call. It makes as many requests as the device needs, at most 256; if a
// later one fails, visit has seen the objects before it.
func (c Client) ReadDeviceID(ctx context.Context, level IDLevel, first uint8, visit func(object uint8, value []byte)) error {
	s := newScratch()
	defer s.free()
	for {
		request, err := AppendReadDeviceID(s.request[:0], level, first)
		if err != nil {
			return err
		}
		reply, err := c.exchange(ctx, request, s.reply[:0])
		if err != nil {
			return err
		}
		next, more, err := ParseDeviceID(reply, visit)
		if err != nil || !more || level == SingleID {
			return err
		}
		if next <= first {
			return errNoProgress
		}
		first = next
	}
}

// AppendReadDeviceID appends a request for the device's identification from
// object first on (function 43/14).
func AppendReadDeviceID(dst []byte, level IDLevel, first uint8) ([]byte, error) {
	if err := level.check(); err != nil {
		return dst, err
	}
	return append(dst, mbwire.Encapsulated, mbwire.DeviceID, byte(level), first), nil
}

// ParseDeviceID calls visit for each object in a reply to function 43/14, with
// a slice of the reply. If more is set, the rest must be asked for from object
// next on. An exception reply gives its [Exception].
func ParseDeviceID(reply []byte, visit func(object uint8, value []byte)) (next uint8, more bool, err error) {
	if err := ReplyError(reply); err != nil {
		return 0, false, err
	}
	if err := verifyDeviceID(reply); err != nil {
		return 0, false, err
	}
	for rest := reply[idHead:]; len(rest) > 0; {
		end := objectHead + int(rest[1])
		visit(rest[0], rest[objectHead:end:end])
		rest = rest[end:]
	}
	return reply[idNextAt], reply[idMoreAt] != 0, nil
}

func isDeviceID(pdu []byte) bool {
	return len(pdu) >= 2 && pdu[0] == mbwire.Encapsulated && pdu[1] == mbwire.DeviceID
}

func verifyDeviceID(reply []byte) error {
	if !isDeviceID(reply) {
		return errFunction
	}
	return lengthIs(reply, deviceIDReplySize(reply))
}

// deviceIDReplySize walks the objects, and returns the least size of a reply
// that begins as start does, or misfit.
func deviceIDReplySize(start []byte) int {
	if len(start) >= 2 && !isDeviceID(start) {
		return misfit
	}
	if len(start) < idHead {
		return idHead
	}
	size := idHead
	for range start[idCountAt] {
		if size += objectHead; size <= len(start) {
			size += int(start[size-1])
		}
		if size > mbwire.MaxPDU {
			return misfit
		}
	}
	return size
}
