package replies

import (
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	"github.com/devsdk/devsdk/proto"
)

const timeout = time.Second

// device is a kind of unit, and the commands that callers send it.
type device struct {
	name     string
	config   Config
	commands [][]byte
	served   []byte // a command that it answers
	echoes   bool   // as it gets to each request
	greeting int    // lines

	// answer returns nil for a request that the unit ignores.
	answer func(request []byte) []byte
	// report, for a unit behind a converter, is what that says when it gives up.
	report func(request []byte) []byte
}

// sent is a reply that is on its way, and the number of its request.
type sent struct {
	request, reply string
	number         int
}

// world is an account, and the unit that it follows. The unit keeps the assumption and
// nothing more. There is no clock: any wait may end at any step.
type world struct {
	device  *device
	codec   proto.Codec
	account Account
	queue   []sent // oldest first
	number  int    // of the latest request

	command  []byte // that waits for its fence
	shapes   []proto.Shape
	gaveUp   bool     // the rule of time has been used
	served   bool     // the latest command has had its own reply
	trace    []string // nil unless it is kept
	violated string
}

func newWorld(d *device) *world {
	w := &world{device: d, codec: d.config.Protocol.NewCodec(), account: NewBook(d.config).NewAccount()}
	if d.greeting > 0 {
		w.account.Greeting(w.account.book.HasFences(), 0)
	}
	for n := range d.greeting {
		w.queue = append(w.queue, sent{"", fmt.Sprint("hello ", n), -1})
	}
	return w
}

func (w *world) note(format string, args ...any) {
	if w.trace != nil {
		w.trace = append(w.trace, fmt.Sprintf(format, args...))
	}
}

// submit gives an Idle account its turn, with the command that waits or else this one.
func (w *world) submit(command []byte, urgent bool) {
	a := &w.account
	step := Send
	if a.NeedsMending() {
		step = a.Mend(0)
	}
	if step == Send {
		if w.command == nil {
			w.command = command
		}
		step = a.Plan(&Command{Payload: w.command, Timeout: timeout, Unit: 1, Urgent: urgent}, 0)
	}
	switch step {
	case Send:
		w.write(w.command)
		w.command = nil
	case SendFence:
		w.write(a.Fence())
	case Rest:
		w.note("rest")
	}
}

func (w *world) write(request []byte) {
	w.number++
	w.served = false
	w.account.Written(&proto.Request{Payload: request, Unit: 1}, timeout)
	w.note("> %q, as %d", request, w.account.role)
	if reply := w.device.answer(request); reply != nil {
		w.queue = append(w.queue, sent{string(request), string(reply), w.number})
	}
}

func (w *world) drop() {
	w.note("drop %q", w.queue[0].reply)
	w.queue = w.queue[1:]
}

// answer hands the account the oldest reply. A converter gives it the newest id.
func (w *world) answer() {
	s, a := w.queue[0], &w.account
	w.queue = w.queue[1:]
	m := proto.Message{Kind: proto.Reply, Unit: 1, Payload: []byte(s.reply)}
	m.Echoed = w.device.echoes && s.request == string(a.Latest().Payload) && a.State() != Idle
	verdict := w.receive(&m)
	if verdict != Proved {
		return
	}
	switch {
	case s.number != w.number && !w.gaveUp:
		w.violated = "a wrong reply was proved"
	case a.Fencing():
		w.noteAnswered(&m)
	default:
		w.served = s.number == w.number
	}
}

// noteAnswered collects the shapes in which the unit has been seen to answer fences.
func (w *world) noteAnswered(m *proto.Message) {
	shape := w.account.doubt.look.Fits
	isNew := !slices.ContainsFunc(w.shapes, shape.Fits)
	if isNew && (w.account.book.shaper != nil || w.account.book.Refusal(m.Payload) == nil) {
		w.shapes = append(w.shapes, shape)
	}
}

func (w *world) report() {
	w.receive(&proto.Message{Kind: proto.Absent, Unit: 1, Payload: w.device.report(w.account.Latest().Payload)})
	w.command = nil
}

