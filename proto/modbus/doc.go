// Package modbus is a Modbus client for TCP, RTU and ASCII.
//
// [TCP], [RTU] and [ASCII] are protocols to open a device with. For all three a
// command's payload is a PDU, which is a function code and its data, and so is
// the payload of its reply.
//
// A [Client] makes typed calls that block. Callers of Submit build a PDU with
// the Append functions and read the reply with the Parse functions and
// [ReplyError]. [Value] and [Text] turn registers into what they stand for.
//
// Addresses are those on the wire, counted from 0: a manual's 40101 is holding
// register 100.
package modbus
