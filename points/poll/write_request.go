//go:build linux

package poll

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

// writeRequest is the points that one Modbus request writes. It does no I/O.
type writeRequest struct {
	m      *points.Map
	parts  []*part
	covers points.Range

	groups []points.Block // those that it must write whole, as they were just read
}

// part is one point of a request.
type part struct {
	pointWrite
	span    points.Block // from the latest read, before the write or after it
	encoded points.Write // which is empty while the scale factor is not known
}

// requests returns the request for Set, which is nil if that is empty, and one for each unlock.
func (c *Change) requests(m *points.Map) (set *writeRequest, unlocks []*writeRequest, err error) {
	if len(c.Set) > 0 {
		set, err = newWriteRequest(m, c.Set, false)
		if err != nil {
			return nil, nil, err
		}
	}
	for _, a := range c.Unlock {
		unlock, err := newWriteRequest(m, []Assignment{a}, true)
		if err != nil {
			return nil, nil, unlockError(a.Point, err)
		}
		unlocks = append(unlocks, unlock)
	}
	return set, unlocks, nil
}

// newWriteRequest makes the checks that need nothing from the device.
func newWriteRequest(m *points.Map, all []Assignment, secret bool) (*writeRequest, error) {
	r := &writeRequest{m: m}
	var ranges []points.Range
	for _, a := range all {
		p := &part{}
		err := p.choose(m, a, secret)
		if err == nil {
			err = p.checkKeepable()
		}
		if err == nil && p.point.ScaleFactor == "" {
			p.encoded, err = p.encode(m, points.Block{})
		}
		if err != nil {
			return nil, aboutOneOf(len(all), a.Point, err)
		}
		r.parts = append(r.parts, p)
		ranges = append(ranges, p.covers())
	}
	var adjacent bool
	r.covers, adjacent = join(ranges)
	most := mbwire.MaxWriteRegisters
	if r.covers.Start.Table.HasBits() {
		most = mbwire.MaxWriteBits
	}
	switch {
	case !adjacent:
		return nil, fmt.Errorf("the points are not adjacent, so one request cannot write them: none follows %v", r.covers)
	case r.covers.Count > most:
		return nil, fmt.Errorf("the points take %v, which is over the %d that one request can write", r.covers, most)
	}
	return r, r.checkOverlap()
}

// aboutOneOf names the point that an error is about, if a write has several.
func aboutOneOf(count int, point string, err error) error {
	if count == 1 || err == nil {
		return err
	}
	return fmt.Errorf("point %.80q: %w", point, err)
}

// join returns the run of addresses that begins with the lowest of some ranges, and whether all
// are in it. It sorts them.
func join(ranges []points.Range) (run points.Range, all bool) {
	slices.SortFunc(ranges, func(a, b points.Range) int {
		return cmp.Or(cmp.Compare(a.Start.Table, b.Start.Table), cmp.Compare(a.Start.Offset, b.Start.Offset))
	})
	run = ranges[0]
	for _, r := range ranges[1:] {
		if r.Start.Table != run.Start.Table || int(r.Start.Offset) > run.End() {
			return run, false
		}
		run.Count = max(run.End(), r.End()) - int(run.Start.Offset)
	}
	return run, true
}

// covers returns what a request for the point must write.
func (p *part) covers() points.Range { return cmp.Or(p.point.Group, p.point.WriteRange()) }

// inGroup reports whether that is more than the point's own registers.
func (p *part) inGroup() bool { return p.covers() != p.point.WriteRange() }

func (p *part) readable() bool { return p.point.Access.Readable() }

func (p *part) checkKeepable() error {
	switch {
	case p.readable():
	case p.point.Partial():
		return errors.New("it is write-only, so the other bits of its register cannot be kept")
	case p.inGroup():
		return errors.New("it is write-only, so the rest of its group cannot be kept")
	}
	return nil
}

// needsSpan reports whether the write depends on what the point's span holds.
func (p *part) needsSpan() bool {
	return p.point.Partial() || p.point.ScaleFactor != "" || p.IfChanged
}

// mask returns the bits that the point has of its nth address.
func (p *part) mask(n int) uint16 {
	if p.encoded.Mask == nil {
		return math.MaxUint16
	}
	return p.encoded.Mask[n]
}

