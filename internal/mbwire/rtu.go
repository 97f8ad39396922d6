package mbwire

import "encoding/binary"

// Sizes of an RTU frame, whose PDU is frame[1:len(frame)-2].
const (
	RTUOverhead = 3 // the unit before the PDU and the CRC after it
	MinRTU      = RTUOverhead + 1
	MaxRTU      = RTUOverhead + MaxPDU
)

var crcTable = func() (table [256]uint16) {
	const reflectedPolynomial = 0xA001
	for i := range table {
		crc := uint16(i)
		for range 8 {
			crc = crc>>1 ^ crc&1*reflectedPolynomial
		}
		table[i] = crc
	}
	return table
}()

// CRC returns the CRC-16/MODBUS of b. It is sent low byte first.
func CRC(b []byte) uint16 { return UpdateCRC(0xFFFF, b) }

// UpdateCRC returns the CRC of what gave crc, followed by b. The CRC of a whole
// frame, its own CRC included, is zero.
func UpdateCRC(crc uint16, b []byte) uint16 {
	for _, c := range b {
		crc = crc>>8 ^ crcTable[byte(crc)^c]
	}
	return crc
}

// AppendRTU appends an RTU frame.
func AppendRTU(dst []byte, unit uint8, pdu []byte) []byte {
	start := len(dst)
	dst = append(append(dst, unit), pdu...)
	return binary.LittleEndian.AppendUint16(dst, CRC(dst[start:]))
}

// ValidRTU reports whether frame has a possible size and a good CRC.
func ValidRTU(frame []byte) bool {
	return len(frame) >= MinRTU && len(frame) <= MaxRTU && CRC(frame) == 0
}
