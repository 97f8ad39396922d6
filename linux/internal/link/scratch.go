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

// loadCommand makes c the request, but for its ticket, wire id and unit.
func (s *scratch) loadCommand(c *core.Live) {
	s.request.Payload, s.request.Body, s.request.NoReply = c.Payload(), c.Body(), c.NoReply()
	s.outgoing = outgoing{c.Deadline(), c.ReplyTimeout()}
}

// forgetPayload must follow each use of a command's payload, whose memory may be
// unmapped as soon as the command ends.
func (s *scratch) forgetPayload() { s.request.Payload, s.request.Body = nil, nil }
