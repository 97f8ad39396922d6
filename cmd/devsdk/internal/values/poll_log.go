//go:build linux

package values

import (
	"bufio"
	"context"
	"encoding/csv"
	"fmt"
	"io"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

var namedHeader = []string{"time", "unit", "name", "quality", "value", "units", "label", "error"}

// csvCells returns a row under namedHeader.
func csvCells(n *poll.Reading) []string {
	value := n.Value.String()
	if kind := n.Value.Kind(); kind == points.KindText || kind == points.KindHex {
		value = cli.TextCell(value)
	}
	var cause string
	if n.Err != nil {
		cause = n.Err.Error()
	}
	return []string{
		n.Time.Format(cli.CSVTime), placeOf(n), cli.NameCell(n.Point.Name), n.Quality.String(),
		value, cli.NameCell(n.Point.Unit), cli.TextCell(n.Label), cli.TextCell(cause),
	}
}

// printLog prints every reading until the polling ends, a cycle at a time.
func (c *pollCommand) printLog(ctx context.Context, poller *poll.Poller, devices []*poll.Device) error {
	out := bufio.NewWriter(cli.Stdout)
	rows, nameWidth := csv.NewWriter(out), longestName(allReadings(nil, devices))
	if c.CSV {
		_ = rows.Write(namedHeader) // a failure to write shows in out's Flush, here and below
	}
	failed, overload := failures{}, overloadWatch{}
	defer reportMute(devices)()
	for d, readings := range poller.Updates(ctx) {
		if !c.JSON && !c.CSV {
			nameWidth = max(nameWidth, longestName(readings)) // since a meter names its points late
		}
		for _, n := range readings {
			n.Err = cli.Flags.Reword(n.Err)
			switch {
			case c.JSON:
				_, _ = out.Write(append(n.AppendJSON(out.AvailableBuffer()), '\n'))
			case c.CSV:
				_ = rows.Write(csvCells(&n))
			default:
				c.writeLine(out, &n, nameWidth)
			}
		}
		rows.Flush()
		if err := out.Flush(); err != nil {
			return err
		}
		failed.update(readings)
		if d == devices[0] {
			overload.check(d)
		}
	}
	return failed.err()
}

func (c *pollCommand) writeLine(w io.Writer, n *poll.Reading, nameWidth int) {
	prefix := n.Time.Format("15:04:05.000  ")
	switch {
	case len(c.places) == 1:
	case n.Device != "":
		prefix += "id " + n.Device + "  "
	default:
		prefix += fmt.Sprintf("unit %-3d  ", n.Unit)
	}
	text := n.Quality.String()
	if n.Quality == poll.Good {
		text = report.WithUnit(n.Value, n.Point.Unit, n.Label)
	} else if n.Err != nil {
		text += ": " + report.Escape(n.Err.Error())
	}
	fmt.Fprintf(w, "%s%-*s  %s\n", prefix, nameWidth, report.Escape(n.Point.Name), text)
}

// longestName returns the width to pad names to.
func longestName(readings []poll.Reading) (width int) {
	const most = 40
	for _, r := range readings {
		width = max(width, columns(report.Escape(r.Point.Name)))
	}
	return min(width, most)
}

// overloadWatch says once that the link cannot keep up. It waits for several slow cycles
// in a row, since the first ones also find the device's limits.
type overloadWatch struct {
	lastKeptUp uint64 // the cycle
	told       bool
}

func (o *overloadWatch) check(d *poll.Device) {
	const slowCycles = 8
	if o.told {
		return
	}
	s := d.Status()
	switch p := s.Periods[0]; {
	case p.Asked == 0 || s.Load <= 1 || p.Real <= p.Asked:
		o.lastKeptUp = s.Cycles
	case s.Cycles >= o.lastKeptUp+slowCycles:
		o.told = true
		cli.Note(fmt.Sprintf("the link cannot keep up: its load is %.0f%%, so a period of %v takes %v", 100*s.Load, p.Asked, report.Rounded(p.Real)))
	}
}
