//go:build linux

// Package scan is devsdk scan, which finds the devices on a link and the settings of its line.
//
// What it must know of a protocol is a row of the table in protocol.go.
package scan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/linux"
)

const (
	scanTimeout = 100 * time.Millisecond
	maxHistory  = 4096 // endings, by which a late reply is known
)

type command struct {
	cli.Link
	unitList        []string // nil unless --units was given
	lineFlags       lineFlags
	first, anything bool
	modbus          modbusFlags
	mbus            mbusFlags

	// What the flags mean
	address address.Address
	options linux.Options
	lines   []line

	// findsToStderr leaves stdout to a map.
	findsToStderr bool

	// What the scan has seen
	finds    []find
	answered map[line]bool
	late     int // units that were named, but too slow to be finds
	clues    clues
	leftNote bool // of owed replies, which the next setting's replaces

	status cli.Progress
}

// Command returns devsdk scan.
func Command() *cobra.Command {
	c := command{answered: map[line]bool{}}
	// Silence is the usual answer, and some devices hang up instead.
	c.Base = linux.Options{ReplyTimeout: scanTimeout, DeadAfter: -1, ReopenAfter: -1, History: maxHistory, MaxBackoff: scanTimeout}
	cmd := &cobra.Command{
		Use:   "scan ADDRESS",
		Short: "Find the Modbus units or M-Bus meters that answer",
		Long: `Ask each unit for holding register 0, or for --probe, with each baud rate and
parity, and list those that answer. The likeliest units and settings come first.
An exception is an answer, except a converter's 10 or 11. A unit must answer
twice, so that a late reply cannot pass for its neighbour's.

With --sweep it stops at the first unit, looks for the registers that it has, and
prints a map and a site file to start from. It never writes to a device, but on
some devices a read has side effects.

With --proto mbus it searches by secondary address, and then asks each primary
one. The timeout is then what a meter may take at the baud rate.`,
		Example: `  devsdk scan plc-7:502 --units 0-10,255
  devsdk scan /dev/ttyUSB0 --units 1-16 --baud 9600,19200 --parity even,none
  devsdk scan /dev/ttyUSB0 --any --first
  devsdk scan /dev/ttyUSB0 --any --sweep all --save heatpump
  devsdk scan /dev/ttyUSB0 --proto mbus`,
		Args: cli.Needs("ADDRESS"),
		RunE: c.run,
	}
	t := &config.Table{}
	t.List(&c.unitList, "units", "the units to try, as a `list` such as 1,5-9 (default all, the likeliest first)")
	c.lineFlags.add(t)
	t.Switch(&c.anything, "any", "the same as any for each of --baud, --parity and --probe that is not given")
	t.Switch(&c.first, "first", "stop at the first find")
	c.modbus.add(t)
	c.mbus.add(t)
	c.AddFor(t, config.BusProtocols)
	cli.WithFlags(cmd, t)
	for _, name := range []string{"dead-after", "reopen-after", "probe-every", "window"} {
		cmd.Flags().Lookup(name).Hidden = true // a scan asks one unit at a time, and gives up on none
	}
	return cmd
}

func (c *command) run(cmd *cobra.Command, args []string) (err error) {
	if len(c.Setup) > 0 {
		c.Unit, err = c.setupUnit()
		if err != nil {
			return err
		}
	}
	c.options, err = c.Options(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	c.address, err = address.Parse(c.Target)
	if err != nil {
		return err
	}
	p, err := protocolFor(&c.Protocol)
	if err != nil {
		return err
	}
	if c.anything && c.address.HasLine() {
		c.lineFlags.defaultToAny()
	}
	c.lines, err = c.lineFlags.lines(c.address, p.lines)
	if err != nil {
		return err
	}
	rounds, err := p.plan(c)
	if err != nil {
		return err
	}
	c.status = c.Progress()
	defer c.status.Clear()
	err = c.search(cmd.Context(), rounds)
	switch {
	case len(c.finds) > 0:
		return err
	case c.late > 0:
		return cmp.Or(err, cli.ErrReported)
	case err == nil:
		return c.explain(p, "no unit answered")
	case cmd.Context().Err() != nil && c.clues.best != nil:
		return c.explain(p, "stopped before any unit answered")
	}
	return err
}

// units returns those of --units, or else of the protocol's whole range, such as 1-247.
func (c *command) units(all string) ([]uint8, error) {
	if c.unitList == nil {
		return config.ParseUnits("units", []string{all})
	}
	return config.ParseUnits("units", c.unitList)
}

// setupUnit returns the unit that gets --setup. That may write, so it never goes to a unit
// that the scan was not given.
func (c *command) setupUnit() (uint8, error) {
	units, err := c.units("1")
	switch {
	case err != nil:
		return 0, err
	case len(units) == 1:
		return units[0], nil
	case slices.Contains(units, 1):
		return 1, nil
	}
	return 0, config.Invalid("--setup goes to one unit: give only that one in --units")
}

// print writes a result to stdout.
func (c *command) print(result fmt.Stringer) error {
	c.status.Clear()
	if c.JSON {
		return cli.PrintJSON(result)
	}
	_, err := fmt.Fprintln(cli.Stdout, result)
	return err
}

func (c *command) printFind(f find) error {
	if !c.findsToStderr {
		return c.print(f)
	}
	c.status.Clear()
	cli.Note("found " + f.String())
	return nil
}
