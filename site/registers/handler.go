//go:build linux

package registers

import (
	"context"
	"log/slog"
	"sync"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/modbus/server"
)

// handler answers the clients of a table.
type handler struct {
	readers sync.Pool // of *reader
}

func newHandler(t *table, results *poll.Device, log *slog.Logger) *handler {
	h := &handler{}
	h.readers.New = func() any { return &reader{table: t, results: results, log: log} }
	return h
}

// ServeModbus refuses all but reads, whatever their addresses.
func (h *handler) ServeModbus(_ context.Context, dst []byte, request *server.Request) ([]byte, error) {
	switch request.PDU[0] {
	case mbwire.ReadCoils, mbwire.ReadDiscrete, mbwire.ReadHolding, mbwire.ReadInput:
	default:
		return nil, modbus.IllegalFunction
	}
	r := h.readers.Get().(*reader)
	defer h.readers.Put(r)
	return server.Answer(dst, request, r)
}

// reader is the [server.Tables] for one request at a time. It keeps its memory for the next.
type reader struct {
	table   *table
	results *poll.Device
	log     *slog.Logger

	rows      []*row // that the request touches
	indexes   []int  // of their results
	readings  []poll.Reading
	packer    points.Packer
	registers []uint16 // of one row
}

func (*reader) Write(modbus.Address, []uint16) error { return modbus.IllegalFunction }

func (r *reader) Read(from modbus.Address, dst []uint16) error {
	asked := points.Range{Start: from, Count: len(dst)}
	if !r.table.lists(asked) {
		return modbus.IllegalDataAddress
	}
	r.rows, r.indexes = r.rows[:0], r.indexes[:0]
	for n, a := range addresses(asked) {
		c := r.table.cells[a]
		if c.refused {
			return modbus.ServerDeviceFailure
		}
		dst[n] = c.fixed
		for _, row := range c.rows {
			if n == 0 || row.Address == a { // so a row of several registers is taken once
				r.rows = append(r.rows, row)
				r.indexes = append(r.indexes, row.result)
			}
		}
	}
	r.readings = r.results.ReadingsOf(r.readings[:0], r.indexes)
	for k, row := range r.rows {
		registers, err := r.registersOf(row, &r.readings[k])
		if err != nil {
			return err
		}
		for n, register := range registers {
			if at := int(row.Address.Offset) + n - int(from.Offset); 0 <= at && at < len(dst) {
				dst[at] |= register
			}
		}
	}
	return nil
}

// registersOf returns a row's value, or its invalid pattern, or else the exception for it.
func (r *reader) registersOf(row *row, reading *poll.Reading) ([]uint16, error) {
	if reading.Quality == poll.Good {
		var err error
		r.registers, err = r.packer.Append(r.registers[:0], row.Point, reading.Value, row.power)
		if err == nil {
			return r.registers, nil
		}
		// Nothing else shows this, since the devices' own readings are good.
		r.log.Warn("a row cannot hold its value", "row", row.Name, "value", reading.Value.String(), "cause", err)
	}
	switch {
	case row.invalid != nil:
		return row.invalid, nil
	case reading.Quality == poll.Unreachable:
		return nil, modbus.GatewayTargetFailed
	}
	return nil, modbus.ServerDeviceFailure
}
