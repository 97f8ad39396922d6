package line

import (
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// gather makes a reply of lines. It writes to its buffer only while a request
// is owed, so a finished reply stays as it is until the next Encode.
type gather struct {
	limit   int
	tooLong error

	buf   []byte
	begun bool // the reply has a line, and lacks its final one
	over  bool // it has outgrown the limit

	// orphan is set while the reply under way is to a request that was given up.
	orphan bool
}

func newGather(limit int) gather {
	return gather{
		limit:   limit,
		tooLong: fmt.Errorf("%w: it is over MaxReply, which is %d bytes", core.ErrBadReply, limit),
	}
}

// newRequest notes that whatever reply has begun is not the next request's.
func (g *gather) newRequest() {
	orphan := g.orphan || g.begun
	g.restart()
	g.orphan = orphan
}

// restart notes that the next line is the first of a reply.
func (g *gather) restart() {
	g.buf, g.begun, g.over, g.orphan = g.buf[:0], false, false, false
}

// miss notes a line other than the last that no request can take. If it began
// in time for one, the rest of that request's reply is still to come.
func (g *gather) miss(l received) { g.orphan = g.orphan || l.awaited }

// add takes a line other than the last, for a request that is owed.
func (g *gather) add(l received, m *proto.Message) {
	if g.orphan {
		m.Kind = proto.Noise
		return
	}
	m.Kind = proto.Part
	if g.begun && !g.over {
		g.buf = append(g.buf, '\n')
	}
	g.begun = true
	if g.over = g.over || l.long || len(g.buf)+len(l.text) > g.limit; !g.over {
		g.buf = append(g.buf, l.text...)
	}
}

// finish takes the last line of a reply, or the only one.
func (g *gather) finish(l received, m *proto.Message) {
	defer g.restart()
	switch {
	case l.owed == nil:
		l.pass(proto.Reply, m)
		return
	case g.orphan:
		m.Kind = proto.Noise
		return
	case g.begun:
		g.add(l, m)
		l.text, l.long = slices.Clip(g.buf), g.over
	}
	if m.Kind = proto.Reply; l.long || len(l.text) > g.limit {
		m.Err = g.tooLong
	} else {
		m.Payload = l.text
	}
}
