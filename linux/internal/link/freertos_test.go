//go:build cgo

package link_test

import (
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
type twins struct {
	*testing.T
	dice *rand.Rand
	inGo *bench
	inC  *testrtos.Link

	goDid, cDid []string // since the last comparison
	story       []string

	commands  [][2]core.Ticket // Go's and C's
	numbers   map[core.Ticket]int
	unwritten map[int]uint8 // the units of the commands that wait
	arrivals  []arrival     // in order of time
	faults    int           // the percentage of requests that the bus now mistreats
}

type arrival struct {
	at    core.Time
	bytes []byte
}

// A failing seed replays with -run 'CLinkAgrees/^seed_7$'.
func TestCLinkAgrees(t *testing.T) {
	const seeds = 60
	var all link.DoubtCounts
	ran := 0
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newTwins(t, seed)
			for step := range 600 {
				if step%200 == 0 { // a calm stretch is long enough for a probation to end
					w.faults = []int{0, 3, 20, 50, 95}[w.dice.IntN(5)]
				}
				w.step()
			}
			w.stop()
			doubt := w.inGo.device.Status().Doubt
			all.Caught, all.Believed, ran = all.Caught+doubt.Caught, all.Believed+doubt.Believed, ran+1
		})
	}
	if ran == seeds {
		require.Greater(t, min(all.Caught, all.Believed), uint64(seeds), "doubt is reached: %+v", all)
	}
}

func newTwins(t *testing.T, seed uint64) *twins {
	w := &twins{T: t, dice: rand.New(rand.NewPCG(seed, 0)), numbers: map[core.Ticket]int{}, unwritten: map[int]uint8{}}
	baud, hold := []int{11_000, 110_000}[w.dice.IntN(2)], []time.Duration{0, 0, 30 * ms}[w.dice.IntN(3)]

	c := config(bus)
	c.Protocol, c.Medium, c.LocalPort = modbus.RTU{}, proto.Medium{Baud: baud, CharTime: 11 * time.Second / time.Duration(baud)}, true
	c.Ingress, c.Quota, c.History, c.Hold = testrtos.Ingress, testrtos.Quota, testrtos.History, hold
	w.inGo = newBench(t, c)
	w.inGo.grain = core.Time(time.Microsecond) // as C's clock has
	w.inGo.note = func(format string, args ...any) {
		if format == "> %s" {
			w.goDid = append(w.goDid, describeWrite(w.inGo.now, args[0].([]byte)))
			w.answer(args[0].([]byte))
		}
	}
	w.inC = testrtos.NewLink(t, testrtos.LinkConfig{
		Baud: baud, ReplyTimeout: c.ReplyTimeout, Hold: hold,
		Wrote: func(request []byte) { w.cDid = append(w.cDid, describeWrite(w.inC.Now, request)) },
		Heard: func(e core.Event) { w.cDid = append(w.cDid, describeEvent(w.inC.Now, w.numbers[e.Ticket], e)) },
	})
	return w
}

func describeWrite(at core.Time, request []byte) string {
	return fmt.Sprintf("%011d > % x", at, request)
}

func describeEvent(at core.Time, number int, e core.Event) string {
	return fmt.Sprintf("%011d #%d %v [% x] %v sent=%t doubtful=%t", at, number, e.Kind, e.Payload, testrtos.Cause(e.Err), e.MaybeSent, e.Doubtful)
}

