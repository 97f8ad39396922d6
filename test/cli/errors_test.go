//go:build linux

package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/testrig"
)

// The address leads nowhere, so a command that opened it would exit with 1.
func TestUsageErrorsComeBeforeAnythingIsOpened(t *testing.T) {
	t.Parallel()
	nowhere := "unix://" + scratch(t) + "/nothing"
	for _, c := range [][2]string{
		{"raed", `unknown command "raed" for "devsdk"; try read`},
		{"read ADDRESS 40001 --baud 19200", "line settings go in the address"},
		{"run --proto tcp --register-size 4", "needs an address"},
		{"run --bogus", "unknown flag"},
		{"run ftp://x", `unknown scheme "ftp"`},
		{"run /nothing?buad=1", "the keys are baud"},
		{"run --size 4097", "to 4096"},
		{"run --count 0", "from 1"},
		{"run --timeout 500", "with its unit"},
		{"run --backend kqueue", "auto, uring or epoll"},
		{"run --proto modbus", "say which"},
		{"run --faults drop=2", "drop"},
		{"run --proto at --window 2", "replies carry no id"},
		{"run --terminator cr", "is for --proto line, scpi, at, not frame"},
		{"run ADDRESS --faults drop=0.1", "for the built-in device"},
		{"send", "ADDRESS is missing"},
		{"send ADDRESS --proto line --terminator CRFL x", "looks like a name"},
		{"send TCPIP::127.0.0.1::INSTR x", "VXI-11 is not spoken"},
		{"send ADDRESS fine " + strings.Repeat("x", 4097), "limit of 4096"},
		{"send ADDRESS --hex 123", "pairs of hex digits"},
		{"send ADDRESS --body x y", "--proto at"},
		{"send ADDRESS --unit 2 y", "--unit is for"},
		{"sim --proto modbus-tcp --units 9-1", "rising range"},
		{"read ADDRESS holding:0 holding:0:65537", "65536"},
		{"read ADDRESS 40001-40003 --as float32", "3 registers, and each float32 takes 2"},
		{"read ADDRESS 40004-40001", "must rise"},
		{"read ADDRESS 30001-40001", "one table"},
		{"read ADDRESS 40001:2-3", "not both"},
		{"read ADDRESS 40001 --as int", "say int16"},
		{"read ADDRESS 40001 --csv --json", "not both"},
		{"read ADDRESS 40001 --gap -1s", "want 0, or"},
		{"write ADDRESS 40000 1", "`holding:40000`"},
		{"write ADDRESS 40001-40003 1 2", "the range has 3"},
		{"write ADDRESS 40001 0x10000 --as int16", "32767"},
		{"write ADDRESS 40001 1 --as all", "for read"},
		{"read ADDRESS holding:65535:2", "65535"},
		{"read ADDRESS holding:65536", "65535"},
		{"read ADDRESS 40000", "count from 1"},
		{"read ADDRESS 465537", "465536"},
		{"read ADDRESS 20001", "begins with 0"},
		{"read ADDRESS 100", "5 or 6 digits"},
		{"read ADDRESS 40001 --unit 256", "255"},
		{"read ADDRESS 40001 --unit -1", "255"},
		{"read ADDRESS 40001 --proto scpi", "this command speaks"},
		{"read ADDRESS 40001 --proto modbus-rtu --unit 0", "broadcast"},
		{"write ADDRESS holding:0 65536", "65535"},
		{"write ADDRESS holding:0 -1", "--as"},
		{"write ADDRESS holding:0 -32769 --as int16", "-32768"},
		{"write ADDRESS holding:0 -1 --as", "needs an argument"},
		{"write ADDRESS holding:0 1e39 --as float32", "3.4e+38"},
		{"write ADDRESS holding:0" + strings.Repeat(" 1", 124), "123"},
		{"write ADDRESS holding:0 1 2 --function 6", "use 16"},
		{"write ADDRESS holding:0:3 1 2", "the count is 3"},
		{"write ADDRESS holding:0:1 abc --as string", "2"},
		{"write ADDRESS coil:0 2", "on, off"},
		{"write ADDRESS 30001 1", "only holding registers and coils"},
		{"scan ADDRESS --baud 9600", "for a serial port"},
		{"scan /nothing --parity x", "none, even"},
		{"scan /nothing --units 0-3", "broadcast"},
		{"scan /nothing --stop 3", "from 1 to 2"},
		{"scan /nothing --probe 06:1", "--probe"},
		{"scan /nothing --probe holding:0:126", "at most 125"},
		{"scan /nothing --sweep holding:9-1", "rises"},
		{"scan /nothing --save x", "is for --sweep"},
		{"scan /nothing --sweep all --save /nothing/x", "no such file"},
	} {
		p := devsdk(t, 2, words(c[0], nowhere)...)
		p.says(c[1])
		require.Empty(t, p.stdout.String())
	}
	devsdk(t, 2, "sim", "").says("want tcp://host:port")
}

func TestARefusedConnectionIsOneLine(t *testing.T) {
	t.Parallel()
	// A port that is bound and not listening refuses, and is nobody else's.
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	defer unix.Close(fd)
	require.NoError(t, unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := unix.Getsockname(fd)
	require.NoError(t, err)
	address := fmt.Sprint("127.0.0.1:", bound.(*unix.SockaddrInet4).Port)

	for _, line := range []string{"run ADDRESS --devices 3", "send ADDRESS x", "read ADDRESS 40001", "write ADDRESS 40001 1", "scan ADDRESS"} {
		devsdk(t, 1, words(line, address)...).says("connection refused")
	}
	lines := objects(t, devsdk(t, 1, "read", address, "40001", "40002", "--json").stdout.String())
	require.Len(t, lines, 2)
	require.Contains(t, string(lines[1]["error"]), "connection refused")
}

func TestWithoutUring(t *testing.T) {
	t.Parallel()
	for errno, cause := range map[unix.Errno]string{unix.EPERM: "io_uring is forbidden", unix.ENOSYS: "has no io_uring"} {
		denied := func(status int, line string) *process {
			p := prepare(t, binary, words(line, "")...)
			require.NoError(t, testrig.StartWithoutUring(p.Cmd, errno))
			return p.exits(status)
		}
		denied(1, "run --backend uring").says(cause)
		denied(1, "doctor --backend uring").says(cause)
		require.Regexp(t, "backend +epoll, because .*"+cause, denied(0, "run --count 100").stdout.String())
		require.Regexp(t, "epoll, because .*"+cause+".*\n +remedy: .*seccomp", denied(0, "doctor").stdout.String())
	}
}

func TestDoctorFindsUring(t *testing.T) {
	t.Parallel()
	report := objects(t, ok(t, "doctor", "--json"))[0]
	require.JSONEq(t, `"uring"`, string(report["backend"]))
	for _, check := range []string{"kernel", "backend", "ring", "descriptors", "locked memory", "serial port"} {
		require.Contains(t, string(report["findings"]), `"check":"`+check+`"`)
	}
}

func TestVersion(t *testing.T) {
	t.Parallel()
	require.Regexp(t, `^devsdk version \S+\n$`, ok(t, "--version"))
}
