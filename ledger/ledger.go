// Package ledger keeps a device's accounts: the two books that show that no
// command was lost, counts of the replies that ended nothing, and latencies.
//
// All but [Shared] are plain values, and are not safe for concurrent use.
package ledger

import "fmt"

// Ledger is the whole of a device's accounts.
type Ledger struct {
	Books
	Strays

	// Latency runs from Submit to the reply, for completed commands.
	Latency Histogram
}

// Add adds the accounts of another device to l.
func (l *Ledger) Add(o *Ledger) {
	l.Queued += o.Queued
	l.Accepted += o.Accepted
	l.Rejected += o.Rejected
	l.Pending += o.Pending
	l.Completed += o.Completed
	l.TimedOut += o.TimedOut
	l.Cancelled += o.Cancelled
	l.Failed += o.Failed
	l.Live += o.Live
	l.Late += o.Late
	l.Duplicate += o.Duplicate
	l.Stale += o.Stale
	l.Unknown += o.Unknown
	l.Latency.add(&o.Latency)
}

// CopyTo has the effect of *dst = *l.
func (l *Ledger) CopyTo(dst *Ledger) { *dst = *l }

// Books accounts for every ticket. Pending and Live are measured, not derived
// from the other figures, so a lost or doubled ticket shows in [Books.Check].
type Books struct {
	Queued   uint64 // tickets handed out
	Accepted uint64 // took a place of the quota
	Rejected uint64 // turned away by the owner
	Pending  uint64 // still in the ingress

	Completed uint64
	TimedOut  uint64
	Cancelled uint64
	Failed    uint64
	Live      uint64 // accepted and not yet ended
}

// Ended is the number of accepted commands that have had their ending.
func (b Books) Ended() uint64 {
	return b.Completed + b.TimedOut + b.Cancelled + b.Failed
}

// Check returns nil if both books balance, or else the equation that fails.
func (b Books) Check() error {
	if b.Queued != b.Accepted+b.Rejected+b.Pending {
		return fmt.Errorf("books do not balance: queued %d != accepted %d + rejected %d + pending %d",
			b.Queued, b.Accepted, b.Rejected, b.Pending)
	}
	if b.Accepted != b.Ended()+b.Live {
		return fmt.Errorf("books do not balance: accepted %d != ended %d + live %d",
			b.Accepted, b.Ended(), b.Live)
	}
	return nil
}

// Strays counts the replies that ended nothing and were dropped.
type Strays struct {
	Late      uint64 // its command had ended without it
	Duplicate uint64 // its command had completed
	Stale     uint64 // of another generation or instance
	Unknown   uint64 // forgotten, or never ours
}
