package core_test

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/ledger"
)

// bench plays the owner of a ready machine, and keeps a transcript of events.
type bench struct {
	*testing.T
	*core.Machine
	out   core.Outbox
	heard []string
}

func newBench(t *testing.T, quota int) *bench {
	b := &bench{T: t}
	var err error
	b.Machine, err = core.NewMachine(core.Config{Instance: 7, Ingress: 4, Quota: quota, History: 64, MaxPayload: 8}, &b.out)
	require.NoError(t, err)
	b.Up()
	t.Cleanup(func() { require.NoError(t, b.Ledger().Check()) })
	return b
}

func (b *bench) Receive(e core.Event) {
	b.heard = append(b.heard, fmt.Sprintf("%c %v", rune(e.Tag), e.Kind))
}

func (b *bench) queue(c core.Command, deadline core.Time) core.Ticket {
	b.Helper()
	t, err := b.Slots().Submit(&c, 0, deadline)
	require.NoError(b, err)
	return t
}

func (b *bench) submit(name rune, deadline core.Time) core.Ticket {
	b.Helper()
	return b.queue(core.Command{Tag: uint64(name), Receiver: b}, deadline)
}

// start submits a command and has it admitted at time 0.
func (b *bench) start(name rune, deadline core.Time) core.Ticket {
	b.Helper()
	t := b.submit(name, deadline)
	b.Admit(nil, 0)
	return t
}

// reply returns "" if it ended the command, or else what it was counted as.
func (b *bench) reply(t core.Ticket, now core.Time) string {
	if b.Complete(t, nil, now) {
		return ""
	}
	return b.Stray(t)
}

func (b *bench) cancel(t core.Ticket, now core.Time) {
	b.Slots().Cancel(t)
	b.Sweep(now)
}

// expect delivers the outbox and checks what has been heard since last time.
func (b *bench) expect(events ...string) {
	b.Helper()
	for _, d := range b.out {
		d.Receiver.Receive(d.Event)
	}
	require.Equal(b, events, b.heard, "events heard")
	b.out, b.heard = nil, nil
}

func TestVector01ReplyTwiceThenTimer(t *testing.T) {
	b := newBench(t, 1)
	a := b.start('A', 100)
	b.reply(a, 10)
	b.reply(a, 20)
	b.Sweep(100)
	b.expect("A accepted", "A completed")
	require.Equal(t, ledger.Strays{Duplicate: 1}, b.Ledger().Strays)
}

func TestVector02SecondCommandMeetsFullQuota(t *testing.T) {
	b := newBench(t, 1)
	b.start('A', 100)
	b.start('B', 50)
	require.ErrorIs(t, b.out[1].Event.Err, core.ErrFull)
	b.Sweep(99)
	b.expect("A accepted", "B rejected")
	require.EqualValues(t, 100, b.Next())
	b.Sweep(100)
	b.expect("A timed_out")
}

func TestVector03ReplyAtTheDeadline(t *testing.T) {
	b := newBench(t, 1)
	require.Empty(t, b.reply(b.start('A', 100), 99), "a reply one tick before the deadline completes")
	require.Equal(t, "late", b.reply(b.start('B', 200), 200), "a reply at the deadline is late")
	b.expect("A accepted", "A completed", "B accepted", "B timed_out")
}

func TestVector04ReplyAfterDeadlineBeforeTimer(t *testing.T) {
	b := newBench(t, 1)
	require.Equal(t, "late", b.reply(b.start('A', 100), 101))
	b.expect("A accepted", "A timed_out")
	b.Sweep(102)
	b.expect()
}

func TestVector05EarlyTimer(t *testing.T) {
	b := newBench(t, 1)
	a := b.start('A', 100)
	b.Sweep(60)
	b.expect("A accepted")
	require.EqualValues(t, 100, b.Next(), "an early timer is armed again")
	b.reply(a, 70)
	b.expect("A completed")
	require.Equal(t, core.Never, b.Next())
}

func TestVector06TimerThenReply(t *testing.T) {
	b := newBench(t, 1)
	a := b.start('A', 100)
	b.Sweep(100)
	b.reply(a, 110)
	b.expect("A accepted", "A timed_out")
	require.Equal(t, ledger.Strays{Late: 1}, b.Ledger().Strays)
}

func TestVector07CancelReplyCancel(t *testing.T) {
	b := newBench(t, 1)
	a := b.start('A', 100)
	b.cancel(a, 10)
	require.Equal(t, "late", b.reply(a, 20))
	b.cancel(a, 30)
	b.expect("A accepted", "A cancelled")
}

func TestVector08PreviousCommandCannotTouchTheNext(t *testing.T) {
	b := newBench(t, 1)
	a := b.start('A', 100)
	b.reply(a, 10)
	next := b.start('B', 500)
	require.Equal(t, a.ID%8, next.ID%8, "the slot is the same")
	b.expect("A accepted", "A completed", "B accepted")

	require.Equal(t, "duplicate", b.reply(a, 20))
	b.Sweep(100)
	b.TimeOut(a, core.ErrNoReply)
	b.cancel(a, 110)
	b.expect()
	b.reply(next, 120)
	b.expect("B completed")
}