func (w *twins) step() {
	switch n := w.dice.IntN(100); {
	case n < 45 && len(w.unwritten) < 2:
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

// submit gives both a command whose address is its number.
func (w *twins) submit() {
	number := len(w.commands)
	c := core.Command{
		Unit:         []uint8{1, 1, 1, 2, 3}[w.dice.IntN(5)],
		Payload:      []byte{[]byte{3, 3, 3, 3, 6, 65}[w.dice.IntN(6)], byte(number >> 8), byte(number), 0, byte(1 + w.dice.IntN(5)/4)},
		ReplyTimeout: []time.Duration{0, 0, 0, 60 * ms, 250 * ms}[w.dice.IntN(5)],
		Urgent:       w.dice.IntN(10) == 0,
	}
	if c.Payload[0] == mbwire.WriteRegister && w.dice.IntN(8) == 0 {
		c.Unit = 0
	}
	// Units take turns on Linux, and in C the oldest command goes first. The two orders
	// are the same while only one unit has commands waiting.
	for unit := range maps.Values(w.unwritten) {
		if c.Unit = unit; unit == 0 {
			c.Payload[0] = mbwire.WriteRegister
		}
	}
	within := []time.Duration{2000, 2000, 2000, 150, 20}[w.dice.IntN(5)] * ms
	inC, err := w.inC.Submit(&c, within)
	require.NoError(w, err)

	c.Receiver = core.ReceiverFunc(func(e core.Event) {
		if w.goDid = append(w.goDid, describeEvent(w.inGo.now, number, e)); e.Last() {
			delete(w.unwritten, number)
		}
	})
	require.NoError(w, w.inGo.rules.Prepare(&c))
	inGo, err := w.inGo.device.Submit(&c, w.inGo.now, w.inGo.now.Add(within))
	require.NoError(w, err)
	w.commands, w.numbers[inC], w.unwritten[number] = append(w.commands, [2]core.Ticket{inGo, inC}), number, c.Unit
}

// answer plays the bus.
func (w *twins) answer(request []byte) {
	unit, pdu := request[0], slices.Clone(request[1:len(request)-2])
	delete(w.unwritten, mbwire.Word(pdu, 1))
	if pdu[0] == mbwire.ReadHolding {
		pdu = append([]byte{pdu[0], 2 * pdu[4]}, slices.Repeat(pdu[1:3], int(pdu[4]))...)
	}
	reply, soon := mbwire.AppendRTU(nil, unit, pdu), 5+w.dice.IntN(30)
	if unit == 0 {
		return
	}
	if w.dice.IntN(100) >= w.faults {
		w.arrive(soon, reply)
		return
	}
	switch cut := 1 + w.dice.IntN(len(reply)-1); w.dice.IntN(12) {
	case 0, 1, 2: // lost
	case 3, 4, 5:
		w.arrive(90+w.dice.IntN(300), reply)
	case 6:
		w.arrive(soon, reply)
		w.arrive(soon+w.dice.IntN(150), reply)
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
	}
}

func (w *twins) arrive(afterMillis int, bytes []byte) {
	w.arrivals = append(w.arrivals, arrival{w.inGo.now.Add(time.Duration(afterMillis) * ms), bytes})
	slices.SortStableFunc(w.arrivals, func(a, b arrival) int { return int((a.at - b.at) / core.Time(time.Microsecond)) })
}

func (w *twins) stop() {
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
	slices.Sort(w.goDid)
	slices.Sort(w.cDid)
	if !slices.Equal(w.goDid, w.cDid) {
		w.differ(w.goDid, w.cDid)
	}
	w.story, w.goDid, w.cDid = append(w.story, w.goDid...), w.goDid[:0], w.cDid[:0]

	s := w.inGo.device.Status()
	inGo := testrtos.Snapshot{Books: s.Ledger.Books, Strays: s.Ledger.Strays, State: s.State, Generation: s.Generation}
	if inC := w.inC.Snapshot(); inC != inGo {
		w.differ(inGo, inC)
	}
	caught, believed, inDoubt := w.inC.Doubt()
	if (link.DoubtCounts{Caught: caught, Believed: believed}) != s.Doubt || inDoubt != s.InDoubt {
		w.differ([]any{s.Doubt.Caught, s.Doubt.Believed, s.InDoubt}, []any{caught, believed, inDoubt})
	}
}

func (w *twins) differ(inGo, inC any) {
	for _, line := range w.story[max(len(w.story)-30, 0):] {
		w.Log(line)
	}
	require.Equal(w, inGo, inC, "the C link differs from this one by %v", time.Duration(w.inC.Now))
}
