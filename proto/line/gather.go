package line

import (
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/proto"
)

var errParity = fmt.Errorf("%w: it has a NUL, which is how a byte with a parity error is read; "+
	"check the parity, the baud rate and the cable", core.ErrBadReply)

// gather makes a reply of lines. It writes to its buffer only while a request
// is owed, so a finished reply stays as it is until the next Encode, or in
// doubt until the next reply.
type gather struct {
	limit   int
	tooLong error

	buf   []byte
	last  int   // where its latest line begins
	begun bool  // the reply has a line, and lacks its final one
	err   error // why it cannot be used

	// late is set while the reply under way is to a request that was given up.
	late bool

	// stray is set after a line that no request could take, which may have begun an owed
	// reply. inDoubt says that replies were owed when the latest request was written.
	stray, inDoubt bool
}

func newGather(limit int) gather {
	return gather{
		limit:   limit,
		tooLong: setting.Errorf("%w: it is over %s, which is %d bytes", core.ErrBadReply, nameMaxReply, limit),
	}
}

// newRequest notes that whatever reply has begun is not the next request's.
func (g *gather) newRequest(r *proto.Request) {
	late := g.late || g.begun || g.stray && r.InDoubt
	g.restart()
	g.late, g.inDoubt = late, r.InDoubt
}

// restart notes that the next line is the first of a reply.
func (g *gather) restart() {
	*g = gather{limit: g.limit, tooLong: g.tooLong, buf: g.buf[:0]}
}

// skip notes a line other than the last that no request can take. If it began
// in time for one, the rest of that request's reply is still to come.
func (g *gather) skip(l received) {
	g.stray = true
	g.late = g.late || l.awaited || g.inDoubt
}

// fail takes a line that could have been anything: a final line, an unsolicited
// one, or two lines in one.
func (g *gather) fail(l received, err error, m *proto.Message) {
	if l.owed == nil {
		m.Kind = proto.Noise
		return
	}
	g.restart()
	g.err = err
	m.Kind, m.Err = proto.Broken, err
}

// add takes a line other than the last, for a request that is owed.
func (g *gather) add(l received, m *proto.Message) {
	if g.late {
		m.Kind = proto.Noise
		return
	}
	m.Kind, m.Gathered = proto.Part, true
	if g.begun && g.err == nil {
		g.buf = append(g.buf, '\n')
	}
	g.begun = true
	if l.long || len(g.buf)+len(l.text) > g.limit {
		g.err = g.tooLong
	}
	if g.err == nil {
		g.last = len(g.buf)
		g.buf = append(g.buf, l.text...)
	}
}

// lastLine returns the latest line of the reply under way.
func (g *gather) lastLine() []byte { return g.buf[g.last:] }

// finish takes the last line of a reply, or the only one.
func (g *gather) finish(l received, m *proto.Message) {
	switch {
	case l.owed == nil:
		l.pass(proto.Reply, m)
		g.restart()
		return
	case g.begun:
		g.add(l, m)
		l.text = g.buf
	case l.long || len(l.text) > g.limit:
		g.err = g.tooLong
	}
	g.deliver(l.text, l.owed, m)
}

// end completes a reply that has no final line. Owed may be nil.
func (g *gather) end(owed *proto.Request, m *proto.Message) { g.deliver(g.buf, owed, m) }

func (g *gather) deliver(text []byte, owed *proto.Request, m *proto.Message) {
	switch {
	case owed == nil:
		*m = proto.Message{Kind: proto.Reply}
	case g.late:
		*m = proto.Message{Kind: lateKind(owed)}
	case g.err != nil:
		*m = proto.Message{Kind: proto.Reply, Err: g.err}
	default:
		*m = proto.Message{Kind: proto.Reply, Payload: slices.Clip(text)}
	}
	g.restart()
}

// lateKind returns the kind of a reply that is not r's. Unless r is in doubt it is noise:
// no other reply is owed, so the driver would count this one as r's.
func lateKind(r *proto.Request) proto.Kind {
	if r.InDoubt {
		return proto.Late
	}
	return proto.Noise
}
