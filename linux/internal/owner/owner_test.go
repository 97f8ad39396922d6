package owner_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/link"
	"github.com/devsdk/devsdk/linux/internal/owner"
	"github.com/devsdk/devsdk/proto/modbus"
)

// world is a backend on a virtual clock, with one Modbus device that confirms each write
// after a delay. It notes how the owner waits.
type world struct {
	t      *testing.T
	loop   *owner.Loop
	device *owner.Device
	rules  *link.Rules

	now, replyAt core.Time
	delay        time.Duration
	done         []backend.Completion
	room, reply  []byte

	budget   time.Duration
	asleep   func()          // unless nil, it is called in the next sleep
	sleeps   []time.Duration // the budget of each
	crowded  bool            // another thread needs the CPU
	offers   int
	hurries  int
	answered int
}

func newWorld(t *testing.T, delay time.Duration) *world {
	w := &world{t: t, now: 1, replyAt: core.Never, delay: delay}
	w.loop = owner.NewLoop(w)
	w.loop.Scheduler = w
	var err error
	w.rules, err = link.NewRules(link.Config{Protocol: modbus.TCP{}, History: 1, ReplyTimeout: time.Second, ConnectTimeout: time.Second})
	require.NoError(t, err)
	endpoint := backend.Endpoint{NewPort: func(int) backend.Port { return w }}
	w.device, err = w.loop.NewDevice(endpoint, w.rules, link.Memory{}, owner.Hooks{Published: func() {}, Closed: func() {}})
	require.NoError(t, err)
	w.device.Start()
	for w.device.State() != core.StateReady {
		w.loop.Turn()
	}
	return w
}

func (w *world) submit(urgent bool) {
	c := core.Command{Payload: []byte{6, 0, 0, 0, 1}, Urgent: urgent, Receiver: core.LastOnly(core.ReceiverFunc(func(e core.Event) {
		require.NoError(w.t, e.Err)
		w.answered++
	}))}
	require.NoError(w.t, w.rules.Prepare(&c))
	_, err := w.device.Submit(&c, w.now, core.Never)
	require.NoError(w.t, err)
}

// run turns the loop until so many more commands have been answered.
func (w *world) run(commands int) {
	w.sleeps, w.offers = nil, 0
	for goal := w.answered + commands; w.answered < goal; {
		w.loop.Turn()
	}
}

// ask runs one ordinary command, and reports whether the owner spun for its reply.
func (w *world) ask() (spun bool) {
	w.submit(false)
	w.run(1)
	return w.offers > 0
}

func (w *world) Wait(dst []backend.Completion, _, until core.Time) []backend.Completion {
	if until != 0 && len(w.done) == 0 {
		w.sleeps = append(w.sleeps, w.budget)
		if f := w.asleep; f != nil {
			w.asleep = nil
			f()
			return dst
		}
		w.now = min(until, w.replyAt)
	}
	return w.Drain(dst)
}

func (w *world) Drain(dst []backend.Completion) []backend.Completion {
	if w.now >= w.replyAt {
		w.replyAt = core.Never
		w.done = append(w.done, backend.Completion{Op: backend.Read, N: copy(w.room, w.reply)})
	}
	dst, w.done = append(dst, w.done...), nil
	return dst
}

func (w *world) Write(buf []byte, _ core.Time) {
	w.reply, w.replyAt = buf, w.now.Add(w.delay)
	w.done = append(w.done, backend.Completion{Op: backend.Write, N: len(buf)})
}

func (w *world) OfferCPU() bool {
	w.offers++
	w.now = w.now.Add(10 * time.Microsecond)
	return w.crowded
}

func (w *world) Submit(dst []backend.Completion) []backend.Completion { return w.Drain(dst) }
func (w *world) Open(core.Time)                                       { w.done = []backend.Completion{{Op: backend.Open}} }
func (w *world) Read(buf []byte)                                      { w.room = buf }
func (w *world) Now() core.Time                                       { return w.now }
func (w *world) Gather(budget time.Duration)                          { w.budget = budget }
func (w *world) Hurry()                                               { w.hurries++ }
func (*world) CanGather() bool                                        { return true }
func (*world) Backlog() backend.Backlog                               { return backend.Backlog{} }
func (*world) Unacknowledged() int                                    { return 0 }
func (*world) Close(bool)                                             {}
func (*world) Wake()                                                  {}
func (*world) Yield(core.Time)                                        {}

func TestOwnerSpinsOnlyForADeviceThatHasAnsweredQuickly(t *testing.T) {
	w := newWorld(t, owner.LongestSpin)
	for range 5 {
		require.False(t, w.ask(), "the device is too slow")
	}
	w.delay = owner.LongestSpin / 2
	require.False(t, w.ask(), "it has yet to show that it is quick")
	for range 5 {
		require.True(t, w.ask())
		require.Empty(t, w.sleeps)
	}

	w.delay = time.Second / 2
	require.True(t, w.ask())
	require.Equal(t, 10, w.offers, "a spin ends after LongestSpin")
	require.Len(t, w.sleeps, 1)
	require.False(t, w.ask())
}

func TestSpinsThatKeepFailingBecomeRare(t *testing.T) {
	w := newWorld(t, 0)
	spins := 0
	for i := range 1000 {
		w.delay = []time.Duration{owner.LongestSpin / 2, 2 * owner.LongestSpin}[i%2]
		if w.ask() {
			spins++
		}
	}
	require.InDelta(t, 9, spins, 1)
}

// A device on the owner's own CPU answers in time: during an offer, or before the write returns.
func TestSpinsOnACPUThatIsNeededBecomeRare(t *testing.T) {
	w := newWorld(t, 0)
	w.crowded = true
	spins := 0
	for i := range 1000 {
		w.delay = []time.Duration{time.Microsecond, 0, 0}[i%3]
		if w.ask() {
			spins++
		}
	}
	require.InDelta(t, 9, spins, 1)
}

func TestNoSpinUnderABudget(t *testing.T) {
	w := newWorld(t, owner.LongestSpin/2)
	w.loop.SetBudget(time.Millisecond)
	for range 5 {
		require.False(t, w.ask())
	}
}

func TestBudgetIsSuspendedWhileAnUrgentCommandLives(t *testing.T) {
	const budget = time.Millisecond
	w := newWorld(t, 5*time.Millisecond)
	w.loop.SetBudget(budget)

	w.submit(false)
	w.asleep = func() { w.submit(false) }
	w.run(2)
	require.Equal(t, []time.Duration{budget, budget, budget}, w.sleeps)
	require.Zero(t, w.hurries, "an ordinary command may wait")

	w.submit(false)
	w.asleep = func() {
		w.submit(false) // which takes the wake-up
		w.submit(true)
	}
	w.run(3)
	require.Equal(t, 1, w.hurries, "an urgent command ends the sleep")
	require.Equal(t, []time.Duration{budget, 0, 0, budget}, w.sleeps, "neither the reply in its way nor its own is gathered")

	w.loop.SetBudget(0)
	w.ask()
	require.Equal(t, []time.Duration{0}, w.sleeps)
}
