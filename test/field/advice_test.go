//go:build linux

package field

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/line"
)

func TestChangedTransactionIDIsAdvisedAndThenRead(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		changed := func(c *call) string {
			reply := []byte(c.heard())
			reply[0] ^= 0x80
			reply[1] |= 1 // or it might be 0, which has a quirk of its own
			return string(reply)
		}
		b.open(linux.Options{})
		c := b.ask(pointA, within(patient))
		b.send(changed(c))
		require.ErrorContains(b, c.ends(core.TimedOut, core.ErrNoReply).Err, "try Quirks.AnyID = true")
		require.NoError(b, b.dev.Close())

		b.open(linux.Options{Hold: ample, Quirks: linux.Quirks{AnyID: true}})
		c = b.ask(pointB)
		b.send(changed(c))
		c.right()
		b.waitsFor(b.overdue(pointA))
	})
}

func TestRefusedSetupCommandIsLoggedAndCanFailTheLink(t *testing.T) {
	on(t, at, func(b *bench) {
		var log lockedBuffer
		var strict atomic.Bool
		b.start(linux.Options{
			Name: "gate modem", NoReconnect: true, Logger: slog.New(slog.NewTextHandler(&log, nil)),
			Setup: []core.Command{{Payload: []byte("AT+CMGF=1")}},
			CheckSetup: func(index int, reply []byte, refusal error) error {
				if !strict.Load() || index != 0 || string(reply) != "+CMS ERROR: 314" {
					return nil
				}
				return refusal
			},
		})
		refuse := func(then core.State) {
			b.hear(0, "AT+CMGF=1")
			require.Equal(b, core.StateStarting, b.dev.State())
			b.send(modem("+CMS ERROR: 314"))
			testrig.Until(b, "the state changes", func() bool { return b.dev.State() == then })
		}
		refuse(core.StateReady)
		strict.Store(true)
		require.NoError(b, b.dev.Recover())
		refuse(core.StateFailed)

		cause := b.dev.Snapshot().LastError
		failure, ok := errors.AsType[*line.ATError](cause)
		require.True(b, ok && failure.Code == 314, cause)
		require.ErrorContains(b, cause, "gate modem: setup command 1")
		require.Contains(b, b.dev.Address(), "/dev/pts/")
		require.Regexp(b, `WARN msg="the device refused a setup command" device="gate modem" .*314`, log.String())
	})
}

func TestSetupCheckThatPanicsFailsOnlyItsLink(t *testing.T) {
	on(t, scpi, func(b *bench) {
		b.start(linux.Options{
			NoReconnect: true, Setup: []core.Command{{Payload: []byte("*IDN?")}},
			CheckSetup: func(int, []byte, error) error { panic("careless") },
		})
		b.hear(0, "*IDN?")
		b.send("ACME\n")
		testrig.Until(b, "the link fails", func() bool { return b.dev.State() == core.StateFailed })
		require.ErrorContains(b, b.dev.Snapshot().LastError, "careless")
	})
}

func TestWindowOverTheDefaultQuotaIsHonoured(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		b.open(linux.Options{Window: 200})
		for n := range uint16(200) {
			b.ask(point{1, n}, deadline(time.Minute)).heard()
		}
	})
}
