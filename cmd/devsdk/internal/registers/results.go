//go:build linux

package registers

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto/modbus"
)

// pointResult is a line of read --json or write --json.
type pointResult struct {
	Time      time.Time         `json:"time"`
	Unit      uint8             `json:"unit"`
	Table     modbus.Table      `json:"table"`
	Address   uint16            `json:"address"`
	Outcome   string            `json:"outcome"`
	As        string            `json:"as,omitempty"`
	Order     string            `json:"order,omitempty"`
	Values    []value           `json:"values,omitempty"`
	Exception *modbus.Exception `json:"exception,omitempty"`
	Error     string            `json:"error,omitempty"`
}

func resultAt(unit uint8, p point, values []value, err error) pointResult {
	r := pointResult{Time: time.Now(), Unit: unit, Table: p.Table, Address: p.Offset, Outcome: cli.OutcomeOf(err)}
	exception, refused := errors.AsType[modbus.Exception](err)
	if refused {
		r.Exception = &exception
	}
	// A command that failed can have an exception too: a converter's answer to its fence.
	_, failed := errors.AsType[*core.Error](err)
	switch {
	case err == nil:
		r.Values = values
	case refused && !failed:
		r.Outcome = cli.OutcomeOf(nil)
	default:
		r.Error = cli.Flags.Describe(err)
	}
	return r
}

// printUnopened gives a point its line of JSON even though the link never opened.
func printUnopened(l *cli.Link, unit uint8, p point, err error) {
	if l.JSON && !errors.Is(err, core.ErrInvalid) {
		_ = cli.PrintJSON(resultAt(unit, p, nil, err)) // err is the one to report
	}
}

// view is a point's values in one layout.
type view struct {
	layout
	values []value
}

// print shows what came of a reading: one view, all of them for --as all, or a failure.
func (r *readCommand) print(one reading, views []view, failure error) error {
	if r.JSON {
		return printReadingJSON(one, views, failure)
	}
	var prefix string
	if r.every > 0 {
		prefix = time.Now().Format("15:04:05.000  ")
	}
	if len(r.Units) > 1 {
		prefix += fmt.Sprintf("unit %-3d  ", one.unit)
	}
	if failure != nil {
		cli.Warn(fmt.Errorf("%s%v: %w%s", prefix, one.point, failure, one.hint(failure)))
	}
	var text bytes.Buffer
	switch {
	case r.CSV:
		return r.printCSV(one, views, failure)
	case len(views) > 1:
		writeViews(&text, prefix, one.point, views)
	case len(views) == 1:
		for i, v := range views[0].values {
			fmt.Fprintf(&text, "%s%-14v  %v\n", prefix, views[0].place(one.point, i), v)
		}
	}
	_, err := text.WriteTo(cli.Stdout)
	return err
}

func printReadingJSON(one reading, views []view, failure error) error {
	if failure != nil {
		return cli.PrintJSON(resultAt(one.unit, one.point, nil, failure))
	}
	for _, v := range views {
		result := resultAt(one.unit, one.point, v.values, nil)
		if len(views) > 1 {
			result.As, result.Order = v.as.name, v.order.String()
		}
		if err := cli.PrintJSON(result); err != nil {
			return err
		}
	}
	return nil
}

// writeViews makes a table with a row for each value of each type, and a column for each order.
func writeViews(text *bytes.Buffer, prefix string, p point, views []view) {
	w := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%spoint\tas", prefix)
	for _, o := range orders {
		fmt.Fprintf(w, "\t%v", o)
	}
	for byOrder := range slices.Chunk(views, len(orders)) {
		for i := range byOrder[0].values {
			fmt.Fprintf(w, "\n%s%v\t%v", prefix, byOrder[0].place(p, i), byOrder[0].as)
			for _, v := range byOrder {
				fmt.Fprintf(w, "\t%v", v.values[i])
			}
		}
	}
	fmt.Fprintln(w)
	_ = w.Flush() // a buffer takes everything
}

var csvHeader = []string{"time", "unit", "table", "address", "as", "order", "value", "error"}

func (r *readCommand) printCSV(one reading, views []view, failure error) error {
	now := time.Now().Format(cli.CSVTime)
	row := func(p point, rest ...string) []string {
		return append([]string{now, strconv.Itoa(int(one.unit)), p.Table.String(), strconv.Itoa(int(p.Offset))}, rest...)
	}
	var rows [][]string
	if failure != nil {
		rows = append(rows, row(one.point, "", "", "", cli.TextCell(cli.Flags.Describe(failure))))
	}
	for _, v := range views {
		as, order := v.as.name, v.order.String()
		if one.Table.HasBits() {
			as, order = "bit", ""
		}
		for i, x := range v.values {
			cell := x.text
			if x.isText || cell == "+Inf" || cell == "-Inf" {
				cell = cli.TextCell(cell)
			}
			rows = append(rows, row(v.place(one.point, i), as, order, cell, ""))
		}
	}
	return csv.NewWriter(cli.Stdout).WriteAll(rows)
}
