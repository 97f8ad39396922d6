//go:build linux

package simulate

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/simulate/load"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/owed"
	"github.com/devsdk/devsdk/internal/app/spelling"
	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
)

const (
	maxDevices   = 1 << 16
	maxLanes     = 1 << 18 // devices times depth
	maxFrame     = 4096
	faultHistory = 4096

	// patience is how long a run with only a count waits for a link to return.
	patience = 30 * time.Second

	// A late reply is seen only if it comes before the next disconnect, so with
	// faults the timeout is short. A line that is later than timeout plus hold
	// would pass for the next reply, so lines get room for a busy machine.
	faultTimeout     = 20 * time.Millisecond
	faultLineTimeout = 200 * time.Millisecond

	// With faults and a long timeout, a run goes on until every command is stuck
	// or the link drops. Only the first shows late replies; less depth favours it.
	frameDepth = 64
	faultDepth = 32
)

// runProtocols are those for which there is a load.
var runProtocols = slices.Concat(config.Protocols{config.Frame}, config.ModbusProtocols, config.TextProtocols)

type runCommand struct {
	cli.Link
	load    load.Config
	device  loopback.Options
	devices int
	size    int
}

// Run returns devsdk run.
func Run() *cobra.Command {
	r := runCommand{devices: 1, size: 32, device: loopback.Options{Link: loopback.Unix}}
	cmd := &cobra.Command{
		Use:   "run [ADDRESS]",
		Short: "Drive load, and audit the driver's books",
		Long: `Drive load, and audit the driver's books against a count of tickets and callbacks.

Without an address the device is built in. Frames are unique and compared with
their replies; Modbus reads holding registers 0 to 9. A lost link is waited for.
Ctrl-C stops early and still prints the books.

With --faults a late reply comes after 1.4 timeouts, and the defaults change so
that it comes before the next disconnect and is still known as late: a timeout
of 20ms (200ms for line, scpi and at), a depth of 32 for frames, and a history
of 4096 endings.`,
		Example: `  devsdk run
  devsdk run --link pty --faults drop=0.01,late=0.01,duplicate=0.01,stale=0.01
  devsdk run plc-7:502 --proto modbus-tcp --duration 10s --rate 100`,
		Args: cobra.MaximumNArgs(1),
		RunE: r.run,
	}
	t := &config.Table{}
	config.Int(t, &r.load.Count, "count", 1, math.MaxInt64, "commands in all")
	t.Duration(&r.load.Duration, "duration", "how long to run (default 1s, unless there is a --count)")
	config.Int(t, &r.devices, "devices", 1, maxDevices, "connections, all on one loop")
	config.Int(t, &r.load.Depth, "depth", 1, config.MaxWindow, "commands outstanding on each device, and the window if it can be (default 64 for frames, else 1)")
	config.Int(t, &r.size, "size", load.MinFrame, maxFrame, "bytes in a frame's payload")
	config.Add(t, &r.load.Rate, "rate", "N", parseRate, "commands a second, in all (default no limit)")
	addDeviceFlags(t, &r.device)
	r.AddUnit(t)
	r.AddFor(t, runProtocols)
	return cli.WithFlags(cmd, t)
}

func parseRate(s string) (float64, error) {
	rate, err := strconv.ParseFloat(strings.TrimSuffix(spelling.Squeeze(s), "/s"), 64)
	if err == nil && (rate == 0 || rate >= 1e-3 && rate <= 1e9) {
		return rate, nil
	}
	return 0, errors.New("want a number from 0.001 to 1e9, or 0 for no limit")
}

func (r *runCommand) run(cmd *cobra.Command, args []string) (err error) {
	builtIn := len(args) == 0
	if err := r.CheckSpoken(); err != nil {
		return err
	}
	if err := r.applyDefaults(builtIn); err != nil {
		return err
	}
	if builtIn {
		stop, err := r.startBuiltIn()
		defer stop()
		if err != nil {
			return err
		}
	} else if err := r.aimAt(args[0]); err != nil {
		return err
	}
	r.load.Options, err = r.Options(cmd.Context(), r.load.Addresses[0])
	if err != nil {
		return err
	}
	r.widen(&r.load.Options)
	// The built-in device ends with this process, and its port may pass to another device.
	var note *owed.Note
	if !builtIn {
		note = owed.UserFolder().Find(r.Target)
		r.load.Options.Owed = note.Owed
	}
	status := r.Progress()
	if status.Columns > 0 {
		r.load.Progress = func(b ledger.Books, elapsed time.Duration, down int) { showBooks(status, b, elapsed, down) }
	}
	report, err := load.Run(cmd.Context(), r.load)
	status.Clear()
	if err != nil {
		return err
	}
	if note != nil {
		cli.LeaveNote(note, report.Owed)
	}
	return cmp.Or(r.print(report), report.Err())
}

