package link

import (
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// scratch is memory that a link needs only during one of its calls, so all links of a loop
// share it. A local that is passed through an interface would be allocated.
type scratch struct {
	request  proto.Request
	outgoing outgoing // the rest of the request that is being written
	message  proto.Message
	admitted []core.Admission

	// A request as its own reply, to see whether an echo would pass for one.
	mirror struct {
		request proto.Request
		reply   proto.Message
		payload []byte
	}
}

type outgoing struct {
	deadline core.Time
	timeout  time.Duration
}

// loadCommand makes c, with ticket t, the request. That still needs its wire id and its unit.
func (s *scratch) loadCommand(t core.Ticket, c *core.Live) {
	s.request.Ticket, s.request.NoReply, s.request.InDoubt = t, c.NoReply(), false
	s.request.Payload, s.request.Body = c.Payload(), c.Body()
}

// forgetPayload must follow each use of a command's payload, whose memory may be
// unmapped as soon as the command ends.
func (s *scratch) forgetPayload() { s.request.Payload, s.request.Body = nil, nil }
