package replies

import (
	"slices"
	"time"

	"github.com/devsdk/devsdk/proto"
)

const (
	// A blocked command is let through after firstPatience silent fences, and then
	// after twice as many each time, up to mostPatience. That makes a period of 11, which
	// reaches every command of a caller's cycle. A unit that ignores a fence which it has
	// answered before is most likely absent, and each command that it misses fills the list.
	firstPatience = 2
	mostPatience  = 10
	knownPatience = 32

	// maxSpent is how many fences a unit that replies may be sent in vain.
	maxSpent = 16
	// maxRefusals is how many may be late replies to commands, before a known fence is blamed.
	maxRefusals = 8

	// maxRounds is how often all fences are tried on a unit that may only be slow.
	maxRounds = 3
	// maxMends is how many fences in a row are sent on behalf of no command.
	maxMends = 4
)

// incident is what has been seen since the list was last empty. The fields are exported
// for JSON.
type incident struct {
	owed

	Start      start
	Unreported bool // some request got no reply, not even a converter's report

	// Wary is the shape of the replies, such as exceptions, that fitted too much to prove
	// anything. A command that may get one is blocked by all that it would fit.
	Wary proto.Shape

	Confirmed uint32 // the kinds of the queries whose answer has come, and so has not changed

	Alive   bool          // the unit has replied since a request last drew nothing
	Erratic bool          // not all of its replies came while a blocked command waited
	Longest time.Duration // the longest silence before a reply

	Silent   int           // fences in a row that drew nothing
	Patience int           // how many of those make a command go; zero for firstPatience
	Ignored  proto.Shape   // the latest such fence
	Missed   []proto.Shape // fences that the unit seems not to answer; at most maxSpent
	Spent    int           // fences sent while it was alive
	Refusals int           // refusals of fences that used to be answered
	Passed   int           // commands that drew a reply just after a fence had not
	Rounds   int           // times that every fence has been tried in vain
	Mends    int           // fences still to be sent on behalf of no command
}

// start is how a greeting is settled, while nothing else has gone wrong.
type start uint8

const (
	started start = iota
	startByFence
	startByWaiting
)

// widen returns what the reply to a command may look like, going by this incident.
func (i *incident) widen(s proto.Shape) proto.Shape {
	switch {
	case i.Wary == anyShape:
		return anyShape
	case i.Wary.Fits(s):
		s.Form = 0 // a refusal names its kind, so the others are not affected
	}
	return s
}

// inOutage reports whether the unit has been silent since it ignored a fence.
func (i *incident) inOutage() bool { return !i.Alive && i.Ignored != proto.Shape{} }

func (i *incident) miss(fence proto.Shape) {
	if !slices.Contains(i.Missed, fence) && len(i.Missed) < maxSpent {
		i.Missed = append(i.Missed, fence)
	}
}

// onlySlow gives every fence another chance. The unit seems to be working through a
// backlog, so those that got no reply may yet be answered.
func (i *incident) onlySlow() { i.Missed, i.Spent = i.Missed[:0], 0 }

// outOfPatience reports whether a blocked command should be let through.
func (i *incident) outOfPatience(knownFence bool) bool {
	switch {
	case i.Patience == 1: // the unit was there a moment ago
		return i.Silent >= 1
	case knownFence:
		return i.Silent >= knownPatience
	}
	return i.Silent >= max(i.Patience, firstPatience)
}

// drewNothing records a request that had no reply of any kind in its time.
func (i *incident) drewNothing(r role, own proto.Shape) {
	i.Alive = false
	i.Mends = 0
	i.Start = started
	switch r {
	case fencing:
		i.Silent++
		i.Ignored = own
	case letThrough:
		i.Silent = 0
		i.Patience = min(2*max(i.Patience, firstPatience), mostPatience)
	}
}

// replied records a reply that came after the given silence.
// toCommand says that it may answer the blocked command on the wire.
func (i *incident) replied(silence time.Duration, toCommand bool) {
	if toCommand && i.Silent > 0 {
		i.miss(i.Ignored)
		i.Patience = 1
		i.Passed++
	}
	i.Alive, i.Silent, i.Ignored = true, 0, proto.Shape{}
	i.Erratic = i.Erratic || !toCommand
	i.Longest = max(i.Longest, silence)
}
