package replies

import (
	"hash/crc32"
	"slices"

	"github.com/devsdk/devsdk/proto"
)

const (
	// maxKnown keeps a fence to repeat, one in reserve, and one for a command that looks
	// like either.
	maxKnown = 3
	// maxOffers counts the habits and the protocol's own.
	maxOffers = maxHabits + proto.MaxFences
)

// fence is a request that the driver may send by itself.
type fence struct {
	payload []byte
	look    look
	answer  []byte // of a query, once it is learnt
}

// set copies other into f's own memory.
func (f *fence) set(other *fence) {
	f.payload = append(f.payload[:0], other.payload...)
	f.answer = append(f.answer[:0], other.answer...)
	f.look = other.look
}

// fences is what a unit has shown of its answers to fences, in all its incidents.
type fences struct {
	known    []fence // it has answered these, and no reply fits two of them
	disowned uint32  // the kinds of the queries whose answer has also come for a command
	last     fence   // the latest to be chosen
	tally    tally

	offered, best fence // scratch
}

func (f *fences) lastKnown() bool { return f.find(f.last.look.Own) != nil }

func (f *fences) find(own proto.Shape) *fence {
	for i := range f.known {
		if f.known[i].look.Own == own {
			return &f.known[i]
		}
	}
	return nil
}

// keepLast adds the last fence to those that are known. One that has been answered in its
// own shape replaces any that it overlaps. One that is loose does not.
func (f *fences) keepLast() {
	overlaps := func(k fence) bool { return k.look.Fits.Fits(f.last.look.Fits) }
	i := slices.IndexFunc(f.known, overlaps)
	switch {
	case i >= 0 && f.last.look.Fits != f.last.look.Own:
		return
	case i >= 0:
	case len(f.known) < maxKnown:
		i = len(f.known)
		f.known = append(f.known, fence{})
	default:
		i = maxKnown - 1
	}
	f.known[i].set(&f.last)
}

// offer returns the nth fence for the blocked command, which is valid until the next
// call, or nil if there is none for this n.
func (a *Account) offer(n int) *fence {
	b, d := a.book, a.doubt
	f := &d.fences.offered
	f.payload = f.payload[:0]
	switch {
	case b.NoFence:
	case b.shaper != nil && b.Fence != "":
		f.payload = append(f.payload, b.Fence...)
	case b.shaper != nil && n < maxHabits:
		f.payload = a.habits.appendTo(f.payload, n, b)
	case b.shaper != nil:
		f.payload = b.shaper.AppendFence(f.payload, d.blocked.payload, n-maxHabits)
	case n < len(b.queries) && d.fences.disowned&queryShape(n).Kinds == 0:
		f.payload = append(f.payload, b.queries[n]...)
	}
	if len(f.payload) == 0 || slices.Equal(f.payload, d.blocked.payload) || !b.valid(f.payload, d.blocked.unit) {
		return nil
	}
	own := queryShape(n)
	if b.shaper != nil {
		own = b.shaper.RequestShape(f.payload)
	}
	f.look = look{Fits: b.loose(own), Own: own, Fence: crc32.ChecksumIEEE(f.payload) | 1}
	return f
}

// rank orders fences. Its fields are compared in order, and the greater value wins.
type rank struct {
	staying bool   // it is the last fence, and nothing speaks for a change
	enough  bool   // it is known, and its reply would let the command go
	reach   uint64 // the position that its reply would strike out
	last    bool
}

func (r rank) beats(other rank) bool {
	switch {
	case r.staying != other.staying:
		return r.staying
	case r.enough != other.enough:
		return r.enough
	case r.reach != other.reach:
		return r.reach > other.reach
	}
	return r.last && !other.last
}

// chooseFence makes the best fence the last one, and reports whether there is any. Among
// equals it takes a known one, and then the earliest that is offered.
func (a *Account) chooseFence() (found bool) {
	d := a.doubt
	fs := &d.fences
	var best rank
	consider := func(f *fence, known bool) {
		if slices.Contains(d.Missed, f.look.Own) {
			return
		}
		if r := a.rank(f, known); !found || r.beats(best) {
			best, found = r, true
			fs.best.set(f)
		}
	}
	for i := range fs.known {
		consider(&fs.known[i], true)
	}
	if found && d.inOutage() {
		// Only a known fence can tell an absent unit from one that ignores the fence.
		if fs.find(d.Ignored) == nil {
			d.miss(d.Ignored)
		}
	} else {
		for n := range maxOffers {
			if f := a.offer(n); f != nil && fs.find(f.look.Own) == nil {
				consider(f, false)
			}
		}
	}
	// If a command that was let through got no reply either, the unit is absent, and is not
	// just ignoring this fence. Changing the fence for each command would only fill the list.
	stays := d.inOutage() && d.Patience > 1 && fs.last.look.Own == d.Ignored && !slices.Contains(d.Missed, d.Ignored)
	if found && !stays {
		fs.last.set(&fs.best)
	}
	return found
}

func (a *Account) rank(f *fence, known bool) rank {
	d := a.doubt
	expected := f.look.Own
	switch {
	case known:
		expected = f.look.Fits
	case a.book.shaper != nil:
		expected = d.widen(expected)
	}
	r := rank{reach: d.reach(expected), last: f.look.Own == d.fences.last.look.Own && d.Spent > 0}

	// One fence is repeated through an outage, and one is learnt at a time.
	command := d.widen(d.blocked.shape)
	learning := !known && f.look == d.fences.last.look && a.promising(command)
	r.staying = learning || d.inOutage() && f.look.Own == d.Ignored

	// A unit that answers twice lists two for each fence, so changing fences gains nothing.
	settling := a.trust == answersTwice && known && r.last && !f.look.Fits.Fits(command)
	r.staying = r.staying || settling

	r.enough = known && (r.reach == d.Next || !d.blocks(command, r.reach+1) && !f.look.Fits.Fits(command))
	return r
}

// promising reports whether the last fence seems to be answered, and will let a command
// go once that is certain.
func (a *Account) promising(command proto.Shape) bool {
	d := a.doubt
	if a.book.shaper == nil {
		return d.fences.tally.replies > 0
	}
	own := d.fences.last.look.Own
	likeACommand := own.Fits(command) || d.any(func(r *run) bool { return r.Fence == 0 && r.Fits.Fits(own) })
	return d.Alive && d.wait == heardOwn && d.look == d.fences.last.look && !likeACommand
}

// confirmLast records that the last fence has been answered in its own shape.
func (a *Account) confirmLast() {
	d := a.doubt
	last := &d.fences.last
	last.look.Fits = last.look.Own
	d.look = last.look
	d.Confirmed |= last.look.Own.Kinds
	d.tighten(last.look.Fence)
}
