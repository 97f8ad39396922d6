//go:build cgo

package link_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/internal/testrtos"
	"github.com/devsdk/devsdk/linux/internal/link"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

// twins is this link and the C link of freertos/, on the same Modbus RTU bus. They get
// the same commands and the same input at the same times, and must do the same things
// at the same times.
//
// The C link is smaller, and docs/embedding/freertos.md lists what it does otherwise. The commands
// here avoid most of that, and [twins.parted] ends a history that reaches the rest.
type twins struct {
	*testing.T
	dice *rand.Rand
	inGo *bench
	inC  *testrtos.Link

	goDid, cDid []string // since the last comparison
	story       []string

	commands [][2]core.Ticket // Go's and C's
	numbers  map[core.Ticket]int
	live     map[int]uint8 // the units of the commands that have not ended
	arrivals []arrival     // in order of time
	faults   int           // the percentage of requests that the bus now mistreats

	repeats  bool                    // the units may answer twice
	picky    bool                    // the units ignore all reads but their usual one, and are sent no other command
	units    [1 + twinUnits]twinUnit // by number
	reached  map[string]int          // how often the two have agreed on each kind of step
	agreed   testrtos.Doubt          // at the latest comparison
	merged   bool                    // a list has been full, after which a late reply may be taken for a fence's
	answered bool                    // a read has had its reply, with no noise
	apart    bool                    // parted has returned true
}

const twinUnits = 3

// twinUnit is how a unit behaves, and what it has been sent.
type twinUnit struct {
	count   byte // of the registers that callers mostly read
	refuses bool // it has no input registers

	fences  map[string]bool
	blocked string // the command for which the latest was sent
}

type arrival struct {
	at    core.Time
	bytes []byte
}

// fewerFences keeps the Go link from two kinds of fence that C does not have: a read that
// callers repeat, and one that looks like the blocked command.
type fewerFences struct{ modbus.RTU }

func (fewerFences) IsPlainRead([]byte) bool { return false }

func (p fewerFences) AppendFence(dst, blocked []byte, n int) []byte {
	fence := p.RTU.AppendFence(nil, blocked, n)
	if len(fence) == 0 || p.RequestShape(fence) == p.RequestShape(blocked) {
		return dst
	}
	return append(dst, fence...)
}

// A failing seed replays with -run 'CLinkAgrees/^seed_7$'.
func TestCLinkAgrees(t *testing.T) {
	const seeds = 300
	reached := map[string]int{}
	ran := 0
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			newTwins(t, seed, reached).run()
			ran++
		})
	}
	t.Log(reached)
	if ran < seeds {
		return
	}
	for _, step := range []string{"fence", "let through", "timed out unsent", "doubtful", "caught", "forgiven", "forgiven despite fences"} {
		require.Greater(t, reached[step], seeds/10, step)
	}
	require.Greater(t, reached["whole history"], seeds/2)
}

func (w *twins) run() {
	for step := 0; step < 400 && !w.parted(); step++ {
		if step%50 == 0 {
			w.faults = []int{0, 3, 10, 20, 50, 95}[w.dice.IntN(6)]
		}
		if w.picky { // each loss costs many timeouts
			w.faults = 5
		}
		if !w.answered {
			w.faults = 0
		}
		w.step()
	}
	doubt := w.agreed
	w.reached["fence"] += int(doubt.Fences)
	w.reached["doubtful"] += int(doubt.Doubtful)
	w.reached["caught"] += int(doubt.Caught)
	w.reached["forgiven"] += int(doubt.Forgiven)
	if doubt.Fences > 0 {
		w.reached["forgiven despite fences"] += int(doubt.Forgiven)
	}
	if !w.parted() {
		w.reached["whole history"]++
		w.stop()
	}
}

// parted reports whether the history has reached a point from which the two may differ.
func (w *twins) parted() bool {
	for number, unit := range w.units {
		a := w.inC.Account(uint8(number))
		w.merged = w.merged || a.ListFull
		switch {
		// Go has a longer list. A picky unit's proves nothing, and only decides the order
		// of a second round of fences.
		case a.ListFull && (!w.picky || a.Retrying):
		// Go mends by itself after an urgent command.
		case a.Mending:
		// Go repeats such a fence at once.
		case a.Promising:
		// Go can know a third fence, and keeps to one for a unit that answers twice.
		case a.TwoKnown && len(unit.fences) > 2, a.AnswersTwice && len(unit.fences) > 1:
		default:
			continue
		}
		w.apart = true
	}
	return w.apart
}

