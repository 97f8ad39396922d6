//go:build linux

// Package tuning suits the driver's defaults to what a daemon does with a link.
package tuning

import (
	"cmp"
	"time"

	"github.com/devsdk/devsdk/linux"
)

const (
	// GatewayBackoff is the MaxBackoff of a link that has clients. It is short because a
	// request may have to wait it out, when the device keeps closing idle connections.
	GatewayBackoff = 500 * time.Millisecond

	// The driver's limits on timeouts in a row.
	usualDeadAfter, usualReopenAfter = 3, 5
)

// AllowForRetries raises the default limits on timeouts in a row, which retries would reach sooner.
func AllowForRetries(o *linux.Options, retries int) {
	o.DeadAfter = cmp.Or(o.DeadAfter, (1+retries)*usualDeadAfter)
	o.ReopenAfter = cmp.Or(o.ReopenAfter, (1+retries)*usualReopenAfter)
}
