//go:build linux

package site

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/devsdk/devsdk/internal/logthrottle"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points/poll"
)

// unitSetups has the link's own setup for each unit that has a device. They outlast the
// devices, so a reload that changes a device does not send the link's commands again.
type unitSetups struct {
	mu     sync.Mutex
	byUnit map[uint8]*poll.Setup
}

// keepSetups gives a link, unless it is nil, the setups of these units and no others. It comes
// before the link's gateways start, so that no client gets ahead of one.
func (s *Site) keepSetups(l *Link, units []uint8) {
	if l == nil {
		return
	}
	l.setups.mu.Lock()
	defer l.setups.mu.Unlock()
	kept := map[uint8]*poll.Setup{}
	for _, unit := range units {
		kept[unit] = l.setups.byUnit[unit]
		if kept[unit] == nil {
			o := setupOptions(l.config.UnitSetup, l.config.StrictSetup, s.log.With("link", l.Name, "unit", unit))
			o.Name = "the link's setup"
			kept[unit] = poll.NewSetup(l.Device, unit, o)
		}
	}
	l.setups.byUnit = kept
}

func setupOptions(commands [][]byte, strict bool, log *slog.Logger) poll.SetupOptions {
	if len(commands) == 0 {
		return poll.SetupOptions{}
	}
	log = logthrottle.New(log)
	return poll.SetupOptions{Commands: commands, Strict: strict, Refused: func(index int, refusal error) {
		log.Warn("the device refused a setup command", "cause", fmt.Errorf("setup command %d: %w", index+1, refusal))
	}}
}

// setupOf returns nil for a unit that has no device.
func (l *Link) setupOf(unit uint8) *poll.Setup {
	l.setups.mu.Lock()
	defer l.setups.mu.Unlock()
	return l.setups.byUnit[unit]
}

// deviceSetup returns the link's setup followed by the device's own, or nil if neither has one.
func (s *Site) deviceSetup(c *DeviceConfig, l *Link) *poll.Setup {
	if !c.isUnit() || len(c.Setup) == 0 && len(l.config.UnitSetup) == 0 {
		return nil
	}
	shared := l.setupOf(c.Poll.Unit)
	if len(c.Setup) == 0 {
		return shared
	}
	return shared.Then(setupOptions(c.Setup, c.StrictSetup, s.log.With("device", c.Name)))
}

func (c *DeviceConfig) isUnit() bool { return c.Link != "" && c.Poll.Source == nil && c.Source == nil }

// beforeClients returns the Prepare of the link's gateways, or nil if they need none.
func (l *Link) beforeClients() func(context.Context, *linux.Device, uint8) error {
	if len(l.config.UnitSetup) == 0 {
		return nil
	}
	return func(ctx context.Context, _ *linux.Device, unit uint8) error { return l.setupOf(unit).Run(ctx) }
}
