//go:build linux

// Package site runs the links, devices and gateways of devsdk serve, and changes them at
// a reload. It knows nothing of the site file's format, nor of those who show its readings.
package site

import (
	"time"

	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/linux"
)

// State is what a site consists of at one moment, in the order of its file. It never
// changes: a reload makes another, which has the same pointers for all that was kept.
type State struct {
	Loop     *linux.Loop // which all links share
	Links    []*Link
	Devices  []*Device
	Gateways []*Gateway

	// Loaded is when the running configuration was applied.
	Loaded time.Time

	// ReloadErr is why the latest reload failed, or nil. It may have several lines.
	ReloadErr error

	// BrokerErr returns why the MQTT broker is not connected, or nil if it is. Whoever
	// has the client sets it, in a copy. It is itself nil for a site without MQTT.
	BrokerErr func() error
}

// Link is a connection or a serial port.
type Link struct {
	Name    string
	Address string // in full, as the driver gives it
	Device  *linux.Device
}

// Gateway shares a link among the Modbus clients of one address.
type Gateway struct {
	Listen  string // with the port that it really has
	Link    *Link
	Gateway *gateway.Gateway
}
