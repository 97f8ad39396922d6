//go:build linux

package site

import (
	"context"
	"fmt"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

// Compute works out a map of formulas, with no addresses, until ctx ends. They may name any
// device of the site, also across a reload, and only the caller sees their readings.
//
// An output that calls it should also have the method Formulas() *points.Map, so that a
// configuration which lacks one of their inputs is not applied.
func (v *View) Compute(ctx context.Context, m *points.Map) (*poll.Device, error) {
	d, err := v.site.poller.Add(nil, poll.Config{Map: m})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { v.site.poller.Remove(d) })
	return d, nil
}

// FormulaError is a formula that names a point which the site lacks, or that depends on itself.
type FormulaError struct {
	Device string // whose map has it, unless it is an output's
	Output Output
	Err    error
}

func (e *FormulaError) Error() string {
	if e.Output != nil {
		return e.Err.Error()
	}
	return fmt.Sprintf("device %q: %v", e.Device, e.Err)
}

// Unwrap returns Err.
func (e *FormulaError) Unwrap() error { return e.Err }

// CheckFormulas returns the faults that [Site.Apply] would find in how formulas name other
// devices. A device that has no Map yet may have any points.
func (c *Config) CheckFormulas() (faults []*FormulaError) {
	var all []poll.Config
	var owners []FormulaError
	for _, d := range c.Devices {
		p := d.Poll
		p.Name = d.Name
		p.Map = d.knownMap()
		if p.Map != nil {
			p.Only, _ = d.choose(p) // whose error is the device's own
		}
		all, owners = append(all, p), append(owners, FormulaError{Device: d.Name})
	}
	for _, o := range c.Outputs {
		if computes, ok := o.(interface{ Formulas() *points.Map }); ok {
			all, owners = append(all, poll.Config{Map: computes.Formulas()}), append(owners, FormulaError{Output: o})
		}
	}
	for _, fault := range poll.CheckFormulas(all) {
		owned := owners[fault.Device]
		owned.Err = fault
		faults = append(faults, &owned)
	}
	return faults
}