func newTwins(t *testing.T, seed uint64, reached map[string]int) *twins {
	w := &twins{T: t, dice: rand.New(rand.NewPCG(seed, 0)), numbers: map[core.Ticket]int{}, live: map[int]uint8{}, reached: reached}
	baud, hold := []int{11_000, 110_000}[w.dice.IntN(2)], []time.Duration{0, 0, 30 * ms}[w.dice.IntN(3)]
	w.picky, w.repeats = seed%4 == 0, seed%3 == 0
	noFences := w.dice.IntN(8) == 0
	for i := range w.units {
		w.units[i] = twinUnit{
			count: []byte{1, 1, 2, 4}[w.dice.IntN(4)], refuses: w.dice.IntN(2) == 0,
			fences: map[string]bool{},
		}
	}

	c := config(bus)
	c.Protocol, c.Medium, c.LocalPort = fewerFences{}, proto.Medium{Baud: baud, CharTime: 11 * time.Second / time.Duration(baud)}, true
	c.Ingress, c.Quota, c.History, c.Hold = testrtos.Ingress, testrtos.Quota, testrtos.History, hold
	if noFences {
		c.Fence = link.NoFence
	}
	w.inGo = newBench(t, c)
	w.inGo.grain = core.Time(time.Microsecond) // as C's clock has
	w.inGo.note = func(format string, args ...any) {
		if format == "> %s" {
			w.goDid = append(w.goDid, describeWrite(w.inGo.now, args[0].([]byte)))
			w.answer(args[0].([]byte))
		}
	}
	w.inC = testrtos.NewLink(t, testrtos.LinkConfig{
		Baud: baud, ReplyTimeout: c.ReplyTimeout, Hold: hold, NoFences: noFences,
		Wrote: w.wroteInC, Heard: w.heardInC,
	})
	return w
}

func (w *twins) wroteInC(request []byte) {
	w.cDid = append(w.cDid, describeWrite(w.inC.Now, request))
	a := w.inC.Account(request[0])
	if a.Fencing {
		u, blocked := &w.units[request[0]], string(w.inC.Writing())
		// In an outage C keeps to one fence, and Go makes its first few for each command.
		w.apart = w.apart || a.Outage && blocked != u.blocked
		u.fences[string(request)], u.blocked = true, blocked
	}
	if a.LetThrough && !w.parted() {
		w.reached["let through"]++
	}
}

func (w *twins) heardInC(e core.Event) {
	w.cDid = append(w.cDid, describeEvent(w.inC.Now, w.numbers[e.Ticket], e))
	if w.parted() { // asked now, since the sign of it may be gone by the next comparison
		return
	}
	w.answered = w.answered || e.Kind == core.Completed && w.faults == 0
	if errors.Is(e.Err, core.ErrNoReply) && !e.MaybeSent {
		w.reached["timed out unsent"]++
	}
}

func describeWrite(at core.Time, request []byte) string {
	return fmt.Sprintf("%011d > % x", at, request)
}

func describeEvent(at core.Time, number int, e core.Event) string {
	if errors.Is(e.Err, modbus.GatewayTargetFailed) && !e.MaybeSent {
		// A converter has answered its fence. C has no error that could hold the exception.
		e.Kind, e.Err = core.TimedOut, core.ErrNoReply
	}
	return fmt.Sprintf("%011d #%d %v [% x] %v sent=%t", at, number, e.Kind, e.Payload, testrtos.Cause(e.Err), e.MaybeSent)
}

