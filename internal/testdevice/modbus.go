//go:build linux

package testdevice

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/modbus/server"
)

// TableSize is how many addresses each Modbus table has. Any other gets exception 2.
const TableSize = 4096

// registers is a Modbus device, whatever its framing.
type registers struct {
	options *Options
	store   server.Store
}

func newRegisters(t testing.TB, o *Options) *registers {
	r := &registers{options: o}
	addresses := make([]uint16, TableSize)
	for i := range addresses {
		addresses[i] = uint16(i)
	}
	for _, table := range []modbus.Table{modbus.Coil, modbus.Discrete, modbus.Input, modbus.Holding} {
		start := modbus.Address{Table: table}
		require.NoError(t, r.store.Define(start, TableSize))
		if !table.HasBits() {
			require.NoError(t, r.store.Set(start, addresses...))
		}
	}
	return r
}

func (r *registers) answer(pdu []byte, refusal modbus.Exception) []byte {
	o := r.options
	switch known := o.Knows == nil || o.Knows(pdu); {
	case refusal != 0:
		return exception(pdu, refusal)
	case !known && o.Refusal != 0:
		return exception(pdu, o.Refusal)
	case !known:
		return nil
	}
	if o.FixedCount > 0 && (pdu[0] == mbwire.ReadHolding || pdu[0] == mbwire.ReadInput) {
		pdu = binary.BigEndian.AppendUint16(slices.Clone(pdu[:3]), o.FixedCount)
	}
	reply, err := r.store.ServeModbus(context.Background(), nil, &server.Request{PDU: pdu})
	if code, refused := errors.AsType[modbus.Exception](err); refused {
		return exception(pdu, code)
	}
	return reply
}

func exception(request []byte, code modbus.Exception) []byte {
	return []byte{request[0] | mbwire.ExceptionBit, byte(code)}
}

// ReadsOneHolding reports whether a request reads a single holding register. As
// [Options.Knows], it leaves the device no fence to understand.
func ReadsOneHolding(request []byte) bool {
	return request[0] == mbwire.ReadHolding && mbwire.Word(request, 3) == 1
}

// Writes reports whether a request is anything but a plain read.
func Writes(request []byte) bool { return !mbwire.IsPlainRead(request) }

type rtu struct{ *registers }

func (rtu) next(in []byte) (int, request) {
	n, found := mbwire.Widths{}.NextRTURequest(in, false)
	if !found {
		return n, request{}
	}
	return n, request{unit: in[0], payload: in[1 : n-2]}
}

func (rtu) frame(to request, pdu []byte) []byte { return mbwire.AppendRTU(nil, to.unit, pdu) }

type mbap struct{ *registers }

func (mbap) next(in []byte) (int, request) {
	if len(in) < mbwire.MBAPSize {
		return 0, request{}
	}
	header, err := mbwire.ParseMBAP(in)
	switch {
	case err != nil:
		return len(in), request{}
	case len(in) < header.Size:
		return 0, request{}
	}
	return header.Size, request{header.ID, header.Unit, in[mbwire.MBAPSize:header.Size]}
}

func (mbap) frame(to request, pdu []byte) []byte {
	return mbwire.AppendMBAP(nil, to.id, to.unit, pdu)
}
