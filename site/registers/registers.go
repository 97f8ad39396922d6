//go:build linux

// Package registers is the output that serves a site's values to Modbus TCP clients, such as
// a SCADA, as one read-only table.
//
// Each row of its map has an address, where it is served, and a formula over the points of the
// site's devices. A row that has no good value gives its invalid pattern, or else an exception.
package registers

import (
	"context"

	"github.com/devsdk/devsdk/internal/logthrottle"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus/server"
	"github.com/devsdk/devsdk/site"
)

// Config is a [site.Server].
type Config struct {
	Address string // HOST:PORT, a PORT on loopback, or :PORT for every interface

	// Map has the rows. One that is hidden or has no address is only for the formulas of others.
	Map *points.Map

	// Clients says who is answered, and for which units. Its Logger is the site's.
	Clients server.Options
}

// Listen returns modbus and the Address.
func (c Config) Listen() (scheme, address string) { return "modbus", c.Address }

// Check returns why the configuration cannot be served, or nil. For faults in rows, the error
// joins a [*points.PointError] for each.
func (c Config) Check() error {
	if _, err := server.New(&handler{}, c.Clients); err != nil {
		return err
	}
	_, err := newTable(c.Map)
	return err
}

// Formulas returns the map's formulas without their addresses, for [site.Config.CheckFormulas].
// It is nil if they have a fault that Check would find.
func (c Config) Formulas() *points.Map {
	m, _ := formulasOf(c.Map)
	return m
}

// Unfilled returns the names of the rows that are served and never have a value, since no
// formula gives them one. It is empty unless the configuration passes Check.
func (c Config) Unfilled() []string {
	t, err := newTable(c.Map)
	if err != nil {
		return nil
	}
	return t.unfilled
}

// Run serves the table until ctx ends.
func (c Config) Run(ctx context.Context, view *site.View) error {
	t, err := newTable(c.Map)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results, err := view.Compute(ctx, t.formulas)
	if err != nil {
		return err
	}
	log := view.Log().With("server", view.Listener().Addr().String())
	c.Clients.Logger = log
	s, err := server.New(newHandler(t, results, logthrottle.New(log)), c.Clients)
	if err != nil {
		return err
	}
	return s.Serve(ctx, view.Listener())
}
