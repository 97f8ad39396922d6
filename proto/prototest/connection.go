package prototest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// errDropped is a failure on a good reply, and a fair answer to bad input.
var errDropped = errors.New("the link would be dropped")

// connection stands in for the driver on one connection. It is the codec's
// [proto.Wire].
type connection struct {
	protocol proto.Protocol
	traits   proto.Traits
	codec    proto.Codec

	inDoubt   bool // a request is owed even after a reply, since that may be an earlier one's
	pipelined bool // another request is encoded before each read

	request   proto.Request
	encoded   []byte
	owed      bool
	writtenAt int // how much input had arrived by then

	input   []byte // all that has arrived, which the codec never sees
	pending []byte // a copy of its end, which the codec has yet to use
	silent  bool
	seen    []message // since the request
}

func newConnection(p proto.Protocol, m proto.Medium, t proto.Traits) *connection {
	if p, ok := p.(proto.MediumProtocol); ok {
		return &connection{protocol: p, traits: t, codec: p.NewCodecFor(m)}
	}
	return &connection{protocol: p, traits: t, codec: p.NewCodec()}
}

// position returns where the pending bytes begin in the input.
func (c *connection) position() int { return len(c.input) - len(c.pending) }

func (c *connection) Owed(unit uint8) *proto.Request {
	// Where a reply may name no unit, the driver keeps one count for all.
	ours := unit == c.request.Unit || c.traits.UnitlessReplies
	if c.traits.Match == proto.ByOrder && c.owed && ours && c.position() >= c.writtenAt {
		return &c.request
	}
	return nil
}

func (c *connection) Silent() bool { return c.silent }

// expect runs an exchange, which must end as it says.
func (c *connection) expect(e Exchange, d delivery) error {
	if err := c.exchange(e, d); err != nil {
		return err
	}
	if err := c.judge(e); err != nil {
		return fmt.Errorf("%w; %s", err, c.transcript())
	}
	return nil
}

// judge compares what was decoded with what e wants.
func (c *connection) judge(e Exchange) error {
	replies := slices.DeleteFunc(slices.Clone(c.seen), func(m message) bool { return !m.isReply() })
	switch {
	case c.request.NoReply && len(replies) == 0 && len(e.Want) == 0:
		return nil
	case c.request.NoReply:
		return errors.New("the command has no reply, by its NoReply or by Check, but one is wanted or was reported")
	case len(replies) == 0:
		return errors.New("no reply was reported")
	case len(replies) > 1:
		return fmt.Errorf("one reply was reported as %d", len(replies))
	case c.inDoubt && replies[0].Err != nil:
		// A codec may fail a reply that it cannot tell from a late one.
	case replies[0].refusal != nil:
		return fmt.Errorf("the reply was not taken: %w", replies[0].refusal)
	case !bytes.Equal(replies[0].Payload, e.Want):
		return fmt.Errorf("the payload is %s, want %s", show(replies[0].Payload), show(e.Want))
	case e.Command.Body != nil && !slices.ContainsFunc(c.seen, func(m message) bool { return m.Kind == proto.Prompt }):
		return errors.New("no Prompt was reported, so the body would never be sent")
	}
	return nil //nolint:nilerr // in doubt, a reply with an error is allowed
}

// exchange sends e's command, delivers the input, lets the line fall silent, and
// ends the wait.
func (c *connection) exchange(e Exchange, d delivery) error {
	if err := c.send(e); err != nil {
		return err
	}
	for _, piece := range d.pieces {
		if c.pipelined {
			other := c.request
			other.ID++
			other.Ticket.ID++
			if _, err := c.encode(&other); err != nil {
				return err
			}
		}
		if err := c.receive(piece); err != nil {
			return err
		}
	}
	c.silent = c.traits.Silence > 0
	if err := c.decode(); err != nil {
		return err
	}
	// The driver offers what is left once more when it stops waiting.
	c.owed = false
	return c.decode()
}

func (c *connection) send(e Exchange) (err error) {
	defer catch("Check", &err)
	command := e.Command
	reply, err := c.protocol.Check(command)
	switch size := len(command.Payload) + len(command.Body); {
	case err != nil:
		return fmt.Errorf("the command was refused: %w", err)
	case size > c.traits.MaxPayload:
		return fmt.Errorf("the command has %d bytes, and MaxPayload is %d", size, c.traits.MaxPayload)
	case command.Unit != 0 && !c.traits.Units:
		return errors.New("the command has a unit, which needs Traits.Units")
	}
	c.request = proto.Request{
		// A codec may tell requests apart by their tickets, so each gets its own.
		Ticket:  cmp.Or(e.Ticket, core.Ticket{Instance: 1, Generation: 1, ID: c.request.Ticket.ID + 1}),
		Payload: bytes.Clone(command.Payload), Body: bytes.Clone(command.Body),
		ID: e.ID, Unit: command.Unit, NoReply: command.NoReply || !reply, InDoubt: c.inDoubt,
	}
	c.owed = !c.request.NoReply
	c.writtenAt = len(c.input)
	c.seen = nil
	c.encoded, err = c.encode(&c.request)
	return err
}

