package link

import "math"

// exclusiveUse follows a sequence of commands that no other may come between. The
// sequence has one command at a time. Those that were queued before its first are
// written first, and later ones wait for its end.
type exclusiveUse struct {
	running uint64 // the sequence's number, or 0
	over    uint64 // every sequence up to this one has ended
	firstID uint64 // of its first command

	// Its next command, while that waits to be written.
	id     uint64
	unit   unitIndex
	queued bool
}

// before returns the id limit for ordinary commands: only those below it may be written.
func (e *exclusiveUse) before() uint64 {
	if e.running == 0 {
		return math.MaxUint64
	}
	return e.firstID
}

func (e *exclusiveUse) begin(number, firstID uint64) { e.running, e.firstID = number, firstID }

func (e *exclusiveUse) push(id uint64, u unitIndex) { e.queued, e.id, e.unit = true, id, u }

func (e *exclusiveUse) pop() uint64 {
	e.queued = false
	return e.id
}

// end ends the sequences up to the given one, and reports whether one was running.
func (e *exclusiveUse) end(number uint64) bool {
	e.over = max(e.over, number)
	if e.running == 0 || e.running > number {
		return false
	}
	e.running = 0
	return true
}