// placeOf returns where in the request a range begins.
func (r *writeRequest) placeOf(inner points.Range) int {
	return int(inner.Start.Offset - r.covers.Start.Offset)
}

// checkOverlap refuses two values for the same bits, among the points that have been encoded.
func (r *writeRequest) checkOverlap() error {
	taken := make([]uint16, r.covers.Count)
	for _, p := range r.parts {
		at := r.placeOf(p.point.WriteRange())
		for n := range p.encoded.Range().Count {
			if taken[at+n]&p.mask(n) != 0 {
				return fmt.Errorf("point %.80q is given twice, or overlaps another of the points", p.point.Name)
			}
			taken[at+n] |= p.mask(n)
		}
	}
	return nil
}

// merges reports whether what is written depends on what the same registers hold.
func (r *writeRequest) merges() bool {
	return slices.ContainsFunc(r.parts, func(p *part) bool { return p.point.Partial() || p.inGroup() || p.IfChanged })
}

// needsReads reports whether anything must be read before the write.
func (r *writeRequest) needsReads() bool {
	return r.merges() || len(r.landmarks()) > 0 || slices.ContainsFunc(r.parts, (*part).needsSpan)
}

// changes returns where the request writes, and where that shows.
func (r *writeRequest) changes() []points.Range {
	ranges := []points.Range{r.covers}
	for _, p := range r.parts {
		if p.point.WriteAddress != nil {
			ranges = append(ranges, p.point.Range())
		}
	}
	return ranges
}

func (r *writeRequest) landmarks() (all []*points.Landmark) {
	for _, p := range r.parts {
		for _, l := range p.point.Landmarks {
			if !slices.Contains(all, l) {
				all = append(all, l)
			}
		}
	}
	return all
}

// where returns the parts that pass a test.
func (r *writeRequest) where(test func(*part) bool) []*part {
	return slices.DeleteFunc(slices.Clone(r.parts), func(p *part) bool { return !test(p) })
}

// encode makes the remaining checks, once the spans have been read.
func (r *writeRequest) encode() (err error) {
	for _, p := range r.parts {
		p.encoded, err = p.encode(r.m, p.span)
		if err != nil {
			return aboutOneOf(len(r.parts), p.point.Name, err)
		}
	}
	return r.checkOverlap()
}

// needless reports whether each point is to be written only if it changes, and none would.
func (r *writeRequest) needless() bool {
	return !slices.ContainsFunc(r.parts, func(p *part) bool {
		held, _ := r.m.Decode(p.index, p.span, points.Value{})
		return !p.IfChanged || held != p.encoded.Value
	})
}

// pdu returns the request, which has function 15 or 16 if multiple is set.
func (r *writeRequest) pdu(multiple bool) ([]byte, error) {
	at, single := r.covers.Start.Offset, r.covers.Count == 1 && !multiple
	switch bits := r.covers.Start.Table.HasBits(); {
	case bits && single:
		return modbus.AppendWriteCoil(nil, at, r.bits()[0]), nil
	case bits:
		return modbus.AppendWriteCoils(nil, at, r.bits())
	case single:
		return modbus.AppendWriteRegister(nil, at, r.registers()[0]), nil
	}
	return modbus.AppendWriteRegisters(nil, at, r.registers())
}

func (r *writeRequest) bits() []bool {
	bits := make([]bool, r.covers.Count)
	for _, p := range r.parts {
		copy(bits[r.placeOf(p.point.WriteRange()):], p.encoded.Bits)
	}
	return bits
}

// registers lays down all that is kept, and only then the values, since points may share a register.
func (r *writeRequest) registers() []uint16 {
	registers := make([]uint16, r.covers.Count)
	for _, group := range r.groups {
		copy(registers[r.placeOf(group.Range()):], group.Registers)
	}
	for _, p := range r.parts {
		copy(registers[r.placeOf(p.point.WriteRange()):], p.encoded.Merge(p.span))
	}
	for _, p := range r.parts {
		own := registers[r.placeOf(p.point.WriteRange()):]
		for n, value := range p.encoded.Registers {
			own[n] = own[n]&^p.mask(n) | value
		}
	}
	return registers
}
