//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

type readCommand struct {
	linkFlags
	layout
	every time.Duration
}

// reading is a point and the request for it.
type reading struct {
	point
	size int // in registers or bits
	pdu  []byte
}

// pointResult is a line of read --json or write --json.
type pointResult struct {
	Time      time.Time         `json:"time"`
	Unit      uint8             `json:"unit"`
	Table     table             `json:"table"`
	Address   uint16            `json:"address"`
	Outcome   string            `json:"outcome"`
	Values    []value           `json:"values,omitempty"`
	Exception *modbus.Exception `json:"exception,omitempty"`
	Error     string            `json:"error,omitempty"`
}

func resultAt(unit uint8, p point, values []value, err error) pointResult {
	r := pointResult{Time: time.Now(), Unit: unit, Table: p.table, Address: p.address, Outcome: outcomeOf(err)}
	if exception, ok := errors.AsType[modbus.Exception](err); ok {
		r.Outcome, r.Exception = outcomeOf(nil), &exception
	} else if err != nil {
		r.Error = err.Error()
	} else {
		r.Values = values
	}
	return r
}

func newRead() *cobra.Command {
	var r readCommand
	cmd := &cobra.Command{
		Use:   "read ADDRESS POINT...",
		Short: "Read Modbus registers and bits",
		Long:  "Read Modbus points in order, on one link. One that fails does not stop the rest.\n\n" + pointHelp,
		Example: `  devsdk read plc-7:502 holding:100:4 coil:0:8
  devsdk read '/dev/ttyUSB0?baud=19200&parity=even' 30001 --unit 7 --as float32 --every 1s`,
		Args: needs("ADDRESS", "POINT..."),
		RunE: r.run,
	}
	r.addUnit(cmd)
	r.addLayout(cmd)
	durationFlag(cmd, &r.every, "every", "read again at this interval, until Ctrl-C")
	r.addModbus(cmd)
	return cmd
}

func (r *readCommand) run(cmd *cobra.Command, args []string) error {
	o, err := r.options(args[0])
	if err != nil {
		return err
	}
	o.FailFast = r.every > 0 // the next round tries again
	readings := make([]reading, len(args)-1)
	for i, s := range args[1:] {
		if readings[i], err = r.plan(&o, s); err != nil {
			return err
		}
	}
	dev, err := linux.Open(cmd.Context(), args[0], o)
	if err != nil {
		for _, one := range readings {
			r.printUnopened(one.point, err)
		}
		return err
	}
	defer dev.Close()
	return r.poll(cmd.Context(), dev, readings)
}

// printUnopened gives a point its line of JSON even though the link never opened.
func (l *linkFlags) printUnopened(p point, err error) {
	if l.json && !errors.Is(err, core.ErrInvalid) {
		_ = printJSON(resultAt(l.unit, p, nil, err)) // err is the one to report
	}
}

func (r *readCommand) plan(o *linux.Options, s string) (reading, error) {
	p, err := parsePoint(s)
	if err != nil {
		return reading{}, err
	}
	one := reading{point: p, size: cmp.Or(p.count, 1)}
	if !p.table.hasBits() {
		one.size *= r.as.width
	}
	build := map[table]func([]byte, uint16, int) ([]byte, error){
		holding: modbus.AppendReadHolding, input: modbus.AppendReadInput,
		coil: modbus.AppendReadCoils, discrete: modbus.AppendReadDiscrete,
	}[p.table]
	if one.pdu, err = build(nil, p.address, one.size); err != nil {
		return reading{}, fmt.Errorf("point %q: %w", s, err)
	}
	return one, checkCommand(o, r.command(one.pdu))
}

// poll reads every point, once or until ctx ends, which is how --every should end.
func (r *readCommand) poll(ctx context.Context, dev *linux.Device, readings []reading) (failed error) {
	for tick := time.Tick(r.every); ; {
		for _, one := range readings {
			values, err := r.read(ctx, dev, one)
			if err != nil && ctx.Err() != nil && r.every > 0 {
				return failed
			}
			if err != nil {
				failed = errReported
			}
			if err := r.print(one.point, values, err); err != nil {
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

func (r *readCommand) read(ctx context.Context, dev *linux.Device, one reading) ([]value, error) {
	reply, err := dev.Do(ctx, r.command(one.pdu), nil)
	if err != nil {
		return nil, err
	}
	if one.table.hasBits() {
		bits := make([]bool, one.size)
		err = modbus.ParseBits(reply, bits)
		return bitValues(bits), err
	}
	registers := make([]uint16, one.size)
	err = modbus.ParseRegisters(reply, registers)
	return r.values(registers), err
}

// print gives each value a line with its own address, unless it prints JSON.
func (r *readCommand) print(p point, values []value, failure error) error {
	if r.json {
		return printJSON(resultAt(r.unit, p, values, failure))
	}
	var stamp string
	if r.every > 0 {
		stamp = time.Now().Format("15:04:05.000  ")
	}
	if failure != nil {
		warn(fmt.Errorf("%s%v: %w%s", stamp, p, failure, p.hint(failure)))
		return nil
	}
	step := uint16(r.as.width)
	if p.table.hasBits() {
		step = 1
	}
	var lines strings.Builder
	for _, v := range values {
		fmt.Fprintf(&lines, "%s%-14v  %v\n", stamp, p, v)
		p.address += step
	}
	_, err := fmt.Print(lines.String())
	return err
}
