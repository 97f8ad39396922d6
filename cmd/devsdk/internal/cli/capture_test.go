//go:build linux

package cli

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/testrig"
)

// beginCapture opens path as a command does that is given --capture.
func beginCapture(ctx context.Context, path string) (*cobra.Command, error) {
	cmd, c := new(cobra.Command), &captureFlag{path: path}
	cmd.SetContext(ctx)
	c.add(cmd)
	_, err := c.streams(new(protoFlags))
	return cmd, err
}

func TestACaptureReplacesAFinishedOneButNotOneInProgress(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bus.pcapng")
	require.NoError(t, os.WriteFile(path, append(make([]byte, 4096), "older"...), 0o600))
	first, err := beginCapture(t.Context(), path)
	require.NoError(t, err)
	_, err = beginCapture(t.Context(), path)
	require.ErrorContains(t, err, "another command is writing")
	require.NoError(t, closeCapture(first))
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
		_, err := beginCapture(ctx, path)
		ended <- err
	}()
	stop()
	require.ErrorContains(t, testrig.Next(t, ended), "had a reader")
}
