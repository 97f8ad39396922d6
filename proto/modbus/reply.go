package modbus

import (
	"encoding/binary"

	"github.com/devsdk/devsdk/internal/mbwire"
)

// ParseRegisters fills dst from a reply to function 3, 4 or 23 that asked for
// len(dst) registers, or for wide registers that hold len(dst) 16-bit words in all.
// An exception reply gives its [Exception], and any other an error that wraps
// core.ErrBadReply; dst is then untouched.
func ParseRegisters(reply []byte, dst []uint16) error {
	data, err := readData(reply, 2*len(dst))
	if err != nil {
		return err
	}
	if f := reply[0]; f != mbwire.ReadHolding && f != mbwire.ReadInput && f != mbwire.ReadWrite {
		return errFunction
	}
	for ; len(dst) >= 4 && len(data) >= 8; dst, data = dst[4:], data[8:] { // which needs no bounds checks
		four := binary.BigEndian.Uint64(data)
		dst[0], dst[1], dst[2], dst[3] = uint16(four>>48), uint16(four>>32), uint16(four>>16), uint16(four)
	}
	for i := range dst {
		dst[i] = binary.BigEndian.Uint16(data[2*i:])
	}
	return nil
}

// ParseBits fills dst from a reply to function 1 or 2 that asked for len(dst)
// bits. Its errors are those of [ParseRegisters].
func ParseBits(reply []byte, dst []bool) error {
	data, err := readData(reply, mbwire.BitBytes(len(dst)))
	if err != nil {
		return err
	}
	if f := reply[0]; f != mbwire.ReadCoils && f != mbwire.ReadDiscrete {
		return errFunction
	}
	for i := range dst {
		dst[i] = data[i/8]>>(i%8)&1 != 0
	}
	return nil
}

// readData returns what follows a reply's byte count, which must be size.
func readData(reply []byte, size int) ([]byte, error) {
	if err := ReplyError(reply); err != nil {
		return nil, err
	}
	if len(reply) != mbwire.ReadHead+size || int(reply[1]) != size {
		return nil, errLength
	}
	return reply[mbwire.ReadHead:], nil
}
