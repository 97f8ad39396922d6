//go:build linux

package poll

import (
	"math"
	"time"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

// costModel is what a device's reads cost.
type costModel struct {
	points.Cost // for plans

	// On a serial line, wire is the cost without the device's latency. That is taken as
	// the least seen, since whatever else delays a read only adds to it.
	wire    points.Cost
	latency time.Duration
}

func newCostModel(link *linux.Device, stated points.Cost) costModel {
	const assumedLatency = 5 * time.Millisecond
	protocol, medium := proto.Underlying(link.Protocol()), link.Medium()
	_, isTCP := protocol.(modbus.TCP)
	wire := points.SerialCost(9600, 10, 0) // the usual line behind a serial server
	switch {
	case stated != points.Cost{}:
		return costModel{Cost: stated}
	case medium.Baud > 0:
		wire = points.SerialCost(medium.Baud, int(math.Round(medium.CharTime.Seconds()*float64(medium.Baud))), 0)
	case isTCP:
		return costModel{Cost: points.NetworkCost(time.Millisecond)}
	}
	if _, isASCII := protocol.(modbus.ASCII); isASCII { // two characters for each byte
		wire = points.Cost{Request: wire.Request * 3 / 2, Register: 2 * wire.Register, Bit: 2 * wire.Bit}
	}
	c := costModel{Cost: wire, wire: wire, latency: -1}
	c.Request += assumedLatency
	return c
}

// observe records how long a good read took.
func (c *costModel) observe(r points.Range, took time.Duration) {
	if latency := max(took-c.wire.Of(r), 0); c.latency < 0 || latency < c.latency {
		c.latency = latency
	}
}

// adjust brings the cost into line with what was seen, if it is off by a tenth or more.
func (c *costModel) adjust() (changed bool) {
	seen := c.wire.Request + c.latency
	if c.wire.Request == 0 || c.latency < 0 || (seen-c.Request).Abs() < seen/10 {
		return false
	}
	c.Request = seen
	return true
}
