//go:build linux

// Package values has the commands about all of a device's named values: map and poll.
package values

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile"
)

type mapCommand struct {
	list    config.List
	limits  points.Limits
	plan    bool
	latency time.Duration
}

// Map returns devsdk map.
func Map() *cobra.Command {
	c := mapCommand{latency: 10 * time.Millisecond}
	cmd := &cobra.Command{
		Use:   "map FILE [ADDRESS]",
		Short: "Check a register list, and print its canonical form",
		Long: `Check a register list in CSV, TSV or XLSX, and print its canonical form, which
every command reads with no settings. What has two meanings is not guessed: the
message asks all of a list's questions, and ends with a command line that has the
likeliest answer to each. An instrument's list has queries in place of addresses.

With --plan it prints the reads that fetch every value, their time on the wire,
and the unlisted registers that they take in. The times are for the link at
ADDRESS, which is not opened, or else for a serial line at 9600 baud.`,
		Example: `  devsdk map maker.xlsx --table holding --scale divide > meter.csv
  devsdk map meter.csv --plan '/dev/ttyUSB0?baud=19200&parity=even'`,
		Args: func(cmd *cobra.Command, args []string) error {
			return cli.Needs("FILE")(cmd, args[:len(args)-min(1, len(args)/2)]) // with or without an address
		},
		RunE: func(_ *cobra.Command, args []string) error { return c.run(args[0], args[1:]) },
	}
	t := &config.Table{}
	c.list.AddFields(t, nil)
	t.Switch(&c.plan, "plan", "print the reads instead")
	config.AddLimits(t, &c.limits)
	t.Pause(&c.latency, "latency", "for the plan, how long the device takes to begin a reply")
	return cli.WithFlags(cmd, t)
}

func (c *mapCommand) run(path string, link []string) error {
	if !c.plan && len(link) > 0 {
		return config.Invalid("an address is for --plan")
	}
	cost, about, err := c.cost(append(link, "/dev/ttyS0")[0])
	if err != nil {
		return err
	}
	if !c.plan {
		c.list.Want(config.AnyList)
	}
	m, err := cli.LoadList(&c.list, path, os.Args)
	switch {
	case err != nil:
		return err
	case c.plan:
		return c.printPlan(m, cost, about)
	}
	return mapfile.Write(cli.Stdout, m)
}

// cost returns the cost of reads on a link, and the link in words.
func (c *mapCommand) cost(link string) (points.Cost, string, error) {
	a, err := address.Parse(link)
	if err != nil {
		return points.Cost{}, "", err
	}
	if a.Kind != address.Serial {
		return points.NetworkCost(c.latency), "on a network", nil
	}
	bits := 1 + a.Line.Data + a.Line.Stop
	if a.Line.Parity != address.None {
		bits++
	}
	about := fmt.Sprintf("at %d baud, %d%s%d", a.Line.Baud, a.Line.Data, strings.ToUpper(string(a.Line.Parity[:1])), a.Line.Stop)
	return points.SerialCost(a.Line.Baud, bits, c.latency), about, nil
}

func (c *mapCommand) printPlan(m *points.Map, cost points.Cost, link string) error {
	var singly, total time.Duration
	due := polled(m)
	for _, i := range due {
		singly += cost.Of(m.Span(i))
	}
	out := bufio.NewWriter(cli.Stdout)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "read\tcount\tpoints\ttime\tunlisted")
	reads, spare := points.NewPlanner(m, cost, c.limits).Plan(due), 0
	for _, read := range reads {
		var unlisted []string
		for _, r := range m.Unlisted(read.Range) {
			_, offsets, _ := strings.Cut(r.String(), ":")
			unlisted, spare = append(unlisted, offsets), spare+r.Count
		}
		if unlisted == nil {
			unlisted = []string{"-"}
		}
		total += cost.Of(read.Range)
		fmt.Fprintf(table, "%v\t%d\t%d\t%s\t%s\n", read.Range, read.Count, len(read.Points), milliseconds(cost.Of(read.Range)), strings.Join(unlisted, ","))
	}
	table.Flush() // a failure to write shows in out's
	fmt.Fprintf(out, "\n%s in %s: %s %s, with a latency of %v. One by one: %s.\n",
		report.Plural(len(due), "point"), report.Plural(len(reads), "read"), milliseconds(total), link, c.latency, milliseconds(singly))
	if spare > 0 {
		fmt.Fprintf(out, "Unlisted addresses that are read: %d. `--max-gap 0` reads none.\n", spare)
	}
	return out.Flush()
}

// polled returns the points that a poll reads from the device. It reads a hidden one only for a
// formula that needs it.
func polled(m *points.Map) (due []int) {
	needed := make([]bool, m.Len())
	for i, p := range m.All() {
		needed[i] = p.Access.Readable() && p.Access != points.Hidden
	}
	for _, i := range slices.Backward(m.Formulas()) {
		for _, input := range m.Inputs(i) {
			if needed[i] && input.Point >= 0 {
				needed[input.Point] = true
			}
		}
	}
	for i, p := range m.All() {
		if needed[i] && !p.NoAddress {
			due = append(due, i)
		}
	}
	return due
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