func TestVector09CallbackSubmitsTheNext(t *testing.T) {
	b := newBench(t, 1)
	var next core.Ticket
	first := b.queue(core.Command{Receiver: core.LastOnly(core.ReceiverFunc(func(core.Event) {
		require.Zero(t, b.Ledger().Live, "the quota is released before the callback")
		next = b.submit('B', 200)
	}))}, 100)
	b.Admit(nil, 0)
	b.reply(first, 10)
	b.expect()
	b.Admit(nil, 11)
	b.reply(next, 20)
	b.expect("B accepted", "B completed")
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
	require.Equal(t, ledger.Books{Queued: 1, Accepted: 1, Completed: 1}, b.Ledger().Books)
}

func TestVector11CallerOverwritesItsBuffer(t *testing.T) {
	b := newBench(t, 1)
	buffer := []byte("original")
	a := b.queue(core.Command{Payload: buffer[:5], Body: buffer[5:]}, 100)
	copy(buffer, "replaced")
	b.Admit(nil, 0)
	var sent core.Outgoing
	require.True(t, b.Wanted(a, 1, &sent))
	require.Equal(t, "origi nal", fmt.Sprintf("%s %s", sent.Payload, sent.Body), "the device gets the original bytes")
}

func TestVector12OldGenerationOrInstanceIsStale(t *testing.T) {
	b := newBench(t, 1)
	old := b.start('A', 100)
	b.Down(errors.New("lost"))
	require.NoError(t, b.Restart())
	b.Up()
	live := b.start('B', 100)
	b.expect("A accepted", "A failed", "B accepted")

	old.ID = live.ID
	foreign := live
	foreign.Instance++
	require.Equal(t, "stale", b.reply(old, 10), "a reply of the old generation is stale")
	require.Equal(t, "stale", b.reply(foreign, 10), "a reply of another instance is stale")
	b.cancel(foreign, 10)
	b.expect()
	require.Equal(t, ledger.Strays{Stale: 2}, b.Ledger().Strays)
}

func TestVector13HistoryForgets(t *testing.T) {
	b := newBench(t, 1)
	a := b.start('A', 100)
	b.Sweep(100)
	for range 63 {
		b.reply(b.start('B', 200), 110)
	}
	require.Equal(t, "late", b.reply(a, 120))
	b.reply(b.start('B', 200), 130)
	require.Equal(t, "unknown", b.reply(a, 140))
}

func TestVector14LastIDAndLastGeneration(t *testing.T) {
	b := newBench(t, 1)
	b.SetGeneration(math.MaxUint32 - 1)
	for _, want := range []error{nil, core.ErrExhausted} {
		b.Down(errors.New("lost"))
		require.Equal(t, want, b.Restart())
	}
	b.Up()
	require.Equal(t, core.StateFailed, b.State())
	require.EqualValues(t, uint32(math.MaxUint32), b.Generation())

	var out core.Outbox
	m, err := core.NewMachine(core.Config{Ingress: 4, Quota: 1, History: 1}, &out)
	require.NoError(t, err)
	m.Up()
	m.SkipToLastID()
	last, err := m.Slots().Submit(&core.Command{}, 0, 100)
	require.NoError(t, err)
	m.Admit(nil, 0)
	require.True(t, m.Complete(last, nil, 10))
	_, err = m.Slots().Submit(&core.Command{}, 0, 100)
	require.ErrorIs(t, err, core.ErrExhausted)
}

func TestVector15TheBooks(t *testing.T) {
	b := newBench(t, 1)
	var a core.Ticket
	for _, row := range []struct {
		after string
		do    func()
		want  [6]uint64 // queued, accepted, rejected, pending, ended, live
	}{
		{"submit A", func() { a = b.submit('A', 100) }, [6]uint64{1, 0, 0, 1, 0, 0}},
		{"A admitted", func() { b.Admit(nil, 1) }, [6]uint64{1, 1, 0, 0, 0, 1}},
		{"submit B", func() { b.submit('B', 100) }, [6]uint64{2, 1, 0, 1, 0, 1}},
		{"B meets a full quota", func() { b.Admit(nil, 2) }, [6]uint64{2, 1, 1, 0, 0, 1}},
		{"A's reply", func() { b.reply(a, 3) }, [6]uint64{2, 1, 1, 0, 1, 0}},
		{"submit C, post stop", func() { b.submit('C', 100); b.Slots().Close() }, [6]uint64{3, 1, 1, 1, 1, 0}},
		{"stop finishes", func() { b.Stop(); b.Admit(nil, 4); b.Finish() }, [6]uint64{3, 1, 2, 0, 1, 0}},
	} {
		row.do()
		l := b.Ledger()
		require.Equal(t, row.want, [6]uint64{l.Queued, l.Accepted, l.Rejected, l.Pending, l.Ended(), l.Live}, row.after)
	}
	require.Equal(t, core.StateClosed, b.State())
}
