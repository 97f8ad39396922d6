//go:build linux

package values

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/pattern"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

type pollCommand struct {
	cli.Link
	polling config.Polling
	count   int

	list    *points.Map // nil for SunSpec
	sunSpec config.SunSpec
	setups  map[uint8]poll.SetupOptions // empty without --setup
}

// Poll returns devsdk poll.
func Poll() *cobra.Command {
	var c pollCommand
	cmd := &cobra.Command{
		Use:   "poll ADDRESS --map FILE|sunspec",
		Short: "Show a device's named values, and keep them fresh",
		Long: `Read the points of a register list or a SunSpec device, in the fewest and
shortest requests, until Ctrl-C. Reads that the device refuses are found and
avoided. On a terminal the values are a live table; otherwise each reading is a
line. The exit status is 1 if some point was refused or unreachable at the end.`,
		Example: `  devsdk poll '/dev/ttyUSB0?baud=9600&parity=even' --map meter.csv --unit 1,2
  devsdk poll inverter --map sunspec --only '103.*' --every 5s --csv > today.csv
  devsdk poll plc-7 --map plc.xlsx --count 1 --json`,
		Args: cli.Needs("ADDRESS"),
		RunE: c.run,
	}
	t := &config.Table{}
	c.AddUnits(t)
	config.Int(t, &c.count, "count", 1, math.MaxInt32, "stop after so many cycles")
	t.Switch(&c.CSV, "csv", "print CSV")
	c.polling.AddFields(t)
	c.AddModbus(t)
	return cli.WithFlags(cmd, t)
}

func (c *pollCommand) run(cmd *cobra.Command, args []string) error {
	o, err := c.prepare(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	dev, closeLink, err := c.Open(cmd.Context(), o)
	if err != nil {
		return err
	}
	defer closeLink()

	live := !c.JSON && !c.CSV && !c.Trace && canShowTable()
	poller := poll.New(poll.Options{EveryReading: !live, Cycles: c.count})
	defer poller.Close()
	devices, err := c.addUnits(cmd.Context(), poller, dev, live)
	if err != nil {
		return err
	}
	if live {
		return showTable(cmd.Context(), poller, devices, dev.Address())
	}
	return c.printLog(cmd.Context(), poller, devices)
}

// prepare checks all that can be checked before the link is opened.
func (c *pollCommand) prepare(ctx context.Context, address string) (o linux.Options, err error) {
	if o, err = c.Options(ctx, address); err != nil {
		return o, err
	}
	for _, unit := range c.Units {
		if err := c.Check(&o, c.CommandTo(unit, config.AnyRead)); err != nil {
			return o, err
		}
	}
	c.takeSetups(&o)
	c.list, c.sunSpec, err = cli.LoadSource(c.Table, &c.polling.Source)
	if c.list != nil {
		err = c.checkList()
	}
	return o, err
}

// checkList refuses a pattern that matches nothing, a formula that needs another device, and a
// poll that would print nothing.
func (c *pollCommand) checkList() error {
	only, err := c.choose(c.list)
	if err != nil {
		return err
	}
	if faults := poll.CheckFormulas([]poll.Config{{Map: c.list, Only: only}}); len(faults) > 0 {
		return config.Invalid("%w; only devsdk serve has other devices, so leave the point out with %s", faults[0], setting.Name("only"))
	}
	if name, all := onlyHidden(c.list, only); all {
		return config.Invalid("there is nothing to show: each point that would be polled is hidden, as %.80q is", name)
	}
	return nil
}

// onlyHidden reports whether some points are chosen and all of them are hidden, and names one.
func onlyHidden(m *points.Map, only func(*points.Point) bool) (name string, all bool) {
	for _, p := range m.All() {
		switch {
		case !p.Access.Readable() || only != nil && !only(p):
		case p.Access != points.Hidden:
			return "", false
		default:
			name = p.Name
		}
	}
	return name, name != ""
}

// takeSetups moves the setup from the link to its units, so that a silent one fails only itself.
// With a connection for each command, only the link can put it on each connection.
func (c *pollCommand) takeSetups(o *linux.Options) {
	if o.Quirks.ConnectionPerCommand {
		return
	}
	c.setups = map[uint8]poll.SetupOptions{}
	all, note := o.Setup, o.CheckSetup
	for _, unit := range c.Units {
		setup := poll.SetupOptions{Strict: c.StrictSetup}
		var places []int // of its commands among all
		for i, command := range all {
			if command.Unit == unit {
				setup.Commands, places = append(setup.Commands, command.Payload), append(places, i)
			}
		}
		setup.Refused = func(i int, refusal error) { _ = note(places[i], nil, refusal) } // which fails only if strict
		if len(places) > 0 {
			c.setups[unit] = setup
		}
	}
	o.Setup = nil
}

// choose returns the test for --only, or nil. Each pattern must match in one of the maps.
func (c *pollCommand) choose(maps ...*points.Map) (func(*points.Point) bool, error) {
	only, err := pattern.Choose(c.polling.Only, pattern.Readable(slices.Compact(maps)...))
	if err != nil {
		return nil, config.Invalid("%w", err)
	}
	return only, nil
}

// addUnits starts no unit until it has the maps of all.
func (c *pollCommand) addUnits(ctx context.Context, poller *poll.Poller, dev *linux.Device, live bool) (devices []*poll.Device, err error) {
	var units []poll.Config
	var maps []*points.Map
	for _, unit := range c.Units {
		one := c.polling.Config(unit)
		one.Map = c.list
		if setup, ok := c.setups[unit]; ok {
			one.Setup = poll.NewSetup(dev, unit, setup)
		}
		if one.Map == nil {
			if err := one.Setup.Run(ctx); err != nil {
				return nil, fmt.Errorf("unit %d: %w", unit, err)
			}
			if err := c.sunSpec.Discover(ctx, dev, &one, noteMap(unit, live)); err != nil {
				return nil, err
			}
		}
		units = append(units, one)
		maps = append(maps, one.Map)
	}
	only, err := c.choose(maps...)
	if err != nil {
		return nil, err
	}
	for _, one := range units {
		one.Only = only
		chosen := func(name string) bool { return only(&points.Point{Name: name}) }
		if only != nil && !slices.ContainsFunc(pattern.Readable(one.Map), chosen) {
			continue // the patterns are for other units
		}
		d, err := poller.Add(dev, one)
		if err != nil {
			return nil, err
		}
		devices = append(devices, d)
	}
	return devices, nil
}

// noteMap says what a SunSpec device has that its map lacks.
func noteMap(unit uint8, live bool) func(changed bool, notes []error) {
	return func(changed bool, notes []error) {
		if changed && live { // a line would be drawn over the table
			return
		}
		if changed {
			cli.Note(fmt.Sprintf("unit %d: its SunSpec models have changed", unit))
		}
		for _, note := range notes {
			cli.Warn(fmt.Errorf("unit %d: %w", unit, note))
		}
	}
}

// failures holds the points whose latest reading was refused or unreachable.
type failures map[unitPoint]bool

type unitPoint struct {
	unit uint8
	name string
}

func (f failures) update(readings []poll.Reading) {
	for _, r := range readings {
		if key := (unitPoint{r.Unit, r.Point.Name}); r.Quality == poll.Refused || r.Quality == poll.Unreachable {
			f[key] = true
		} else {
			delete(f, key)
		}
	}
}

// err gives the exit status. The readings have already said what went wrong.
func (f failures) err() error {
	if len(f) > 0 {
		return cli.ErrReported
	}
	return nil
}
