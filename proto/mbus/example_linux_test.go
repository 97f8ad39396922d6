package mbus_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/mbus"
)

func ExampleReader() {
	bus, err := loopback.Start(loopback.Options{Protocol: mbus.Protocol{}})
	if err != nil {
		log.Fatal(err)
	}
	defer bus.Close()

	// A real address is like /dev/ttyUSB0?baud=2400&parity=even.
	ctx := context.Background()
	dev, err := linux.Open(ctx, bus.Address(), linux.Options{Protocol: mbus.Protocol{}, ReplyTimeout: 10 * time.Second})
	if err != nil {
		panic(err)
	}
	defer dev.Close()

	meter := mbus.Reader{Address: mbus.Address{ID: "12345001"}}
	telegrams, err := meter.Read(ctx, dev)
	if err != nil {
		panic(err)
	}
	for _, t := range telegrams {
		fmt.Println(t.Identity, "sends", len(t.Records), "records")
	}
	// Output:
	// 12345001 (SIM, version 1, heat) sends 6 records
	// 12345001 (SIM, version 1, heat) sends 3 records
	// 12345001 (SIM, version 1, heat) sends 4 records
}
