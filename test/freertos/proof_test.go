//go:build cgo

package freertos

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/internal/testrtos"
)

// The comparison with the Linux link stops where the C link goes its own way: a full list,
// urgent commands, and more units than accounts. This test holds it to the rule itself there.

// manner is how a unit treats the requests that callers never send it, which are fences.
type manner int

const (
	answersAll     manner = iota
	refusesOthers         // with an exception
	ignoresOthers         // in silence
	ignoresCounts         // it sends as many registers as its usual read asks for
	holdingOnly           // it ignores every other function
	refusesCallers        // it has an exception for everything
	manners
)

// orderlyUnit keeps the assumption and nothing more: it answers in order, and at most once.
type orderlyUnit struct {
	manner   manner
	commands [][]byte  // that callers send it; the first is a read of holding registers
	busyTo   core.Time // when it sends its latest reply
	forgiven bool      // the rule of time may have been used for it
	sure     bool      // it has been seen to answer two fences

}

func (u *orderlyUnit) reply(request []byte) []byte {
	function := request[0]
	refusal := []byte{function | mbwire.ExceptionBit, 2}
	usual := slices.ContainsFunc(u.commands, func(c []byte) bool { return slices.Equal(c, request) })
	switch {
	case !usual && u.manner == ignoresOthers, function != mbwire.ReadHolding && !usual && u.manner == holdingOnly:
		return nil
	case !usual && u.manner == refusesOthers, u.manner == refusesCallers, len(request) == 1:
		return refusal
	case function == mbwire.WriteRegister:
		return request
	}
	count := request[4]
	if !usual && u.manner == ignoresCounts {
		count = u.commands[0][4]
	}
	return append([]byte{function, 2 * count}, make([]byte, 2*count)...)
}

// orderlyBus has a C link, one caller, and units that are late or deaf at random.
type orderlyBus struct {
	*testing.T
	*testrtos.Link
	dice   *rand.Rand
	units  []*orderlyUnit // unit n is at n-1
	faults int            // the percentage of requests that are late or lost

	replies  []numberedReply // on their way, in order of time
	requests int             // so far, which numbers them
	fed      int             // the number of the latest reply's request
	asked    *orderlyUnit
	story    []string // the latest requests
	ending   *core.Event
}

type numberedReply struct {
	at      core.Time
	frame   []byte
	request int
}

func newOrderlyBus(t *testing.T, seed uint64) *orderlyBus {
	b := &orderlyBus{T: t, dice: rand.New(rand.NewPCG(seed, 1))}
	for range []int{1, 2, testrtos.Units + 1, 3 * testrtos.Units}[seed%4] {
		u := &orderlyUnit{manner: manner(b.dice.IntN(int(manners)))}
		u.commands = [][]byte{
			{mbwire.ReadHolding, 0, 1, 0, byte(1 + b.dice.IntN(8))},
			{mbwire.ReadHolding, 0, 20, 0, byte(1 + b.dice.IntN(8))},
			{mbwire.WriteRegister, 0, 40, 0, 1},
			{mbwire.ReadInput, 0, 60, 0, byte(1 + b.dice.IntN(8))},
		}[:1+b.dice.IntN(4)]
		b.units = append(b.units, u)
	}
	b.Link = testrtos.NewLink(t, testrtos.LinkConfig{ReplyTimeout: 100 * time.Millisecond, Wrote: b.wrote, Heard: b.heard})
	return b
}

func (b *orderlyBus) wrote(frame []byte) {
	b.requests++
	b.story = append(b.story[max(len(b.story)-40, 0):], fmt.Sprintf("%x", frame[:len(frame)-2]))
	u := b.units[frame[0]-1]
	reply, delay := u.reply(frame[1:len(frame)-2]), 5
	if b.dice.IntN(100) < b.faults {
		delay = 100 + b.dice.IntN(900)
		if b.faults == 100 || b.dice.IntN(2) == 0 {
			reply = nil
		}
	}
	if reply == nil {
		return
	}
	u.busyTo = max(u.busyTo, b.Now).Add(time.Duration(delay) * time.Millisecond)
	b.replies = append(b.replies, numberedReply{u.busyTo, mbwire.AppendRTU(nil, frame[0], reply), b.requests})
	slices.SortStableFunc(b.replies, func(x, y numberedReply) int { return cmp.Compare(x.at, y.at) })
}

func (b *orderlyBus) heard(e core.Event) {
	if e.Last() {
		b.ending = &e
	}
	if e.Kind == core.Completed && !b.asked.forgiven {
		require.Equal(b, b.requests, b.fed, "the request whose reply was delivered")
	}
}

// call sends a unit one of its commands, and reports whether that got a reply.
func (b *orderlyBus) call(number int, urgent bool) bool {
	u := b.units[number-1]
	b.asked, b.ending = u, nil
	_, err := b.Submit(&core.Command{Unit: uint8(number), Payload: u.commands[b.dice.IntN(len(u.commands))], Urgent: urgent}, time.Minute)
	require.NoError(b, err)
	for b.ending == nil {
		next := b.Now.Add(20 * time.Millisecond)
		forgiven := b.Doubt().Forgiven
		if len(b.replies) > 0 && b.replies[0].at <= next {
			next = b.replies[0].at
		}
		b.RunTo(next)
		if b.Doubt().Forgiven > forgiven {
			require.False(b, u.sure, "a unit that has answered fences of two shapes was forgiven")
			u.forgiven = true
		}
		if b.ending == nil && len(b.replies) > 0 && b.replies[0].at <= b.Now {
			b.fed = b.replies[0].request
			b.Feed(b.replies[0].frame)
			b.replies = b.replies[1:]
			b.RunTo(b.Now)
		}
		u.sure = u.sure || b.Account(uint8(number)).TwoKnown
	}
	if b.requests > 1_000_000 {
		b.Fatalf("unit %d, %+v, is fenced without end: %v", number, u, b.story)
	}
	return b.ending.Kind == core.Completed
}

// A failing seed replays with -run 'OnlyTheRuleOfTime/^seed_7$'.
func TestOnlyTheRuleOfTimeCanGiveAWrongReplyAndServiceResumes(t *testing.T) {
	for seed := range uint64(400) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			b := newOrderlyBus(t, seed)
			urgent := []int{0, 0, 10, 100}[b.dice.IntN(4)] // the percentage of commands that are
			// round asks every unit once, and returns those that failed.
			round := func() (failed []int) {
				for number := 1; number <= len(b.units); number++ {
					if !b.call(number, b.dice.IntN(100) < urgent) {
						failed = append(failed, number)
					}
				}
				return failed
			}
			for range 4 {
				b.faults = []int{5, 20, 60, 100}[b.dice.IntN(4)]
				for range b.dice.IntN(30) {
					round()
				}
			}

			b.faults = 0
			for rounds, good := 0, 0; good < 10; rounds++ {
				failed := round()
				good++
				if len(failed) > 0 {
					good = 0
					require.Less(t, rounds, 300, "units %v are not served again; the first is %+v: %v", failed, b.units[failed[0]-1], b.story)
				}
			}
		})
	}
}
