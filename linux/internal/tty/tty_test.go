//go:build linux

package tty

import (
	"context"
	"errors"
	"net"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/pty"
)

func lineOf(t *testing.T, keys string) address.Line {
	a, err := address.Parse("/dev/ttyS0?" + keys)
	require.NoError(t, err)
	return a.Line
}

func newPty(t *testing.T) *pty.Pair {
	pair, err := pty.Open()
	require.NoError(t, err)
	t.Cleanup(func() { _ = pair.Close() })
	return pair
}

// A pty discards data bits and parity, so these are checked as computed.
func TestComputedSettings(t *testing.T) {
	const always = unix.CREAD | unix.CLOCAL | unix.HUPCL
	dirty := &unix.Termios{Iflag: ^uint32(0), Oflag: ^uint32(0), Cflag: ^uint32(0), Lflag: ^uint32(0)}
	for keys, cflag := range map[string]uint32{
		"":                           unix.B9600 | unix.CS8,
		"baud=19200&data=7&parity=E": unix.B19200 | unix.CS7 | unix.PARENB,
		"parity=odd&stop=2":          unix.B9600 | unix.CS8 | unix.PARENB | unix.PARODD | unix.CSTOPB,
		"parity=mark&data=5":         unix.B9600 | unix.CS5 | unix.PARENB | unix.PARODD | unix.CMSPAR,
		"parity=space&data=6":        unix.B9600 | unix.CS6 | unix.PARENB | unix.CMSPAR,
		"baud=250000&rtscts=on":      unix.BOTHER | unix.CS8 | unix.CRTSCTS,
	} {
		line := lineOf(t, keys)
		got := raw(line, dirty)
		require.Equal(t, always|cflag, got.Cflag, keys)
		require.EqualValues(t, line.Baud, got.Ospeed)
		require.Equal(t, cflag&unix.PARENB != 0, got.Iflag&unix.INPCK != 0)
		require.Zero(t, got.Iflag&^(unix.IGNBRK|unix.INPCK)|got.Oflag|got.Lflag)
	}
}

func TestOpenMakesACookedPortRawAndEmpty(t *testing.T) {
	pair := newPty(t)
	other, err := os.OpenFile(pair.Path, os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer other.Close()
	cooked := &unix.Termios{Iflag: unix.ICRNL | unix.IXON, Oflag: unix.OPOST, Lflag: unix.ICANON | unix.ECHO}
	require.NoError(t, unix.IoctlSetTermios(int(other.Fd()), unix.TCSETS2, cooked))
	_, err = pair.WriteString("left over\n")
	require.NoError(t, err)

	port, err := Open(t.Context(), pair.Path, lineOf(t, "baud=31250"))
	require.NoError(t, err)
	defer port.Close()
	got, err := unix.IoctlGetTermios(port.FD(), unix.TCGETS2)
	require.NoError(t, err)
	require.Equal(t, [4]uint32{unix.IGNBRK, 0, 0, 31250}, [4]uint32{got.Iflag, got.Oflag, got.Lflag, got.Ospeed})
	_, err = unix.Read(port.FD(), make([]byte, 1))
	require.Equal(t, unix.EAGAIN, err)

	exclusive, err := unix.IoctlGetUint32(port.FD(), unix.TIOCGEXCL)
	require.NoError(t, err)
	require.Zero(t, exclusive, "on a pty it would outlive the process")
}

func TestBusyPortIsLeftAlone(t *testing.T) {
	pair := newPty(t)
	port, err := Open(t.Context(), pair.Path, lineOf(t, "baud=1200"))
	require.NoError(t, err)
	_, err = Open(t.Context(), pair.Path, lineOf(t, ""))
	require.ErrorContains(t, err, "the port is busy")
	got, err := unix.IoctlGetTermios(port.FD(), unix.TCGETS2)
	require.NoError(t, err)
	require.EqualValues(t, 1200, got.Ospeed)

	port.Close()
	port, err = Open(t.Context(), pair.Path, lineOf(t, ""))
	require.NoError(t, err)
	port.Close()
}

// useOtherDiscipline leaves a port with N_NULL, which every kernel has built in.
func useOtherDiscipline(path string) error {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	const null = 27
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.IoctlSetPointerInt(fd, unix.TIOCSETD, null)
	}
	return err
}

