// Package meters is the meters' side of wired M-Bus, for the loopback device and the
// simulator. It has no I/O, no clock and no lock.
package meters

import (
	"slices"

	"github.com/devsdk/devsdk/internal/mbuswire"
)

// MaxRecords is the room for records in a telegram, after its C, A and CI fields and its header.
const MaxRecords = mbuswire.MaxFields - 3 - 12

// Meter is one meter.
type Meter struct {
	Unit    uint8
	Address mbuswire.Secondary

	// Readout returns the records of each telegram. It is called as the first is sent.
	Readout func() [][]byte

	selected bool
	access   uint8

	// A meter counts frames separately for its primary and its secondary address.
	direct, bySelection progress
}

// progress is how far a readout has got.
type progress struct {
	fcb    bool     // of the latest request that counted
	latest []byte   // the frame to repeat, or nil
	left   [][]byte // the records of the telegrams to come
}

// Bus is the meters on one pair of wires.
type Bus []*Meter

// Answer has the meters act on a master's frame, given as its fields, and returns what the
// master receives. Meters that answer together collide, and a 0 bit wins.
func (b Bus) Answer(fields []byte) (wire []byte) {
	for _, m := range b {
		reply := m.Answer(fields)
		both := min(len(wire), len(reply))
		for i := range both {
			wire[i] &= reply[i]
		}
		wire = append(wire, reply[both:]...)
	}
	return wire
}

// Answer acts on a master's frame, and returns the reply, which must not be changed, or nil.
func (m *Meter) Answer(fields []byte) []byte {
	control, address := fields[0], fields[1]
	selection, selects := mbuswire.SelectionIn(control, fields[2:])
	if selects && address == mbuswire.Selected {
		m.selected, m.bySelection = selection.Matches(m.Address), progress{}
	}
	p := &m.direct
	switch {
	case address == mbuswire.Selected && m.selected:
		p = &m.bySelection
	case address != m.Unit && address < mbuswire.Everyone:
		return nil
	}

	reply := []byte{mbuswire.Ack}
	switch mbuswire.Function(control) {
	case mbuswire.Reset:
		*p = progress{}
		m.selected = m.selected && address != mbuswire.Selected
	case mbuswire.RequestData:
		reply = m.telegram(p, control)
	case mbuswire.Send, mbuswire.RequestAlarm:
	default:
		return nil
	}
	if address == mbuswire.Broadcast {
		return nil
	}
	return reply
}

// telegram returns the next telegram if the frame count bit has changed, and otherwise the
// latest again. A request that does not count gets the first.
func (m *Meter) telegram(p *progress, control byte) []byte {
	fcb := control&mbuswire.FCB != 0
	if control&mbuswire.FCV == 0 {
		p = &progress{}
	}
	if p.latest != nil && fcb == p.fcb {
		return p.latest
	}
	if len(p.left) == 0 {
		p.left = m.Readout()
	}
	if len(p.left) == 0 || len(p.left[0]) > MaxRecords {
		p.left = nil
		return nil
	}
	m.access++
	const status, signature = 0, 0
	data := slices.Concat([]byte{mbuswire.CIVariable}, m.Address[:], []byte{m.access, status, signature, signature}, p.left[0])
	p.fcb, p.latest, p.left = fcb, mbuswire.Append(nil, mbuswire.Response, m.Unit, data), p.left[1:]
	return p.latest
}

// Next looks for a master's frame at in[0]. It returns the bytes used, or 0 if more must
// come, and the frame's fields, or nil for anything else.
func Next(in []byte) (n int, fields []byte) {
	size := mbuswire.Size(in)
	switch {
	case size == 0:
		return 1, nil
	case size > len(in):
		return 0, nil
	}
	fields = mbuswire.Fields(in[:size])
	switch {
	case fields == nil:
		return 1, nil
	case fields[0]&mbuswire.FromMaster == 0:
		return size, nil
	}
	return size, fields
}
