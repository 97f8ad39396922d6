//go:build linux

package registers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/owed"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

const (
	scanTimeout = 100 * time.Millisecond
	maxHistory  = 4096 // endings, by which a late reply is known
	maxBaud     = 100_000_000
)

type scanCommand struct {
	cli.Link
	unitList, bauds, parities []string

	status cli.Progress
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

// Scan returns devsdk scan.
func Scan() *cobra.Command {
	s := scanCommand{unitList: []string{"1-247"}}
	// Silence is the usual answer, and some devices hang up instead.
	s.Base = linux.Options{ReplyTimeout: scanTimeout, DeadAfter: -1, ReopenAfter: -1, History: maxHistory, MaxBackoff: scanTimeout}
	cmd := &cobra.Command{
		Use:   "scan ADDRESS",
		Short: "Find the Modbus units that answer",
		Long: `Ask each unit for holding register 0, with each baud rate and parity, and list
those that answer. An exception is an answer, except a converter's 10 or 11. A
unit must answer twice, so that a late reply cannot pass for its neighbour's.`,
		Example: `  devsdk scan plc-7:502 --units 0-10,255
  devsdk scan /dev/ttyUSB0 --units 1-16 --baud 9600,19200 --parity even,none`,
		Args: cli.Needs("ADDRESS"),
		RunE: s.run,
	}
	t := &config.Table{}
	t.List(&s.unitList, "units", "the units to try, as a `list` such as 1,5-9")
	t.List(&s.bauds, "baud", "a `list` of baud rates to try (default the address's)")
	t.List(&s.parities, "parity", "a `list` of parities to try: none, even, odd (default the address's)")
	s.AddModbus(t)
	cli.WithFlags(cmd, t)
	for _, name := range []string{"dead-after", "reopen-after", "probe-every", "window"} {
		cmd.Flags().Lookup(name).Hidden = true // a scan asks one unit at a time, and gives up on none
	}
	return cmd
}

func (s *scanCommand) run(cmd *cobra.Command, args []string) error {
	o, err := s.Options(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	units, err := config.ParseUnits("units", s.unitList)
	if err != nil {
		return err
	}
	if err := s.Check(&o, core.Command{Payload: scanRequest, Unit: slices.Min(units)}); err != nil {
		return err
	}
	links, err := s.links()
	if err != nil {
		return err
	}
	s.status = s.Progress()
	defer s.status.Clear()
	for _, a := range links {
		if err := s.scan(cmd.Context(), a, o, units); err != nil {
			return err
		}
	}
	return s.conclude()
}

// links returns the address with each of the line settings to try.
func (s *scanCommand) links() (links []address.Address, err error) {
	a, err := address.Parse(s.Target)
	switch {
	case a.HasLine():
	case s.bauds != nil || s.parities != nil:
		return nil, config.Invalid("--baud and --parity are for a serial port or rfc2217://")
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
		a.Line.Baud, err = config.ParseInt(baud, 1, maxBaud)
		if err != nil {
			return nil, config.Invalid("--baud: %w", err)
		}
		for _, parity := range s.parities {
			a.Line.Parity, err = address.ParseParity(parity)
			if err != nil {
				return nil, config.Invalid("%w", err)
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
			cli.LeaveNote(owed.UserFolder().Find(a.String()), replies)
		}
	}()
	w := sweep{scanCommand: s, dev: dev, line: a.Line, patience: max(busPatience, o.ReplyTimeout)}
	if s.Name == config.ModbusTCP {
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
	switch {
	case s.found > 0:
		return nil
	case s.late > 0:
		return cli.ErrReported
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
