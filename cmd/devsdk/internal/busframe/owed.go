package busframe

import (
	"bytes"

	"github.com/devsdk/devsdk/internal/mbwire"
)

// Owed notes the requests that each unit has yet to answer. A reply to a read does not
// say what was read, so after an unanswered request it may be that one's, come late.
type Owed struct {
	units [256]struct {
		latest  []byte // the PDU, until the unit replies
		several bool   // a different request is unanswered too
	}
}

// Asked notes a request.
func (o *Owed) Asked(unit uint8, pdu []byte) {
	u := &o.units[unit]
	u.several = u.several || len(u.latest) > 0 && !bytes.Equal(u.latest, pdu)
	u.latest = append(u.latest[:0], pdu...)
}

// Replied notes a reply, and reports whether its data may be for an earlier request
// than the unit's latest.
func (o *Owed) Replied(unit uint8, pdu []byte) (doubtful bool) {
	u := &o.units[unit]
	doubtful = u.several && !mbwire.IsException(pdu) && mbwire.ReturnsData(pdu[0])
	u.latest, u.several = u.latest[:0], false
	return doubtful
}
