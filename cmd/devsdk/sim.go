//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/spelling"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/loopback"
)

// addDeviceFlags adds the flags that describe the built-in device.
func addDeviceFlags(cmd *cobra.Command, o *loopback.Options) {
	f := cmd.Flags()
	f.Var(parsed[loopback.Link]{&o.Link, "kind", parseLink}, "link", "the built-in device's link: unix, tcp, udp or pty")
	f.Var(parsed[loopback.Faults]{&o.Faults, "list", loopback.ParseFaults}, "faults",
		"chances for each reply, such as drop=0.01,late=5%; also duplicate, corrupt, stale, split, disconnect")
	f.Uint64Var(&o.Seed, "seed", 1, "the `number` that decides which replies suffer the faults")
}

func parseLink(s string) (loopback.Link, error) {
	switch link := loopback.Link(spelling.Word(s)); link {
	case loopback.Unix, loopback.TCP, loopback.UDP, loopback.PTY:
		return link, nil
	}
	return "", errors.New("want unix, tcp, udp or pty")
}

type simCommand struct {
	protoFlags
	device  loopback.Options
	units   []string
	capture captureFlag
	json    bool

	mapPath string
	list    mapFlags
}

func newSim() *cobra.Command {
	s := simCommand{device: loopback.Options{Link: loopback.PTY, LateBy: 1400 * time.Millisecond}}
	cmd := &cobra.Command{
		Use:   "sim [ADDRESS]",
		Short: "Serve a simulated device",
		Long: `Serve a simulated device until Ctrl-C. The first line of output is its address.

Without an address it is on a new pty. A free path such as /tmp/ttyV0 becomes a
link to a new pty, and :5020 is on 127.0.0.1. Frames and lines are echoed, and
Modbus register N starts with the value N. With --map the device has just the
registers of a list, which hold plausible values.`,
		Example: `  devsdk sim --proto modbus-tcp :5020
  devsdk sim --proto modbus-rtu --units 1,7 --faults drop=5% /tmp/ttyV0
  devsdk sim --map meter.csv :5020`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				if cmd.Flags().Changed("link") {
					return usagef("give an address or --link, not both")
				}
				if _, err := address.ParseListen(args[0]); err != nil { // an empty one too
					return err
				}
				s.device.Link, s.device.Address = "", args[0]
			}
			return s.serve(cmd.Context())
		},
	}
	cmd.Flags().SortFlags = false
	s.addProto(cmd)
	addDeviceFlags(cmd, &s.device)
	durationFlag(cmd, &s.device.LateBy, "late-by", "the delay of a late reply; 1.4 times the client's timeout suits")
	cmd.Flags().StringSliceVar(&s.units, "units", nil, "the Modbus units that exist, as a `list` such as 1,5-9 (default all)")
	cmd.Flags().BoolVar(&s.json, "json", false, "print JSON")
	cmd.Flags().StringVar(&s.mapPath, "map", "", "a register list, as a `file`; the protocol is then RTU on a pty and TCP elsewhere")
	s.list.addList(cmd)
	s.capture.add(cmd)
	return cmd
}

func (s *simCommand) serve(ctx context.Context) (err error) {
	if err := s.chooseModbus(); err != nil {
		return err
	}
	if s.device.Protocol, err = s.protocol(); err != nil {
		return err
	}
	if s.units != nil {
		if !s.name.isModbus() {
			return usagef("--units is for --proto %s, not %s", modbusNames, s.name)
		}
		if s.device.Units, err = parseUnits(s.units); err != nil {
			return usagef("--units: %w", err)
		}
	}
	if s.device.NewTap, err = s.capture.simTap(&s.protoFlags); err != nil {
		return err
	}
	device, err := s.start()
	if err != nil {
		return err
	}
	if err = s.announce(device.Address()); err == nil {
		status := newProgress()
		status.show(fmt.Sprintf("serving %s; Ctrl-C stops", s.name))
		<-ctx.Done()
		status.clear()
	}
	return errors.Join(err, device.Close())
}

func (s *simCommand) announce(where string) error {
	if s.json {
		return printJSON(map[string]string{"address": where})
	}
	_, err := fmt.Println(where)
	return err
}
