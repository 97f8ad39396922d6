//go:build linux

package site

import (
	"context"
	"log/slog"

	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points/poll"
)

// Config is what a site should consist of. Each part has a Key, which stands for all its
// settings: a part that is running is kept as long as its key and its link stay the same.
type Config struct {
	Links    []LinkConfig
	Devices  []DeviceConfig
	Gateways []GatewayConfig
}

// LinkConfig describes a link. The site sets the Name, the Logger and the Owed of its options.
type LinkConfig struct {
	Name, Key string
	Address   string
	Options   linux.Options
}

// DeviceConfig describes a device.
type DeviceConfig struct {
	Name, Key string
	Link      string // its name
	Unit      uint8
	Writable  []string

	// Poll says what to poll, unless there is a Discover.
	Poll poll.Config

	// Discover, unless nil, asks the device what there is to poll. It is called in the
	// background until it succeeds.
	Discover func(context.Context, *linux.Device, *slog.Logger) (poll.Config, error)
}

// GatewayConfig describes a gateway. The site sets the Routes and the Logger of its options.
type GatewayConfig struct {
	Key     string
	Link    string // its name
	Listen  address.Address
	Units   map[uint8]uint8 // as [gateway.Route.Map]
	Options gateway.Options
}
