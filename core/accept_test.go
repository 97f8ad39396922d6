package core_test

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
)

func (b *bench) accept(name rune, deadline core.Time) core.Ticket {
	return b.Accept(&core.Command{Payload: []byte{byte(name)}, Tag: uint64(name), Receiver: b}, 10, deadline)
}

func TestAcceptGivesTheEventsOfSubmitAndAdmit(t *testing.T) {
	b := newBench(t, 2)
	first := b.start('A', 100)
	second := b.accept('B', 50)
	require.Greater(t, second.ID, first.ID)
	require.Equal(t, "B", string(b.Wanted(second.ID, 10).Payload()))
	require.EqualValues(t, 50, b.Next())
	b.reply(second, 20)

	third := b.accept('C', 100) // in the same slot
	require.False(t, b.Slots().Cancel(second))
	require.Equal(t, "duplicate", b.reply(second, 20))
	require.True(t, b.Slots().Cancel(third))
	b.Sweep(20)
	b.expect("A accepted", "B accepted", "B completed", "C accepted", "C cancelled")
}

func TestAcceptLeavesToTheIngressWhatItWouldNotAccept(t *testing.T) {
	for name, prepare := range map[string]func(*bench){
		"it would overtake a pending command": func(b *bench) { b.submit('A', 100) },
		"the quota is full":                   func(b *bench) { b.start('A', 100) },
		"the last place is reserved":          func(b *bench) { b.Reserve(true) },
		"the link is down":                    func(b *bench) { b.Down(errors.New("lost")) },
		"a stop is posted":                    func(b *bench) { b.Slots().Close() },
		"the ids are used up": func(b *bench) {
			b.SkipToLastID()
			b.reply(b.start('A', 100), 0)
		},
	} {
		b := newBench(t, 1)
		prepare(b)
		before := *b.Books()
		require.Zero(t, b.accept('B', 100), name)
		require.Equal(t, before, *b.Books(), name)
	}
	b := newBench(t, 1)
	require.Zero(t, b.accept('B', 10), "its deadline has passed")
	require.Zero(t, b.Accept(&core.Command{Payload: make([]byte, 9)}, 0, 100), "it does not fit a slot")
}

func TestKeptSlotsLeaveOneForEachSubmit(t *testing.T) {
	b := newBench(t, 4) // as many as the ingress holds
	for _, ticket := range []core.Ticket{b.accept('Z', 100), b.accept('Z', 100), b.accept('Z', 100), b.accept('Z', 100)} {
		b.reply(ticket, 10)
	}
	for round := range byte(2) {
		tickets := make([]core.Ticket, 8)
		for i := range tickets {
			tickets[i] = b.queue(core.Command{Payload: []byte{round, byte(i)}}, 100)
			if i == 3 {
				b.Admit(nil, 10)
			}
		}
		for i, ticket := range tickets {
			if i == 4 {
				b.Admit(nil, 10)
			}
			require.Equal(t, []byte{round, byte(i)}, b.Wanted(ticket.ID, 10).Payload())
			b.reply(ticket, 10)
		}
	}
}

// A closed machine has given up its slots' memory, so a Cancel that looked there would panic.
func TestCancelMayRaceWithTheClose(t *testing.T) {
	allocate := func(size int) ([]byte, error) { return make([]byte, size), nil }
	for range 200 {
		var out core.Outbox
		m, err := core.NewMachine(core.Config{Ingress: 1, Quota: 1, History: 1, MaxPayload: 1 << 10, Allocate: allocate}, &out)
		require.NoError(t, err)
		ticket, err := m.Slots().Submit(&core.Command{}, 0, 100)
		require.NoError(t, err)

		var closed atomic.Bool
		var wg sync.WaitGroup
		wg.Go(func() {
			for last := false; !last; runtime.Gosched() {
				last = closed.Load()
				m.Slots().Cancel(ticket)
			}
		})
		m.Stop()
		m.Admit(nil, 0)
		for m.State() != core.StateClosed {
			m.Finish()
		}
		closed.Store(true)
		wg.Wait()
	}
}

func TestOverlappingCancelsCannotHoldUpTheClose(t *testing.T) {
	b := newBench(t, 1)
	b.Stop()
	endEarlier := b.BeginCancel()
	b.Finish()
	require.Equal(t, core.StateStopping, b.State(), "that call may be looking at a slot")

	endLater := b.BeginCancel()
	defer endLater()
	endEarlier()
	b.Finish()
	require.Equal(t, core.StateClosed, b.State())
}

func TestWireIDRecallsItsTicketThroughAnyNumberOfGenerations(t *testing.T) {
	b := newBench(t, 2)
	restart := func() {
		b.Down(errors.New("lost"))
		require.NoError(t, b.Restart())
		b.Up()
	}
	b.SetGeneration(1<<16 - 1)
	sent, unsent := b.start('A', 100), b.start('B', 100)
	b.Find(sent).MarkSent(7)
	b.Find(unsent).MarkSent(8)
	b.Find(unsent).MarkUnsent()
	for range 1<<16 - 1 {
		restart()
	}
	require.Equal(t, sent, b.Recall(7))
	require.Zero(t, b.Recall(8))
	require.Zero(t, b.Recall(0))
	restart()
	require.Zero(t, b.Recall(7), "it is forgotten before it could pass for this generation's")
}
