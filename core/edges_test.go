package core_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
)

func TestEverySlotCanBeFilledAndCancelled(t *testing.T) {
	const half = 20 // so that the slots span two words of cancels
	var out core.Outbox
	m, err := core.NewMachine(core.Config{Instance: 7, Ingress: half, Quota: half, History: 1}, &out)
	require.NoError(t, err)
	m.Up()
	submit := func() (tickets []core.Ticket) {
		for range half {
			ticket, err := m.Slots().Submit(&core.Command{}, 0, 100)
			require.NoError(t, err)
			tickets = append(tickets, ticket)
		}
		return tickets
	}
	cancel := func(tickets []core.Ticket) {
		// The newest first, since a sweep finds the oldest without being told.
		for i, ticket := range slices.Backward(tickets) {
			require.True(t, m.Slots().Cancel(ticket))
			m.Sweep(0)
			require.EqualValues(t, i, m.Books().Live)
		}
	}
	first := submit()
	m.Admit(nil, 0)
	second := submit()
	cancel(first)
	require.Len(t, m.Admit(nil, 0), half)
	cancel(second)

	for _, id := range []uint64{0, 2 * half} {
		require.False(t, m.Slots().Cancel(core.Ticket{Instance: 7, Generation: 1, ID: id}), "id %d names no slot", id)
	}
}

func TestEmptyBodyDiffersFromNoneAndCountsTowardsTheLimit(t *testing.T) {
	b := newBench(t, 2)
	for _, body := range [][]byte{nil, {}} {
		ticket := b.queue(core.Command{Body: body}, 100)
		b.Admit(nil, 0)
		require.Equal(t, body, b.Wanted(ticket.ID, 0).Body())
	}
	_, err := b.Slots().Submit(&core.Command{Payload: []byte("12345"), Body: []byte("6789")}, 0, 100)
	require.ErrorIs(t, err, core.ErrInvalid)
}

func TestLatencyRunsFromSubmitAndUnknownRepliesAreCounted(t *testing.T) {
	b := newBench(t, 1)
	ticket, err := b.Slots().Submit(&core.Command{}, 1e9, core.Never)
	require.NoError(t, err)
	b.Admit(nil, 2e9)
	b.reply(ticket, 4e9)
	require.Equal(t, 3*time.Second, b.out[len(b.out)-1].Latency)
	b.Stray(core.Ticket{})
	require.EqualValues(t, 1, b.Strays().Unknown)
}

func TestStateBeyondTheLastHasAName(t *testing.T) {
	require.Equal(t, "core.State(5)", (core.StateClosed + 1).String())
}

// countingPool counts the buffers that are out.
type countingPool struct {
	out int
	err error
}

func (p *countingPool) Get(size int) ([]byte, error) {
	if p.err != nil {
		return nil, p.err
	}
	p.out++
	return make([]byte, size), nil
}

func (p *countingPool) Put([]byte) { p.out-- }

func TestLargePayloadIsHeldOnlyWhileItsTicketLives(t *testing.T) {
	var out core.Outbox
	pool := &countingPool{}
	m, err := core.NewMachine(core.Config{Ingress: 1, Quota: 1, History: 1, MaxPayload: 1 << 30, LargePayloads: pool}, &out)
	require.NoError(t, err)
	m.Up()
	large := &core.Command{Payload: slices.Repeat([]byte("p"), 4096), Body: []byte("body")}
	ticket, err := m.Slots().Submit(large, 0, 100)
	require.NoError(t, err)
	_, err = m.Slots().Submit(large, 0, 100)
	require.ErrorIs(t, err, core.ErrFull)
	require.Equal(t, 1, pool.out)

	m.Admit(nil, 0)
	sent := m.Wanted(ticket.ID, 0)
	require.Equal(t, [][]byte{large.Payload, large.Body}, [][]byte{sent.Payload(), sent.Body()})
	m.Complete(ticket, nil, 0)
	require.Zero(t, pool.out)

	pool.err = core.ErrFull
	_, err = m.Slots().Submit(large, 0, 100)
	require.ErrorIs(t, err, pool.err)
	require.EqualValues(t, 1, m.Books().Queued, "no ticket is owed")
	m.Stop()
	_, err = m.Slots().Submit(large, 0, 100)
	require.ErrorIs(t, err, core.ErrClosed)
}
