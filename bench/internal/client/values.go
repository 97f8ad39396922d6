//go:build linux

package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/bench/internal/work"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
)

// scatteredMap has thirty 32-bit values in four groups, as a three-phase meter might.
func scatteredMap() (*points.Map, error) {
	var list []points.Point
	for _, group := range []struct{ first, values uint16 }{{0, 12}, {30, 8}, {70, 6}, {340, 4}} {
		for i := range group.values {
			at := modbus.Address{Table: modbus.Holding, Offset: group.first + 2*i}
			list = append(list, points.Point{Name: at.String(), Address: at, Type: points.Uint32})
		}
	}
	return points.NewMap(list)
}

// checkValue checks a value from a device whose registers hold their own addresses.
func checkValue(p *points.Point, value uint64) error {
	if at := uint64(p.Address.Offset); value != at<<16|(at+1) {
		return work.ErrWrongReply
	}
	return nil
}

// wholeMap returns a function that reads every value of the map n times.
func (j Job) wholeMap() (func(n int) error, error) {
	devices, err := j.open()
	m, mapErr := scatteredMap()
	if err = errors.Join(err, mapErr); err != nil {
		return nil, err
	}
	if j.Kind == Poller {
		return func(n int) error { return readPlanned(devices[0], m, n) }, nil
	}
	return func(n int) error { return readOneByOne(devices[0], m, n) }, nil
}

func readPlanned(link *linux.Device, m *points.Map, n int) error {
	p := poll.New(poll.Options{EveryReading: true, Cycles: n})
	defer p.Close()
	if _, err := p.Add(link, poll.Config{Unit: work.Unit, Map: m, Every: poll.BackToBack}); err != nil {
		return err
	}
	var got int
	for _, readings := range p.Updates(context.Background()) {
		for _, r := range readings {
			value, _ := r.Value.Uint64() // or else 0, which is wrong
			if err := cmp.Or(r.Err, checkValue(r.Point, value)); err != nil {
				return err
			}
			got++
		}
	}
	if got != n*m.Len() {
		return fmt.Errorf("the poller gave %d readings, and not %d", got, n*m.Len())
	}
	return nil
}

func readOneByOne(link *linux.Device, m *points.Map, n int) error {
	c, registers := modbus.NewClient(link, work.Unit), make([]uint16, 2)
	for range n {
		for _, p := range m.All() {
			if err := c.ReadHolding(context.Background(), p.Address.Offset, registers); err != nil {
				return err
			}
			if err := checkValue(p, uint64(modbus.Value[uint32](registers, modbus.ABCD))); err != nil {
				return err
			}
		}
	}
	return nil
}
