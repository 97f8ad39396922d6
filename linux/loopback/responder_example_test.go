//go:build linux

package loopback_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/line"
)

// scale answers each request, which ends in a semicolon, with its weight.
type scale struct{}

func (scale) Next(in []byte, r *loopback.Request) (n int, found bool) {
	if r.Payload, _, found = bytes.Cut(in, []byte(";")); !found {
		return 0, false
	}
	return len(r.Payload) + 1, true
}

func (scale) Answer(dst []byte, _ loopback.Request, payload []byte) []byte {
	if payload == nil {
		payload = []byte("12.5 kg")
	}
	return append(append(dst, payload...), ';')
}

func ExampleResponder() {
	protocol := line.Plain{Terminator: ";"} // or one of your own
	sim, err := loopback.Start(loopback.Options{
		Protocol:     protocol,
		NewResponder: func() loopback.Responder { return scale{} },
		Link:         loopback.PTY,
		Faults:       loopback.Faults{Split: 1},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer sim.Close()

	dev, err := linux.Open(context.Background(), sim.Address(), linux.Options{Protocol: protocol, ReplyTimeout: 10 * time.Second})
	if err != nil {
		panic(err)
	}
	defer dev.Close()
	weight, err := dev.Do(context.Background(), core.Command{Payload: []byte("W")}, nil)
	fmt.Printf("%s %v\n", weight, err)
	// Output: 12.5 kg <nil>
}
