package link_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/link"
	"github.com/devsdk/devsdk/linux/internal/owner"
	"github.com/devsdk/devsdk/proto"
)

const ms = time.Millisecond

// The toy protocol's flavours.
var (
	lines = proto.Traits{BodyEnd: "^Z", BodyAbort: "ESC"}
	bus   = proto.Traits{Units: true}
	ids   = proto.Traits{Match: proto.ByID}
	both  = proto.Traits{Match: proto.ByID, Units: true}
)

// config has a reply timeout of 100 ms, and never gives up on a unit or a link.
func config(t proto.Traits) link.Config {
	t.MaxPayload, t.MaxRequest, t.MaxMessage = 8, 16, cmp.Or(t.MaxMessage, 16)
	return link.Config{
		Protocol: toy{traits: t}, Instance: 1, Ingress: 16, Quota: 16, History: 4,
		ReplyTimeout: 100 * ms, ConnectTimeout: time.Second, ReopenAfter: -1, DeadAfter: -1,
	}
}

// bench is one link under the real owner.
type bench struct {
	fake
	t       *testing.T
	loop    *owner.Loop
	device  *owner.Device
	rules   *link.Rules
	tickets map[string]core.Ticket
	causes  map[string]error

	transcript strings.Builder
	notedAt    core.Time
}

func newBench(t *testing.T, c link.Config) *bench {
	b := &bench{t: t, tickets: map[string]core.Ticket{}, causes: map[string]error{}, notedAt: -1}
	b.fake = fake{note: b.record, room: math.MaxInt}
	b.loop = owner.NewLoop(&b.fake)
	var err error
	b.rules, err = link.NewRules(c)
	require.NoError(t, err)
	b.device, err = b.loop.NewDevice(backend.Endpoint{NewPort: b.newPort}, b.rules, link.Memory{}, owner.Hooks{
		Published: func() {}, Closed: func() {},
		State:       func(s core.State, _ error) { b.note("%v", s) },
		Unsolicited: func(p []byte) { b.note("heard %s", p) },
	})
	require.NoError(t, err)
	b.device.Start()
	b.runTo(0)
	return b
}

// play checks a transcript. Each line is a time in milliseconds and what happens
// then. The steps that [bench.do] knows are performed, and all others expected:
// "> a." is a write, "a=A" a reply, and "a no-reply?" another ending, with a
// question mark for MaybeSent. It must be the same with and without the short path.
func play(t *testing.T, c link.Config, script string) *bench {
	t.Helper()
	general := c
	general.NoShortPath = true
	playOnce(t, general, script)
	return playOnce(t, c, script)
}

func playOnce(t *testing.T, c link.Config, script string) *bench {
	t.Helper()
	b := newBench(t, c)
	var want strings.Builder
	for line := range strings.Lines(strings.TrimSpace(script)) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		at, steps, _ := strings.Cut(strings.TrimSpace(line), " ")
		steps = strings.TrimSpace(steps)
		fmt.Fprintf(&want, "\n%s %s", at, steps)
		b.runTo(core.Time(b.millis(at)))
		for step := range strings.SplitSeq(steps, "; ") {
			b.do(step)
		}
	}
	got := strings.NewReplacer("\n0 open; READY; ", "\n0 ", "\n0 open; READY\n", "\n").Replace(b.transcript.String())
	require.Equal(t, want.String(), got, "the transcript")
	require.NoError(t, b.device.Status().Ledger.Check())
	return b
}

func (b *bench) record(format string, args ...any) {
	if b.now == b.notedAt {
		b.transcript.WriteString("; ")
	} else {
		fmt.Fprintf(&b.transcript, "\n%g ", float64(b.now)/float64(ms))
	}
	b.notedAt = b.now
	fmt.Fprintf(&b.transcript, format, args...)
}

func (b *bench) runTo(t core.Time) {
	b.horizon, b.resting = t, false
	for turns := 0; !b.resting; turns++ {
		if turns == 100_000 {
			b.t.Fatalf("the owner spins after:%s", &b.transcript)
		}
		b.loop.Turn()
	}
}

func (b *bench) millis(s string) time.Duration {
	d, err := time.ParseDuration(s + "ms")
	require.NoError(b.t, err)
	return d
}

// do performs a step, and then lets the owner do all that it can without time
// passing.
func (b *bench) do(step string) {
	verb, rest, _ := strings.Cut(step, " ")
	switch verb {
	case "submit":
		for command := range strings.SplitSeq(rest, ", ") {
			b.submit(strings.Fields(command))
		}
	case "<":
		b.input = append(b.input, rest...)
	case "cancel":
		b.device.Cancel(b.tickets[rest])
	case "recover":
		b.device.Recover()
	case "clear":
		b.device.Clear()
	case "end":
		sequence, _ := strconv.ParseUint(rest, 10, 64)
		b.device.EndSequence(sequence)
	case "outage":
		b.outage = true
	case "restore":
		b.outage, b.unacknowledged = false, 0
	case "stop":
		b.device.Stop()
	case "hangup":
		b.hungUp = true
	case "refuse", "accept":
		b.refuse = verb == "refuse"
	case "room":
		b.room, _ = strconv.Atoi(rest)
	case "lag":
		b.lagging = true
	case "tardy":
		b.tardy = b.millis(rest)
	default:
		return
	}
	b.note("%s", step)
	b.runTo(b.now)
}

// submit takes a name, which may begin with a unit, and options.
func (b *bench) submit(words []string) {
	name, deadline, sequence := words[0], core.Never, uint64(0)
	c := core.Command{Payload: []byte(name), Receiver: core.LastOnly(core.ReceiverFunc(func(e core.Event) { b.ended(name, e) }))}
	if name[0] <= '9' {
		c.Unit, c.Payload = name[0]-'0', c.Payload[1:]
	}
	for _, word := range words[1:] {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "urgent":
			c.Urgent = true
		case "mute":
			c.NoReply = true
		case "in":
			sequence, _ = strconv.ParseUint(value, 10, 64)
		case "body":
			c.Body = []byte(value)
		case "timeout":
			c.ReplyTimeout = b.millis(value)
		case "by":
			deadline = core.Time(b.millis(value))
		default:
			b.t.Fatalf("no option %q", key)
		}
	}
	require.NoError(b.t, b.rules.Prepare(&c))
	var err error
	b.tickets[name], err = b.device.SubmitIn(sequence, &c, b.now, deadline)
	require.NoError(b.t, err)
}

var causes = map[error]string{
	core.ErrNoReply: "no-reply", core.ErrExpired: "expired", core.ErrDeadUnit: "dead", core.ErrLinkDown: "down", core.ErrFull: "full",
	core.ErrDoubtful: "doubtful",
}

func (b *bench) ended(name string, e core.Event) {
	b.causes[name] = e.Err
	if e.Kind == core.Completed {
		b.note("%s=%s", name, e.Payload)
		return
	}
	word := e.Kind.String()
	for cause, short := range causes {
		if errors.Is(e.Err, cause) {
			word = short
		}
	}
	if e.MaybeSent {
		word += "?"
	}
	b.note("%s %s", name, word)
}
