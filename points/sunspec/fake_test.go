package sunspec

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

// fake is a device that refuses any read that is not within one of its blocks.
type fake struct {
	base    int
	blocks  [][]uint16    // the marker, and then the models
	refusal error         // for a read that it refuses
	faults  map[int]error // by the number of the read, from 1
	reads   int
}

var end = []uint16{0xffff, 0}

func newFake(base int, models ...[]uint16) *fake {
	return &fake{base: base, blocks: append([][]uint16{{'S'<<8 | 'u', 'n'<<8 | 'S'}}, models...), refusal: modbus.IllegalDataAddress}
}

func (f *fake) ReadHolding(_ context.Context, address uint16, dst []uint16) error {
	if f.reads++; f.faults[f.reads] != nil {
		return f.faults[f.reads]
	}
	at := int(address) - f.base
	for _, block := range f.blocks {
		if at >= 0 && at+len(dst) <= len(block) && len(dst) <= 125 {
			copy(dst, block[at:])
			return nil
		}
		at -= len(block)
	}
	return f.refusal
}

func model(id uint16, body ...uint16) []uint16 {
	return slices.Concat([]uint16{id, uint16(len(body))}, body)
}

// sized returns a model with some registers set, by their offset after the header.
func sized(id uint16, length int, set map[int]uint16) []uint16 {
	body := make([]uint16, length)
	for at, v := range set {
		body[at] = v
	}
	return model(id, body...)
}

// sizeWithCounts returns a layout's length if each group that can repeat does so n times.
func sizeWithCounts(g *group, n int) (size int) {
	for _, f := range g.fields {
		size += f.size
	}
	for _, inner := range g.groups {
		if inner.count == 1 {
			size += sizeWithCounts(&inner, n)
		} else {
			size += n * sizeWithCounts(&inner, n)
		}
	}
	return size
}

// readAll follows a plan for the whole map, and returns each value with its unit and label.
func readAll(t *testing.T, r Reader, m *points.Map) map[string]string {
	var due []int
	for i := range m.All() {
		due = append(due, i)
	}
	values := map[string]string{}
	for _, read := range points.NewPlanner(m, points.NetworkCost(1e6), points.Limits{MaxGap: points.AnyGap}).Plan(due) {
		b := points.Block{Start: read.Start, Registers: make([]uint16, read.Count)}
		require.NoError(t, r.ReadHolding(t.Context(), read.Start.Offset, b.Registers), "%v", read.Range)
		for _, i := range read.Points {
			v, label := m.Decode(i, b, points.Value{})
			if values[m.Point(i).Name] = "none"; !v.IsNone() {
				values[m.Point(i).Name] = v.String() + m.Point(i).Unit + label
			}
		}
	}
	return values
}
