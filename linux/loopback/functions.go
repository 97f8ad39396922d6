//go:build linux

package loopback

import (
	"context"
	"errors"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/modbus/server"
)

var identity = server.Identity{Vendor: "devsdk", Product: "loopback", Revision: "1.0"}

// executor runs one connection's Modbus requests by the rules of package server. The
// built-in registers have 16 bits, and only a handler can play wider ones.
type executor struct {
	request server.Request
	reply   [mbwire.MaxPDU]byte
}

// execute has a unit act on a request PDU. The reply is valid until the next call.
func (x *executor) execute(u *unit, pdu []byte) []byte {
	x.request.PDU = pdu
	reply, err := u.answer(x.reply[:0], &x.request)
	if e, refused := errors.AsType[modbus.Exception](err); refused {
		return append(x.reply[:0], pdu[0]|mbwire.ExceptionBit, byte(e))
	}
	return reply
}

// answer fails only with an exception.
func (u *unit) answer(dst []byte, r *server.Request) ([]byte, error) {
	if mbwire.IsDeviceID(r.PDU) {
		return identity.ServeModbus(context.Background(), dst, r)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return server.Answer(dst, r, u)
}

// Read implements [server.Tables].
func (u *unit) Read(from modbus.Address, dst []uint16) error {
	registers, bits := &u.holding, &u.coils
	if !from.Table.Writable() {
		registers, bits = &u.input, &u.discrete
	}
	for i := range dst {
		if address := int(from.Offset) + i; !from.Table.HasBits() {
			dst[i] = registers.get(address)
		} else if bits.get(address) {
			dst[i] = 1
		}
	}
	return nil
}

// Write implements [server.Tables].
func (u *unit) Write(to modbus.Address, values []uint16) error {
	for i, v := range values {
		if address := int(to.Offset) + i; to.Table.HasBits() {
			u.coils.set(address, v != 0)
		} else {
			u.holding.set(address, v)
		}
	}
	return nil
}
