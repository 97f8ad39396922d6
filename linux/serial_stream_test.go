//go:build linux

package linux_test

import (
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/pty"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
)

func TestSerialPortIsAPlainStream(t *testing.T) {
	t.Parallel()
	far, err := pty.Open()
	require.NoError(t, err)
	defer far.Close()
	port, err := linux.OpenSerial(testrig.Context(t), far.Path+"?baud=19200&parity=even")
	require.NoError(t, err)
	require.Equal(t, 11*time.Second/19200, port.Medium().CharTime)

	const raw = "\r\n\x03\x00\xff"
	for _, way := range [][2]io.ReadWriter{{far, port}, {port, far}} {
		_, err = io.WriteString(way[0], raw)
		require.NoError(t, err)
		got := make([]byte, len(raw))
		_, err = io.ReadFull(way[1], got)
		require.NoError(t, err)
		require.Equal(t, raw, string(got))
	}
	require.NoError(t, port.SetReadDeadline(time.Now().Add(time.Millisecond)))
	_, err = port.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)

	require.NoError(t, port.Close())
	require.NoError(t, port.Close())
	again, err := linux.OpenSerial(testrig.Context(t), far.Path)
	require.NoError(t, err, "the port is released")
	require.NoError(t, again.Close())

	_, err = linux.OpenSerial(testrig.Context(t), "127.0.0.1:502")
	require.ErrorIs(t, err, core.ErrInvalid)
}
