//go:build linux

package sdnotify

import (
	"context"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
)

func TestTheWatchdogIsFedOnlyWhenAPingSucceeds(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	systemd, err := net.ListenPacket("unixgram", path)
	require.NoError(t, err)
	defer systemd.Close()
	t.Setenv("NOTIFY_SOCKET", path)
	t.Setenv("WATCHDOG_USEC", "4000")

	ctx, cancel := context.WithCancel(t.Context())
	n, pings := New(slog.New(slog.DiscardHandler)), 0
	var feeding sync.WaitGroup
	feeding.Go(func() {
		n.FeedWatchdog(ctx, func(attempt context.Context) error {
			switch pings++; pings {
			case 1, 5:
				return nil
			case 6:
				cancel()
			}
			<-attempt.Done() // as when the owner is stuck
			return attempt.Err()
		})
	})
	feeding.Wait()
	n.Stopping()

	require.NoError(t, systemd.SetReadDeadline(time.Now().Add(testrig.Patience)))
	for _, want := range []string{"WATCHDOG=1", "WATCHDOG=1", "STOPPING=1"} {
		message := make([]byte, 100)
		size, _, err := systemd.ReadFrom(message)
		require.NoError(t, err)
		require.Equal(t, want, string(message[:size]))
	}
}
