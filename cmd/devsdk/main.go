//go:build linux

// Command devsdk talks to devices through the driver: it reads and writes
// Modbus points, sends lines and frames, drives load, and simulates a device.
// docs/cli/commands.md is its manual.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/core"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// errReported fails a command that has already said what went wrong.
var errReported = errors.New("failed")

// usageError is a command line that can never work, like [core.ErrInvalid].
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

func main() {
	if runtime.GOMAXPROCS(0) == 1 && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(2) // one is the owner's, which mostly waits in the kernel
	}
	stops := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		stops = append(stops, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), stops...)
	// A second signal kills, though not at once: timeout(1) sends each of its own twice.
	context.AfterFunc(ctx, func() { time.AfterFunc(100*time.Millisecond, stop) })
	os.Exit(execute(ctx, newRoot()))
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "devsdk",
		Short:         "Command devices over serial ports and sockets",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Long: `Command devices over serial ports and sockets.

An address is tcp://host:port, host:port, unix:///path, /dev/ttyUSB0 or
'serial:///dev/ttyUSB0?baud=9600&data=8&parity=even&stop=1'. TLS is
'tls://host:802?ca=FILE&cert=FILE&key=FILE', and a serial server may be
'rfc2217://host:port?baud=9600' or telnet://host:port.

The exit status is 0 for success, 1 for a failed operation and 2 for a usage error.`,
	}
	root.AddCommand(newRead(), newWrite(), newMap(), newPoll(), newScan(), newSend(), newRun(), newSim(), newGateway(), newServe(), newSniff(), newDoctor())
	return root
}

// execute runs the command line and returns the exit status.
func execute(ctx context.Context, root *cobra.Command) int {
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	root.SetArgs(shieldNegatives(root, os.Args[1:]))
	cmd, err := root.ExecuteContextC(ctx)
	if failure := closeCapture(cmd); failure != nil {
		warn(failure)
		err = cmp.Or(err, errReported)
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
		return exitFailed
	case !parsed:
		warn(explainUsage(cmd, err))
		return exitUsage
	}
	warn(err)
	if errors.Is(err, core.ErrInvalid) || errors.As(err, new(usageError)) {
		return exitUsage
	}
	return exitFailed
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
