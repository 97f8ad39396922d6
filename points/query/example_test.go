//go:build linux

package query_test

import (
	"context"
	"fmt"
	"log"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/points/query"
	"github.com/devsdk/devsdk/proto/line"
)

func ExampleInstrument() {
	ctx := context.Background()
	meter, err := loopback.Start(loopback.Options{Protocol: line.SCPI{}, Handler: func(r loopback.Request) loopback.Response {
		if string(r.Payload) == "FETCH?" {
			return loopback.Response{Payload: []byte("+1.2345E+03,+9.91E+37")}
		}
		return loopback.Response{}
	}})
	if err != nil {
		log.Panic(err)
	}
	defer meter.Close()
	link, err := linux.Open(ctx, meter.Address(), linux.Options{Protocol: line.SCPI{}})
	if err != nil {
		log.Panic(err)
	}
	defer link.Close()

	m, err := points.NewMap([]points.Point{
		{Name: "voltage", Query: "FETCH?", Field: 1, Multiplier: points.FloatValue(0.001), Unit: "V"},
		{Name: "current", Query: "FETCH?", Field: 2, Unit: "A"},
	})
	if err != nil {
		log.Panic(err)
	}
	poller := poll.New(poll.Options{Cycles: 1})
	defer poller.Close()
	if _, err := poller.Add(link, poll.Config{Source: query.Instrument{Map: m}.NewSource(link)}); err != nil {
		log.Panic(err)
	}
	for _, readings := range poller.Updates(ctx) {
		for _, r := range readings {
			fmt.Printf("%s %v %q\n", r.Point.Name, r.Quality, r.Value)
		}
	}
	// Output:
	// voltage good "1.2345"
	// current invalid ""
}
