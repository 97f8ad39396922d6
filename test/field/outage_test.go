//go:build linux

package field

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/pty"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
)

func TestStrayRequestToAnotherUnitDoesNotGetALoneOneRefused(t *testing.T) {
	each(t, allModbus, func(b *bench) {
		b.open(linux.Options{})
		b.ask(pointA).served()
		b.overdue(point{200, 1})
		for range 3 {
			b.missed(pointA)
		}
		b.servedAfterLosses(pointB)
	})
}

func TestUnitsThatReturnTogetherAreServedTogether(t *testing.T) {
	each(t, allModbus, func(b *bench) {
		b.open(linux.Options{DeadAfter: 1, ProbeEvery: ample})
		b.ask(point{9, 1}).served()
		for unit := range uint8(3) {
			b.overdue(point{1 + unit, 1})
		}
		b.ask(point{2, 1}).ends(core.Failed, core.ErrDeadUnit)
		b.revive(1)
		for _, unit := range []uint8{2, 3} {
			b.servedAfterALoss(point{unit, 1})
		}
	})
}

func TestManyUnitsOffNeitherFailTheOthersNorReopenThePort(t *testing.T) {
	for name, off := range map[string][2]uint8{"in the middle": {11, 50}, "at the start": {1, 40}} {
		t.Run(name, func(t *testing.T) {
			on(t, rtu, func(b *bench) {
				// This is the default for a timeout of 1 s. It is also how long a unit counts as in
				// use, and a slow machine could outlast the default for these short timeouts.
				b.open(linux.Options{ProbeEvery: 15 * time.Second})
				for range 5 {
					for unit := uint8(1); unit <= 60; unit++ {
						if unit < off[0] || unit > off[1] {
							b.ask(point{unit, 1}).served()
							continue
						}
						c := b.ask(point{unit, 1}, within(brief/4))
						if e := testrig.Next(b, c.events); !errors.Is(e.Err, core.ErrDeadUnit) {
							require.ErrorIs(b, e.Err, core.ErrNoReply)
							require.Equal(b, unit, b.nextRequest().unit) // the command, or its fence
						}
					}
				}
				require.EqualValues(b, 1, b.dev.Snapshot().Generation)
			})
		})
	}
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func TestPeerThatAcceptsAndSoonClosesIsBackedOffFromAndLogged(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		var log lockedBuffer
		start := time.Now()
		b.start(linux.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		for range 5 {
			time.Sleep(110 * time.Millisecond)
			b.far.Close()
			b.accept()
		}
		// The back-offs are 100 ms to 1.6 s, of which jitter takes at most half.
		require.Greater(b, time.Since(start), 1500*time.Millisecond)
		require.Contains(b, log.String(), `level=WARN msg="link is down"`)
	})
}

func TestModemThatIsRepluggedDuringALongCommandIsReadyAndInDoubt(t *testing.T) {
	on(t, at, func(b *bench) {
		path := filepath.Join(b.TempDir(), "modem")
		require.NoError(b, os.Symlink(b.far.(*pty.Pair).Path, path))
		b.address = path + "?baud=115200"
		var failures atomic.Int32
		b.open(linux.Options{OnState: func(_ *linux.Device, _ core.State, cause error) {
			if cause != nil {
				failures.Add(1)
			}
		}})
		c := b.ask(pointA)
		c.heard()

		require.NoError(b, os.Remove(path))
		b.far.Close()
		c.ends(core.Failed, core.ErrLinkDown)
		testrig.Until(b, "an attempt to open has failed too", func() bool { return failures.Load() > 1 })
		pair, err := pty.Open()
		require.NoError(b, err)
		require.NoError(b, pair.SetDeadline(time.Now().Add(testrig.Patience)))
		b.far = pair
		require.NoError(b, os.Symlink(pair.Path, path))

		require.NoError(b, b.dev.WaitReady(testrig.Context(b)))
		require.True(b, b.dev.Snapshot().InDoubt)
		b.servedAfterALoss(pointB)
	})
}

func TestRequestWaitsForTheEndOfALateReplyInBatches(t *testing.T) {
	each(t, []dialect{rtu, ascii}, func(b *bench) {
		b.open(linux.Options{Hold: ample})
		owed := b.overdue(pointA)
		sentAt := time.Now()
		b.send(b.reply("", 9, b.answer(pointA)) + owed[:3])
		b.strays(1) // so the start of the late reply has been read too
		b.ask(point{2, 1}).heard()
		require.GreaterOrEqual(b, time.Since(sentAt), 50*time.Millisecond, "a request went out in a pause that USB adapters make")
	})
}
