//go:build cgo

package freertos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrtos"
	"github.com/devsdk/devsdk/ledger"
)

const coreSteps = 400

// cores is a Go core and a C core that are told the same things.
type cores struct {
	*testing.T
	dice *rand.Rand
	now  core.Time

	inGo *core.Machine
	out  core.Outbox
	inC  *testrtos.Machine

	commands  []command
	cIDs      map[uint64]uint64 // by Go's id: the two cores pack theirs differently
	cancelled bool              // since the last sweep
}

type command struct {
	inGo, inC core.Ticket
	deadline  core.Time
}

// A failing seed replays with -run 'CoresAgree/^seed_7$'.
func TestCoresAgree(t *testing.T) {
	var all ledger.Ledger
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := newCores(t, seed)
			for step := range coreSteps {
				c.compare(step, c.step(step))
			}
			all.Add(&ledger.Ledger{Books: *c.inGo.Books(), Strays: *c.inGo.Strays()})
		})
	}
	if all.Queued > 5*coreSteps { // or else only a few seeds were asked for
		reached := []uint64{all.Rejected, all.Completed, all.TimedOut, all.Cancelled, all.Failed, all.Late, all.Duplicate, all.Stale, all.Unknown}
		require.Greater(t, slices.Min(reached), uint64(50), "every ending and every stray is reached: %v", reached)
	}
}

func newCores(t *testing.T, seed uint64) *cores {
	c := &cores{T: t, dice: rand.New(rand.NewPCG(seed, 0)), cIDs: map[uint64]uint64{}}
	quota := 1 + c.dice.IntN(testrtos.Quota)
	var err error
	c.inGo, err = core.NewMachine(core.Config{
		Instance: 7, Ingress: testrtos.Ingress, Quota: quota, History: testrtos.History, MaxPayload: testrtos.MaxPayload,
	}, &c.out)
	require.NoError(t, err)
	c.inC = testrtos.NewMachine(t, 7, quota)
	return c
}

// step does one random thing to both, and says what.
func (c *cores) step(step int) string {
	switch n := c.dice.IntN(100); {
	case n < 22 || len(c.commands) == 0:
		c.submit(step)
		return "submit"
	case n < 40:
		c.inGo.Admit(nil, c.now)
		c.inC.Admit(c.now)
		return "admit"
	case n < 48:
		return c.sweep()
	case n < 88:
		return c.actOn(c.pick())
	}
	return c.changeState(step)
}

func (c *cores) sweep() string {
	c.inGo.Sweep(c.now)
	c.inC.Sweep(c.now)
	c.cancelled = false
	return "sweep"
}

func (c *cores) submit(step int) {
	// No two deadlines are equal, since the order of equal ones is not promised.
	deadline := (c.now/coreSteps+core.Time(c.dice.IntN(8)))*coreSteps + core.Time(step)
	size := []int{0, 1, 8, 8, 8, 8, testrtos.MaxPayload, testrtos.MaxPayload + 1}[c.dice.IntN(8)]
	submitted := core.Command{Payload: randomBytes(c.dice, size)}
	inGo, goErr := c.inGo.Slots().Submit(&submitted, c.now, deadline)
	inC, cErr := c.inC.Submit(&submitted, deadline)
	require.Equal(c, testrtos.Cause(goErr), cErr, "step %d: submit", step)
	if goErr == nil {
		c.commands, c.cIDs[inGo.ID] = append(c.commands, command{inGo, inC, deadline}), inC.ID
	}
}

// pick returns a command, most often a recent one.
func (c *cores) pick() command {
	reach := []int{2, 4, 4, 2 * testrtos.History}[c.dice.IntN(4)]
	return c.commands[len(c.commands)-1-c.dice.IntN(min(reach, len(c.commands)))]
}

