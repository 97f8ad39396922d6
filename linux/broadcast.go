//go:build linux

package linux

import "sync/atomic"

// broadcast wakes all who wait for the next time that something happens on the owner. They
// share one channel, so a stuck owner costs no more memory however often it is asked, and
// while nobody waits there is none.
type broadcast struct{ next atomic.Pointer[chan struct{}] }

func (b *broadcast) join() <-chan struct{} {
	for {
		if c := b.next.Load(); c != nil {
			return *c
		}
		if c := make(chan struct{}); b.next.CompareAndSwap(nil, &c) {
			return c
		}
	}
}

// wake is for the owner.
func (b *broadcast) wake() {
	if b.next.Load() != nil {
		close(*b.next.Swap(nil))
	}
}
