package health

import (
	"maps"
	"time"

	"github.com/devsdk/devsdk/core"
)

// Where many devices share a unit and a command selects one, silence after that command is the
// one device's. The unit stays alive, and the table remembers which devices were there.
const (
	// maxSelectable bounds those devices. Any one of them is enough to speak for the connection.
	maxSelectable = 256
	// selectableFor is how long one does so, in case nobody selects it again.
	selectableFor = time.Hour
)

// SelectionAnswered records that a device has answered the command that selects it.
func (h *Table) SelectionAnswered(device uint64, now core.Time) {
	if h.selectable == nil {
		h.selectable = map[uint64]core.Time{}
	}
	if len(h.selectable) < maxSelectable || h.IsSelectable(device) {
		h.selectable[device] = now
	}
}

// IsSelectable reports whether a device answered its latest selection.
func (h *Table) IsSelectable(device uint64) bool {
	_, ok := h.selectable[device]
	return ok
}

// SelectionMissed stands for Missed and BlameConnection after a command that selects a device.
func (h *Table) SelectionMissed(i Unit, device uint64, cause error, hasQueued func(Unit) bool, leftAt, now core.Time) (reopen bool) {
	u := &h.units[i]
	u.Timeouts++
	u.LastError = cause
	wasThere := h.IsSelectable(device)
	delete(h.selectable, device)
	untried := h.anyUntried(i, hasQueued, now)
	if untried && !wasThere {
		return false
	}
	return h.ConnectionMissed(leftAt, now) && !untried
}

func (h *Table) anySelectable(now core.Time) bool {
	maps.DeleteFunc(h.selectable, func(_ uint64, at core.Time) bool { return now >= at.Add(selectableFor) })
	return len(h.selectable) > 0
}
