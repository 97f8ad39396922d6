package core_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/ledger"
)

// vectorsFile has the vectors that the C core runs too, and explains their steps.
const vectorsFile = "../freertos/selftest/vectors_data.h"

var (
	vectorLine = regexp.MustCompile(`^(VECTOR|STEP)\((.*?)\)`)

	vectorCauses = map[string]error{
		"OK": nil, "ERR_FULL": core.ErrFull, "ERR_CLOSED": core.ErrClosed, "ERR_EXHAUSTED": core.ErrExhausted,
		"ERR_NO_REPLY": core.ErrNoReply, "ERR_EXPIRED": core.ErrExpired, "ERR_CANCELLED": context.Canceled, "ERR_LINK_DOWN": core.ErrLinkDown,
	}
	vectorNumbers = map[string]core.Time{"NEVER": core.Never, "HISTORY_LESS_ONE": 63}
)

type vector struct {
	name  string
	steps []vectorStep
}

type vectorStep struct {
	source string
	words  []string
}

func readVectors(t *testing.T) (vectors []vector) {
	data, err := os.ReadFile(vectorsFile)
	require.NoError(t, err)
	for i, line := range strings.Split(string(data), "\n") {
		switch match := vectorLine.FindStringSubmatch(line); {
		case match == nil:
			require.Regexp(t, `^(/\*| \*|$)`, line, "line %d is neither a step nor a comment", i+1)
		case match[1] == "VECTOR":
			vectors = append(vectors, vector{name: strings.ReplaceAll(match[2], ", ", "")})
		default:
			v := &vectors[len(vectors)-1]
			v.steps = append(v.steps, vectorStep{fmt.Sprintf("line %d: %s", i+1, line), strings.Split(match[2], ", ")})
		}
	}
	require.NotEmpty(t, vectors)
	return vectors
}

func TestVectors(t *testing.T) {
	for _, v := range readVectors(t) {
		t.Run(v.name, func(t *testing.T) {
			p := &player{bench: newBench(t, 1), tickets: map[string]core.Ticket{}}
			for _, step := range v.steps {
				if step.words[0] != "EVENT" {
					require.Empty(t, p.out, "an event is not listed after %s", p.source)
				}
				p.source = step.source
				p.perform(step.words[0], step.words[1:])
			}
			require.Empty(t, p.out, "an event is not listed after %s", p.source)
		})
	}
}

// player performs the steps of one vector.
type player struct {
	*bench
	source   string // of the present step
	tickets  map[string]core.Ticket
	followUp []string
}

func (p *player) perform(verb string, args []string) {
	switch verb {
	case "SUBMIT":
		p.hasCause(p.submitNamed(args[0], p.number(args[1])), args[2])
	case "ADMIT":
		p.Admit(nil, p.number(args[0]))
	case "START":
		p.startNamed(args[0], p.number(args[1]))
	case "WRITE":
		sent := p.Wanted(p.tickets[args[0]].ID, 0)
		require.NotNil(p, sent, p.source)
		require.Equal(p, args[0]+" body", fmt.Sprintf("%s %s", sent.Payload(), sent.Body()), p.source)
		sent.MarkSent(0)
	case "REPLY":
		p.replyTo(args[0], p.number(args[1]), args[2])
	case "TIMER":
		p.Sweep(p.number(args[0]))
	case "REPLY_TIMEOUT":
		p.TimeOut(p.tickets[args[0]], core.ErrNoReply)
	case "CANCEL":
		p.Slots().Cancel(p.tickets[args[0]])
	case "DOWN":
		p.Down(core.ErrLinkDown)
	case "UP":
		p.Up()
	case "RESTART":
		p.hasCause(p.Restart(), args[0])
	case "POST_STOP":
		p.Slots().Close()
	case "STOP":
		p.Stop()
		p.Admit(nil, p.number(args[0]))
		p.Finish()
	default:
		p.arrange(verb, args)
	}
}

