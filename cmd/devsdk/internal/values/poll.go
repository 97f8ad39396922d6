//go:build linux

package values

import (
	"cmp"
	"context"
	"errors"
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
	"github.com/devsdk/devsdk/proto"
)

type pollCommand struct {
	cli.Link
	polling config.Polling
	ids     []string
	count   int

	places  []config.Place
	list    *points.Map // nil if the device names its own points
	sunSpec config.SunSpec
	setups  map[uint8]poll.SetupOptions // empty without --setup
}

// Poll returns devsdk poll.
func Poll() *cobra.Command {
	var c pollCommand
	cmd := &cobra.Command{
		Use:   "poll ADDRESS",
		Short: "Show a device's named values, and keep them fresh",
		Long: `Read a device's named values until Ctrl-C. A Modbus unit needs --map, with a
register list or sunspec, and an instrument or a modem a list of queries. M-Bus
and P1 meters name their own values.

Registers are fetched in the fewest and shortest requests, and reads that the
device refuses are found and avoided. On a terminal the values are a live table;
otherwise each reading is a line. The exit status is 1 if some point was refused
or unreachable at the end, or a meter gave none.`,
		Example: `  devsdk poll '/dev/ttyUSB0?baud=9600&parity=even' --map meter.csv --unit 1,2
  devsdk poll inverter --map sunspec --only '103.*' --every 5s --csv > today.csv
  devsdk poll plc-7 --map plc.xlsx --count 1 --json
  devsdk poll /dev/ttyUSB1 --proto mbus --id 12345678 --count 1
  devsdk poll /dev/ttyUSB2 --proto p1
  devsdk poll dmm:5025 --proto scpi --map dmm.csv`,
		Args: cli.Needs("ADDRESS"),
		RunE: c.run,
	}
	t := &config.Table{}
	c.AddUnits(t)
	t.List(&c.ids, "id", "the 8 digits on a meter's label, in place of its unit, or a `list` of them")
	config.Int(t, &c.count, "count", 1, math.MaxInt32, "stop after so many cycles")
	t.Switch(&c.CSV, "csv", "print CSV")
	c.polling.AddFields(t)
	c.AddFor(t, config.PolledProtocols)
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
	devices, err := c.addDevices(cmd.Context(), poller, dev, live)
	if err != nil {
		return err
	}
	if live {
		err = showTable(cmd.Context(), poller, devices, dev.Address())
	} else {
		err = c.printLog(cmd.Context(), poller, devices)
	}
	if err == nil && slices.ContainsFunc(devices, isMute) {
		return cli.ErrReported
	}
	return err
}

// prepare checks all that can be checked before the link is opened.
func (c *pollCommand) prepare(ctx context.Context, address string) (o linux.Options, err error) {
	if o, err = c.Options(ctx, address); err != nil {
		return o, err
	}
	if err := c.polling.Speak(c.Name); err != nil {
		return o, err
	}
	if err := c.Check(&o); err != nil {
		return o, err
	}
	if err := c.findPlaces(&o); err != nil {
		return o, err
	}
	c.takeSetups(&o)
	if !config.MappedProtocols.Has(c.Name) {
		return o, nil
	}
	c.list, c.sunSpec, err = cli.LoadSource(c.Table, &c.polling.Source)
	if c.list != nil {
		err = c.checkList(o.Protocol)
	}
	return o, err
}

// findPlaces takes the ids if there are some, and otherwise the units.
func (c *pollCommand) findPlaces(o *linux.Options) error {
	for _, typed := range c.ids {
		id, err := config.ParseID(typed)
		if err != nil {
			return config.InvalidValue("id", err)
		}
		if at := (config.Place{ID: id}); !slices.Contains(c.places, at) {
			c.places = append(c.places, at)
		}
	}
	if c.Table.Given("id") && c.places == nil {
		return config.InvalidValue("id", errors.New("the list is empty"))
	}
	if c.places != nil {
		return nil
	}
	for _, unit := range c.Units {
		at := config.Place{Unit: unit}
		if err := c.polling.CheckPlace(&c.Link.Link, o, at); err != nil {
			return err
		}
		c.places = append(c.places, at)
	}
	return nil
}

// checkList refuses a pattern that matches nothing, a formula that needs another device, and a
// poll that would print nothing.
func (c *pollCommand) checkList(protocol proto.Protocol) error {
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
	return c.polling.Device(c.places[0], c.list).Check(protocol)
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
	if o.Quirks.ConnectionPerCommand || !c.Name.IsModbus() {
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

// addDevices starts no Modbus unit until it has the maps of all.
func (c *pollCommand) addDevices(ctx context.Context, poller *poll.Poller, dev *linux.Device, live bool) (devices []*poll.Device, err error) {
	var configs []poll.Config
	var maps []*points.Map
	for _, at := range c.places {
		one, err := c.describe(ctx, dev, at, live)
		if err != nil {
			return nil, err
		}
		configs = append(configs, one)
		if m := cmp.Or(one.Map, c.list); m != nil {
			maps = append(maps, m)
		}
	}
	only, err := c.choose(maps...)
	if err != nil {
		return nil, err
	}
	for _, one := range configs {
		one.Only = only
		chosen := func(name string) bool { return only(&points.Point{Name: name}) }
		if only != nil && one.Map != nil && !slices.ContainsFunc(pattern.Readable(one.Map), chosen) {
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

// describe asks a SunSpec device for its map.
func (c *pollCommand) describe(ctx context.Context, dev *linux.Device, at config.Place, live bool) (poll.Config, error) {
	one := c.polling.Device(at, c.list).On(dev)
	one.Name = at.ID
	if setup, ok := c.setups[at.Unit]; ok {
		one.Setup = poll.NewSetup(dev, at.Unit, setup)
	}
	if !c.polling.IsSunSpec() {
		return one, nil
	}
	if err := one.Setup.Run(ctx); err != nil {
		return one, fmt.Errorf("unit %d: %w", at.Unit, err)
	}
	err := c.sunSpec.Discover(ctx, dev, &one, noteMap(at.Unit, live))
	return one, err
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
