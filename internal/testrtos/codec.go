package testrtos

// #include <stdlib.h>
// #include "link.h"
//
// static bool check(const devsdk_protocol_t *p, devsdk_command_t *c) { return p->check(c); }
import "C"

import (
	"unsafe"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/framewire"
)

// Frame is a frame of the frame protocol.
type Frame struct {
	Flags   byte
	Ticket  core.Ticket
	Payload []byte
}

// EncodeFrame returns the bytes of f.
func EncodeFrame(f Frame) []byte {
	payload, out := C.CBytes(f.Payload), make([]byte, framewire.MaxSize)
	defer C.free(payload)
	frame := C.devsdk_frame_t{ticket: *toTicket(f.Ticket), payload: (*C.uint8_t)(payload), size: C.size_t(len(f.Payload)), flags: C.uint8_t(f.Flags)}
	return out[:C.devsdk_frame_encode(toBytes(out), C.size_t(len(out)), &frame)]
}

// DecodeFrame returns the size of what begins the input, and the frame if it is one.
func DecodeFrame(in []byte, paused bool) (int, *Frame) {
	bytes := C.CBytes(in)
	defer C.free(bytes)
	var f C.devsdk_frame_t
	n := int(C.devsdk_frame_decode((*C.uint8_t)(bytes), C.size_t(len(in)), framewire.MaxSize, C.bool(paused), &f))
	if f.payload == nil {
		return n, nil
	}
	return n, &Frame{byte(f.flags), fromTicket(f.ticket), fromBytes(f.payload, f.size)}
}

// CheckRTU reports whether a command can be sent over Modbus RTU, and has a reply.
func CheckRTU(c *core.Command) (valid, reply bool) {
	command := toCommand(c)
	defer C.free(unsafe.Pointer(command.payload))
	valid = bool(C.check(&C.devsdk_modbus_rtu, &command))
	return valid, valid && !bool(command.no_reply)
}

// EncodeRTU returns the frame of a valid request.
func EncodeRTU(unit uint8, pdu []byte) []byte {
	out := make([]byte, C.MODBUS_MAX_RTU)
	return out[:C.devsdk_rtu_encode(toBytes(out), C.uint8_t(unit), toBytes(pdu), C.size_t(len(pdu)))]
}

// Fits reports whether a PDU, which is not empty, can answer a valid request.
func Fits(request, reply []byte) bool {
	return bool(C.devsdk_modbus_fits(shapeOf(request), toBytes(reply), C.size_t(len(reply))))
}

// RTUDecoder finds Modbus RTU frames.
type RTUDecoder struct{ state C.devsdk_rtu_decoder_t }

// Decode returns the size of what begins the input, and whether that is a reply. The
// request is the one that unit in[0] owes a reply to, or nil.
func (d *RTUDecoder) Decode(in, request []byte, paused bool) (n int, isReply bool) {
	var reply C.bool
	n = int(C.devsdk_rtu_decode(&d.state, toBytes(in), C.size_t(len(in)), shapeOf(request), C.bool(paused), &reply))
	return n, bool(reply)
}

func shapeOf(request []byte) *C.devsdk_shape_t {
	if request == nil {
		return nil
	}
	var shape C.devsdk_shape_t
	C.devsdk_modbus_shape(toBytes(request), C.size_t(len(request)), &shape)
	return &shape
}
