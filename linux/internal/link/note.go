package link

import (
	"encoding/json"
	"maps"

	"github.com/devsdk/devsdk/proto"
)

// maxNote is above the size of a note in which all 256 units owe a full list.
const maxNote = 1 << 20

// note carries what a link's units owe to the next process that opens it.
type note struct {
	Shaped bool // the protocol is a proto.Shaper, whose shapes mean nothing to another
	Units  map[uint8]json.RawMessage
}

func isShaped(r *Rules) bool {
	_, shaped := r.Protocol.(proto.Shaper)
	return shaped
}

// readNote returns what r.Owed says of each unit. A note that cannot be used is ignored.
func readNote(r *Rules) map[uint8]json.RawMessage {
	if !r.proved || len(r.Owed) == 0 || len(r.Owed) > maxNote {
		return nil
	}
	var n note
	if json.Unmarshal(r.Owed, &n) != nil || n.Shaped != isShaped(r) {
		return nil
	}
	return n.Units
}

// Owed is linux.Device.Owed, for a link that has closed.
func (l *Link) Owed() []byte {
	n := note{Shaped: isShaped(l.rules), Units: map[uint8]json.RawMessage{}}
	maps.Copy(n.Units, l.accounts.notes)
	for i := range l.accounts.all {
		a := &l.accounts.all[i]
		if saved := a.Note(); saved != nil {
			n.Units[l.units.number(a.unit)] = saved
		}
	}
	if len(n.Units) == 0 {
		return nil
	}
	data, _ := json.Marshal(n) // its parts are JSON already
	return data
}
