//go:build linux

package gateway

import (
	"bufio"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

const linesDropped = "log_lines_dropped_total"

// piped is a gateway that traces into a named pipe, which can get a new reader.
type piped struct {
	*daemon
	path   string
	reader *os.File
	modbus modbus.Client
}

func startPiped(t *testing.T, b linux.Backend) *piped {
	p := &piped{path: filepath.Join(t.TempDir(), "log")}
	require.NoError(t, syscall.Mkfifo(p.path, 0o600))
	p.openReader(t)
	writer, err := os.OpenFile(p.path, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer writer.Close()

	device := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}})
	p.daemon = prepare(t, device.Address(), "--metrics", "0", "--backend", string(b), "--timeout", "30s", "--trace")
	p.cmd.Stderr = writer
	p.start()
	p.modbus = p.client()
	return p
}

func (p *piped) openReader(t *testing.T) {
	reader, err := os.OpenFile(p.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	require.NoError(t, err)
	t.Cleanup(func() { reader.Close() })
	p.reader = reader
}

// poll reads many registers, which makes for long lines in the trace.
func (p *piped) poll() {
	var values [125]uint16
	require.NoError(p.t, p.modbus.ReadHolding(p.t.Context(), 1000, values[:]))
	require.EqualValues(p.t, 1124, values[124])
}

func (p *piped) pollUntilLinesAreDropped() {
	testrig.Until(p.t, "lines are dropped", func() bool {
		for range 50 {
			p.poll()
		}
		return p.metric(linesDropped) > 0
	})
	p.poll()
	p.awaitHealth(http.StatusOK)
}

var gapLine = regexp.MustCompile(`level=WARN msg="log lines were dropped" lines=(\d+)$`)

// readGaps reads the log until it has told of every line that the metric counts.
func (p *piped) readGaps() {
	require.NoError(p.t, p.reader.SetReadDeadline(time.Now().Add(testrig.Patience)))
	lines := bufio.NewScanner(p.reader)
	for told := 0; told == 0 || told != p.metric(linesDropped); {
		var found []string
		for found == nil {
			require.True(p.t, lines.Scan(), "the log told of %d dropped lines: %v", told, lines.Err())
			found = gapLine.FindStringSubmatch(lines.Text())
		}
		n, err := strconv.Atoi(found[1])
		require.NoError(p.t, err)
		told += n
	}
}

func TestTheReaderOfTheLogStalls(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		p := startPiped(t, b)
		p.pollUntilLinesAreDropped()
		p.readGaps()

		for range 200 { // more than the pipe holds
			p.poll()
		}
		p.terminate()
	})
}

func TestTheReaderOfTheLogExits(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		p := startPiped(t, b)
		require.NoError(t, p.reader.Close())
		p.pollUntilLinesAreDropped()

		p.openReader(t)
		p.poll()
		p.readGaps()

		require.NoError(t, p.reader.Close())
		p.terminate()
	})
}

// A supervisor may keep one pipe for both outputs, from one run to the next.
func TestTheGatewayStartsWithItsOutputFull(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	defer writer.Close()
	size, err := unix.FcntlInt(writer.Fd(), unix.F_GETPIPE_SZ, 0)
	require.NoError(t, err)
	_, err = writer.Write(make([]byte, size))
	require.NoError(t, err)

	// The test cannot be told the port, so it picks one, at an address that no
	// other test listens on.
	free, err := net.Listen("tcp", "127.0.0.9:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	d := prepare(t, testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}}).Address(), "--metrics", free.Addr().String())
	d.cmd.Stdout, d.cmd.Stderr, d.metrics = writer, writer, free.Addr().String()
	d.launch()
	testrig.Until(t, "it listens", func() bool {
		conn, err := net.Dial("tcp", d.metrics)
		return err == nil && conn.Close() == nil
	})
	d.awaitHealth(http.StatusOK)
	d.terminate()
}
