//go:build linux

package dsmr_test

import (
	"context"
	"fmt"
	"log"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points/dsmr"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/p1"
)

func ExampleMeter() {
	address, stop := dsmr.StartMeter() // a real one is at "serial:///dev/ttyUSB0?baud=115200"
	defer stop()
	link, err := linux.Open(context.Background(), address, linux.Options{Protocol: p1.Protocol{}})
	if err != nil {
		log.Panic(err)
	}
	defer link.Close()
	poller := poll.New(poll.Options{Cycles: 1})
	defer poller.Close()
	if _, err := poller.Add(link, poll.Config{Source: dsmr.Meter{}.NewSource(link)}); err != nil {
		log.Panic(err)
	}
	for _, readings := range poller.Updates(context.Background()) {
		for _, r := range readings {
			fmt.Println(r.Point.Name, r.Value, r.Point.Unit)
		}
	}
	// Output:
	// energy_import_t1 4711.25 kWh
	// power_import 0.815 kW
}
