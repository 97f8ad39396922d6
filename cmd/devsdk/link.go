//go:build linux

package main

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/spelling"
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux"
)

const (
	maxWindow  = 4096
	modbusPort = 502
)

// linkFlags are the flags of every command that opens a link. A command may
// put defaults of its own in base before it adds them.
type linkFlags struct {
	protoFlags
	base        linux.Options
	setup       []string
	unit        uint8   // of --unit, where a command has one
	units       []uint8 // in its place, where a command has several
	target      string  // the address, with its port, once options has run
	modbusOnly  bool
	capture     captureFlag
	trace, json bool
	strictSetup bool
}

// addModbus adds the flags of a command that speaks only Modbus.
func (l *linkFlags) addModbus(cmd *cobra.Command) {
	l.addModbusLink(cmd)
	l.addProcess(cmd)
}

// addModbusLink adds the flags that describe a Modbus link, which are also its keys in a site file.
func (l *linkFlags) addModbusLink(cmd *cobra.Command) {
	l.modbusOnly, l.changed = true, cmd.Flags().Changed
	cmd.Flags().Var(parsed[protoName]{&l.name, "name", parseProto}, "proto",
		modbusNames+" (default RTU on a serial port or through telnet, TCP elsewhere)")
	l.addCommon(cmd)
}

// addAny adds the flags of a command that speaks every protocol.
func (l *linkFlags) addAny(cmd *cobra.Command) {
	l.addProto(cmd)
	l.addLineSettings(cmd)
	l.addCommon(cmd)
	l.addProcess(cmd)
}

// addProcess adds the flags that concern the whole process, and not one link.
func (l *linkFlags) addProcess(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&l.json, "json", false, "print JSON")
	cmd.Flags().BoolVar(&l.trace, "trace", false, "log bytes and tickets to stderr")
	l.capture.add(cmd)
	addBackend(cmd, &l.base.Backend)
}

func (l *linkFlags) addUnit(cmd *cobra.Command) {
	l.unit = 1
	intFlag(cmd, &l.unit, "unit", 0, 255, "the Modbus unit")
}

func (l *linkFlags) addCommon(cmd *cobra.Command) {
	o, f := &l.base, cmd.Flags()
	f.SortFlags = false
	l.unit = 1
	o.ReplyTimeout = cmp.Or(o.ReplyTimeout, time.Second)
	durationFlag(cmd, &o.ReplyTimeout, "timeout", "how long the device may take to reply")
	durationFlag(cmd, &o.Deadline, "deadline", "a command's whole budget, queues included (default 10s plus the timeout)")
	intFlag(cmd, &o.Window, "window", 1, maxWindow, "commands on the wire at once, where replies carry an id")
	f.Var(parsed[time.Duration]{&o.Hold, "time", parseWait}, "hold", "how long a unit that timed out is left alone (default the timeout)")
	f.Var(parsed[string]{&o.Fence, "text", parseFence}, "fence",
		"what is sent after a lost or late reply: none, or for line, scpi and at a query with a constant answer (default the protocol's)")
	durationFlag(cmd, &o.ConnectTimeout, "connect-timeout", "how long the name look-up and the connect may take (default 5s after the look-up; 1m for listen://)")
	f.Var(parsed[time.Duration]{&o.TCPUserTimeout, "time", parseTimeOrOff}, "tcp-user-timeout",
		"how long a TCP peer may acknowledge nothing before the link fails; 0 for off (default 30s, or the timeout if longer)")
	f.Var(parsed[int]{&o.DeadAfter, "N", parseTimes}, "dead-after", "timeouts in a row that make a unit dead; 0 for never (default 3)")
	f.Var(parsed[int]{&o.ReopenAfter, "N", parseTimes}, "reopen-after", "timeouts in a row that reopen the link; 0 for never (default 5)")
	durationFlag(cmd, &o.ProbeEvery, "probe-every", "how often a dead unit is tried (default 15 timeouts)")
	f.StringArrayVar(&l.setup, "setup", nil, "a `command` to send after every connect, in hex for Modbus; repeatable")
	f.BoolVar(&l.strictSetup, "strict-setup", false, "fail the link if the device refuses a setup command")
	l.addQuirks(cmd)
	l.addModbusSettings(cmd)
}

func addBackend(cmd *cobra.Command, b *linux.Backend) {
	cmd.Flags().StringVar((*string)(b), "backend", string(linux.Auto), "the `name` of the kernel interface: auto, uring or epoll")
}

func (l *linkFlags) addQuirks(cmd *cobra.Command) {
	q, f := &l.base.Quirks, cmd.Flags()
	pauseFlag(cmd, &q.ConnectPause, "connect-pause", "quirk: wait this long after connecting")
	pauseFlag(cmd, &q.Gap, "gap", "quirk: wait this long between requests")
	f.BoolVar(&q.ConnectionPerCommand, "connection-per-command", false, "quirk: connect anew for each command")
	f.BoolVar(&q.AnyUnit, "any-unit", false, "quirk: accept a reply that names the wrong unit")
	f.BoolVar(&q.ZeroID, "zero-id", false, "quirk: accept Modbus TCP replies with transaction id 0")
	f.BoolVar(&q.AnyID, "any-id", false, "quirk: accept Modbus TCP replies with any transaction id")
	f.BoolVar(&l.echo, "echo", false, "quirk: the adapter or device sends each request back")
	f.BoolVar(&q.HoldUnits, "hold-tcp", false, "quirk: hold a unit after a timeout on Modbus TCP too")
}