func (w *world) receive(m *proto.Message) Verdict {
	turn := OutOfTurn
	if s := w.account.State(); s == OnWire || s == Held {
		turn = InTurn
	}
	w.note("< %q", m.Payload)
	verdict, _ := w.account.Reply(m, turn, w.codec, 0)
	w.note("  verdict %d, %v", verdict, w.runs())
	return verdict
}

// wait lets the time of an account that is not Idle pass.
func (w *world) wait() {
	a := &w.account
	if a.State() != OnWire {
		if a.Wake() {
			w.note("forgiven")
			w.gaveUp = true
			if len(w.shapes) >= 2 {
				w.violated = "a unit that has answered fences of two shapes was forgiven"
			}
		}
		return
	}
	verdict := a.TimedOut(0)
	w.note("timeout, verdict %d, %v", verdict, w.runs())
	switch verdict {
	case Believed:
		w.gaveUp = true
	case Unanswered:
		w.command = nil
	}
}

func (w *world) runs() []run {
	if w.account.doubt == nil {
		return nil
	}
	return w.account.doubt.Runs
}

func (w *world) clone() *world {
	c := *w
	book := *w.account.book
	c.account.book = &book
	c.queue, c.shapes, c.trace = slices.Clip(w.queue), slices.Clip(w.shapes), slices.Clip(w.trace)
	for i := range c.account.requests {
		c.account.requests[i] = storedRequest{}
		if r := &w.account.requests[i].Request; r.Payload != nil {
			c.account.requests[i].store(r)
		}
	}
	if w.account.doubt == nil {
		return &c
	}
	d := *w.account.doubt
	c.account.doubt = &d
	d.Runs, d.Missed, d.blocked.payload = slices.Clone(d.Runs), slices.Clone(d.Missed), slices.Clone(d.blocked.payload)
	d.keptBuf = nil
	old := &w.account.doubt.fences
	d.fences = fences{disowned: old.disowned, tally: old.tally, known: make([]fence, len(old.known))}
	d.fences.tally.reply = slices.Clone(old.tally.reply)
	d.fences.last.set(&old.last)
	for i := range old.known {
		d.fences.known[i].set(&old.known[i])
	}
	return &c
}

// hash takes the parts of a state.
type hash struct{ maphash.Hash }

var seed = maphash.MakeSeed()

func add[T comparable](h *hash, values ...T) {
	maphash.WriteComparable(&h.Hash, len(values))
	for _, v := range values {
		maphash.WriteComparable(&h.Hash, v)
	}
}

func (h *hash) addBytes(values ...[]byte) {
	for _, v := range values {
		add(h, maphash.Bytes(seed, v))
	}
}

// key is the same for two worlds that can only go on in the same way.
func (w *world) key() uint64 {
	a, h := &w.account, &hash{}
	h.SetSeed(seed)
	var repeated []string
	for n := range maxHabits {
		repeated = append(repeated, string(a.habits.appendTo(nil, n, a.book)))
	}
	slices.Sort(repeated)
	add(h, slices.Compact(repeated)...)
	add(h, int(a.state), int(a.role), int(a.trust))
	add(h, w.shapes...)
	add(h, w.gaveUp)
	h.addBytes(a.Latest().Payload, w.command)
	for _, s := range w.queue {
		add(h, sent{s.request, s.reply, min(w.number-s.number, 1)})
	}
	d := a.doubt
	if d == nil {
		return h.Sum64()
	}
	for _, r := range d.Runs {
		add(h, run{r.look, d.Next - r.First, d.Next - r.Last, r.Count})
	}
	f := &d.fences
	add(h, d.Start)
	add(h, d.cutOff, d.Unreported, d.Alive, d.Erratic, f.tally.fresh, f.tally.parted)
	add(h, d.Wary, d.Ignored, f.tally.shape, d.blocked.shape)
	add(h, d.Missed...)
	add(h, d.Silent, d.Patience, d.Spent, d.Passed, d.Rounds, d.Mends, int(d.wait), int(d.Confirmed), int(f.disowned), int(f.tally.replies), f.tally.sendings)
	add(h, d.look, f.last.look)
	h.addBytes(d.blocked.payload, f.last.payload, f.tally.reply)
	for _, k := range f.known {
		add(h, k.look)
		h.addBytes(k.payload, k.answer)
	}
	return h.Sum64()
}
