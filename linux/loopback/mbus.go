//go:build linux

package loopback

import (
	"bytes"
	"math/rand/v2"
	"sync"

	"github.com/devsdk/devsdk/internal/mbuswire"
	"github.com/devsdk/devsdk/linux/internal/meters"
	"github.com/devsdk/devsdk/proto/mbus"
)

// Meter is an M-Bus meter. Meters that answer one request together collide as on a real bus,
// where a 0 bit wins.
type Meter struct {
	Unit uint8 // its primary address
	mbus.Identity

	// Readout returns the records of each telegram, which are what follows its header. All but
	// the last should end in the byte 1F, which says that more follow. After the last the meter
	// starts again. It is silent for a telegram of over 240 bytes, or if there is none.
	//
	// It is called as each first telegram is sent, and must not call [Device.SetMeters].
	Readout func() [][]byte
}

// SetMeters replaces the meters of an M-Bus device, which begins with a [NewMeter] for each of
// [Options.Units]. None is selected then, and each is at its first telegram.
func (d *Device) SetMeters(all ...Meter) error {
	bus := make(meters.Bus, len(all))
	for i, m := range all {
		if m.Unit > mbus.MaxUnit || m.Readout == nil {
			return invalid("the meter at unit %d needs a unit from 0 to %d, and a Readout", m.Unit, mbus.MaxUnit)
		}
		address := mbuswire.NewSecondary(uint32(m.ID), uint16(m.Manufacturer), m.Version, uint8(m.Medium))
		bus[i] = &meters.Meter{Unit: m.Unit, Address: address, Readout: m.Readout}
	}
	d.meters.mu.Lock()
	defer d.meters.mu.Unlock()
	d.meters.bus = bus
	return nil
}

// meterBus is a device's meters, which all its connections share.
type meterBus struct {
	mu  sync.Mutex
	bus meters.Bus
}

func (b *meterBus) answer(fields []byte) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.bus.Answer(fields)
}

var mbusDialect = dialect{
	open:        func(c *conn) session { return &mbusSession{meters: &c.device.meters} },
	prepare:     installMeters,
	unsolicited: func([]byte) ([]byte, error) { return nil, invalid("M-Bus has no unsolicited input") },
	inOrder:     true,
}

func installMeters(d *Device, units []uint8) error {
	if len(units) == 0 {
		units = []uint8{1, 2, 3}
	}
	var all []Meter
	var taken [256]bool
	for _, unit := range units {
		if !taken[unit] {
			all, taken[unit] = append(all, NewMeter(unit)), true
		}
	}
	return d.SetMeters(all...)
}

// mbusSession speaks M-Bus.
type mbusSession struct {
	plainSession
	meters  *meterBus
	fields  []byte // of the request
	payload []byte

	// anyAddress says that a request has been made whose reply may have any A field.
	anyAddress bool
}

func (s *mbusSession) next(in []byte, r *Request) (int, bool) {
	n, fields := meters.Next(in)
	if fields == nil {
		return n, false
	}
	s.fields = fields
	s.payload = append(append(s.payload[:0], fields[0]), fields[2:]...)
	r.Unit, r.Payload = fields[1], s.payload
	s.anyAddress = s.anyAddress || r.Unit > mbus.MaxUnit
	return n, true
}

func (s *mbusSession) answer(dst []byte, _ *Request) []byte {
	return append(dst, s.meters.answer(s.fields)...)
}

func (s *mbusSession) wrap(dst, reply []byte) []byte {
	switch {
	case s.fields[1] == mbuswire.Broadcast || len(reply) == 0 || len(reply) > mbuswire.MaxFields:
		return dst
	case len(reply) == 1:
		return append(dst, reply...)
	}
	return mbuswire.Append(dst, reply[0], reply[1], reply[2:])
}

// stale sends a telegram with other values, from an address that no meter can have.
func (s *mbusSession) stale(dst, reply []byte, _ *rand.Rand) []byte {
	const data = mbuswire.HeadSize + 2
	if s.anyAddress || len(reply) <= data+2 {
		return dst
	}
	poison := bytes.Clone(reply[data : len(reply)-2])
	invert(poison[1:])
	return mbuswire.Append(dst, mbuswire.Response, mbus.MaxUnit+1, poison)
}

func (*mbusSession) corrupt(reply []byte, dice *rand.Rand) { flipBit(reply, dice) }
