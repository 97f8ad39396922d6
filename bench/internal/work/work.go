// Package work defines what every client asks for, and what it must get: ten holding
// registers of unit 1, from address 0.
package work

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"
)

// The sizes of the read, and of its reply on Modbus TCP.
const (
	Unit       = 1
	Registers  = 10
	HeaderSize = 7
	ReplySize  = HeaderSize + len(Reply)
)

// The PDUs. Each register holds its own address.
const (
	Request = "\x03\x00\x00\x00\x0a"
	Reply   = "\x03\x14\x00\x00\x00\x01\x00\x02\x00\x03\x00\x04\x00\x05\x00\x06\x00\x07\x00\x08\x00\x09"
)

// Timeout is every client's, and never passes.
const Timeout = 10 * time.Second

// Contents are the registers in Reply.
var Contents = []uint16{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}

// ErrWrongReply ends a run.
var ErrWrongReply = errors.New("a reply has the wrong contents")

// AppendFrame appends a PDU in its Modbus TCP frame.
func AppendFrame[PDU string | []byte](dst []byte, id uint16, pdu PDU) []byte {
	dst = binary.BigEndian.AppendUint16(dst, id)
	return append(append(dst, 0, 0, 0, byte(1+len(pdu)), Unit), pdu...)
}

// CheckFrame checks every byte of a reply on Modbus TCP.
func CheckFrame(frame []byte, id uint16) error {
	var want [ReplySize]byte
	if string(frame) != string(AppendFrame(want[:0], id, Reply)) {
		return ErrWrongReply
	}
	return nil
}

// CheckRegisters checks the results of a library's read.
func CheckRegisters(registers []uint16, err error) error {
	if err == nil && !slices.Equal(registers, Contents) {
		return ErrWrongReply
	}
	return err
}