// parseTimes reads a count of timeouts, for which the driver's "never" is -1.
func parseTimes(s string) (int, error) {
	if spelling.Word(s) == "never" {
		return -1, nil
	}
	n, err := parseInt(s, -1, math.MaxInt32)
	return cmp.Or(n, -1), err
}

// parseTimeOrOff reads a time limit, for which the driver's "off" is -1.
func parseTimeOrOff(s string) (time.Duration, error) {
	if spelling.Word(s) == "never" {
		return -1, nil
	}
	d, err := parsePause(s)
	return cmp.Or(d, -1), err
}

func parseFence(s string) (string, error) {
	switch spelling.Squeeze(s) {
	case "":
		return "", errors.New("want a query, or none")
	case "none":
		return linux.NoFence, nil
	}
	return s, nil
}

// options returns what the flags mean for the device at an address, and
// fills in l.name and l.target.
func (l *linkFlags) options(target string) (linux.Options, error) {
	o := l.base
	l.target = l.withPort(target)
	a, err := address.Parse(l.target)
	if err != nil {
		return o, err
	}
	switch {
	case l.name == "" && a.ReachesSerialLine():
		l.name = protoModbusRTU
	case l.name == "":
		l.name = protoModbusTCP
	case l.modbusOnly && !l.name.isModbus():
		return o, usagef("this command speaks %s, not %s", modbusNames, l.name)
	}
	if o.Protocol, err = l.protocol(); err != nil {
		return o, err
	}
	o.Quirks.Echo = l.echo && !l.name.isText() // the line protocols see to their own
	if l.trace {
		o.Logger = slog.New(traceHandler(stderr, l.name))
	}
	o.CheckSetup = l.setupCheck()
	if o.Setup, err = l.setupCommands(); err != nil {
		return o, err
	}
	o.Tap, err = l.capture.deviceTap(&l.protoFlags)
	return o, err
}

// setupCommands returns each --setup for each unit.
func (l *linkFlags) setupCommands() (all []core.Command, err error) {
	for _, s := range l.setup {
		payload, err := parsePayload(s, l.name.isModbus())
		if err != nil {
			return nil, err
		}
		if l.units == nil {
			all = append(all, l.command(payload))
		}
		for _, unit := range l.units {
			all = append(all, core.Command{Payload: payload, Unit: unit})
		}
	}
	return all, nil
}

// setupCheck fails the link for a refused setup command, or else reports it: once,
// however many connections there are, since this runs on the owner.
func (l *linkFlags) setupCheck() func(int, []byte, error) error {
	each := max(1, len(l.units))
	reported := make([]sync.Once, len(l.setup)*each)
	return func(i int, _ []byte, refusal error) error {
		if refusal == nil || l.strictSetup {
			return refusal
		}
		reported[i].Do(func() {
			note(fmt.Sprintf("the setup command %.40q was refused: %v; to stop at that, add --strict-setup", l.setup[i/each], refusal))
		})
		return nil
	}
}

// withPort gives a Modbus host its usual port.
func (l *linkFlags) withPort(target string) string {
	if l.modbusOnly || l.name.isModbus() {
		return address.WithPort(target, modbusPort)
	}
	return target
}

// command addresses a payload to the unit, where the protocol has units.
func (l *linkFlags) command(payload []byte) core.Command {
	if l.name.isModbus() {
		return core.Command{Payload: payload, Unit: l.unit}
	}
	return core.Command{Payload: payload}
}

// checkUnit refuses a --unit that would be ignored.
func (l *linkFlags) checkUnit() error {
	if l.changed("unit") && !l.name.isModbus() {
		return usagef("--unit is for --proto %s, not %s", modbusNames, l.name)
	}
	return nil
}

// check refuses what opening the device or sending the commands would, before
// anything is opened. It follows options.
func (l *linkFlags) check(o *linux.Options, commands ...core.Command) error {
	return linux.Check(l.target, *o, commands...)
}

// progress returns the status line, which gives way to a trace.
func (l *linkFlags) progress() progress {
	if l.trace {
		return progress{}
	}
	return newProgress()
}

// parsePayload reads text, or hex such as "03 0000 000A" or "0x03,0x00".
func parsePayload(s string, isHex bool) ([]byte, error) {
	if !isHex {
		return []byte(s), nil
	}
	var payload []byte
	for group := range strings.FieldsFuncSeq(strings.ToLower(s), func(r rune) bool { return strings.ContainsRune(" \t\n,:-", r) }) {
		var err error
		if payload, err = hex.AppendDecode(payload, []byte(strings.TrimPrefix(group, "0x"))); err != nil {
			return nil, usagef("%.40q is not pairs of hex digits, such as '03 0000 000a'", group)
		}
	}
	return payload, nil
}
