//go:build linux

// Package mapsim makes a loopback device that has just the registers of a map.
package mapsim

import (
	"fmt"
	"slices"
	"sync"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

const (
	tableCount = modbus.Discrete + 1
	tableSize  = mbwire.MaxAddress + 1
)

// rights are what a client may do with an address.
type rights struct {
	read, write bool
	fixed       uint16 // the bits of a writable register that belong to read-only points
}

type device struct {
	m      *points.Map
	rights [tableCount][tableSize]rights
	values contents

	redirected []*points.Point // those that have a write address

	started chan struct{} // closed once loopback is set
	*loopback.Device
	filled [256]sync.Once // a unit gets its values when it is first asked
}

// Start starts a Modbus device on which each point holds a plausible value. It answers
// exception 2 to a read or a write of an address that the map does not allow it for.
func Start(m *points.Map, o loopback.Options) (_ *loopback.Device, err error) {
	if m.HasQueries() {
		return nil, fmt.Errorf("%w: the map has queries, and no registers to serve", core.ErrInvalid)
	}
	d := &device{m: m, values: plausibleContents(m), started: make(chan struct{})}
	defer close(d.started)
	d.grant()
	o.Handler = d.handle
	d.Device, err = loopback.Start(o)
	return d.Device, err
}

func (d *device) grant() {
	for _, p := range d.m.All() {
		for at := int(p.Address.Offset); p.Access != points.Reserved && at < p.Range().End(); at++ {
			r := &d.rights[p.Address.Table][at]
			r.read = r.read || p.Access.Readable()
			if p.Access == points.ReadOnly && p.Partial() {
				r.fixed |= p.Mask()[at-int(p.Address.Offset)]
			}
		}
	}
	for _, p := range d.m.All() {
		if !p.Access.Writable() {
			continue
		}
		to := p.WriteRange()
		for i := range to.Count {
			r := &d.rights[to.Start.Table][int(to.Start.Offset)+i]
			r.write = true
			if p.Partial() {
				r.fixed &^= p.Mask()[i]
			}
		}
		if p.WriteAddress != nil {
			d.redirected = append(d.redirected, p)
		}
	}
}

func (d *device) handle(r loopback.Request) loopback.Response {
	<-d.started
	d.filled[r.Unit].Do(func() { d.fill(r.Unit) })
	// A malformed request is left to the device, which has the right exception for it.
	if (mbwire.Widths{}).CheckRequest(r.Payload) != nil {
		return loopback.Response{}
	}
	written := d.written(r.Unit, r.Payload)
	if !d.allowsRead(r.Payload) || !d.allowsWrite(r.Unit, written) {
		return loopback.Response{Payload: []byte{r.Payload[0] | mbwire.ExceptionBit, mbwire.IllegalAddress}}
	}
	for _, p := range d.redirected {
		d.show(r.Unit, p, written)
	}
	return loopback.Response{}
}

func (d *device) fill(unit uint8) {
	for _, p := range d.m.All() {
		if p.Access == points.Reserved {
			continue
		}
		from, to := p.Address.Offset, p.Range().End()
		// A point is within its table, so Set cannot fail.
		switch b := d.values[p.Address.Table]; p.Address.Table {
		case modbus.Holding:
			_ = d.Holding(unit).Set(from, b.Registers[from:to]...)
		case modbus.Input:
			_ = d.Input(unit).Set(from, b.Registers[from:to]...)
		case modbus.Coil:
			_ = d.Coils(unit).Set(from, b.Bits[from:to]...)
		case modbus.Discrete:
			_ = d.Discrete(unit).Set(from, b.Bits[from:to]...)
		}
	}
}

var readTables = map[byte]modbus.Table{
	mbwire.ReadHolding: modbus.Holding, mbwire.ReadWrite: modbus.Holding,
	mbwire.ReadInput: modbus.Input, mbwire.ReadCoils: modbus.Coil, mbwire.ReadDiscrete: modbus.Discrete,
}

func (d *device) allowsRead(pdu []byte) bool {
	t, reads := readTables[pdu[0]]
	return !reads || !slices.ContainsFunc(d.rights[t][mbwire.Word(pdu, 1):][:mbwire.Word(pdu, 3)], func(r rights) bool { return !r.read })
}
