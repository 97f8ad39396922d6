//go:build linux

package pty_test

import (
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/pty"
)

func open(t *testing.T, p *pty.Pair) *os.File {
	t.Helper()
	port, err := os.OpenFile(p.Path, os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	deadline := time.Now().Add(30 * time.Second)
	require.NoError(t, port.SetDeadline(deadline))
	require.NoError(t, p.SetDeadline(deadline))
	return port
}

func TestEveryByteCrossesUnchangedForOneClientAfterAnother(t *testing.T) {
	p, err := pty.Open()
	require.NoError(t, err)
	defer p.Close()
	all, got := make([]byte, 256), make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	for range 3 {
		port := open(t, p)
		for _, way := range [][2]*os.File{{p.File, port}, {port, p.File}} {
			_, err = way[0].Write(all)
			require.NoError(t, err)
			_, err = io.ReadFull(way[1], got)
			require.NoError(t, err)
			require.Equal(t, all, got)
		}
		require.NoError(t, port.Close())

		require.NoError(t, p.SetDeadline(time.Now().Add(time.Millisecond)))
		_, err = p.Read(got)
		require.ErrorIs(t, err, os.ErrDeadlineExceeded, "without a client a read waits")
	}
}

func TestCloseHangsUp(t *testing.T) {
	p, err := pty.Open()
	require.NoError(t, err)
	port := open(t, p)
	defer port.Close()
	require.NoError(t, p.Close())
	_, err = port.Write([]byte{1})
	require.ErrorIs(t, err, unix.EIO)
}
