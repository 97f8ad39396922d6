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

// Places in the head of a reply.
const (
	idMoreAt = 4
	idNextAt = 5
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
	if err := mbwire.CheckIDLevel(byte(level)); err != nil {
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
	for rest := reply[mbwire.DeviceIDHead:]; len(rest) > 0; {
		end := mbwire.ObjectHead + int(rest[1])
		visit(rest[0], rest[mbwire.ObjectHead:end:end])
		rest = rest[end:]
	}
	return reply[idNextAt], reply[idMoreAt] != 0, nil
}

func verifyDeviceID(reply []byte) error {
	if !mbwire.IsDeviceID(reply) {
		return errFunction
	}
	return lengthIs(reply, mbwire.Widths{}.ReplySize(reply))
}
