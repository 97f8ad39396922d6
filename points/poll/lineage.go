//go:build linux

package poll

// lineage is what a counter with a formula must know of all that is behind a value.
type lineage struct {
	basis  uint64 // as in [Reading]
	resets uint64 // changes whenever some total starts afresh

	// judged says that it is a counter, or is made of nothing else, so its rises have been found
	// believable. That holds only while senders stays the same: a device that has been added again
	// accepts any first total.
	judged  bool
	senders uint64
}

// lineageOfSamples returns that of the result which a formula's samples give.
func (f *formula) lineageOfSamples() lineage {
	l := lineage{basis: f.fingerprint, judged: true}
	for k := range f.inputs {
		var from lineage // which stays zero if a default stands in
		if in := &f.inputs[k]; in.quality == Good {
			from = in.lineage
			l.judged = l.judged && in.judged
		}
		l.basis = mix(l.basis, from.basis)
		l.resets = mix(l.resets, from.resets)
		l.senders = mix(l.senders, from.senders)
	}
	return l
}

// mix adds to a hash, so that a change in one input cannot make up for one in another. Histories
// keep its results.
func mix(hash, n uint64) uint64 { return hash*1_000_003 + n }

// continues reports whether a total can be subtracted from one with an earlier lineage.
func (l lineage) continues(earlier lineage) bool {
	return l.basis == earlier.basis && l.resets == earlier.resets
}

// vouchesSince reports whether the inputs' own counters have judged all of a rise.
func (l lineage) vouchesSince(earlier lineage) bool { return l.judged && l.senders == earlier.senders }
