package line_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// wire stands in for the driver, and holds the codec to the rules of proto.
type wire struct {
	t        require.TestingT
	protocol proto.Protocol
	traits   proto.Traits
	codec    proto.Codec

	in      []byte
	stale   int // bytes of in that are older than the request
	owed    *proto.Request
	silent  bool
	tickets uint64
	dropped bool
	err     error // of the last message that had one
	doubt   bool  // the next request is in doubt

	// Payloads are read only at the next Encode, to show that they last.
	held []heard
	log  []string
}

type heard struct {
	name    string
	payload []byte
}

// withParity is a protocol on a port that checks parity.
type withParity struct{ proto.MediumProtocol }

func (p withParity) NewCodec() proto.Codec { return p.NewCodecFor(proto.Medium{Parity: true}) }

func newWire(t require.TestingT, p proto.Protocol) *wire {
	traits, err := p.Traits(proto.Medium{})
	require.NoError(t, err)
	return &wire{t: t, protocol: p, traits: traits, codec: p.NewCodec()}
}

func (w *wire) Owed(uint8) *proto.Request {
	if w.stale > 0 {
		return nil
	}
	return w.owed
}

func (w *wire) Silent() bool { return w.silent }

// events returns all that was not Part or Noise.
func (w *wire) events() []string {
	for _, h := range w.held {
		if len(h.payload) > 0 {
			h.name += ":" + string(h.payload)
		}
		w.log = append(w.log, h.name)
	}
	w.held = nil
	return w.log
}

func (w *wire) send(c core.Command) {
	reply, err := w.protocol.Check(c)
	require.NoError(w.t, err)
	w.events()
	w.tickets++
	r := &proto.Request{Ticket: core.Ticket{ID: w.tickets}, Payload: c.Payload, Body: c.Body, NoReply: !reply, InDoubt: w.doubt}
	w.doubt = w.doubt && !reply
	w.codec.Encode(nil, r) // a request may be encoded twice
	out, _ := w.codec.Encode(nil, r)
	require.LessOrEqual(w.t, len(out), w.traits.MaxRequest)
	if w.stale, w.owed = len(w.in), nil; reply {
		w.owed = r
	}
}

// receive delivers input in pieces of the sizes that size returns.
func (w *wire) receive(input string, size func() int) {
	for w.silent = false; input != "" && !w.dropped; {
		n := min(size(), len(input))
		w.in, input = append(w.in, input[:n]...), input[n:]
		w.decode()
	}
}

func (w *wire) decode() {
	for len(w.in) > 0 && !w.dropped {
		var m proto.Message
		n := w.codec.Decode(w.in, w, &m)
		if n < 0 || n > len(w.in) || n == 0 && len(w.in) > w.traits.MaxMessage {
			require.Failf(w.t, "no progress", "Decode used %d of %d bytes", n, len(w.in))
		}
		if n == 0 {
			return
		}
		w.note(&m)
		w.in, w.stale = w.in[n:], max(0, w.stale-n)
	}
}

func (w *wire) note(m *proto.Message) {
	name := map[proto.Kind]string{
		proto.Unsolicited: "unsolicited", proto.Prompt: "prompt", proto.Fatal: "fatal", proto.Late: "late", proto.Broken: "broken",
	}[m.Kind]
	if m.Err != nil {
		require.ErrorIs(w.t, m.Err, core.ErrBadReply)
		w.err = m.Err
	}
	switch {
	case m.Kind == proto.Reply && w.Owed(0) == nil:
		name = "stray"
	case m.Kind == proto.Reply:
		require.NoError(w.t, w.codec.Verify(w.owed, m))
		if name = "reply"; m.Err != nil {
			name = "bad"
		}
		if w.owed.InDoubt {
			m.Payload = bytes.Clone(m.Payload) // another reply may follow
		} else {
			w.owed = nil
		}
	case name == "":
		return
	}
	w.dropped = m.Kind == proto.Fatal
	w.held = append(w.held, heard{name, m.Payload})
}

// The steps of a script. A plain string is input.
type (
	ask      string // a command
	tell     string // a command with NoReply
	withBody struct{ payload, body string }
	signal   int
)

const (
	silence signal = iota
	holdEnds
	doubt // the hold ends, and the next request is in doubt
	reconnect
)

type script []any

func (s script) play(t require.TestingT, p proto.Protocol, size func() int) []string {
	w := newWire(t, p)
	for _, step := range s {
		switch step := step.(type) {
		case string:
			w.receive(step, size)
		case ask:
			w.send(core.Command{Payload: []byte(step)})
		case tell:
			w.send(core.Command{Payload: []byte(step), NoReply: true})
		case withBody:
			w.send(core.Command{Payload: []byte(step.payload), Body: []byte(step.body)})
		case signal:
			w.signal(step)
		default:
			panic(fmt.Sprintf("a script cannot hold a %T", step))
		}
	}
	return w.events()
}

func (w *wire) signal(s signal) {
	switch s {
	case silence:
		w.silent = true
		w.decode()
	case holdEnds:
		w.owed = nil
	case doubt:
		w.owed, w.doubt = nil, true
	case reconnect:
		previous := w.codec
		w.codec, w.in, w.stale = w.protocol.NewCodec(), nil, 0
		if next, ok := w.codec.(proto.Successor); ok {
			next.Follow(previous)
		}
	}
}

func pieces(size int) func() int { return func() int { return size } }

const whole = 1 << 30

type transcript struct {
	name     string
	protocol proto.Protocol
	script   script
	want     []string
}

func want(events ...string) []string { return events }

func runTranscripts(t *testing.T, cases []transcript) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			for _, size := range []int{whole, 1, 2, 3, 7, 100} {
				require.Equal(t, c.want, c.script.play(t, c.protocol, pieces(size)), "in pieces of %d", size)
			}
		})
	}
}

// long is over the limit of every protocol that a test has made small.
var long = strings.Repeat("x", 500)