func (c *cores) actOn(it command) string {
	switch n := c.dice.IntN(20); {
	case n < 4:
		var payloadInGo []byte
		live := c.inGo.Wanted(it.inGo.ID, c.now)
		if live != nil {
			live.MarkSent(0)
			payloadInGo = live.Payload()
		}
		payload, wantedInC := c.inC.Write(it.inC, c.now)
		require.Equal(c, []any{live != nil, string(payloadInGo)}, []any{wantedInC, string(payload)}, "write")
		return "write"
	case n < 7 && c.cancelled:
		// Go would first look at the slot of that cancel, even if it has a new command.
		// Those that expire together would then end in another order, which is not promised.
		return c.sweep()
	case n < 7:
		c.now = max(c.now, it.deadline+core.Time(c.dice.IntN(3)-1))
		return "time passes to about a deadline"
	case n < 10:
		require.Equal(c, c.inGo.Slots().Cancel(it.inGo), c.inC.Cancel(it.inC), "cancel")
		c.cancelled = true
		return "cancel"
	case n < 11:
		c.inGo.TimeOut(it.inGo, core.ErrNoReply)
		c.inC.TimeOut(it.inC)
		return "reply timeout"
	case n < 12:
		c.inGo.Fail(it.inGo, core.ErrBadReply)
		c.inC.Fail(it.inC)
		return "bad reply"
	case n < 14:
		forge := forgeries[c.dice.IntN(len(forgeries))]
		forge(&it.inGo)
		forge(&it.inC)
	}
	reply := randomBytes(c.dice, c.dice.IntN(4))
	if !c.inGo.Complete(it.inGo, reply, c.now) {
		c.inGo.Stray(it.inGo)
	}
	c.inC.Reply(it.inC, reply, c.now)
	return "reply"
}

var forgeries = []func(*core.Ticket){
	func(t *core.Ticket) { t.Instance++ },
	func(t *core.Ticket) { t.Generation++ },
	func(t *core.Ticket) { t.Generation-- },
	func(t *core.Ticket) { t.ID += 1 << 40 },
	func(t *core.Ticket) { t.ID |= 1 << 63 },
	func(t *core.Ticket) { t.ID = ^t.ID },
	func(t *core.Ticket) { t.ID = 0 },
	func(t *core.Ticket) { *t = core.Ticket{} },
}

func (c *cores) changeState(step int) string {
	ending := step > coreSteps*9/10
	switch n := c.dice.IntN(12); {
	case n < 1:
		c.inGo.Down(core.ErrLinkDown)
		c.inC.Down()
		return "down"
	case n < 3 && ending:
		c.inGo.Slots().Close()
		c.inC.Close()
		return "post stop"
	case n < 5 && ending:
		c.inGo.Stop()
		c.inC.Stop()
		return "stop"
	case n < 6:
		require.Equal(c, c.inGo.Restart(), c.inC.Restart())
		return "restart"
	}
	c.inGo.Up()
	c.inC.Up()
	c.inGo.Finish()
	c.inC.Finish()
	return "up, finish"
}

func (c *cores) compare(step int, what string) {
	var want []core.Event
	for _, d := range c.out {
		e := d.Event
		e.Ticket.ID, e.Err, e.Payload = c.cIDs[e.Ticket.ID], testrtos.Cause(e.Err), append([]byte(nil), e.Payload...)
		want = append(want, e)
	}
	c.out = c.out[:0]
	require.Equal(c, want, c.inC.Events(), "step %d: the events of %s", step, what)

	snapshot := testrtos.Snapshot{Books: *c.inGo.Books(), Strays: *c.inGo.Strays(), State: c.inGo.State(), Generation: c.inGo.Generation()}
	require.Equal(c, snapshot, c.inC.Snapshot(), "step %d: the books after %s", step, what)
	require.Equal(c, c.inGo.Next(), c.inC.Next(), "step %d: the next deadline after %s", step, what)
}

func randomBytes(dice *rand.Rand, size int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = byte(dice.Uint32())
	}
	return b
}
