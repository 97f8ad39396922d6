package points

import (
	"cmp"
	"slices"
	"sort"

	"github.com/devsdk/devsdk/proto/modbus"
)

// AnyGap is the [Limits.MaxGap] that sets no limit.
const AnyGap = -1

// Limits are what a device allows in one read. The zero Limits allow any length, but read
// nothing that the map does not list.
type Limits struct {
	// MaxRead is the most registers or bits in a read. Zero means what Modbus allows.
	MaxRead int

	// MaxGap is the longest run of unlisted addresses that a read may cross, or [AnyGap].
	// A readable point is not a gap, whether or not it is due.
	MaxGap int

	// Tables has further limits, by [modbus.Table].
	Tables [tableCount]TableLimits
}

// TableLimits are the limits in one table, such as a poller learns. The lists may be in any order.
type TableLimits struct {
	// MaxRead is as in [Limits], and the lower of the two applies.
	MaxRead int

	// Holes are ranges that no read may touch.
	Holes []Range

	// Boundaries are offsets at which a read may begin, but which it may not reach from below.
	Boundaries []uint16
}

// barrier says that a read whose end is at least reach must start at floor or above.
// Holes, gaps, reserved ranges and boundaries all come down to this.
type barrier struct{ reach, floor int }

// bounds is all that limits the reads in one table.
type bounds struct {
	maxRead  int
	barriers []barrier // both fields rise
}

func (b *bounds) set(t modbus.Table, l *layout, limits *Limits) {
	own := &limits.Tables[t]
	b.maxRead = t.MaxRead()
	for _, most := range [...]int{limits.MaxRead, own.MaxRead} {
		if most > 0 {
			b.maxRead = min(b.maxRead, most)
		}
	}
	for _, in := range l.forbidden {
		b.avoid(in)
	}
	for i := 1; i < len(l.listed) && limits.MaxGap >= 0; i++ {
		if gap := (interval{l.listed[i-1].end, l.listed[i].start}); gap.end-gap.start > limits.MaxGap {
			b.avoid(gap)
		}
	}
	for _, hole := range own.Holes {
		b.avoid(intervalOf(hole))
	}
	for _, offset := range own.Boundaries {
		b.barriers = append(b.barriers, barrier{int(offset) + 1, int(offset)})
	}
	slices.SortFunc(b.barriers, func(x, y barrier) int { return cmp.Compare(x.reach, y.reach) })
	for i := 1; i < len(b.barriers); i++ {
		b.barriers[i].floor = max(b.barriers[i].floor, b.barriers[i-1].floor)
	}
}

func (b *bounds) avoid(in interval) {
	if in.start < in.end {
		b.barriers = append(b.barriers, barrier{in.start + 1, in.end})
	}
}

// lowestStart returns where a read with this end may start, at the earliest.
func (b *bounds) lowestStart(end int) int {
	start := end - b.maxRead
	if n := sort.Search(len(b.barriers), func(i int) bool { return b.barriers[i].reach > end }); n > 0 {
		start = max(start, b.barriers[n-1].floor)
	}
	return start
}
