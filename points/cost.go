package points

import (
	"time"

	"github.com/devsdk/devsdk/proto/modbus"
)

// Cost is how long reads take on a link. Only the proportions matter to a plan.
type Cost struct {
	Request  time.Duration // for any read, whatever its length
	Register time.Duration // for each register
	Bit      time.Duration // for each coil or discrete input
}

// SerialCost returns the cost of Modbus RTU at a baud rate above 0. A character has 10
// bits as 8N1, and 11 with parity or a second stop bit. Latency is how long the device
// takes to begin its reply.
func SerialCost(baud, bitsPerChar int, latency time.Duration) Cost {
	const (
		framing  = 8 + 5 // the bytes of a request, and of a reply without its data
		fastBaud = 19200 // above it, the specification fixes the gap between frames
		fastGap  = 1750 * time.Microsecond
	)
	char := time.Duration(bitsPerChar) * time.Second / time.Duration(baud)
	gap := char * 7 / 2
	if baud > fastBaud {
		gap = fastGap
	}
	return Cost{Request: framing*char + 2*gap + latency, Register: 2 * char, Bit: char / 8}
}

// NetworkCost returns the cost on a network, where a read takes about one round trip
// whatever its length. A plan then has the fewest reads, and of those the shortest.
func NetworkCost(roundTrip time.Duration) Cost {
	return Cost{Request: roundTrip, Register: 16 * time.Nanosecond, Bit: time.Nanosecond}
}

// Of returns the time that one read takes.
func (c Cost) Of(r Range) time.Duration {
	return c.Request + time.Duration(r.Count)*c.each(r.Start.Table)
}

func (c Cost) each(t modbus.Table) time.Duration {
	if t.HasBits() {
		return c.Bit
	}
	return c.Register
}
