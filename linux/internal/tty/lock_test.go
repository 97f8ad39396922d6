//go:build linux

package tty

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestLockFileCountsOnlyWhileItsProcessRuns(t *testing.T) {
	usual := lockDirs
	t.Cleanup(func() { lockDirs = usual })
	lockDirs = []string{"/no/such/directory", t.TempDir()}
	pair, link := newPty(t), filepath.Join(t.TempDir(), "meter")
	require.NoError(t, os.Symlink(pair.Path, link))
	dead := exec.Command(os.Args[0], "-test.run=^$")
	require.NoError(t, dead.Run())

	number := filepath.Base(pair.Path)
	for _, name := range []string{"meter", number, "pts_" + number} {
		file := filepath.Join(lockDirs[1], "LCK.."+name)
		for text, busy := range map[string]bool{
			fmt.Sprintf("%10d\n", os.Getppid()):              true,
			fmt.Sprintf("%05d minicom root\n", os.Getppid()): true,
			fmt.Sprintf("%10d\n", dead.Process.Pid):          false,
			fmt.Sprintf("%10d\n", os.Getpid()):               false,
			"":                                               false,
			"-1":                                             false,
			"nonsense":                                       false,
		} {
			require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
			if port, err := Open(t.Context(), link, lineOf(t, "")); busy {
				require.ErrorIs(t, err, unix.EBUSY)
				require.ErrorContains(t, err, fmt.Sprintf("process %d in %s", os.Getppid(), file))
			} else {
				require.NoError(t, err, text)
				port.Close()
			}
			left, err := os.ReadFile(file)
			require.NoError(t, err)
			require.Equal(t, text, string(left))
		}
		require.NoError(t, os.Remove(file))
	}
}
