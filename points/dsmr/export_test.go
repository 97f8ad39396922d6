//go:build linux

package dsmr

import (
	"context"
	"log"
	"time"

	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/p1"
)

// StartMeter starts the example's meter.
func StartMeter() (address string, stop func()) {
	meter, err := loopback.Start(loopback.Options{Protocol: p1.Protocol{}, NewResponder: func() loopback.Responder { return deaf{} }})
	if err != nil {
		log.Panic(err)
	}
	go func() {
		for meter.Push(context.Background(), telegram("1-0:1.8.1(004711.250*kWh) 1-0:1.7.0(00.815*kW)")) == nil {
			time.Sleep(time.Second)
		}
	}()
	return meter.Address(), func() { meter.Close() }
}
