//go:build linux

// Package registers has the commands that take Modbus points one request at a time: read
// and write.
package registers

import (
	"context"
	"encoding/csv"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

type readCommand struct {
	cli.Link
	layout
	every time.Duration
}

// reading is a point of one unit, and the requests for it.
type reading struct {
	point
	layout   layout
	unit     uint8
	requests []request
}

type request struct {
	pdu  []byte
	size int // in registers or bits
}

// Read returns devsdk read.
func Read() *cobra.Command {
	var r readCommand
	cmd := &cobra.Command{
		Use:   "read ADDRESS POINT...",
		Short: "Read Modbus registers and bits",
		Long:  "Read Modbus points in order, on one link. One that fails does not stop the rest.\n\n" + pointHelp,
		Example: `  devsdk read plc-7 holding:100:4 coil:0:8
  devsdk read plc-7 40001-40004 --as all
  devsdk read '/dev/ttyUSB0?baud=19200&parity=even' 30001 --unit 1,5-7 --as float32 --every 1s --csv`,
		Args: cli.Needs("ADDRESS", "POINT..."),
		RunE: r.run,
	}
	t := &config.Table{}
	r.AddUnits(t)
	r.addLayout(t, formatNames+"; or all, for every type and order")
	t.Pause(&r.every, "every", "read again at this interval, until Ctrl-C")
	t.Switch(&r.CSV, "csv", "print CSV")
	r.AddModbus(t)
	return cli.WithFlags(cmd, t)
}

func (r *readCommand) run(cmd *cobra.Command, args []string) error {
	o, err := r.Options(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	o.FailFast = r.every > 0 // the next round tries again
	readings, err := r.plan(&o, args[1:])
	if err != nil {
		return err
	}
	dev, closeLink, err := r.Open(cmd.Context(), o)
	if err != nil {
		for _, one := range readings {
			printUnopened(&r.Link, one.unit, one.point, err)
		}
		return err
	}
	defer closeLink()
	if r.CSV {
		if err := csv.NewWriter(cli.Stdout).WriteAll([][]string{csvHeader}); err != nil {
			return err
		}
	}
	return r.poll(cmd.Context(), dev, readings)
}

// plan returns every point of the first unit, then of the second, and so on.
func (r *readCommand) plan(o *linux.Options, points []string) (all []reading, err error) {
	each := make([]reading, len(points))
	for i, s := range points {
		one := &each[i]
		one.point, err = parsePoint(s)
		if err != nil {
			return nil, err
		}
		one.layout = layout{r.as, r.order, r.WordsAt(int(one.Offset))}
		one.requests, err = r.split(one.point, one.layout)
		if err != nil {
			return nil, config.Invalid("point %q: %w", s, err)
		}
	}
	var samples []core.Command
	for _, unit := range r.Units {
		for _, one := range each {
			one.unit = unit
			all, samples = append(all, one), append(samples, core.Command{Payload: one.requests[0].pdu, Unit: unit})
		}
	}
	return all, r.Check(o, samples...)
}

// split covers a point with requests. No number is divided between two, since it
// could change in between.
func (r *readCommand) split(p point, l layout) (requests []request, err error) {
	size, err := l.size(p)
	if err != nil {
		return nil, err
	}
	most, stride := mbwire.MaxReadRegisters/l.words, l.stride(p.Table)
	if l.as == everyFormat {
		stride = max(1, widestFormat/l.words)
	}
	most -= most % stride
	switch {
	case p.Table.HasBits():
		most = mbwire.MaxReadBits
	case r.WordsAt(int(p.Offset)+size-1) != l.words:
		return nil, fmt.Errorf("it runs into the wide registers, which begin at %d", r.RTU.WideFrom)
	}
	for done := 0; done < size; done += most {
		q := request{size: min(most, size-done)}
		q.pdu, err = modbus.AppendRead(nil, modbus.Address{Table: p.Table, Offset: p.Offset + uint16(done)}, q.size)
		if err != nil {
			return nil, err
		}
		requests = append(requests, q)
	}
	return requests, nil
}

// poll reads every point, once or until ctx ends, which is how --every should end.
func (r *readCommand) poll(ctx context.Context, dev *linux.Device, readings []reading) (failed error) {
	for tick := time.Tick(r.every); ; {
		for _, one := range readings {
			views, err := r.read(ctx, dev, one)
			if err != nil && ctx.Err() != nil && r.every > 0 {
				return failed
			}
			if err != nil {
				failed = cli.ErrReported
			}
			if err := r.print(one, views, err); err != nil {
				return err
			}
		}
		if r.every == 0 {
			return failed
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return failed
		}
	}
}

// read gives all of a point's values or none.
func (r *readCommand) read(ctx context.Context, dev *linux.Device, one reading) (views []view, err error) {
	var (
		bits  []bool
		words []uint16
	)
	for _, q := range one.requests {
		reply, err := dev.Do(ctx, core.Command{Payload: q.pdu, Unit: one.unit}, nil)
		switch {
		case err != nil:
		case one.Table.HasBits():
			bits = slices.Grow(bits, q.size)[:len(bits)+q.size]
			err = modbus.ParseBits(reply, bits[len(bits)-q.size:])
		default:
			n := q.size * one.layout.words
			words = slices.Grow(words, n)[:len(words)+n]
			err = modbus.ParseRegisters(reply, words[len(words)-n:])
		}
		if err != nil && len(one.requests) > 1 {
			err = fmt.Errorf("in the request from address %d: %w", mbwire.Word(q.pdu, 1), err)
		}
		if err != nil {
			return nil, err
		}
	}
	switch {
	case one.Table.HasBits():
		return []view{{one.layout, bitValues(bits)}}, nil
	case r.as != everyFormat:
		return []view{{one.layout, one.layout.values(words)}}, nil
	}
	for _, l := range one.layout.views(len(words)) {
		views = append(views, view{l, l.values(words)})
	}
	return views, nil
}
