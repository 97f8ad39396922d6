//go:build linux

// Command devsdk talks to devices through the driver: it reads and writes
// Modbus points, sends lines and frames, drives load, and simulates a device.
// docs/cli/commands.md is its manual.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/billing"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/daemon"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/doctor"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/registers"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/scan"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/send"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/simulate"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/sniff"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/values"
)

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
	os.Exit(cli.Execute(ctx, newRoot()))
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "devsdk",
		Short:         "Command devices over serial ports and sockets",
		Version:       cli.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Long: `Command devices over serial ports and sockets.

An address is tcp://host:port, host:port, unix:///path, /dev/ttyUSB0 or
'serial:///dev/ttyUSB0?baud=9600&data=8&parity=even&stop=1'. TLS is
'tls://host:802?ca=FILE&cert=FILE&key=FILE', and a serial server may be
'rfc2217://host:port?baud=9600' or telnet://host:port. unixpacket:///path and
file:///dev/rpmsg0 carry messages.

The exit status is 0 for success, 1 for a failed operation and 2 for a usage error.`,
	}
	root.AddCommand(
		registers.Read(), registers.Write(), values.Map(), values.Poll(), scan.Command(), send.Command(),
		simulate.Run(), simulate.Sim(), daemon.Gateway(), daemon.Serve(), billing.Command(), sniff.Command(), doctor.Command(),
	)
	return root
}