// arrange performs a step that sets the scene.
func (p *player) arrange(verb string, args []string) {
	switch verb {
	case "FOLLOW_UP":
		p.followUp = args
	case "OLD_GENERATION":
		t := p.tickets[args[1]]
		t.Generation--
		p.tickets[args[0]] = t
	case "OTHER_INSTANCE":
		t := p.tickets[args[1]]
		t.Instance++
		p.tickets[args[0]] = t
	case "OTHER_ENDINGS":
		for range p.number(args[0]) {
			p.startNamed("O", core.Never)
			p.replyTo("O", 0, "COMPLETES")
			p.hear("O", "COMPLETED", "OK")
		}
	case "SKIP_TO_LAST_ID":
		p.SkipToLastID()
	case "SKIP_TO_LAST_GENERATION":
		p.SetGeneration(math.MaxUint32 - 1)
	default:
		p.check(verb, args)
	}
}

func (p *player) check(verb string, args []string) {
	switch l := p.Books(); verb {
	case "EVENT":
		p.hear(args[0], args[1], args[2])
	case "NEXT":
		require.Equal(p, p.number(args[0]), p.Next(), p.source)
	case "STATE":
		require.Equal(p, args[0], "STATE_"+p.State().String(), p.source)
	case "BOOKS":
		require.Equal(p, strings.Join(args, " "), fmt.Sprint(l.Queued, l.Accepted, l.Rejected, l.Pending, l.Ended(), l.Live), p.source)
	default:
		p.Fatalf("no such verb: %s", p.source)
	}
}

func (p *player) submitNamed(name string, deadline core.Time) (err error) {
	buffer := []byte(name + "body")
	p.tickets[name], err = p.Slots().Submit(&core.Command{Payload: buffer[:1], Body: buffer[1:]}, 0, deadline)
	clear(buffer)
	return err
}

func (p *player) startNamed(name string, deadline core.Time) {
	require.NoError(p, p.submitNamed(name, deadline), p.source)
	p.Admit(nil, 0)
	p.hear(name, "ACCEPTED", "OK")
}

func (p *player) replyTo(name string, now core.Time, fate string) {
	want := *p.Strays()
	if fate != "COMPLETES" {
		*map[string]*uint64{"DUPLICATE": &want.Duplicate, "LATE": &want.Late, "STALE": &want.Stale, "UNKNOWN": &want.Unknown}[fate]++
	}
	require.Equal(p, strings.ToLower(strings.TrimPrefix(fate, "COMPLETES")), p.reply(p.tickets[name], now), p.source)
	require.Equal(p, want, *p.Strays(), p.source)
}

// hear takes the next event, as a callback would.
func (p *player) hear(name, kind, cause string) {
	require.NotEmpty(p, p.out, p.source)
	e := p.out[0].Event
	p.out = p.out[1:]
	require.Equal(p, []any{p.tickets[name], strings.ToLower(kind)}, []any{e.Ticket, e.Kind.String()}, p.source)
	p.hasCause(e.Err, cause)
	if p.followUp != nil && e.Last() {
		require.Zero(p, p.Books().Live, "the quota is released before the callback")
		require.NoError(p, p.submitNamed(p.followUp[0], p.number(p.followUp[1])), p.source)
		p.followUp = nil
	}
}

func (p *player) hasCause(err error, cause string) {
	require.Contains(p, vectorCauses, cause, p.source)
	require.ErrorIs(p, err, vectorCauses[cause], p.source)
}

func (p *player) number(word string) core.Time {
	if n, ok := vectorNumbers[word]; ok {
		return n
	}
	n, err := strconv.Atoi(word)
	require.NoError(p, err, p.source)
	return core.Time(n)
}

type counter struct{ calls *int }

func (c *counter) Receive(core.Event) { *c.calls++ }

func TestVector10WeakReceiverIsCollected(t *testing.T) {
	b := newBench(t, 1)
	var calls int
	object := &counter{&calls}
	a := b.queue(core.Command{Receiver: core.Weak(object)}, 100)
	b.Admit(nil, 0)
	b.expect()
	require.Equal(t, 1, calls)
	runtime.KeepAlive(object)

	runtime.GC()
	b.reply(a, 10)
	b.expect()
	require.Equal(t, 1, calls)
	require.Equal(t, ledger.Books{Queued: 1, Accepted: 1, Completed: 1}, *b.Books())
}

func TestLastOnlySkipsTheAcceptedEvent(t *testing.T) {
	b := newBench(t, 1)
	a := b.queue(core.Command{Tag: 'A', Receiver: core.LastOnly(b)}, 100)
	b.Admit(nil, 0)
	b.reply(a, 10)
	b.expect("A completed")
}