// applyDefaults checks the flags against each other and fills in their defaults.
func (r *runCommand) applyDefaults(builtIn bool) error {
	err := cli.Refuse(r.Table, "the built-in device; leave out the address, or give it to devsdk sim", "link", "faults", "seed")
	if err != nil && !builtIn {
		return err
	}
	c := &r.load
	c.Depth = cmp.Or(c.Depth, r.Base.Window, r.usualDepth())
	if c.Count == 0 {
		c.Duration = cmp.Or(c.Duration, time.Second)
	}
	c.Work, c.Patience = r.work(builtIn), max(patience, r.Base.Deadline)
	switch {
	case r.Table.Given("size") && r.Name != config.Frame:
		return config.Invalid("--size is for --proto frame, not %s", r.Name)
	case builtIn && r.WordsAt(math.MaxUint16) > 1:
		return config.Invalid("the built-in device has no wide registers; --register-size needs an address")
	case r.devices*c.Depth > maxLanes:
		return config.Invalid("--devices times --depth is %d, over the limit of %d", r.devices*c.Depth, maxLanes)
	case r.Unit == 0 && r.Name.IsModbus() && r.Name != config.ModbusTCP:
		return config.Invalid("unit 0 is a broadcast on %s, and cannot be read", r.Name)
	}
	return cli.RefuseUnless(&r.Protocol, config.ModbusProtocols, "unit")
}

func (r *runCommand) usualDepth() int {
	switch {
	case r.Name != config.Frame:
		return 1
	case r.device.Faults != loopback.Faults{}:
		return faultDepth
	}
	return frameDepth
}

func (r *runCommand) work(builtIn bool) load.Work {
	switch r.Name {
	case config.Frame:
		return load.Frames(r.size)
	case config.Line:
		return load.Lines(builtIn)
	case config.SCPI:
		return load.Queries(builtIn)
	case config.AT:
		return load.ATCommands(builtIn)
	}
	return load.Registers(r.Unit, 2*r.WordsAt(0), builtIn)
}

// widen makes the window the depth, where the protocol and the quirks allow one.
func (r *runCommand) widen(o *linux.Options) {
	q := o.Quirks
	if (r.Name == config.Frame || r.Name == config.ModbusTCP) && !q.ZeroID && !q.AnyID && !q.HoldUnits && !q.Echo && !q.ConnectionPerCommand {
		o.Window = cmp.Or(o.Window, r.load.Depth)
	}
}

func (r *runCommand) aimAt(target string) error {
	target = r.Complete(target)
	a, err := address.Parse(target)
	if err == nil && a.HasLine() && r.devices > 1 {
		return config.Invalid("a serial port takes one connection, not --devices %d", r.devices)
	}
	if err == nil && (a.Kind == address.Listen || a.LocalPort != 0) && r.devices > 1 {
		return config.Invalid("a fixed local port serves one device, not --devices %d", r.devices)
	}
	r.load.Addresses = slices.Repeat([]string{target}, r.devices)
	return err
}

// startBuiltIn starts the device: one for all connections, or one on each pty.
// The caller must call stop, even after an error.
func (r *runCommand) startBuiltIn() (stop func(), err error) {
	var started []*loopback.Device
	stop = func() {
		for _, d := range started {
			_ = d.Close() // the run's result stands whatever this says
		}
	}
	// It never greets, and on plain lines the wait for a greeting would take up the whole run.
	r.Plain.Greeting = cmp.Or(r.Plain.Greeting, -1)
	r.device.Protocol, err = r.Build()
	if err != nil {
		return stop, err
	}
	r.suitFaults()
	var target string
	for range r.devices {
		if target == "" || r.device.Link == loopback.PTY {
			d, err := loopback.Start(r.device)
			if err != nil {
				return stop, err
			}
			started, target = append(started, d), d.Address()
			r.device.Seed++
		}
		if r.device.Link == loopback.PTY {
			target += "?baud=100000000" // a pty takes no time, and the driver should allow none
		}
		r.load.Addresses = append(r.load.Addresses, target)
	}
	return stop, nil
}

func (r *runCommand) suitFaults() {
	if r.device.Faults == (loopback.Faults{}) {
		return
	}
	o := &r.Base
	switch {
	case r.Table.Given("timeout"):
	case r.Name.IsText():
		o.ReplyTimeout = faultLineTimeout
	default:
		o.ReplyTimeout = faultTimeout
	}
	o.History = faultHistory
	o.MinBackoff = time.Millisecond
	r.device.LateBy = o.ReplyTimeout / 5 * 7
}
