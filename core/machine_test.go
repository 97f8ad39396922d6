package core_test

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"weak"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/devsdk/devsdk/core"
)

func TestCommandThatIsOverAtAdmissionEndsAtOnce(t *testing.T) {
	b := newBench(t, 1)
	b.submit('A', 10)
	b.Slots().Cancel(b.submit('B', 100))
	b.Sweep(10)
	require.Empty(t, b.Admit(nil, 10))
	require.ErrorIs(t, b.out[1].Event.Err, core.ErrExpired)
	require.ErrorIs(t, b.out[3].Event.Err, context.Canceled)
	b.expect("A accepted", "A timed_out", "B accepted", "B cancelled")
}

func TestTicketOfAPassedGenerationIsRejected(t *testing.T) {
	b := newBench(t, 1)
	b.submit('A', 100)
	b.Down(errors.New("lost"))
	require.NoError(t, b.Restart())
	b.Up()
	b.Admit(nil, 0)
	b.expect("A rejected")
}

func TestStopWaitsForThePendingTickets(t *testing.T) {
	b := newBench(t, 1)
	b.start('A', 100)
	b.submit('B', 100)
	b.Stop()
	b.Finish()
	require.Equal(t, core.StateStopping, b.State(), "a stop drains the ingress")
	b.Admit(nil, 0)
	b.Finish()
	require.Equal(t, core.StateClosed, b.State())
	b.expect("A accepted", "A cancelled", "B rejected")
}

func TestTimeoutsSayWhetherTheCommandWasSent(t *testing.T) {
	b := newBench(t, 2)
	b.Find(b.start('A', 10)).MarkSent(0)
	b.start('B', 20)
	b.Sweep(20)
	sent, unsent := b.out[2].Event, b.out[3].Event
	require.True(t, sent.MaybeSent)
	require.ErrorIs(t, sent.Err, core.ErrNoReply)
	require.False(t, unsent.MaybeSent)
	require.ErrorIs(t, unsent.Err, core.ErrExpired)
	require.NotErrorIs(t, unsent.Err, core.ErrNoReply)
	for _, e := range []core.Event{sent, unsent} {
		err := &core.Error{Ticket: e.Ticket, Ending: e.Kind, MaybeSent: e.MaybeSent, Cause: e.Err}
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		require.True(t, os.IsTimeout(err))
		require.ErrorContains(t, err, e.Ticket.String())
	}
}

func TestSubmitRefusals(t *testing.T) {
	b := newBench(t, 1)
	_, err := b.Slots().Submit(&core.Command{Payload: make([]byte, 9)}, 0, 100)
	require.ErrorContains(t, err, "9 bytes is over the limit of 8")
	for range 4 {
		b.submit('A', 100)
	}
	_, err = b.Slots().Submit(&core.Command{}, 0, 100)
	require.ErrorIs(t, err, core.ErrFull)
	b.Slots().Close()
	_, err = b.Slots().Submit(&core.Command{}, 0, 100)
	require.ErrorIs(t, err, core.ErrClosed)
	require.EqualValues(t, 4, b.Books().Queued)
}

func TestEndedTicketLetsGoOfItsReceiver(t *testing.T) {
	b := newBench(t, 1)
	object := &counter{new(int)}
	watch := weak.Make(object)
	a := b.queue(core.Command{Receiver: object}, 100)
	b.Admit(nil, 0)
	b.reply(a, 1)
	b.expect()
	runtime.GC()
	require.Nil(t, watch.Value())
}

func TestDeadlinesComeInOrder(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		b := newBench(t, 32)
		live := map[core.Time]core.Ticket{}
		deadlines := rapid.SliceOfNDistinct(rapid.Int64Range(1, 1000), 1, 32, rapid.ID).Draw(r, "deadlines")
		for _, at := range deadlines {
			live[core.Time(at)] = b.start('A', core.Time(at))
		}
		answered := rapid.IntRange(0, len(deadlines)).Draw(r, "answered")
		deadlines = rapid.Permutation(deadlines).Draw(r, "order")
		for _, at := range deadlines[:answered] {
			b.reply(live[core.Time(at)], 0)
		}
		for _, at := range slices.Sorted(slices.Values(deadlines[answered:])) {
			require.EqualValues(r, at, b.Next())
			b.Sweep(core.Time(at))
			require.Equal(r, live[core.Time(at)], b.out[len(b.out)-1].Event.Ticket)
		}
		require.Equal(r, core.Never, b.Next())
	})
}

// Every slot is fought over, and each command's payload says whose it is.
func TestManyGoroutinesShareTheSlots(t *testing.T) {
	const producers, each = 8, 2000
	b := newBench(t, 2)
	var wg sync.WaitGroup
	for p := range byte(producers) {
		wg.Go(func() {
			for n := 0; n < each; runtime.Gosched() {
				c := core.Command{Payload: []byte{p, byte(n)}, Tag: uint64(p)<<32 | uint64(n)}
				if _, err := b.Slots().Submit(&c, 0, 100); err == nil {
					n++
				}
			}
		})
	}
	var next [producers]uint64
	for seen := 0; seen < producers*each; runtime.Gosched() {
		for _, a := range b.Admit(nil, 0) {
			b.Complete(a.Ticket, slices.Clone(b.Wanted(a.Ticket.ID, 0).Payload()), 0)
		}
		for _, d := range b.out {
			p, n := d.Event.Tag>>32, d.Event.Tag%(1<<32)
			if d.Event.Kind == core.Completed {
				require.Equal(t, []byte{byte(p), byte(n)}, d.Event.Payload)
				continue
			}
			require.Equal(t, next[p], n, "one goroutine's commands are admitted in order")
			next[p]++
			seen++
		}
		b.out = b.out[:0]
	}
	wg.Wait()
}

func TestSizesHaveLimits(t *testing.T) {
	for _, c := range []core.Config{
		{Ingress: 0, Quota: 1, History: 1},
		{Ingress: 1, Quota: 0, History: 1},
		{Ingress: 1, Quota: 65536, History: 1},
		{Ingress: 1, Quota: 1, History: 0},
		{Ingress: 1, Quota: 1, History: 4097},
		{Ingress: 1, Quota: 1, History: 1, MaxPayload: 1<<29 + 1},
	} {
		_, err := core.NewMachine(c, nil)
		require.ErrorIs(t, err, core.ErrInvalid, "%+v", c)
	}
	_, err := core.NewMachine(core.Config{Ingress: 1, Quota: 65535, History: 4096}, nil)
	require.NoError(t, err)
}
