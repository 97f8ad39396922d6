//go:build linux

package cli

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/testrig"
)

// beginCapture opens path as a command does that is given --capture.
func beginCapture(ctx context.Context, path string) error {
	_, err := (&Capture{path}).Streams(ctx, new(config.Protocol))
	return err
}

func TestACaptureReplacesAFinishedOneButNotOneInProgress(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bus.pcapng")
	require.NoError(t, os.WriteFile(path, append(make([]byte, 4096), "older"...), 0o600))
	err := beginCapture(t.Context(), path)
	require.NoError(t, err)
	err = beginCapture(t.Context(), path)
	require.ErrorContains(t, err, "another command is writing")
	require.NoError(t, closeCapture())
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NotContains(t, string(content), "older")
}

func TestAStopEndsTheWaitForAPipesReader(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, unix.Mkfifo(path, 0o600))
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		ended <- beginCapture(ctx, path)
	}()
	stop()
	require.ErrorContains(t, testrig.Next(t, ended), "had a reader")
}
