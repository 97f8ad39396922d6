package mbus

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/core"
)

// MaxTelegrams is the most telegrams that a readout may have.
const MaxTelegrams = 32

// maxCopies is how many copies of a telegram in a row show that the meter has no other. A doubled
// reply that hides a lost request makes two, since the meter is then asked to repeat itself.
const maxCopies = 7

var (
	errDoubled = fmt.Errorf("%w: a telegram came twice, so another may be missing", core.ErrBadReply)
	errEndless = fmt.Errorf("%w: the meter has more than %d telegrams", core.ErrBadReply, MaxTelegrams)
)

// readout gathers a meter's telegrams, and knows when it has them all.
type readout struct {
	telegrams []Telegram
	latest    []byte // the fields of the last one
	copies    int    // of those, since
}

// add takes the next reply, and reports whether the readout is whole.
func (r *readout) add(got *reply) (whole bool, err error) {
	if len(r.telegrams) > 0 && got.Identity != r.telegrams[0].Identity {
		return false, fmt.Errorf("%w: one telegram is from %v, and another from %v", core.ErrBadReply, r.telegrams[0].Identity, got.Identity)
	}
	// Either the meter repeats itself, or the link has doubled a reply. In that case each
	// reply is now taken for the next request's, and a lost one would go unnoticed.
	if bytes.Equal(got.fields, r.latest) {
		r.copies++
		return r.copies == maxCopies, nil
	}
	if r.copies > 0 {
		return false, errDoubled
	}
	r.telegrams, r.latest = append(r.telegrams, got.Telegram), got.fields
	whole = !got.More
	if !whole && r.repeats() {
		r.telegrams, whole = r.telegrams[:len(r.telegrams)-2], true
	}
	if n := len(r.telegrams); n > MaxTelegrams+1 || whole && n > MaxTelegrams {
		return false, errEndless
	}
	return whole, nil
}

// repeats reports whether the last two telegrams bring nothing new: the meter has started
// again from its first, or is stuck at its last. One alone could be alike by chance.
func (r *readout) repeats() bool {
	t, n := r.telegrams, len(r.telegrams)
	if n < 3 {
		return false
	}
	cycles := sameLayout(&t[n-2], &t[0]) && sameLayout(&t[n-1], &t[1])
	stuck := sameContent(&t[n-2], &t[n-3]) && sameContent(&t[n-1], &t[n-3])
	return cycles || stuck
}

// sameLayout reports whether two telegrams have the same records, whatever their values.
func sameLayout(a, b *Telegram) bool {
	return len(a.ManufacturerData) == len(b.ManufacturerData) && slices.EqualFunc(a.Records, b.Records, func(x, y Record) bool {
		return x.Function == y.Function && x.Storage == y.Storage && x.Tariff == y.Tariff && x.Subunit == y.Subunit &&
			bytes.Equal(x.VIF, y.VIF) && x.Unit == y.Unit
	})
}

func sameContent(a, b *Telegram) bool {
	return sameLayout(a, b) && bytes.Equal(a.ManufacturerData, b.ManufacturerData) &&
		slices.EqualFunc(a.Records, b.Records, func(x, y Record) bool { return bytes.Equal(x.Data, y.Data) })
}
