//go:build linux

package doctor

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/linux"
)

func TestListsRealPortsWithoutOpeningThem(t *testing.T) {
	root := t.TempDir()
	for path, text := range map[string]string{
		"sys/class/tty/ttyS0/device": "", "sys/class/tty/ttyS0/type": "4\n",
		"sys/class/tty/ttyS1/device": "", "sys/class/tty/ttyS1/type": "0\n", "dev/ttyS1": "",
		"sys/class/tty/tty1/dev": "", "dev/tty1": "", "dev/ttyUSB0": "",
	} {
		path = filepath.Join(root, path)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	opens, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	require.NoError(t, err)
	defer unix.Close(opens)
	_, err = unix.InotifyAddWatch(opens, root+"/dev/ttyUSB0", unix.IN_OPEN)
	require.NoError(t, err)

	found := checkPorts(root)
	require.Len(t, found, 2)
	require.Contains(t, found[0].Remedy, "--device "+root+"/dev/ttyS0")
	require.Equal(t, Finding{Check: portCheck, Detail: root + "/dev/ttyUSB0 may be read and written"}, found[1])
	_, err = unix.Read(opens, make([]byte, 1024))
	require.ErrorIs(t, err, unix.EAGAIN)
}

func TestReportsASlowFTDITimer(t *testing.T) {
	root := t.TempDir()
	for name, ms := range map[string]string{"ttyUSB0": "1\n", "ttyUSB1": "16\n"} {
		device := filepath.Join(root, "sys/class/tty", name, "device")
		require.NoError(t, os.MkdirAll(device, 0o700))
		require.NoError(t, os.WriteFile(device+"/latency_timer", []byte(ms), 0o600))
	}
	found := checkPorts(root)
	require.Len(t, found, 3)
	require.Equal(t, root+"/dev/ttyUSB1 holds input back for up to 16 ms", found[2].Detail)
	require.Contains(t, found[2].Remedy, "ttyUSB1/device/latency_timer")
}

func TestRemedies(t *testing.T) {
	require.Contains(t, uringRemedy(unix.EPERM, "0"), "seccomp")
	require.Contains(t, uringRemedy(unix.EPERM, "1"), "io_uring_group")
	require.Contains(t, uringRemedy(unix.EPERM, "2"), "io_uring_disabled=0")
	require.Contains(t, accessRemedy(&unix.Stat_t{Mode: 0o660, Gid: 54321}), "usermod -aG 54321")
	require.Contains(t, accessRemedy(&unix.Stat_t{Mode: 0o600, Gid: 54321}), "udev")
	require.Contains(t, checkDescriptors(1024).Remedy, "LimitNOFILE")
	require.Empty(t, checkDescriptors(1025).Remedy)
	require.Contains(t, checkLocked(64<<10, linux.Epoll).Remedy, "LimitMEMLOCK")
	require.Empty(t, checkLocked(64<<10, linux.Uring).Remedy)
}
