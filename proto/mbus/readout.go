package mbus

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/core"
)

// maxTelegrams is the most telegrams that a readout may have.
const maxTelegrams = 32

// maxCopies is how many copies of a telegram in a row show that the meter has no other. A doubled
// reply that hides a lost request makes two, since the meter is then asked to repeat itself.
const maxCopies = 7

var (
	errDoubled = fmt.Errorf("%w: a telegram came twice, so another may be missing", core.ErrBadReply)
	errEndless = fmt.Errorf("%w: the meter has more than %d telegrams", core.ErrBadReply, maxTelegrams)
)

// extent is how far a readout went. One that began in the middle, or has taken in a stray
// copy of a telegram, has another extent than the meter's true ones.
type extent struct {
	telegrams int
	endless   bool
}

func extentOf(t []Telegram) extent { return extent{len(t), t[len(t)-1].More} }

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
	if r.isCopy(got) {
		r.copies++
		if len(r.telegrams) == 2 && sameLayout(&r.telegrams[0], &r.telegrams[1]) {
			r.telegrams = r.telegrams[:1] // the second was the first again, with newer values
		}
		return r.copies == maxCopies, nil
	}
	if r.copies > 0 {
		return false, errDoubled
	}
	r.telegrams, r.latest = append(r.telegrams, got.Telegram), got.fields
	whole = !got.More || r.dropRepeats()
	if n := len(r.telegrams); n > maxTelegrams+1 || whole && n > maxTelegrams {
		return false, errEndless
	}
	return whole, nil
}

// isCopy reports whether a reply is the last telegram again. A meter that has begun to repeat
// itself may bring its values up to date meanwhile.
func (r *readout) isCopy(got *reply) bool {
	if r.copies > 0 && got.More {
		return sameLayout(&got.Telegram, &r.telegrams[len(r.telegrams)-1])
	}
	return bytes.Equal(got.fields, r.latest)
}

// dropRepeats drops the last two telegrams if they bring nothing new, and reports whether it
// did: the meter has gone round, or is stuck at its last. One alone could be alike by chance.
func (r *readout) dropRepeats() bool {
	t, n := r.telegrams, len(r.telegrams)
	switch {
	case n < 3:
		return false
	case sameLayout(&t[n-2], &t[0]) && sameLayout(&t[n-1], &t[1]):
		r.telegrams = leastRotation(t[:n-2])
	case sameContent(&t[n-2], &t[n-3]) && sameContent(&t[n-1], &t[n-3]):
		r.telegrams = t[:n-2]
	default:
		return false
	}
	return true
}

// leastRotation gives a cycle one order wherever it was entered, which for a meter that ignores
// resets is anywhere. Nothing but that order may tell two records apart.
func leastRotation(cycle []Telegram) []Telegram {
	least := cycle
	for i := range cycle {
		rotated := slices.Concat(cycle[i:], cycle[:i])
		if slices.CompareFunc(rotated, least, compareLayouts) < 0 {
			least = rotated
		}
	}
	return least
}

// compareLayouts orders telegrams by the records that they have, whatever their values.
func compareLayouts(a, b Telegram) int {
	byRecords := slices.CompareFunc(a.Records, b.Records, func(x, y Record) int {
		return cmp.Or(
			cmp.Compare(x.Storage, y.Storage), cmp.Compare(x.Subunit, y.Subunit), cmp.Compare(x.Tariff, y.Tariff),
			bytes.Compare(x.VIF, y.VIF), cmp.Compare(x.Unit, y.Unit), cmp.Compare(x.Function, y.Function),
		)
	})
	return cmp.Or(byRecords, cmp.Compare(len(a.ManufacturerData), len(b.ManufacturerData)))
}

func sameLayout(a, b *Telegram) bool { return compareLayouts(*a, *b) == 0 }

func sameContent(a, b *Telegram) bool {
	return sameLayout(a, b) && bytes.Equal(a.ManufacturerData, b.ManufacturerData) &&
		slices.EqualFunc(a.Records, b.Records, func(x, y Record) bool { return bytes.Equal(x.Data, y.Data) })
}
