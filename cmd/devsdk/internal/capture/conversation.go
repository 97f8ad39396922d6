package capture

import (
	"encoding/binary"
	"math"
	"slices"
)

const (
	headerSize  = 20 // of IPv4 and of TCP, without options
	protocolTCP = 6
	timeToLive  = 64
	pushAndAck  = 0x18
)

var big = binary.BigEndian

// conversation is a made-up TCP connection.
type conversation struct{ client, device end }

type end struct {
	ip   [4]byte
	port uint16
	sent uint32 // bytes so far
}

// packet returns the conversation's next segment (RFC 9293) in an IPv4 packet (RFC 791).
func (c *conversation) packet(k kind, payload []byte) []byte {
	from, to := &c.client, &c.device
	if k == fromDevice {
		from, to = to, from
	}
	addresses := slices.Concat(from.ip[:], to.ip[:])

	tcp := big.AppendUint16(nil, from.port)
	tcp = big.AppendUint16(tcp, to.port)
	tcp = big.AppendUint32(tcp, from.sent+1) // the sequence number, as after a SYN at 0
	tcp = big.AppendUint32(tcp, to.sent+1)   // the acknowledgement
	tcp = append(tcp, headerSize/4<<4, pushAndAck)
	tcp = big.AppendUint16(tcp, math.MaxUint16) // the window
	tcp = append(tcp, 0, 0, 0, 0)               // the checksum, and no urgent data
	tcp = append(tcp, payload...)
	pseudoHeader := slices.Concat(addresses, []byte{0, protocolTCP}, big.AppendUint16(nil, uint16(len(tcp))))
	big.PutUint16(tcp[16:], checksum(append(pseudoHeader, tcp...)))

	ip := []byte{4<<4 | headerSize/4, 0} // the version, and no class of service
	ip = big.AppendUint16(ip, uint16(headerSize+len(tcp)))
	ip = append(ip, 0, 0, 0, 0)                    // it is not a fragment
	ip = append(ip, timeToLive, protocolTCP, 0, 0) // the last two are the checksum
	ip = append(ip, addresses...)
	big.PutUint16(ip[10:], checksum(ip))

	from.sent += uint32(len(payload))
	return append(ip, tcp...)
}

// checksum is the Internet's (RFC 1071): the inverted sum of the 16-bit words, with
// each carry added back in.
func checksum(data []byte) uint16 {
	var sum uint32
	for word := range slices.Chunk(padded(data), 2) {
		sum += uint32(big.Uint16(word))
		sum = sum&0xFFFF + sum>>16
	}
	return ^uint16(sum)
}