func (c *connection) encode(r *proto.Request) (request []byte, err error) {
	defer catch("Encode", &err)
	const earlier = "an earlier request"
	out, _ := c.codec.Encode([]byte(earlier), r)
	request, appended := bytes.CutPrefix(out, []byte(earlier))
	switch {
	case !appended:
		return nil, errors.New("what dst already held was lost or changed by Encode")
	case len(request) == 0:
		return nil, errors.New("nothing was appended by Encode")
	case len(request) > c.traits.MaxRequest:
		return nil, fmt.Errorf("%d bytes were appended by Encode, and MaxRequest is %d", len(request), c.traits.MaxRequest)
	}
	return request, nil
}

// receive is one read.
func (c *connection) receive(piece []byte) error {
	c.input = append(c.input, piece...)
	c.pending = append(c.pending, piece...)
	c.silent = false
	return c.decode()
}

// decode calls Decode until it has used the pending bytes or wants more.
func (c *connection) decode() error {
	for len(c.pending) > 0 {
		m := message{at: c.position()}
		n, err := c.decodeOne(&m.Message)
		if err != nil {
			return fmt.Errorf("given %s: %w", show(c.input[m.at:]), err)
		}
		if n == 0 {
			break
		}
		m.input, m.Payload = c.input[m.at:m.at+n], bytes.Clone(m.Payload)
		if m.isReply() {
			if err := c.takeReply(&m); err != nil {
				return err
			}
		}
		c.seen = append(c.seen, m)
		c.pending = c.pending[n:]
	}
	if len(c.pending) > c.traits.MaxMessage {
		return fmt.Errorf("%w: Decode returned 0 on %d bytes, and MaxMessage is %d", errDropped, len(c.pending), c.traits.MaxMessage)
	}
	return nil
}

func (c *connection) decodeOne(m *proto.Message) (n int, err error) {
	defer catch("Decode", &err)
	// With no spare capacity, a slice that reaches past the input panics.
	n = c.codec.Decode(slices.Clip(c.pending), c, m)
	switch {
	case n < 0 || n > len(c.pending):
		return 0, fmt.Errorf("%d of %d bytes were used by Decode", n, len(c.pending))
	case !bytes.Equal(c.pending[n:], c.input[c.position()+n:]):
		return 0, errors.New("bytes that it had not used were changed by Decode")
	case n == 0:
	case int(m.Kind) >= len(kindNames):
		return 0, fmt.Errorf("kind %d does not exist", m.Kind)
	case m.NoUnit && !c.traits.UnitlessReplies:
		return 0, errors.New("a message has NoUnit, which needs Traits.UnitlessReplies")
	case m.Kind == proto.Fatal:
		return 0, fmt.Errorf("%w: Fatal: %w", errDropped, cmp.Or(m.Err, core.ErrBadReply))
	}
	return n, nil
}

// takeReply decides, as the driver does, whether m completes the command.
func (c *connection) takeReply(m *message) (err error) {
	defer catch("Verify", &err)
	r, match := &c.request, c.traits.Match
	switch got, want := name(match, m.ID, m.Ticket), name(match, r.ID, r.Ticket); {
	case !c.owed:
		m.refusal = errors.New("none was owed")
	case m.at < c.writtenAt:
		m.refusal = errors.New("it began before the request")
	case m.Kind == proto.Late || m.Kind == proto.Broken || m.Err != nil:
		m.refusal = cmp.Or(m.Err, errors.New("it is "+kindNames[m.Kind]))
	case got != want:
		m.refusal = fmt.Errorf("it has %s, want %s", got, want)
	case m.Unit != r.Unit && !m.NoUnit:
		m.refusal = fmt.Errorf("it names unit %d, want %d", m.Unit, r.Unit)
	default:
		m.refusal = c.codec.Verify(r, &m.Message)
	}
	if m.refusal != nil {
		return nil
	}
	c.owed = c.inDoubt
	if p, ok := c.codec.(proto.Pauser); ok {
		p.Pause()
	}
	return nil
}

// catch, when deferred, turns a panic in one of the protocol's methods into an error.
func catch(method string, err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic in %s: %v\n%s", method, cause, debug.Stack())
	}
}
