//go:build linux

package mapsim

import (
	"github.com/devsdk/devsdk/cmd/devsdk/internal/simulate/plausible"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

// contents is the whole of each table.
type contents [tableCount]points.Block

func plausibleContents(m *points.Map) (c contents) {
	for t := range tableCount {
		c[t].Start = modbus.Address{Table: t}
		if t.HasBits() {
			c[t].Bits = make([]bool, tableSize)
		} else {
			c[t].Registers = make([]uint16, tableSize)
		}
	}
	// Bits go last, so that a point for their whole register does not overwrite them.
	for _, partial := range []bool{false, true} {
		for i, p := range m.All() {
			if p.Access != points.Reserved && !p.NoAddress && p.Partial() == partial {
				store(m, i, c[p.Address.Table])
			}
		}
	}
	return c
}

// store gives a point the first plausible value that its type holds.
func store(m *points.Map, i int, b points.Block) {
	for _, v := range plausible.Values(m.Point(i), i) {
		if m.Store(i, v, b) == nil {
			return
		}
	}
}
