//go:build linux

package field

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/line"
)

func TestOverlongReplyFailsOnlyItsCommand(t *testing.T) {
	on(t, scpiTCP, func(b *bench) {
		b.open(linux.Options{Protocol: line.SCPI{MaxReply: 1000}})
		for _, reply := range []string{strings.Repeat("9", 20_000), "#520000" + strings.Repeat("1\n", 10_000)} {
			c := b.ask(pointA)
			c.heard()
			b.send(reply + "\n")
			c.ends(core.Failed, core.ErrBadReply)
			b.ask(pointB).served()
		}
	})
}

// flood sends junk without a pause until the function that it returns is called.
func (b *bench) flood(junk string) (stop func()) {
	var stopped atomic.Bool
	var sender sync.WaitGroup
	far, batch := b.far, []byte(strings.Repeat(junk, 4096/len(junk)))
	sender.Go(func() {
		for !stopped.Load() {
			if _, err := far.Write(batch); err != nil {
				return
			}
		}
	})
	return func() {
		stopped.Store(true)
		_ = far.SetDeadline(time.Now()) // interrupts the write, unless it is closed already
		sender.Wait()
	}
}

// These run one at a time, since each takes a core.
func TestFloodStarvesNeitherTimeoutsNorNeighbours(t *testing.T) {
	for _, c := range []struct {
		dialect
		junk string
	}{
		{mbTCP, mbap("\x00\x00", 1, "\x83\x02")},
		{rtuTCP, "\x55"},
		{asciiTCP, ":0"},
		{scpiTCP, "endless"},
		{atTCP, modem("RING")},
	} {
		t.Run(c.name, func(t *testing.T) {
			testrig.EachBackendAlone(t, func(t *testing.T, backend linux.Backend) {
				b := newBench(t, c.dialect, backend)
				b.open(linux.Options{})
				neighbour, err := b.loop.Open(testrig.Serve(t, loopback.Options{}).Address(), linux.Options{ReplyTimeout: ample})
				require.NoError(t, err)
				defer neighbour.Close()

				flooded := b.ask(pointA, within(2*brief))
				flooded.heard()
				defer b.flood(c.junk)()
				for range 3 {
					reply, err := neighbour.Do(testrig.Context(t), core.Command{Payload: []byte("ping")}, nil)
					require.NoError(t, err)
					require.Equal(t, "ping", string(reply))
				}
				flooded.timesOut()
				b.ask(pointB, deadline(brief)).ends(core.TimedOut, nil)
			})
		})
	}
}
