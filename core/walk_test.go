package core_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/ledger"
)

// The walk takes three tickets and a quota of two through every order of steps.
// A model of the contract says what each step must bring, and two orders that
// leave the model alike, slots included, count as one state.
const (
	walkTickets     = 3
	walkQuota       = 2
	walkGenerations = 2
)

// The earliest deadline is not the first ticket's, and two fall together.
var walkDeadlines = [walkTickets]core.Time{2, 1, 2}

type walkModel struct {
	tickets    [walkTickets]walkTicket
	submitted  uint8
	now        core.Time
	state      core.State
	generation uint32
	closed     bool // the ingress
}

type walkTicket struct {
	generation uint32
	slot       uint8
	event      core.Kind // its latest, or zero while it is pending
	cancelled  bool      // and the owner has yet to act on that
}

// walker is a machine and the model, side by side.
type walker struct {
	walkModel
	machine *core.Machine
	out     core.Outbox
	real    [walkTickets]core.Ticket
	owed    [walkTickets][]core.Kind // by the step under way
	fault   string
}

type walkStep struct {
	name string
	take func(*walker)
}

func walkSteps() []walkStep {
	steps := []walkStep{
		{"submit", (*walker).submit},
		{"admit", (*walker).admit},
		{"time passes", func(w *walker) { w.now = min(w.now+1, slices.Max(walkDeadlines[:])) }},
		{"timer", (*walker).timer},
		{"link up", func(w *walker) { w.machine.Up(); w.move(core.StateReady, 0, core.StateStarting) }},
		{"link loss", func(w *walker) {
			w.machine.Down(errors.ErrUnsupported)
			w.move(core.StateFailed, core.Failed, core.StateStarting, core.StateReady)
		}},
		{"recover", (*walker).restart},
		{"post stop", func(w *walker) { w.machine.Slots().Close(); w.closed = true }},
		{"stop", (*walker).stop},
		{"finish", (*walker).finish},
	}
	for i := range walkTickets {
		steps = append(steps,
			walkStep{fmt.Sprint("reply ", i), func(w *walker) { w.reply(i) }},
			walkStep{fmt.Sprint("cancel ", i), func(w *walker) { w.cancel(i) }})
	}
	return steps
}

func TestWalkEveryOrder(t *testing.T) {
	steps := walkSteps()
	seen, transitions := map[walkModel]bool{}, 0
	for paths := [][]*walkStep{nil}; len(paths) > 0; paths = paths[1:] {
		w := walkAlong(t, paths[0])
		from := w.walkModel
		for i := range steps {
			// A step that changed nothing leaves a machine that will do for the next.
			if w.walkModel != from {
				w = walkAlong(t, paths[0])
			}
			steps[i].take(w)
			w.compare()
			if transitions++; w.fault != "" {
				t.Fatalf("%s, after %v and %s", w.fault, paths[0], steps[i].name)
			}
			if !seen[w.walkModel] {
				seen[w.walkModel] = true
				paths = append(paths, append(slices.Clip(paths[0]), &steps[i]))
			}
		}
	}
	t.Logf("%d states, %d transitions", len(seen), transitions)
	require.Greater(t, len(seen), 10_000, "the walk has stopped reaching most states")
}

func (s *walkStep) String() string { return s.name + ";" }

// walkAlong replays a path, since a machine cannot be copied.
func walkAlong(t *testing.T, path []*walkStep) *walker {
	w := &walker{walkModel: walkModel{generation: 1}, out: make(core.Outbox, 0, 2*walkTickets)}
	var err error
	w.machine, err = core.NewMachine(core.Config{Instance: 7, Ingress: walkTickets, Quota: walkQuota, History: walkTickets}, &w.out)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range path {
		s.take(w)
	}
	w.out, w.owed = w.out[:0], [walkTickets][]core.Kind{}
	return w
}

func (w *walker) check(ok bool, otherwise string) {
	if !ok && w.fault == "" {
		w.fault = otherwise
	}
}

func (w *walker) owe(i int, k core.Kind) {
	w.tickets[i].event, w.owed[i] = k, append(w.owed[i], k)
	w.tickets[i].cancelled = w.tickets[i].cancelled && k == core.Accepted
}

func (w *walker) live(i int) bool { return w.tickets[i].event == core.Accepted }

func (w *walker) count(k core.Kind) (n uint64) {
	for _, t := range w.tickets[:w.submitted] {
		if t.event == k {
			n++
		}
	}
	return n
}

