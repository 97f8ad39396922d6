//go:build linux

package linux_test

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/pty"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/line"
)

func newPty(t *testing.T) *pty.Pair {
	pair, err := pty.Open()
	require.NoError(t, err)
	t.Cleanup(func() { _ = pair.Close() })
	return pair
}

// The kernel itself refuses the open to everybody but root.
func TestPortHeldByTIOCEXCLIsBusyAndStaysHeld(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		path := newPty(t).Path
		holder, err := unix.Open(path, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		require.NoError(t, err)
		defer unix.Close(holder)
		require.NoError(t, unix.IoctlSetInt(holder, unix.TIOCEXCL, 0))

		_, err = linux.Open(testrig.Context(t), path, linux.Options{Backend: b})
		require.ErrorContains(t, err, "the port is busy")
		exclusive, err := unix.IoctlGetUint32(holder, unix.TIOCGEXCL)
		require.NoError(t, err)
		require.NotZero(t, exclusive)

		require.NoError(t, unix.IoctlSetInt(holder, unix.TIOCNXCL, 0))
		testrig.Open(t, path, linux.Options{Backend: b})
	})
}

// The holder is the test itself, run again in a child.
func TestPortOpensJustAfterItsHolderWasKilled(t *testing.T) {
	const variable = "DEVSDK_TEST_HOLD_PORT"
	if path := os.Getenv(variable); path != "" {
		// The command tells the parent that the port is held, with a read in the ring.
		dev := testrig.Open(t, path, linux.Options{Backend: linux.Uring, Protocol: line.Plain{}, ReplyTimeout: long})
		_, err := dev.Do(testrig.Context(t), say("held"), nil)
		t.Fatal("the holder was not killed: ", err)
	}
	name := t.Name()
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		for range 3 {
			pair := newPty(t)
			holder := exec.CommandContext(testrig.Context(t), os.Args[0], "-test.run=^"+name+"$")
			holder.Env = append(os.Environ(), variable+"="+pair.Path)
			require.NoError(t, holder.Start())
			require.NoError(t, pair.SetReadDeadline(time.Now().Add(testrig.Patience)))
			_, err := pair.Read(make([]byte, 8))
			require.NoError(t, err)

			require.NoError(t, holder.Process.Kill())
			require.ErrorContains(t, holder.Wait(), "killed")
			testrig.Open(t, pair.Path, linux.Options{Backend: b})
		}
	})
}
