package server

import (
	"context"
	"fmt"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Identity is a unit's basic identification. Each text may have up to 244 bytes.
type Identity struct{ Vendor, Product, Revision string }

// ServeModbus answers function 43/14, unless the identity is the zero value. Anything
// else is [modbus.IllegalFunction].
func (id Identity) ServeModbus(_ context.Context, dst []byte, r *Request) ([]byte, error) {
	if !mbwire.IsDeviceID(r.PDU) || id == (Identity{}) {
		return nil, modbus.IllegalFunction
	}
	if e := check(standard, r.PDU); e != 0 {
		return nil, e
	}
	objects := []string{id.Vendor, id.Product, id.Revision}
	access, first := r.PDU[2], int(r.PDU[3])
	switch {
	case access == mbwire.OneObject && first >= len(objects):
		return nil, modbus.IllegalDataAddress
	case access == mbwire.OneObject:
		objects = objects[:first+1]
	case first >= len(objects):
		first = 0 // a stream from an unknown object starts over
	}
	return appendObjects(dst, access, objects, first)
}

// appendObjects appends a reply with as many objects as fit, from the first on.
func appendObjects(dst []byte, access byte, objects []string, first int) ([]byte, error) {
	const conformity = 0x81 // basic objects, as a stream or one by one
	end := first
	for size := mbwire.DeviceIDHead; end < len(objects); end++ {
		size += mbwire.ObjectHead + len(objects[end])
		if size > mbwire.MaxPDU {
			break
		}
	}
	if end == first {
		return nil, fmt.Errorf("identification object %d, of %d bytes, does not fit in a reply", first, len(objects[first]))
	}
	var more, next byte
	if end < len(objects) {
		more, next = 0xFF, byte(end)
	}
	dst = append(dst, mbwire.Encapsulated, mbwire.DeviceID, access, conformity, more, next, byte(end-first))
	for i := first; i < end; i++ {
		dst = append(append(dst, byte(i), byte(len(objects[i]))), objects[i]...)
	}
	return dst, nil
}