func (w *walker) submit() {
	i := w.submitted
	if i == walkTickets {
		return
	}
	t, err := w.machine.Slots().Submit(&core.Command{Tag: uint64(i)}, w.now, walkDeadlines[i])
	if w.check((err != nil) == w.closed, "Submit is refused exactly after a stop"); err == nil {
		w.real[i], w.tickets[i] = t, walkTicket{generation: w.generation, slot: uint8(t.ID % 8)}
		w.submitted++
	}
}

func (w *walker) admit() {
	w.machine.Admit(nil, w.now)
	for i, t := range w.tickets[:w.submitted] {
		switch {
		case t.event != 0:
		case w.closed, w.state != core.StateReady, t.generation != w.generation, w.count(core.Accepted) == walkQuota:
			w.owe(i, core.Rejected)
		default:
			w.owe(i, core.Accepted)
			w.judge(i)
		}
	}
}

func (w *walker) judge(i int) {
	switch {
	case !w.live(i):
	case w.tickets[i].cancelled:
		w.owe(i, core.Cancelled)
	case w.now >= walkDeadlines[i]:
		w.owe(i, core.TimedOut)
	}
}

func (w *walker) timer() {
	w.machine.Sweep(w.now)
	for i := range walkTickets {
		w.judge(i)
	}
}

func (w *walker) reply(i int) {
	w.judge(i)
	completed := w.machine.Complete(w.real[i], nil, w.now)
	w.check(completed == w.live(i), "a reply completes exactly a live command before its deadline")
	want := "unknown"
	switch t := w.tickets[i]; {
	case w.live(i):
		w.owe(i, core.Completed)
		return
	case t.generation != 0 && t.generation != w.generation:
		want = "stale"
	case t.event == core.Completed:
		want = "duplicate"
	case t.event > core.Completed:
		want = "late"
	}
	w.check(w.machine.Stray(w.real[i]) == want, "a stray reply has the wrong name")
}

func (w *walker) cancel(i int) {
	t := &w.tickets[i]
	marks := i < int(w.submitted) && t.event <= core.Accepted && !t.cancelled
	w.check(w.machine.Slots().Cancel(w.real[i]) == marks, "Cancel marks exactly a ticket that has not ended")
	t.cancelled = t.cancelled || marks
}

// move changes the state if it is one of those given, and ends what is live.
func (w *walker) move(to core.State, ending core.Kind, from ...core.State) {
	if !slices.Contains(from, w.state) {
		return
	}
	w.state = to
	for i := range walkTickets {
		if w.live(i) {
			w.owe(i, ending)
		}
	}
}

func (w *walker) restart() {
	if w.generation == walkGenerations {
		return
	}
	if w.check(w.machine.Restart() == nil, "Restart fails"); w.state == core.StateFailed {
		w.state, w.generation = core.StateStarting, w.generation+1
	}
}

func (w *walker) stop() {
	w.machine.Stop()
	w.closed = true
	w.move(core.StateStopping, core.Cancelled, core.StateStarting, core.StateReady, core.StateFailed)
}

func (w *walker) finish() {
	if w.machine.Finish(); w.count(0) == 0 {
		w.move(core.StateClosed, 0, core.StateStopping)
	}
}

// compare checks all that can be seen of the machine against the model.
func (w *walker) compare() {
	for _, d := range w.out {
		i := d.Event.Tag
		ok := len(w.owed[i]) > 0 && w.owed[i][0] == d.Event.Kind && d.Event.Ticket == w.real[i]
		if w.check(ok, "an event that is not owed"); ok {
			w.owed[i] = w.owed[i][1:]
		}
	}
	w.out = w.out[:0]
	next := core.Never
	for i, t := range w.tickets {
		w.check(len(w.owed[i]) == 0, "an event that is owed did not come")
		wanted := w.live(i) && !t.cancelled && w.now < walkDeadlines[i]
		w.check(w.machine.Wanted(w.real[i].ID, w.now) != nil == wanted, "only a command that somebody waits for may be written")
		if w.live(i) {
			next = min(next, walkDeadlines[i])
		}
	}
	w.check(w.machine.Next() == next, "the timer is not at the earliest deadline")
	w.check(w.machine.State() == w.state && w.machine.Generation() == w.generation, "the state differs")
	books := ledger.Books{
		Queued: uint64(w.submitted), Pending: w.count(0), Rejected: w.count(core.Rejected), Live: w.count(core.Accepted),
		Completed: w.count(core.Completed), TimedOut: w.count(core.TimedOut), Cancelled: w.count(core.Cancelled), Failed: w.count(core.Failed),
	}
	books.Accepted = books.Queued - books.Pending - books.Rejected
	w.check(*w.machine.Books() == books, "the books differ")
}
