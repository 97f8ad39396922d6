package replies

import (
	"slices"

	"github.com/devsdk/devsdk/proto"
)

const (
	// maxRuns is the size of the list. From crowded on every command is blocked, which
	// keeps the rest for fences.
	maxRuns = 8
	crowded = 5
)

// owed lists the requests that may still be answered. It may hold more than the unit
// really owes, which costs a fence, but never less. The fields are exported for JSON.
type owed struct {
	Runs []run
	Next uint64 // the position of the next request
}

// look is what the replies to a request look like.
type look struct {
	Fits proto.Shape // every possible reply fits this
	Own  proto.Shape // the expected one; narrower than Fits for a fence that is loose

	// Fence is a checksum of a fence's payload, and zero for a command. The shape is not
	// enough: a unit may return the requested count at one address and not at another.
	Fence uint32

	// Endless is for input that may read as any number of replies, such as a greeting.
	// Only the reply to a later request strikes it out.
	Endless bool
}

// run stands for at most Count requests that look the same, at positions from First to
// Last. Until the list has been full, it has all of those positions to itself.
type run struct {
	look
	First, Last, Count uint64
}

func (o *owed) empty() bool { return len(o.Runs) == 0 }

func (o *owed) add(l look) {
	position := o.Next
	o.Next++
	if n := len(o.Runs); n > 0 && o.Runs[n-1].look == l {
		o.Runs[n-1].merge(run{l, position, position, 1})
		return
	}
	if len(o.Runs) == maxRuns {
		o.makeRoom()
	}
	o.Runs = append(o.Runs, run{l, position, position, 1})
}

// addFirst lists a request ahead of all others, if there are any.
func (o *owed) addFirst(l look) {
	first := o.earliest(anyShape)
	if first == nil || first.Endless && l.Endless {
		return
	}
	position := first.First
	if len(o.Runs) == maxRuns {
		o.makeRoom()
	}
	for i := range o.Runs {
		o.Runs[i].First++
		o.Runs[i].Last++
	}
	o.Next++
	o.Runs = slices.Insert(o.Runs, 0, run{l, position, position, 1})
}

// makeRoom merges the oldest two runs that look the same, or else the oldest two.
func (o *owed) makeRoom() {
	into, from := 0, 1
	for i, r := range o.Runs {
		j := slices.IndexFunc(o.Runs[i+1:], func(later run) bool { return later.look == r.look })
		if j >= 0 {
			into, from = i, i+1+j
			break
		}
	}
	o.Runs[into].merge(o.Runs[from])
	o.Runs = slices.Delete(o.Runs, from, from+1)
}

func (r *run) merge(other run) {
	if r.look != other.look {
		r.look = look{Fits: union(r.Fits, other.Fits), Own: union(r.Own, other.Own), Endless: r.Endless || other.Endless}
	}
	r.First = min(r.First, other.First)
	r.Last = max(r.Last, other.Last)
	r.Count += other.Count
}

// earliest returns the run with the earliest request that a reply fits, or nil.
func (o *owed) earliest(reply proto.Shape) *run {
	var first *run
	for i := range o.Runs {
		r := &o.Runs[i]
		if r.Fits.Fits(reply) && (first == nil || r.First < first.First) {
			first = r
		}
	}
	return first
}

// reach returns the position of the request that a reply would strike out, which is
// Next if it fits none in the list.
func (o *owed) reach(reply proto.Shape) uint64 {
	if r := o.earliest(reply); r != nil {
		return r.First
	}
	return o.Next
}

// strike removes the first request of the earliest run that a reply fits, and all before that.
func (o *owed) strike(struck *run, reply proto.Shape) {
	floor := struck.First
	if !struck.Endless {
		floor++
		// Where runs overlap, the reply may have been another's, and then only the
		// position is known to be over.
		if !o.any(func(r *run) bool { return r != struck && r.Fits.Fits(reply) && r.First <= struck.Last }) {
			struck.Count--
		}
	}
	o.Runs = slices.DeleteFunc(o.Runs, func(r run) bool { return r.Count == 0 || r.Last < floor })
	for i := range o.Runs {
		o.Runs[i].startAt(floor)
	}
}

// startAt removes the positions before floor.
func (r *run) startAt(floor uint64) {
	r.First = max(r.First, floor)
	r.Count = min(r.Count, r.Last-r.First+1)
	if r.Count == 1 { // requests are struck out in order, so it is the last that is left
		r.First = r.Last
	}
}

// blocks reports whether a reply could fit a request at or after a position.
func (o *owed) blocks(reply proto.Shape, from uint64) bool {
	return o.any(func(r *run) bool { return r.Last >= from && r.Fits.Fits(reply) })
}

func (o *owed) endless() bool { return o.any(func(r *run) bool { return r.Endless }) }

// countOthers counts the requests other than the sendings of a fence.
func (o *owed) countOthers(fence uint32) (n uint64) {
	for _, r := range o.Runs {
		if r.Endless {
			n++
		} else if r.Fence != fence {
			n += r.Count
		}
	}
	return n
}

// tighten records that a fence is answered in its own shape.
func (o *owed) tighten(fence uint32) {
	for i := range o.Runs {
		if r := &o.Runs[i]; r.Fence == fence {
			r.Fits = r.Own
		}
	}
}

func (o *owed) any(test func(*run) bool) bool {
	for i := range o.Runs {
		if test(&o.Runs[i]) {
			return true
		}
	}
	return false
}

// union returns a shape that fits whatever a or b fits.
func union(a, b proto.Shape) proto.Shape {
	if a.Form != b.Form {
		a.Form = 0
	}
	a.Kinds |= b.Kinds
	return a
}