// The Go runtime preempts with SIGURG, so any program has such signals.
func TestOpenOutlastsSignals(t *testing.T) {
	pair, line := newPty(t), lineOf(t, "")
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var signals sync.WaitGroup
	defer signals.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	thread := unix.Gettid()
	signals.Go(func() {
		for ctx.Err() == nil {
			_ = unix.Tgkill(os.Getpid(), thread, unix.SIGURG)
			time.Sleep(time.Microsecond)
		}
	})
	for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
		require.NoError(t, useOtherDiscipline(pair.Path))
		port, err := Open(t.Context(), pair.Path, line)
		require.NoError(t, err)
		discipline, err := unix.IoctlGetUint32(port.FD(), unix.TIOCGETD)
		require.NoError(t, err)
		require.Zero(t, discipline)
		port.Close()
	}
}

func TestMissingAbilitiesAreNamed(t *testing.T) {
	pair := newPty(t)
	for keys, cause := range map[string]string{"rs485=on": "no RS-485 mode", "dtr=off": "cannot set DTR"} {
		_, err := Open(t.Context(), pair.Path, lineOf(t, keys))
		require.ErrorContains(t, err, cause)
	}
}

func TestPermissionErrorNamesTheGroup(t *testing.T) {
	pair := newPty(t)
	require.NoError(t, os.Chmod(pair.Path, 0))
	var st unix.Stat_t
	require.NoError(t, unix.Stat(pair.Path, &st))

	// Root gives up its way past permissions, for a thread that ends with the test.
	runtime.LockOSThread()
	require.NoError(t, unix.Setfsuid(65534))
	_, err := Open(t.Context(), pair.Path, lineOf(t, ""))
	require.ErrorIs(t, err, os.ErrPermission)
	require.ErrorContains(t, err, "join the group "+groupName(st.Gid))
}

// The changes are those of the kernel's drivers: 8250_port.c for the Raspberry
// Pi's mini UART, and cp210x.c for the CP2101.
func TestSettingThatADriverDropsIsAnError(t *testing.T) {
	miniUART := func(cflag uint32) uint32 {
		if cflag&unix.CSIZE == unix.CS5 || cflag&unix.CSIZE == unix.CS6 {
			cflag = cflag&^unix.CSIZE | unix.CS7
		}
		return cflag &^ (unix.CSTOPB | unix.PARENB | unix.PARODD | unix.CMSPAR)
	}
	cp2101 := func(cflag uint32) uint32 { return cflag&^(unix.CSIZE|unix.CSTOPB|unix.CMSPAR) | unix.CS8 }
	for _, c := range []struct {
		driver        func(cflag uint32) uint32
		keys, refused string
	}{
		{miniUART, "", ""},
		{miniUART, "data=7", ""},
		{miniUART, "parity=even", "parity=even"},
		{miniUART, "data=6", "data=6"},
		{miniUART, "stop=2", "stop=2"},
		{cp2101, "parity=odd", ""},
		{cp2101, "parity=mark", "parity=mark"},
		{cp2101, "data=7&parity=even", "data=7"},
	} {
		line := lineOf(t, c.keys)
		got := raw(line, &unix.Termios{})
		got.Cflag = c.driver(got.Cflag)
		if err := checkLine(line, got, other); c.refused == "" {
			require.NoError(t, err, c.keys)
		} else {
			require.ErrorContains(t, err, "cannot do "+c.refused)
		}
	}
}

func TestPtyTakesAnyParity(t *testing.T) {
	port, err := Open(t.Context(), newPty(t).Path, lineOf(t, "data=7&parity=even&stop=2"))
	require.NoError(t, err)
	port.Close()
}

// A socket that lingers waits in its close as a tty does: for output that cannot
// leave, until a signal comes.
func TestCloseThatWaitsForOutputIsInterrupted(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	require.NoError(t, unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: l.Addr().(*net.TCPAddr).Port}))
	for chunk := make([]byte, 1<<20); err == nil; {
		err = unix.Send(fd, chunk, unix.MSG_DONTWAIT)
	}
	const linger, grace = 20 * time.Second, 50 * time.Millisecond
	require.NoError(t, unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1, Linger: int32(linger / time.Second)}))

	start := time.Now()
	closeWithin(fd, grace)
	require.Less(t, time.Since(start), linger)
}
