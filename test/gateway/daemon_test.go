//go:build linux

package gateway

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "devsdk-gateway")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "devsdk")
	if out, err := exec.Command("go", "build", "-o", binary, "../../cmd/devsdk").CombinedOutput(); err != nil {
		log.Panicf("%v: %s", err, out)
	}
	m.Run()
}

// daemon is a running devsdk gateway.
type daemon struct {
	t             *testing.T
	cmd           *exec.Cmd
	port, metrics string
	logs          bytes.Buffer // to be read once it has stopped
}

func start(t *testing.T, args ...string) *daemon {
	d := prepare(t, args...)
	d.start()
	return d
}

// prepare returns a gateway that is not started, so that its output can be changed.
func prepare(t *testing.T, args ...string) *daemon {
	d := &daemon{t: t, cmd: exec.CommandContext(t.Context(), binary, append([]string{"gateway", "--listen", "0"}, args...)...)}
	d.cmd.Stderr = &d.logs
	// The names of ptys and ports pass from one test to another, so notes of owed replies must not.
	d.cmd.Env = append(os.Environ(), "XDG_RUNTIME_DIR="+t.TempDir())
	return d
}

func (d *daemon) launch() {
	require.NoError(d.t, d.cmd.Start())
	d.t.Cleanup(func() {
		_ = d.cmd.Wait() // terminate has judged the status, unless the test failed first
		d.t.Log(d.logs.String())
	})
}

// start launches the gateway and reads its addresses.
func (d *daemon) start() {
	t := d.t
	stdout, err := d.cmd.StdoutPipe()
	require.NoError(t, err)
	d.launch()
	lines := bufio.NewScanner(stdout)
	require.True(t, lines.Scan())
	host, port, err := net.SplitHostPort(lines.Text())
	require.NoError(t, err)
	require.Equal(t, "127.0.0.1", host)
	require.True(t, lines.Scan())
	d.port, d.metrics = port, lines.Text()
}

func (d *daemon) terminate() {
	require.NoError(d.t, d.cmd.Process.Signal(syscall.SIGTERM))
	kill := time.AfterFunc(testrig.Patience, func() { _ = d.cmd.Process.Kill() })
	defer kill.Stop()
	require.NoError(d.t, d.cmd.Wait())
}

func (d *daemon) stop() {
	d.terminate()
	require.Regexp(d.t, `stopped\W+balanced\W+true`, d.logs.String())
}

func (d *daemon) get(path string) (status int, body string) {
	r, err := (&http.Client{Timeout: testrig.Patience}).Get("http://" + d.metrics + path)
	require.NoError(d.t, err)
	defer r.Body.Close()
	text, err := io.ReadAll(r.Body)
	require.NoError(d.t, err)
	return r.StatusCode, string(text)
}

func (d *daemon) metric(series string) int {
	_, body := d.get("/metrics")
	found := regexp.MustCompile(`\ndevsdk_` + regexp.QuoteMeta(series) + ` (\d+)\n`).FindStringSubmatch(body)
	require.NotNil(d.t, found, series)
	n, err := strconv.Atoi(found[1])
	require.NoError(d.t, err)
	return n
}

func (d *daemon) awaitHealth(want int) {
	testrig.Until(d.t, "/healthz is "+http.StatusText(want), func() bool {
		status, _ := d.get("/healthz")
		return status == want
	})
}

func run(ctx context.Context, name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", name, err, &stderr)
	}
	return string(out), err
}

// client connects a Modbus TCP client, which outwaits the gateway. It sends no fences,
// which would do the gateway's work for it.
func (d *daemon) client() modbus.Client {
	dev := testrig.Open(d.t, "127.0.0.1:"+d.port, linux.Options{
		Protocol: modbus.TCP{}, ReplyTimeout: testrig.Patience, Fence: linux.NoFence, DeadAfter: -1, ReopenAfter: -1,
	})
	return modbus.NewClient(dev, 1)
}

// readRegister reads one holding register.
func readRegister(t *testing.T, c modbus.Client, address uint16) (uint16, error) {
	var value [1]uint16
	err := c.ReadHolding(t.Context(), address, value[:])
	return value[0], err
}
