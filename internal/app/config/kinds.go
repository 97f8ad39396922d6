//go:build linux

package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbuswire"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/dsmr"
	"github.com/devsdk/devsdk/points/meterbus"
	"github.com/devsdk/devsdk/points/query"
	"github.com/devsdk/devsdk/proto/mbus"
)

// kind is a sort of device that can be polled. The protocol of its link says which it is.
type kind struct {
	protocols Protocols
	list      ListKind      // that it needs, if it is among MappedProtocols
	every     time.Duration // unless the user gives a period

	checkPlace func(link *Link, o *linux.Options, at Place) error
	describe   func(d *Device, p *Polling, at Place, m *points.Map)
}

// MappedProtocols are those whose devices need a map. The others name their own points.
var MappedProtocols = slices.Concat(ModbusProtocols, TextProtocols)

var kinds = []kind{
	{protocols: ModbusProtocols, list: RegisterList, every: time.Second, checkPlace: checkModbusUnit, describe: describeModbusUnit},
	{protocols: TextProtocols, list: QueryList, every: time.Second, checkPlace: anyPlace, describe: describeInstrument},
	// A readout takes the bus for a second or more, and many meters run on a battery.
	{protocols: Protocols{MBus}, every: time.Minute, checkPlace: checkMBusAddress, describe: describeMBusMeter},
	// The period of a meter that talks by itself is never shorter than its own interval.
	{protocols: Protocols{P1}, every: time.Millisecond, checkPlace: anyPlace, describe: describeP1Meter},
}

func anyPlace(*Link, *linux.Options, Place) error { return nil }

func checkModbusUnit(link *Link, o *linux.Options, at Place) error {
	if err := link.Check(o, core.Command{Payload: AnyRead, Unit: at.Unit}); err != nil {
		return fmt.Errorf("unit %d: %w", at.Unit, err)
	}
	return nil
}

func describeModbusUnit(d *Device, p *Polling, at Place, m *points.Map) {
	d.Poll.Unit = at.Unit
	d.Poll.Map = m
	d.Poll.Limits = new(p.limits)
}

func describeInstrument(d *Device, _ *Polling, _ Place, m *points.Map) {
	d.Source = query.Instrument{Map: m}
}

func describeP1Meter(d *Device, _ *Polling, _ Place, _ *points.Map) { d.Source = dsmr.Meter{} }

// ParseID reads the secondary address of an M-Bus meter.
func ParseID(s string) (string, error) {
	id := strings.TrimSpace(s)
	if id == "" {
		return "", errors.New("want the 8 digits on the meter's label")
	}
	return id, mbus.Address{ID: id}.Check()
}

func checkMBusAddress(_ *Link, _ *linux.Options, at Place) error {
	return mbus.Address(at).Check()
}

func describeMBusMeter(d *Device, _ *Polling, at Place, _ *points.Map) {
	d.Source = meterbus.Meter(at)
	d.Poll.Unit = at.Unit
	if at.ID != "" {
		d.Poll.Unit = mbuswire.Selected
	}
}
