//go:build linux

package main

import (
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/bench/internal/client"
)

//go:embed c
var sources embed.FS

// A launcher starts processes on their CPUs, and keeps track of them.
type launcher struct {
	self     string
	scratch  string // a temporary directory
	profiles string
	cpus     []string // that this process may use
	running  []*process
}

func newLauncher(profiles string) (l *launcher, err error) {
	l = &launcher{profiles: profiles}
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, err
	}
	for cpu := 0; len(l.cpus) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			l.cpus = append(l.cpus, strconv.Itoa(cpu))
		}
	}
	if profiles != "" {
		if err := os.MkdirAll(profiles, 0o755); err != nil {
			return nil, err
		}
	}
	l.self, err = os.Executable()
	if err != nil {
		return nil, err
	}
	l.scratch, err = os.MkdirTemp("", "devsdk-bench")
	if err != nil {
		return nil, err
	}
	return l, os.CopyFS(l.scratch, sources)
}

func (l *launcher) close() { _ = os.RemoveAll(l.scratch) }

// clientCPUs are the first or the first two, and responderCPUs the last.
func (l *launcher) clientCPUs(r row) []string {
	if r.twoCPUs {
		return l.cpus[:min(2, len(l.cpus))]
	}
	return l.cpus[:1]
}

func (l *launcher) responderCPUs() []string { return l.cpus[len(l.cpus)-1:] }

// A command is a program with its arguments, and additions to its environment.
type command struct{ args, env []string }

// pinnedTo pins the command before its program begins. So every thread is pinned, and
// Go's runtime sets GOMAXPROCS to match.
func (c command) pinnedTo(cpus []string) *exec.Cmd {
	cmd := exec.Command("taskset", append([]string{"--cpu-list", strings.Join(cpus, ",")}, c.args...)...)
	cmd.Env = append(os.Environ(), c.env...)
	return cmd
}

// start runs a command and waits until it is ready.
func (l *launcher) start(name string, c command, cpus []string) (*process, error) {
	p, err := startProcess(name, c.pinnedTo(cpus))
	if err != nil {
		return nil, err
	}
	l.running = append(l.running, p)
	return p, p.awaitGreeting()
}

// stopAll stops the newest first, so that no client outlives its responder.
func (l *launcher) stopAll() (err error) {
	for _, p := range slices.Backward(l.running) {
		err = errors.Join(err, p.stop())
	}
	l.running = nil
	return err
}

// inRole returns the command that runs a build of the benchmark, or else this one.
func (l *launcher) inRole(build string, r role) command {
	text, _ := json.Marshal(r) // its fields are all plain data
	return command{args: []string{cmp.Or(build, l.self)}, env: []string{roleVariable + "=" + string(text)}}
}

func (l *launcher) startResponder(r row) (*process, error) {
	return l.start("the responder", l.inRole("", role{Devices: &r.responder}), l.responderCPUs())
}

func (l *launcher) startClient(r row, c contender, address string) (*process, error) {
	if c.source != "" {
		program, err := l.compile(c.source)
		_, port, addressErr := net.SplitHostPort(address)
		if err = errors.Join(err, addressErr); err != nil {
			return nil, err
		}
		return l.start(c.name, command{args: []string{program, port, strconv.Itoa(r.load.Devices), strconv.Itoa(r.load.Depth)}}, l.clientCPUs(r))
	}
	job := client.Job{Client: c.Client, Load: r.load, Address: address, Profile: l.profilePath(r, c, ".pprof")}
	cmd := l.inRole(c.build, role{Client: &job})
	if c.Kind != client.Stdlib && c.Kind != client.Simonvetter {
		cmd.env = append(cmd.env, "GOMAXPROCS=2") // as docs/embedding/daemon.md advises for one CPU
	}
	return l.start(c.name, cmd, l.clientCPUs(r))
}

// profilePath is empty unless the client is to be profiled.
func (l *launcher) profilePath(r row, c contender, extension string) string {
	if l.profiles == "" || !isOurs(c.name) {
		return ""
	}
	return filepath.Join(l.profiles, r.name+"."+c.name+extension)
}

// compile builds a program of the folder c.
func (l *launcher) compile(source string) (program string, err error) {
	program = filepath.Join(l.scratch, strings.TrimSuffix(source, ".c"))
	cmd := exec.Command("cc", "-O2", "-pthread", "-o", program, filepath.Join(l.scratch, "c", source))
	if strings.HasPrefix(source, "libmodbus") {
		cmd.Args = append(cmd.Args, "-lmodbus")
	}
	return program, buildOnce(program, cmd)
}

// buildWithSymbols builds this program again, since go run strips it of the names that
// callgrind needs.
func (l *launcher) buildWithSymbols() (program string, err error) {
	program = filepath.Join(l.scratch, "bench")
	return program, buildOnce(program, exec.Command("go", "build", "-o", program, "github.com/devsdk/devsdk/bench"))
}

func buildOnce(program string, cmd *exec.Cmd) error {
	if _, err := os.Stat(program); err == nil {
		return nil
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