func (w *twins) step() {
	switch n := w.dice.IntN(100); {
	case n < 45 && len(w.live) < 2:
		w.submit()
	case n == 99 && len(w.commands) > 0:
		latest := w.commands[len(w.commands)-1]
		w.inGo.device.Cancel(latest[0])
		w.inC.Cancel(latest[1])
	}
	w.runTo(w.inC.Now)

	next := w.inC.Now.Add(time.Duration(1+w.dice.IntN(50)) * ms)
	if len(w.arrivals) == 0 || w.arrivals[0].at > next {
		w.runTo(next)
		return
	}
	in := w.arrivals[0]
	w.arrivals = w.arrivals[1:]
	w.runTo(max(in.at, w.inC.Now))
	w.story = append(w.story, fmt.Sprintf("%011d < % x", w.inC.Now, in.bytes))
	w.inGo.input = append(w.inGo.input, in.bytes...)
	w.inC.Feed(in.bytes)
	w.runTo(w.inC.Now)
}

// submit gives both a command. All are for one address, so that their fences are the same.
// Writes are all the same, since Go tells those of one function apart.
func (w *twins) submit() {
	number := len(w.commands)
	c := core.Command{
		Unit:         []uint8{1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 3, 0}[w.dice.IntN(13)],
		ReplyTimeout: []time.Duration{0, 0, 0, 60 * ms, 250 * ms}[w.dice.IntN(5)],
		Urgent:       w.dice.IntN(40) == 0 && !w.picky,
	}
	// Units take turns on Linux, and in C the oldest command goes first. The two orders
	// are the same while only one unit has commands.
	for unit := range maps.Values(w.live) {
		c.Unit = unit
	}
	c.Payload = []byte{mbwire.ReadHolding, 0, 7, 0, w.units[c.Unit].count}
	switch n := w.dice.IntN(20); {
	case !w.answered: // a read, so that Go needs none of its own to look for an echo
		c.Unit = max(c.Unit, 1)
		c.Payload[4] = w.units[c.Unit].count
	case w.picky && c.Unit != 0:
	case n < 2 || c.Unit == 0:
		c.Payload = []byte{mbwire.WriteRegister, 0, 7, 0, 9}
	case n == 2:
		c.Payload[0] = 68 // whose reply has no known size
	case n == 3:
		c.Payload[4] = 5
	}
	within := []time.Duration{2000, 2000, 2000, 150, 20}[w.dice.IntN(5)] * ms
	inC, err := w.inC.Submit(&c, within)
	require.NoError(w, err)

	c.Receiver = core.ReceiverFunc(func(e core.Event) {
		w.goDid = append(w.goDid, describeEvent(w.inGo.now, number, e))
		if e.Last() {
			delete(w.live, number)
		}
	})
	require.NoError(w, w.inGo.rules.Prepare(&c))
	inGo, err := w.inGo.device.Submit(&c, w.inGo.now, w.inGo.now.Add(within))
	require.NoError(w, err)
	w.commands, w.numbers[inC], w.live[number] = append(w.commands, [2]core.Ticket{inGo, inC}), number, c.Unit
}

// answer plays the bus.
func (w *twins) answer(request []byte) {
	unit, pdu := request[0], slices.Clone(request[1:len(request)-2])
	u, isRead := w.units[unit], pdu[0] == mbwire.ReadHolding || pdu[0] == mbwire.ReadInput
	switch {
	case unit == 0 || isRead && w.picky && (pdu[0] != mbwire.ReadHolding || pdu[4] != u.count):
		return
	case pdu[0] == mbwire.ReadInput && u.refuses || len(pdu) == 1:
		pdu = []byte{pdu[0] | mbwire.ExceptionBit, byte(modbus.IllegalFunction)}
	case isRead: // each reply has values of its own
		pdu = append([]byte{pdu[0], 2 * pdu[4]}, slices.Repeat([]byte{0, byte(w.dice.Uint32())}, int(pdu[4]))...)
	}
	reply, soon := mbwire.AppendRTU(nil, unit, pdu), 5+w.dice.IntN(30)
	if w.dice.IntN(100) >= w.faults {
		w.arrive(soon, reply)
		return
	}
	switch cut := 1 + w.dice.IntN(len(reply)-1); w.dice.IntN(13) {
	case 0, 1, 2: // lost
	case 3, 4, 5:
		w.arrive(90+w.dice.IntN(300), reply)
	case 6:
		w.arrive(soon, reply)
		if w.repeats {
			w.arrive(soon+w.dice.IntN(150), reply)
		}
	case 7:
		reply[cut] ^= 0x10
		w.arrive(soon, reply)
	case 8:
		w.arrive(soon+w.dice.IntN(100), reply[:cut])
		w.arrive(soon+100+w.dice.IntN(30), reply[cut:])
	case 9: // a converter gives up, and the unit may answer after all
		w.arrive(soon+w.dice.IntN(2)*100, mbwire.AppendRTU(nil, unit, []byte{pdu[0] | mbwire.ExceptionBit, byte(modbus.GatewayTargetFailed)}))
		w.arrive(soon+w.dice.IntN(400), reply[:w.dice.IntN(2)*len(reply)])
	case 10:
		w.arrive(soon, mbwire.AppendRTU(nil, unit, []byte{mbwire.ReadInput, 2, 0, 0}))
	case 11:
		w.arrive(soon, append(reply, slices.Repeat([]byte{0xff}, cut)...))
	case 12:
		w.arrive(soon, mbwire.AppendRTU(nil, unit, []byte{pdu[0] | mbwire.ExceptionBit, byte(modbus.IllegalDataAddress)}))
	}
}

