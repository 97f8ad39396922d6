//go:build linux

package registers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/proto/modbus"
)

// layout says what registers stand for.
type layout struct {
	as    *format
	order modbus.Order
	words int // of 16 bits, in one register
}

func (l *layout) addLayout(t *config.Table, usage string) {
	l.as, l.words = formats[0], 1
	config.Add(t, &l.as, "as", "type", parseFormat, usage)
	config.Add(t, &l.order, "order", "name", modbus.ParseOrder,
		"the order of a value's bytes: abcd, cdab, badc or dcba (default abcd)")
}

// fits reports whether values and registers begin together.
func (l *layout) fits() bool { return l.as.width%l.words == 0 || l.words%l.as.width == 0 }

// stride is how many addresses a value takes. Several narrow values may share one.
func (l *layout) stride(t modbus.Table) int {
	if t.HasBits() {
		return 1
	}
	return max(1, l.as.width/l.words)
}

// size returns how many registers or bits a point covers.
func (l *layout) size(p point) (int, error) {
	stride := l.stride(p.Table)
	size := cmp.Or(p.span, p.count*stride, stride)
	if l.as == everyFormat && p.span+p.count == 0 && l.words == 1 && !p.Table.HasBits() {
		size = min(2, addresses-int(p.Offset)) // enough to show the word orders
	}
	switch {
	case !l.fits() && !p.Table.HasBits():
		return 0, fmt.Errorf("a %v does not fit registers of %d bytes", l.as, 2*l.words)
	case size%stride != 0:
		return 0, fmt.Errorf("the range has %s, and each %v takes %d", report.Plural(size, "register"), l.as, stride)
	case int(p.Offset)+size > addresses:
		return 0, errors.New("it runs past address 65535")
	}
	return size, nil
}

// values decodes 16-bit words, and ignores any that are too few for a value.
func (l *layout) values(words []uint16) (values []value) {
	if l.as.isText() {
		return []value{{text: modbus.Text(words, l.order), isText: true}}
	}
	for one := range slices.Chunk(words[:len(words)-len(words)%l.as.width], l.as.width) {
		values = append(values, l.as.decode(one, l.order))
	}
	return values
}

// place returns where a point's i-th value begins.
func (l *layout) place(p point, i int) point {
	if !p.Table.HasBits() {
		i = i * l.as.width / l.words
	}
	return point{Address: modbus.Address{Table: p.Table, Offset: p.Offset + uint16(i)}}
}

var orders = []modbus.Order{modbus.ABCD, modbus.CDAB, modbus.BADC, modbus.DCBA}

// views returns a layout for each type and order that n words can hold, by type.
func (l *layout) views(n int) (all []layout) {
	for _, f := range formats {
		for _, o := range orders {
			if view := (layout{f, o, l.words}); f.width <= n && view.fits() {
				all = append(all, view)
			}
		}
	}
	return all
}
