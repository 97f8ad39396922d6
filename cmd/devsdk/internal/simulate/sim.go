//go:build linux

// Package simulate has the commands that use the built-in device: sim and run.
package simulate

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/simulate/mapsim"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/simulate/p1sim"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/simulate/querysim"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/spelling"
	"github.com/devsdk/devsdk/linux/loopback"
)

// addDeviceFlags adds the flags that describe the built-in device.
func addDeviceFlags(t *config.Table, o *loopback.Options) {
	config.Add(t, &o.Link, "link", "kind", parseLink, "the built-in device's link: unix, tcp, udp or pty")
	config.Add(t, &o.Faults, "faults", "list", loopback.ParseFaults,
		"chances for each reply, such as drop=0.01,late=5%; also duplicate, corrupt, stale, split, disconnect")
	o.Seed = 1
	config.Add(t, &o.Seed, "seed", "number", func(s string) (uint64, error) { return strconv.ParseUint(s, 0, 64) },
		"the `number` that decides which replies suffer the faults")
}

func parseLink(s string) (loopback.Link, error) {
	switch link := loopback.Link(spelling.Word(s)); link {
	case loopback.Unix, loopback.TCP, loopback.UDP, loopback.PTY:
		return link, nil
	}
	return "", errors.New("want unix, tcp, udp or pty")
}

type simCommand struct {
	config.Protocol
	device  loopback.Options
	units   []string
	capture cli.Capture
	json    bool

	mapPath string
	list    config.List
}

// Sim returns devsdk sim.
func Sim() *cobra.Command {
	s := simCommand{device: loopback.Options{Link: loopback.PTY, LateBy: 1400 * time.Millisecond}}
	cmd := &cobra.Command{
		Use:   "sim [ADDRESS]",
		Short: "Serve a simulated device",
		Long: `Serve a simulated device until Ctrl-C. The first line of output is its address.

Without an address it is on a new pty. A free path such as /tmp/ttyV0 becomes a
link to a new pty, and :5020 is on 127.0.0.1. Frames and lines are echoed, and
Modbus register N starts with the value N. With --map the device has just the
registers or the queries of a list, with plausible values. M-Bus has heat and
water meters, and P1 sends a telegram each second.`,
		Example: `  devsdk sim --proto modbus-tcp :5020
  devsdk sim --proto modbus-rtu --units 1,7 --faults drop=5% /tmp/ttyV0
  devsdk sim --map meter.csv :5020
  devsdk sim --proto scpi --map dmm.csv :5025
  devsdk sim --proto mbus --units 1,5`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				if s.Table.Given("link") {
					return config.Invalid("give an address or --link, not both")
				}
				if _, err := address.ParseListen(args[0]); err != nil { // an empty one too
					return err
				}
				s.device.Link, s.device.Address = "", args[0]
			}
			return s.serve(cmd.Context())
		},
	}
	t := &config.Table{}
	s.AddFields(t)
	addDeviceFlags(t, &s.device)
	t.Duration(&s.device.LateBy, "late-by", "the delay of a late reply; 1.4 times the client's timeout suits")
	t.List(&s.units, "units", "the units that exist, as a `list` such as 1,5-9 (default all; for mbus, a few meters)")
	t.Switch(&s.json, "json", "print JSON")
	t.Text(&s.mapPath, "map", "a list of points, as a `file`; the default protocol is then RTU on a pty and TCP elsewhere")
	s.list.AddFields(t, nil)
	s.capture.AddFlag(t)
	return cli.WithFlags(cmd, t)
}

func (s *simCommand) serve(ctx context.Context) (err error) {
	if err := s.chooseProtocol(); err != nil {
		return err
	}
	s.device.Protocol, err = s.Build()
	if err != nil {
		return err
	}
	if err := cli.RefuseUnless(&s.Protocol, config.BusProtocols, "units"); err != nil {
		return err
	}
	if s.units != nil {
		s.device.Units, err = config.ParseUnits("units", s.units)
		if err != nil {
			return err
		}
	}
	s.device.NewTap, err = s.capture.SimTap(ctx, &s.Protocol)
	if err != nil {
		return err
	}
	device, err := s.start()
	if err != nil {
		return err
	}
	if err = s.announce(device.Address()); err == nil {
		status := cli.NewProgress()
		status.Show(fmt.Sprintf("serving %s; Ctrl-C stops", s.Name))
		<-ctx.Done()
		status.Clear()
	}
	return errors.Join(err, device.Close())
}

func (s *simCommand) announce(where string) error {
	if s.json {
		return cli.PrintJSON(map[string]string{"address": where})
	}
	_, err := fmt.Println(where)
	return err
}

// chooseProtocol gives a device with a map the Modbus that a client expects on its link, unless
// a protocol was named.
func (s *simCommand) chooseProtocol() error {
	switch a, _ := address.ParseListen(s.device.Address); {
	case !s.Table.Given("map"):
		return cli.RefuseListFlags(s.Table)
	case s.Table.Given("proto"):
		return cli.RefuseUnless(&s.Protocol, config.MappedProtocols, "map")
	case s.device.Link == loopback.PTY, s.device.Link == "" && a.Kind == address.Serial:
		s.Name = config.ModbusRTU
	default:
		s.Name = config.ModbusTCP
	}
	return nil
}

// simulated is a device that is running.
type simulated interface {
	Address() string
	Close() error
}

func (s *simCommand) start() (simulated, error) {
	switch {
	case s.Name == config.P1:
		return p1sim.Start(s.device)
	case !s.Table.Given("map"):
		return loopback.Start(s.device)
	}
	start := mapsim.Start
	if s.Name.IsText() {
		start = querysim.Start
		s.list.Want(config.QueryList)
	}
	s.list.KeepRegistersOnly()
	m, err := cli.LoadList(&s.list, s.mapPath, cli.MapLine(s.Table, s.mapPath))
	if err != nil {
		return nil, err
	}
	return start(m, s.device)
}
