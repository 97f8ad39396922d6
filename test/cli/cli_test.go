//go:build linux

// Package cli tests the devsdk binary as a user runs it.
package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "devsdk-cli")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "devsdk")
	if out, err := exec.Command("go", "build", "-o", binary, "../../cmd/devsdk").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

// output may be read while a process writes it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(b)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (o *output) await(t *testing.T, text string, times int) {
	t.Helper()
	testrig.Until(t, fmt.Sprintf("%q is printed %d times", text, times), func() bool { return strings.Count(o.String(), text) >= times })
}

// process is a program that ends with its test at the latest.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr output
}

// watchSources makes the test cache, which knows the directories that a test
// lists but not what go build reads, notice a change to the CLI.
var watchSources = sync.OnceFunc(func() {
	_ = filepath.WalkDir("../../cmd/devsdk", func(string, os.DirEntry, error) error { return nil })
})

func prepare(t *testing.T, program string, args ...string) *process {
	watchSources()
	p := &process{Cmd: exec.CommandContext(testrig.Context(t), program, args...), t: t}
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	// Each process has a folder of its own for notes of owed replies, since the names of
	// ptys and ports pass from one test's device to another's.
	dir := scratch(t)
	p.Env = append(os.Environ(), "TMPDIR="+dir, "XDG_RUNTIME_DIR="+dir)
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.Cancel = func() error { return syscall.Kill(-p.Process.Pid, syscall.SIGKILL) }
	t.Cleanup(func() { _ = p.Wait() })
	return p
}

// scratch is a directory whose path is short enough for a socket.
func scratch(t *testing.T) string {
	dir, err := os.MkdirTemp(filepath.Dir(binary), "") //nolint:usetesting // t.TempDir holds the test's name
	require.NoError(t, err)
	return dir
}

func start(t *testing.T, program string, args ...string) *process {
	t.Helper()
	p := prepare(t, program, args...)
	require.NoError(t, p.Start())
	return p
}

// exits waits for the process and checks its status.
func (p *process) exits(status int) *process {
	p.t.Helper()
	_ = p.Wait()
	require.Equal(p.t, status, p.ProcessState.ExitCode(), "%v\n%s%s", p.Args[1:], &p.stdout, &p.stderr)
	return p
}

func (p *process) interrupt() *process {
	p.t.Helper()
	require.NoError(p.t, p.Process.Signal(os.Interrupt))
	return p
}

// says checks that stderr is one line with the cause in it.
func (p *process) says(cause string) {
	p.t.Helper()
	require.Regexp(p.t, `^devsdk: .*\n$`, p.stderr.String())
	require.Contains(p.t, p.stderr.String(), cause)
}

func devsdk(t *testing.T, status int, args ...string) *process {
	t.Helper()
	return start(t, binary, args...).exits(status)
}

// ok returns the output of a command that succeeds and keeps stderr empty.
func ok(t *testing.T, args ...string) string {
	t.Helper()
	p := devsdk(t, 0, args...)
	require.Empty(t, p.stderr.String())
	return p.stdout.String()
}

// sim starts a simulated device in its own process, and returns its address.
func sim(t *testing.T, args ...string) (string, *process) {
	t.Helper()
	p := start(t, binary, append([]string{"sim"}, args...)...)
	p.stdout.await(t, "\n", 1)
	return strings.TrimSpace(p.stdout.String()), p
}

// object is a line of JSON, with its values as they were printed.
type object map[string]json.RawMessage

func objects(t *testing.T, text string) (all []object) {
	t.Helper()
	for line := range strings.Lines(text) {
		var o object
		require.NoError(t, json.Unmarshal([]byte(line), &o), line)
		all = append(all, o)
	}
	return all
}

// books returns the figures of run --json, which must balance and be closed.
func books(t *testing.T, text string, backend string) map[string]float64 {
	t.Helper()
	all := objects(t, text)
	require.Len(t, all, 1)
	require.Len(t, all[0], 19)
	require.JSONEq(t, `"`+backend+`"`, string(all[0]["backend"]))
	b := map[string]float64{}
	for key := range strings.FieldsSeq(`queued accepted rejected pending live completed timed_out cancelled failed
		late duplicate stale unknown mismatched per_second p50_us p99_us allocs_per_op`) {
		var n float64
		require.NoError(t, json.Unmarshal(all[0][key], &n), key)
		b[key] = n
	}
	require.Zero(t, b["pending"]+b["live"])
	require.Equal(t, b["queued"], b["accepted"]+b["rejected"])
	require.Equal(t, b["accepted"], b["completed"]+b["timed_out"]+b["cancelled"]+b["failed"])
	return b
}

// words splits a command line, and puts the address in place of ADDRESS.
func words(line, address string) []string {
	return strings.Fields(strings.ReplaceAll(line, "ADDRESS", address))
}
