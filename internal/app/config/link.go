//go:build linux

package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/spelling"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/linux"
)

// MaxWindow is the most commands that the driver has on one wire.
const MaxWindow = 4096

const (
	modbusPort = 502
	noFence    = "none" // turns fences off
)

// usualLines are the line settings that differ from those of any serial port.
var usualLines = map[ProtoName][]string{MBus: {"baud=2400", "parity=even"}, P1: {"baud=115200"}}

// AnyRead stands for the reads of a map, to check that a unit can be read.
var AnyRead = []byte{3, 0, 0, 0, 1}

// Link is the settings of a link. Defaults may be put in Base before its fields are added.
type Link struct {
	Protocol
	Base linux.Options

	// Setup is sent to each of Units. What StrictSetup asks for is left to the caller.
	Setup       []string
	StrictSetup bool
	Units       []uint8 // the default is 1

	// Target is the address with its port, once Options has run.
	Target string

	fence  string // as typed
	spoken Protocols
}

// AddFor adds the fields of a link that may speak some protocols. By default it speaks frames
// if they are among them, and otherwise Modbus.
func (l *Link) AddFor(t *Table, spoken Protocols) {
	l.spoken = spoken
	help := spoken.String()
	if spoken.Has(Frame) {
		l.Name = Frame
	} else {
		help += " (default RTU on a serial port or through telnet, TCP elsewhere)"
	}
	l.addName(t, help)
	l.addCommon(t)
	l.addTerminators(t)
	l.addLineSettings(t)
	t.keepFor(spoken)
}

func (l *Link) addCommon(t *Table) {
	o := &l.Base
	o.ReplyTimeout = cmp.Or(o.ReplyTimeout, time.Second)
	t.Duration(&o.ReplyTimeout, "timeout", "how long the device may take to reply")
	t.Duration(&o.Deadline, "deadline", "a command's whole budget, queues included (default 10s plus the timeout)")
	Int(t, &o.Window, "window", 1, MaxWindow, "commands on the wire at once, where replies carry an id")
	Add(t, &o.Hold, "hold", "time", parseWait, "how long a unit that timed out is left alone (default the timeout)")
	Add(t, &l.fence, "fence", "text", parseFence,
		"a harmless request with a constant answer, sent after a lost or late reply; in hex for Modbus; or none (default the protocol's)")
	t.Duration(&o.ConnectTimeout, "connect-timeout", "how long the name look-up and the connect may take (default 5s after the look-up; 1m for listen://)")
	Add(t, &o.TCPUserTimeout, "tcp-user-timeout", "time", parseTimeOrOff,
		"how long a TCP peer may acknowledge nothing before the link fails; 0 for off (default 30s, or the timeout if longer)")
	Add(t, &o.DeadAfter, "dead-after", "N", parseTimes, "timeouts in a row that make a unit dead; 0 for never (default 3)")
	Add(t, &o.ReopenAfter, "reopen-after", "N", parseTimes, "timeouts in a row that reopen the link; 0 for never (default 5)")
	t.Duration(&o.ProbeEvery, "probe-every", "how often a dead unit is tried (default 15 timeouts)")
	t.Texts(&l.Setup, "setup", "a `command` to send after every connect, in hex for Modbus; repeatable")
	t.Switch(&l.StrictSetup, "strict-setup", "fail the link if the device refuses a setup command")
	t.Restrict(slices.Concat(Protocols{Frame}, ModbusProtocols, TextProtocols), "setup", "strict-setup")
	l.addQuirks(t)
	l.addModbusSettings(t)
}

func (l *Link) addQuirks(t *Table) {
	q := &l.Base.Quirks
	t.Pause(&q.ConnectPause, "connect-pause", "quirk: wait this long after connecting")
	t.Pause(&q.Gap, "gap", "quirk: wait this long between requests")
	t.Switch(&q.ConnectionPerCommand, "connection-per-command", "quirk: connect anew for each command")
	t.Switch(&q.AnyUnit, "any-unit", "quirk: accept a reply that names the wrong unit")
	t.Switch(&q.ZeroID, "zero-id", "quirk: accept Modbus TCP replies with transaction id 0")
	t.Switch(&q.AnyID, "any-id", "quirk: accept Modbus TCP replies with any transaction id")
	t.Switch(&l.echo, "echo", "quirk: the adapter or device sends each request back")
	t.Switch(&q.HoldUnits, "hold-tcp", "quirk: hold a unit after a timeout on Modbus TCP too")
}

func parseFence(s string) (string, error) {
	switch {
	case strings.TrimSpace(s) == "":
		return "", errors.New("want a request, or " + noFence)
	case spelling.Squeeze(s) == noFence:
		return noFence, nil
	}
	return s, nil
}

// Options returns what the settings mean for the device at an address as it was typed, and
// fills in Name and Target.
func (l *Link) Options(typed string) (linux.Options, error) {
	return l.OptionsAt(l.Complete(typed))
}

// OptionsAt is Options for an address that is complete.
func (l *Link) OptionsAt(target string) (linux.Options, error) {
	o := l.Base
	l.Target = target
	a, err := address.Parse(target)
	if err != nil {
		return o, err
	}
	switch {
	case l.Name == "" && a.ReachesSerialLine():
		l.Name = ModbusRTU
	case l.Name == "":
		l.Name = ModbusTCP
	}
	if err := l.CheckSpoken(); err != nil {
		return o, err
	}
	o.Protocol, err = l.Build()
	if err != nil {
		return o, err
	}
	o.Fence, err = l.fenceOption()
	if err != nil {
		return o, err
	}
	o.Quirks.Echo = l.echo && !l.Name.IsText() // the line protocols see to their own
	o.Setup, err = l.setupCommands()
	return o, err
}

// CheckSpoken refuses a protocol that is not among those given to [Link.AddFor].
func (l *Link) CheckSpoken() error {
	if l.spoken.Has(l.Name) {
		return nil
	}
	return setting.Blame(Invalid("this command speaks %v, not %s", l.spoken, l.Name), "proto")
}

// fenceOption returns the fence as the driver takes it, once the protocol is known.
func (l *Link) fenceOption() (string, error) {
	if l.fence == noFence {
		return linux.NoFence, nil
	}
	request, err := ParsePayload(l.fence, l.Name.HasUnits())
	return string(request), setting.About("fence", err)
}

func (l *Link) setupCommands() (all []core.Command, err error) {
	units := l.Units
	if units == nil {
		units = []uint8{1}
	}
	for _, s := range l.Setup {
		payload, err := ParsePayload(s, l.Name.HasUnits())
		if err != nil {
			return nil, setting.Blame(err, "setup")
		}
		for _, unit := range units {
			all = append(all, l.CommandTo(unit, payload))
		}
	}
	return all, nil
}

// CommandTo addresses a payload to a unit, where the protocol has units.
func (l *Link) CommandTo(unit uint8, payload []byte) core.Command {
	if l.Name.HasUnits() {
		return core.Command{Payload: payload, Unit: unit}
	}
	return core.Command{Payload: payload}
}

// Complete adds to an address what is usual for the protocol: Modbus's port, or the line
// settings of a meter.
func (l *Link) Complete(typed string) string {
	if l.Name == "" || l.Name.IsModbus() {
		return address.WithPort(typed, modbusPort)
	}
	return address.WithLine(typed, usualLines[l.Name])
}

// Check refuses what opening the device or sending the commands would, before anything is
// opened. It follows Options.
func (l *Link) Check(o *linux.Options, commands ...core.Command) error {
	return linux.Check(l.Target, *o, commands...)
}
