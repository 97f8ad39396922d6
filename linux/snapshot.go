//go:build linux

package linux

import (
	"cmp"
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/proto"
)

// Snapshot is a device at one moment. It may lag, but agrees with itself, and
// includes every event whose callback has begun.
type Snapshot struct {
	ledger.Ledger

	State core.State

	// Generation is 1 plus the number of times that the device was started again.
	Generation uint32

	// LastError is why the link was last lost or could not be opened. It stays
	// after the device is ready again.
	LastError error

	// Panics counts the callbacks that panicked.
	Panics uint64

	// Damaged counts the times that input was dropped for a bad checksum or form. A run of
	// noise counts once, unless the protocol can tell the damaged messages in it apart.
	Damaged uint64

	// InDoubt says that some unit may still send a reply that nobody waits for. A
	// command whose reply could be taken for that one waits for a fence.
	InDoubt bool

	// CaughtInDoubt counts the late replies that were dropped after their hold, and
	// Doubtful the commands that failed with [core.ErrDoubtful].
	CaughtInDoubt, Doubtful uint64

	// Fences counts the requests that the driver has sent by itself, and
	// FencesUnanswered those that were not proved to have had their reply.
	Fences, FencesUnanswered uint64

	// Forgiven counts the times that no fence worked, and what a unit owed was taken
	// as lost after a silence. It does not count a first reply that was held back for
	// a greeting, which is not proved either.
	Forgiven uint64

	// Units lists, by number, the units that have been addressed.
	Units []UnitSnapshot
}

// UnitSnapshot is one of the units on a link.
type UnitSnapshot struct {
	Unit      uint8
	Dead      bool   // it keeps timing out, and is only probed while other units are in use
	Held      bool   // it owes a late reply, and is sent nothing
	InDoubt   bool   // it owes a reply beyond its hold
	Replies   uint64 // good ones, within the reply timeout
	Timeouts  uint64 // reply timeouts, and a converter's reports of its own
	Late      uint64 // replies that came after their command had timed out, and were dropped
	LastError error
}

// Snapshot returns the books and the state. It never delays the owner or waits for a
// callback, and still works once the device is closed.
func (d *Device) Snapshot() Snapshot {
	status := d.owned.Status()
	s := Snapshot{
		Ledger: status.Ledger, State: status.State, Generation: status.Generation,
		LastError: status.LastError, Panics: status.Panics, Damaged: status.Damaged,
		InDoubt: status.InDoubt, CaughtInDoubt: status.Replies.Caught, Doubtful: status.Replies.Doubtful,
		Fences: status.Replies.Fences, FencesUnanswered: status.Replies.FencesUnanswered, Forgiven: status.Replies.Forgiven,
	}
	for _, u := range status.Units {
		s.Units = append(s.Units, UnitSnapshot(u))
	}
	slices.SortFunc(s.Units, func(a, b UnitSnapshot) int { return cmp.Compare(a.Unit, b.Unit) })
	return s
}

// Fences returns a [Snapshot]'s FencesUnanswered, and whether the next command may wait
// for a fence. It is for clients such as [line.Client], which must know whether a fence
// may leave an error in the device.
func (d *Device) Fences() (unanswered uint64, due bool) {
	counts := d.owned.Replies()
	return counts.FencesUnanswered, counts.InDoubt > 0
}

// Owed describes the replies that the device may still send, for [Options.Owed] in the
// next process that opens its link. It is nil if there are none, and until the device
// has closed.
func (d *Device) Owed() []byte { return slices.Clone(d.owned.Owed()) }

// Capabilities are the facts about a device that never change.
type Capabilities struct {
	// Backend is Uring, Epoll or Virtual.
	Backend Backend

	// Fallback is why Auto chose epoll, or nil.
	Fallback error

	// Window is the most commands on the wire at once.
	Window int

	// MaxPayload is the most bytes in a command.
	MaxPayload int

	// RepliesCarryID says that a reply names its request, so that one which is
	// late by any amount is recognised.
	RepliesCarryID bool

	// RemoteCancel is always false: Cancel ends only the local wait.
	RemoteCancel bool
}

// Changes returns a number that grows whenever a unit's data may have been changed
// through this device: when anything but a plain read is written to it, again before
// that command's reply or failure is delivered, and at [Device.Clear]. A reply may be
// reused for as long as the number is the one from before its request. See
// [proto.PlainReader].
//
// Units 0 and 255 may stand for any other. The counting begins with the first call.
func (d *Device) Changes(unit uint8) uint64 { return d.owned.Changes(unit) }

// Protocol returns the protocol that the device was opened with.
func (d *Device) Protocol() proto.Protocol { return d.rules.Protocol }

// Medium describes the device's serial line. It is zero for a socket.
func (d *Device) Medium() proto.Medium { return d.rules.Medium }

// ReplyTimeout returns that of a command which has none of its own.
func (d *Device) ReplyTimeout() time.Duration { return d.rules.ReplyTimeout }

// Capabilities returns what the device can do.
func (d *Device) Capabilities() Capabilities {
	return Capabilities{
		Backend: d.loop.backend, Fallback: d.loop.fallback,
		Window: d.rules.Window, MaxPayload: d.rules.Traits.MaxPayload, RepliesCarryID: d.rules.Match != proto.ByOrder,
	}
}
