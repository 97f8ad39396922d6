//go:build linux

// Package dsmr gives the values of a smart meter's P1 port as points, for DSMR 2.2 to 5 and
// Belgium's e-MUCS. It needs no map: the points are named from the OBIS codes of the telegrams,
// and those of a code that it does not know are named after the code itself.
//
// The values of a telegram reach the poller together, as one cycle. A [poll.Config.Every] that
// is longer than the meter's own interval takes one telegram in each period.
package dsmr

import (
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points/poll"
)

// Meter is the meter at a P1 port. It has no settings.
type Meter struct{}

// NewSource returns the source of one device, on a link that speaks [p1.Protocol]. Several
// may share the link. It has no points until the first telegram.
func (Meter) NewSource(link *linux.Device) poll.Source { return &source{link: link} }
