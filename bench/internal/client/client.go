//go:build linux

// Package client has the benchmark's clients that are written in Go. Each runs in a
// process of its own, and checks every reply.
package client

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"runtime/pprof"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/linux"
)

// Kind is a library, and a way to use it.
type Kind string

// The kinds of client.
const (
	Callbacks   Kind = "callbacks"   // Submit
	Do          Kind = "do"          // the typed client, with a goroutine for each outstanding command
	Poller      Kind = "poller"      // package poll
	Simonvetter Kind = "simonvetter" // a goroutine for each device
	Stdlib      Kind = "stdlib"      // code written for the purpose on net.Conn
)

// Client says which code does the work. The options are devsdk's.
type Client struct {
	Kind   Kind
	Loop   linux.LoopOptions
	Queues int // Options.Ingress and Options.Quota
}

// Pace is when commands are sent.
type Pace string

// The paces.
const (
	BackToBack Pace = ""         // as soon as there is room
	Spread     Pace = "spread"   // once a Period for each device, one after the other
	Together   Pace = "together" // once a Period, all at one moment
)

// Load is the work.
type Load struct {
	Devices int
	Depth   int // the commands outstanding on each device
	Pace    Pace
	RTU     bool

	// WholeMap makes a command the reading of thirty scattered values, and not one read.
	WholeMap bool
}

// Job is all that a client's process is told.
type Job struct {
	Client
	Load
	Address string
	Profile string // where to write a CPU profile, unless empty
}

// Turn is what a client reports of one run of commands.
type Turn struct {
	Commands     int
	Elapsed, CPU time.Duration
	P50, P99     time.Duration // from a poll's due time to its values
}

// A runner takes a turn of n commands, or of n periods if it polls.
type runner func(n int) (Turn, error)

// Serve connects, prints "ready", and takes a turn for each number that it reads,
// printing the fields of a Turn. The number 0 asks it to release its garbage instead.
// The clients in C do the same.
func (j Job) Serve(in io.Reader, out io.Writer) error {
	run, err := j.connect()
	if err != nil {
		return err
	}
	if j.Profile != "" {
		file, err := os.Create(j.Profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	fmt.Fprintln(out, "ready")
	for {
		var n int
		var t Turn
		switch _, err := fmt.Fscanln(in, &n); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case n == 0:
			debug.FreeOSMemory()
		default:
			if t, err = run(n); err != nil {
				return err
			}
		}
		fmt.Fprintf(out, "%d %d %d %d %d\n", t.Commands, t.Elapsed, t.CPU, t.P50, t.P99)
	}
}

func (j Job) connect() (runner, error) {
	switch {
	case j.Pace != BackToBack:
		return j.polling()
	case j.WholeMap:
		run, err := j.wholeMap()
		return timed(run), err
	case j.Kind == Callbacks:
		devices, err := j.open()
		return timed(newChains(devices, j.Depth).run), err
	case j.Kind == Stdlib:
		calls, err := j.stdlibCalls()
		return timed(inParallel(calls)), err
	}
	reads, err := j.reads()
	return timed(inParallel(checked(reads))), err
}

func timed(run func(n int) error) runner {
	return func(n int) (Turn, error) {
		start, cpu := time.Now(), cpuTime()
		err := run(n)
		return Turn{Commands: n, Elapsed: time.Since(start), CPU: cpuTime() - cpu}, err
	}
}

// cpuTime is what all threads of this process have used, in the kernel too.
func cpuTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t) // this clock always exists
	return time.Duration(t.Nano())
}

// share is worker i's part of n commands.
func share(n, workers, i int) int { return (n + workers - 1 - i) / workers }
