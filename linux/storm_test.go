//go:build linux

package linux_test

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
)

// storm is sixteen goroutines that submit and cancel, with their own account.
type storm struct {
	t       *testing.T
	dev     *linux.Device
	given   [16][]core.Ticket
	heard   map[core.Ticket][]core.Kind // the owner's, so the race detector checks that too
	replies atomic.Int64
}

func (s *storm) Receive(e core.Event) {
	s.heard[e.Ticket] = append(s.heard[e.Ticket], e.Kind)
	if e.Kind == core.Completed {
		assert.Equal(s.t, e.Tag, binary.BigEndian.Uint64(e.Payload))
		s.replies.Add(1)
	}
}

func (s *storm) submitUntilClosed(who int, random *rand.Rand) {
	for payload := make([]byte, 8); ; runtime.Gosched() {
		c := core.Command{Payload: payload, Tag: random.Uint64(), Receiver: s, Urgent: random.IntN(8) == 0}
		binary.BigEndian.PutUint64(payload, c.Tag)
		if random.IntN(4) == 0 {
			c.Deadline = time.Now().Add(time.Duration(random.IntN(300)) * time.Microsecond)
		}
		ticket, err := s.dev.Submit(c)
		switch {
		case errors.Is(err, core.ErrClosed):
			return
		case err != nil:
			assert.ErrorIs(s.t, err, core.ErrFull)
			time.Sleep(50 * time.Microsecond) // leaves the device a processor
			continue
		}
		s.given[who] = append(s.given[who], ticket)
		if random.IntN(3) == 0 {
			_ = s.dev.Cancel(s.given[who][max(len(s.given[who])-1-random.IntN(3), 0)])
		}
	}
}

func (s *storm) audit() (b ledger.Books) {
	endings := map[core.Kind]*uint64{
		core.Completed: &b.Completed, core.TimedOut: &b.TimedOut, core.Cancelled: &b.Cancelled, core.Failed: &b.Failed,
	}
	for _, tickets := range s.given {
		for _, ticket := range tickets {
			b.Queued++
			switch events := s.heard[ticket]; {
			case len(events) == 1 && events[0] == core.Rejected:
				b.Rejected++
			case len(events) == 2 && events[0] == core.Accepted && endings[events[1]] != nil:
				b.Accepted++
				*endings[events[1]]++
			default:
				s.t.Fatalf("ticket %v heard %v", ticket, events)
			}
		}
	}
	require.Len(s.t, s.heard, int(b.Queued))
	return b
}

func TestEveryTicketGetsExactlyItsEventsInAStorm(t *testing.T) {
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		for round := range uint64(9) {
			peer := testrig.Serve(t, loopback.Options{Link: testrig.Links[round%3]})
			s := &storm{t: t, heard: map[core.Ticket][]core.Kind{}}
			s.dev = testrig.Open(t, peer.Address(), linux.Options{Backend: b, Ingress: 16, Quota: 16})
			var wg sync.WaitGroup
			for who := range s.given {
				wg.Go(func() { s.submitUntilClosed(who, rand.New(rand.NewPCG(round, uint64(who)))) })
			}
			for range 4 {
				goal := s.replies.Load() + 10
				testrig.Until(t, "more commands complete", func() bool {
					require.NoError(t, s.dev.Snapshot().Check())
					return s.replies.Load() >= goal
				})
				require.NoError(t, s.dev.Recover())
				require.NoError(t, s.dev.WaitReady(testrig.Context(t)))
			}
			require.NoError(t, s.dev.Close())
			wg.Wait()
			require.Equal(t, s.audit(), s.dev.Snapshot().Books)
			require.GreaterOrEqual(t, s.dev.Snapshot().Generation, uint32(5))
		}
	})
}
