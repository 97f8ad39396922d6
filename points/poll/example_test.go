//go:build linux

package poll_test

import (
	"context"
	"fmt"
	"log"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

// boiler is a source. A real one would ask its device in Read.
type boiler struct{}

func (boiler) Points() []points.Point {
	return []points.Point{{Name: "temperature", Unit: "°C"}, {Name: "burning", Type: points.Bool}}
}

func (boiler) Read(_ context.Context, _ []int, to *poll.Sink) error {
	to.Put(0, points.FloatValue(61.5))
	to.Put(1, points.BoolValue(true))
	return nil
}

func ExampleSource() {
	poller := poll.New(poll.Options{Cycles: 1})
	if _, err := poller.Add(nil, poll.Config{Name: "boiler", Source: boiler{}}); err != nil {
		log.Fatal(err)
	}
	defer poller.Close()
	for _, readings := range poller.Updates(context.Background()) {
		for _, r := range readings {
			fmt.Println(r.Device, r.Point.Name, r.Value, r.Quality)
		}
	}
	// Output:
	// boiler temperature 61.5 good
	// boiler burning true good
}
