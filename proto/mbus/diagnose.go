package mbus

import (
	"bytes"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbuswire"
	"github.com/devsdk/devsdk/proto"
)

const usualBaud = 2400

// Diagnose implements [proto.Diagnoser].
func (Protocol) Diagnose(f *proto.Failure, d *core.Diagnosis) {
	onSerialPort := f.Medium.Baud != 0
	garbled := len(d.Seen) > 0 && len(d.Reply) == 0 && !isFrame(d.Seen)
	switch {
	case !f.Answered && onSerialPort && !f.Medium.Parity:
		d.Hint = "M-Bus has even parity, and usually 2400 baud: add ?baud=2400&parity=even to the port's address"
	case !f.Answered && onSerialPort && f.Medium.Baud != usualBaud:
		d.Hint = "most meters talk at 2400 baud: try baud=2400 in the port's address, and check the meter's address"
	case garbled && f.Request != nil && asksForData(f.Request.Payload):
		d.Hint = "check that two meters do not share this address, and then the wiring"
	}
}

// isFrame reports whether seen begins with a sound frame, so that it was no collision.
func isFrame(seen []byte) bool {
	size := mbuswire.Size(seen)
	if size == 0 || size > len(seen) {
		return bytes.Equal(seen, []byte{mbuswire.Ack})
	}
	return mbuswire.Fields(seen[:size]) != nil
}
