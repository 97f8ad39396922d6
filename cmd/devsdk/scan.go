//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/owed"
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

const (
	scanTimeout = 100 * time.Millisecond
	maxBaud     = 100_000_000
)

type scanCommand struct {
	linkFlags
	unitList, bauds, parities []string

	status progress
	found  int
	late   int
	clue   error // a reason that a unit was not found
}

// scanResult is a line of scan --json.
type scanResult struct {
	Unit      uint8             `json:"unit"`
	Baud      int               `json:"baud,omitempty"`
	Parity    address.Parity    `json:"parity,omitempty"`
	Exception *modbus.Exception `json:"exception,omitempty"`
}

func newScan() *cobra.Command {
	var s scanCommand
	// Silence is the usual answer, and some devices hang up instead.
	s.base = linux.Options{ReplyTimeout: scanTimeout, DeadAfter: -1, ReopenAfter: -1, History: maxHistory, MaxBackoff: scanTimeout}
	cmd := &cobra.Command{
		Use:   "scan ADDRESS",
		Short: "Find the Modbus units that answer",
		Long: `Ask each unit for holding register 0, with each baud rate and parity, and list
those that answer. An exception is an answer, except a converter's 10 or 11. A
unit must answer twice, so that a late reply cannot pass for its neighbour's.`,
		Example: `  devsdk scan plc-7:502 --units 0-10,255
  devsdk scan /dev/ttyUSB0 --units 1-16 --baud 9600,19200 --parity even,none`,
		Args: needs("ADDRESS"),
		RunE: s.run,
	}
	f := cmd.Flags()
	f.StringSliceVar(&s.unitList, "units", []string{"1-247"}, "the units to try, as a `list` such as 1,5-9")
	f.StringSliceVar(&s.bauds, "baud", nil, "a `list` of baud rates to try (default the address's)")
	f.StringSliceVar(&s.parities, "parity", nil, "a `list` of parities to try: none, even, odd (default the address's)")
	s.addModbus(cmd)
	for _, name := range []string{"dead-after", "reopen-after", "probe-every", "window"} {
		f.Lookup(name).Hidden = true // a scan asks one unit at a time, and gives up on none
	}
	return cmd
}

func (s *scanCommand) run(cmd *cobra.Command, args []string) error {
	o, err := s.options(args[0])
	if err != nil {
		return err
	}
	units, err := parseUnits(s.unitList)
	if err != nil {
		return usagef("--units: %w", err)
	}
	if err := s.check(&o, core.Command{Payload: scanRequest, Unit: slices.Min(units)}); err != nil {
		return err
	}
	links, err := s.links(s.target)
	if err != nil {
		return err
	}
	s.status = s.progress()
	defer s.status.clear()
	for _, a := range links {
		if err := s.scan(cmd.Context(), a, o, units); err != nil {
			return err
		}
	}
	return s.conclude()
}

// links returns the address with each of the line settings to try.
func (s *scanCommand) links(target string) (links []address.Address, err error) {
	a, err := address.Parse(target)
	switch {
	case a.HasLine():
	case s.bauds != nil || s.parities != nil:
		return nil, usagef("--baud and --parity are for a serial port or rfc2217://")
	default:
		return []address.Address{a}, err
	}
	if len(s.bauds) == 0 {
		s.bauds = []string{strconv.Itoa(a.Line.Baud)}
	}
	if len(s.parities) == 0 {
		s.parities = []string{string(a.Line.Parity)}
	}
	for _, baud := range s.bauds {
		if a.Line.Baud, err = parseInt(baud, 1, maxBaud); err != nil {
			return nil, usagef("--baud: %w", err)
		}
		for _, parity := range s.parities {
			if a.Line.Parity, err = address.ParseParity(parity); err != nil {
				return nil, usageError{err}
			}
			links = append(links, a)
		}
	}
	return links, nil
}

func (s *scanCommand) scan(ctx context.Context, a address.Address, o linux.Options, units []uint8) error {
	dev, err := linux.Open(ctx, a.String(), o)
	if err != nil {
		return err
	}
	// A scan leaves a note, but starts from none. Even a late reply shows that its unit is
	// there, and a unit that ignores fences would be missed.
	defer func() {
		_ = dev.Close() // which waits for a reply that is owed, so the next setting cannot get it
		if replies := dev.Owed(); replies != nil {
			leaveNote(owed.UserFolder().Find(a.String()), replies)
		}
	}()
	w := sweep{scanCommand: s, dev: dev, line: a.Line, patience: max(busPatience, o.ReplyTimeout)}
	if s.name == protoModbusTCP {
		w.viaGateway, w.patience = true, max(gatewayPatience, o.ReplyTimeout)
	}
	return w.run(ctx, units)
}

func (r scanResult) String() string {
	text := fmt.Sprintf("unit %d", r.Unit)
	if r.Baud != 0 {
		text += fmt.Sprintf(" at %d baud, parity %s", r.Baud, r.Parity)
	}
	if r.Exception != nil {
		text += fmt.Sprintf(" (%v)", *r.Exception)
	}
	return text
}

func (s *scanCommand) print(r scanResult) error {
	s.found++
	s.status.clear()
	if s.json {
		return printJSON(r)
	}
	_, err := fmt.Fprintln(stdout, r)
	return err
}

// keepClue remembers why a unit was not found. Bytes that came say more than a later silence.
func (s *scanCommand) keepClue(err error) {
	if sawBytes(err) || !sawBytes(s.clue) {
		s.clue = err
	}
}

func sawBytes(err error) bool {
	d, ok := errors.AsType[*core.Diagnosis](err)
	return ok && len(d.Seen) > 0
}

func (s *scanCommand) conclude() error {
	s.status.clear()
	switch {
	case s.found > 0:
		return nil
	case s.late > 0:
		return errReported
	}
	return fmt.Errorf("no unit answered: %w", causeOf(s.clue))
}

// causeOf leaves out the ticket, which says nothing in a scan.
func causeOf(err error) error {
	if e, ok := errors.AsType[*core.Error](err); ok {
		return e.Cause
	}
	return err
}