func (w *twins) arrive(afterMillis int, bytes []byte) {
	w.arrivals = append(w.arrivals, arrival{w.inGo.now.Add(time.Duration(afterMillis) * ms), bytes})
	slices.SortStableFunc(w.arrivals, func(a, b arrival) int { return int((a.at - b.at) / core.Time(time.Microsecond)) })
}

func (w *twins) stop() {
	w.runTo(w.inC.Now.Add(4 * time.Second)) // a stop waits for a rest to end only in C
	if w.parted() {
		return
	}
	w.inGo.device.Stop()
	w.inC.Stop()
	for w.runTo(w.inC.Now); w.inC.Snapshot().State != core.StateClosed; {
		w.runTo(w.inC.Now.Add(10 * ms))
	}
}

// runTo lets time pass, and compares the two. What happens at one instant may come in
// either order.
func (w *twins) runTo(t core.Time) {
	w.inGo.runTo(t)
	w.inC.RunTo(t)
	if w.parted() {
		return
	}
	slices.Sort(w.goDid)
	slices.Sort(w.cDid)
	if !slices.Equal(w.goDid, w.cDid) {
		w.differ(w.goDid, w.cDid)
	}
	w.story, w.goDid, w.cDid = append(w.story, w.goDid...), w.goDid[:0], w.cDid[:0]

	s := w.inGo.device.Status()
	inGo := testrtos.Snapshot{Books: s.Ledger.Books, Strays: s.Ledger.Strays, State: s.State, Generation: s.Generation}
	if inC := w.inC.Snapshot(); w.coarse(inC) != w.coarse(inGo) {
		w.differ(inGo, inC)
	}
	// Go's status is renewed only with an event, and the other two change without one.
	inC := w.inC.Doubt()
	w.agreed = inC
	w.agreed.Doubtful, w.agreed.Forgiven = s.Replies.Doubtful, s.Replies.Forgiven
	if !w.merged {
		w.agreed.Caught = s.Replies.Caught
	}
	if inC != w.agreed {
		w.differ(w.agreed, inC)
	}
}

// coarse counts timeouts as failures, for the reason in describeEvent. It also adds up the
// strays, since the two name a second reply to one request after different commands.
func (w *twins) coarse(s testrtos.Snapshot) testrtos.Snapshot {
	s.Books.Failed += s.Books.TimedOut
	s.Books.TimedOut = 0
	s.Strays.Unknown += s.Strays.Late + s.Strays.Duplicate
	s.Strays.Late, s.Strays.Duplicate = 0, 0
	if w.merged {
		s.Strays.Unknown = 0
	}
	return s
}

func (w *twins) differ(inGo, inC any) {
	for _, line := range w.story[max(len(w.story)-30, 0):] {
		w.Log(line)
	}
	require.Equal(w, inGo, inC, "the C link differs from this one by %v", time.Duration(w.inC.Now))
}
