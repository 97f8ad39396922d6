//go:build linux

package config

import (
	"context"
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/points/sunspec"
	"github.com/devsdk/devsdk/proto/modbus"
)

// SunSpec asks a device for its map.
type SunSpec struct {
	Layouts *sunspec.Layouts // nil for those that are built in
}

// Discover gives c its Map and its Remap. It calls tell for that map and then for
// each new one, with what the device has that the map lacks.
func (s SunSpec) Discover(ctx context.Context, link *linux.Device, c *poll.Config, tell func(changed bool, notes []error)) error {
	client := modbus.NewClient(retrying{link, c.Retries}, c.Unit)
	latest, models, err := sunspec.Discover(ctx, client, s.Layouts)
	if err != nil {
		return fmt.Errorf("unit %d: %w", c.Unit, err)
	}
	tell(false, mapNotes(latest, models))
	c.Map = latest
	// It goes by the latest map, which the poller may have refused for having no point to poll.
	c.Remap = func(ctx context.Context, _ *points.Map) (*points.Map, error) {
		m, models, err := sunspec.Rediscover(ctx, client, s.Layouts, latest)
		if err == nil && m != latest {
			latest = m
			tell(true, mapNotes(m, models))
		}
		return m, err
	}
	return nil
}

func mapNotes(m *points.Map, models []sunspec.Model) (notes []error) {
	if why := m.Incomplete(); why != "" {
		notes = append(notes, errors.New(why+", so it may have more"))
	}
	for _, model := range models {
		if !model.Known {
			notes = append(notes, setting.Errorf("model %d is skipped; %s can supply its layout", model.ID, setting.Name("models")))
		}
		for _, text := range model.Notes {
			notes = append(notes, fmt.Errorf("model %s: %s", model.Name, text))
		}
	}
	return notes
}

// retrying is a device for requests that change nothing. It repeats those that fail.
type retrying struct {
	*linux.Device
	retries int
}

func (r retrying) Do(ctx context.Context, c core.Command, dst []byte) ([]byte, error) {
	reply, err := r.Device.Do(ctx, c, dst)
	for n := 0; err != nil && n < r.retries; n++ {
		reply, err = r.Device.Do(ctx, c, dst)
	}
	return reply, err
}
