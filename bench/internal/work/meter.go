package work

import (
	"encoding/binary"
	"math"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Meter is what the ten registers mean when they are polled: two float32 values, then
// a uint32 and four uint16 values that count tenths. Each value is a tenth more than
// the one before it, and all change with each reply.
type Meter [7]float64

// MeterMap describes a Meter to the poller.
func MeterMap() (*points.Map, error) {
	at := func(offset uint16) modbus.Address { return modbus.Address{Table: modbus.Holding, Offset: offset} }
	tenth := points.FloatValue(0.1)
	return points.NewMap([]points.Point{
		{Name: "voltage", Address: at(0), Type: points.Float32},
		{Name: "current", Address: at(2), Type: points.Float32},
		{Name: "energy", Address: at(4), Type: points.Uint32, Multiplier: tenth},
		{Name: "power", Address: at(6), Multiplier: tenth},
		{Name: "reactive power", Address: at(7), Multiplier: tenth},
		{Name: "frequency", Address: at(8), Multiplier: tenth},
		{Name: "temperature", Address: at(9), Multiplier: tenth},
	})
}

// AppendMeterReply appends the PDU of a meter's nth reply.
func AppendMeterReply(dst []byte, n int) []byte {
	tenths := uint16(2000 + n%1000)
	dst = append(dst, Reply[:2]...)
	dst = binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(tenths)/10))
	dst = binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(tenths+1)/10))
	dst = binary.BigEndian.AppendUint32(dst, uint32(tenths+2))
	for i := range uint16(4) {
		dst = binary.BigEndian.AppendUint16(dst, tenths+3+i)
	}
	return dst
}

// DecodeMeter is the decoding that a program without a map would have.
func DecodeMeter(r []uint16) Meter {
	pair := func(i int) uint32 { return uint32(r[i])<<16 | uint32(r[i+1]) }
	return Meter{
		float64(math.Float32frombits(pair(0))), float64(math.Float32frombits(pair(2))), float64(pair(4)) / 10,
		float64(r[6]) / 10, float64(r[7]) / 10, float64(r[8]) / 10, float64(r[9]) / 10,
	}
}

// Check checks that the values fit together, and that the first differs from that of
// the device's previous reply.
func (m *Meter) Check(previous float64) error {
	for i, v := range m {
		if fits := math.Abs(v-m[0]-float64(i)/10) < 0.01; !fits {
			return ErrWrongReply
		}
	}
	if m[0] == previous {
		return ErrWrongReply
	}
	return nil
}
