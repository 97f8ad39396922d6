//go:build linux

package uring_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/pty"
	"github.com/devsdk/devsdk/uring"
)

// overfull is more than a pty holds.
const overfull = 1 << 20

// blockOnWorker starts a write that has room to begin, and then waits inside the tty driver.
func blockOnWorker(t *testing.T, r *uring.Ring) (far *pty.Pair) {
	far, err := pty.Open()
	require.NoError(t, err)
	near, err := unix.Open(far.Path, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = unix.Close(near), far.Close() })
	r.WriteOnWorker(uring.Op{Tag: 1, FD: near}, zeros)
	require.Empty(t, drain(t, r))
	_, err = far.Read(make([]byte, 1))
	require.NoError(t, err)
	return far
}

var zeros = make([]byte, overfull)

func TestDriverThatBlocksOnAWorkerDoesNotBlockEnter(t *testing.T) {
	eachRing(t, 8, func(t *testing.T, r *uring.Ring) {
		far := blockOnWorker(t, r)
		_, err := io.CopyN(io.Discard, far, overfull-1)
		require.NoError(t, err)
		require.Equal(t, uring.Completion{Tag: 1, N: overfull}, next(t, r))
	})
}

func TestCancelInsideADriverIsNotReportedAsNothingWritten(t *testing.T) {
	eachRing(t, 8, func(t *testing.T, r *uring.Ring) {
		blockOnWorker(t, r)
		r.Cancel(1)
		require.Positive(t, next(t, r).N)
	})
}

func TestWorkerWaitsForRoomItselfUntilTheDeadline(t *testing.T) {
	eachRing(t, 8, func(t *testing.T, r *uring.Ring) {
		near, _ := socketPair(t)
		fill(near)
		deadline := monotonic() + 20*time.Millisecond
		r.WriteOnWorker(uring.Op{Tag: 1, FD: near, Deadline: deadline}, zeros[:1])
		require.Equal(t, uring.Completion{Tag: 1, Errno: unix.ECANCELED}, next(t, r))
		require.GreaterOrEqual(t, monotonic(), deadline)
	})
}
