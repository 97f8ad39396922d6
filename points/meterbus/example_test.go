//go:build linux

package meterbus_test

import (
	"context"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points/meterbus"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/mbus"
)

func ExampleMeter_NewSource() {
	// A simulated bus stands in for an address such as "/dev/ttyUSB0?baud=2400&parity=even".
	bus, err := loopback.Start(loopback.Options{Protocol: mbus.Protocol{}, Units: []uint8{5}})
	if err != nil {
		panic(err)
	}
	defer bus.Close()
	link, err := linux.Open(context.Background(), bus.Address(), linux.Options{Protocol: mbus.Protocol{}})
	if err != nil {
		panic(err)
	}
	defer link.Close()

	poller := poll.New(poll.Options{Cycles: 1})
	defer poller.Close()
	_, err = poller.Add(link, poll.Config{Source: meterbus.Meter{Unit: 5}.NewSource(link), Every: time.Minute})
	if err != nil {
		panic(err)
	}
	for _, readings := range poller.Updates(context.Background()) {
		for _, r := range readings {
			if r.Point.Counter {
				fmt.Println(r.Point.Name, "in", r.Point.Unit, "is", r.Quality)
			}
		}
	}
	// Output:
	// volume in m³ is good
}
