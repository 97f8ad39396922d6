package points

import (
	"cmp"
	"slices"
	"sort"
)

// interval is the offsets from start up to, but not including, end.
type interval struct{ start, end int }

func intervalOf(r Range) interval { return interval{int(r.Start.Offset), r.End()} }

// layout is what a map says of one table. Each list is sorted, and no two of its intervals touch.
type layout struct {
	listed    []interval // in some point
	forbidden []interval // reserved or write-only, and in no readable point
}

func layOut(list []Point) (tables [tableCount]layout) {
	var readable, others [tableCount][]interval
	for i := range list {
		p := &list[i]
		if p.HasQuery() {
			continue
		}
		if p.Access.Readable() && !p.NoAddress {
			readable[p.Address.Table] = append(readable[p.Address.Table], intervalOf(p.Range()))
		}
		if r := p.WriteRange(); !p.Access.Readable() || p.WriteAddress != nil {
			others[r.Start.Table] = append(others[r.Start.Table], intervalOf(r))
		}
	}
	for t := range tables {
		open, closed := merge(readable[t]), merge(others[t])
		tables[t].listed = slices.Clone(merge(slices.Concat(open, closed)))
		for _, in := range closed {
			tables[t].forbidden = append(tables[t].forbidden, subtract(in, open)...)
		}
	}
	return tables
}

// merge sorts intervals and joins those that touch, in place.
func merge(all []interval) []interval {
	slices.SortFunc(all, func(a, b interval) int { return cmp.Compare(a.start, b.start) })
	merged := all[:0]
	for _, in := range all {
		if last := len(merged) - 1; last >= 0 && in.start <= merged[last].end {
			merged[last].end = max(merged[last].end, in.end)
		} else {
			merged = append(merged, in)
		}
	}
	return merged
}

// overlapping returns those of some merged intervals that share an offset with in.
func overlapping(in interval, merged []interval) []interval {
	merged = merged[sort.Search(len(merged), func(i int) bool { return merged[i].end > in.start }):]
	return merged[:sort.Search(len(merged), func(i int) bool { return merged[i].start >= in.end })]
}

// subtract returns the parts of in that are in none of some merged intervals.
func subtract(in interval, merged []interval) (rest []interval) {
	for _, taken := range overlapping(in, merged) {
		if in.start < taken.start {
			rest = append(rest, interval{in.start, taken.start})
		}
		in.start = taken.end
	}
	if in.start < in.end {
		rest = append(rest, in)
	}
	return rest
}

func (l *layout) forbids(r Range) bool { return len(overlapping(intervalOf(r), l.forbidden)) > 0 }
