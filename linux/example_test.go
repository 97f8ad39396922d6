//go:build linux

package linux_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return v
}

func ExampleOpen() {
	ctx := context.Background()
	peer := must(loopback.Start(loopback.Options{}))
	defer peer.Close()

	dev := must(linux.Open(ctx, peer.Address(), linux.Options{}))
	defer dev.Close()
	reply, err := dev.Do(ctx, core.Command{Payload: []byte("ping")}, nil)
	fmt.Printf("%s %v\n", reply, err)
	// Output: ping <nil>
}

func ExampleDevice_Do() {
	ctx := context.Background()
	peer := must(loopback.Start(loopback.Options{Faults: loopback.Faults{Drop: 1}}))
	defer peer.Close()
	dev := must(linux.Open(ctx, peer.Address(), linux.Options{}))
	defer dev.Close()

	_, err := dev.Do(ctx, core.Command{Payload: []byte("open valve"), ReplyTimeout: 10 * time.Millisecond}, nil)
	if e, ok := errors.AsType[*core.Error](err); ok && e.MaybeSent {
		fmt.Println(e.Ending, "- ask for the valve's state before trying again")
	}
	// Output: timed_out - ask for the valve's state before trying again
}

func ExampleDevice_Submit() {
	peer := must(loopback.Start(loopback.Options{}))
	defer peer.Close()
	loop := must(linux.NewLoop(linux.LoopOptions{}))
	defer loop.Close()

	dev := must(loop.Open(peer.Address(), linux.Options{}))
	if err := dev.WaitReady(context.Background()); err != nil {
		log.Panic(err)
	}
	done := make(chan struct{})
	must(dev.Submit(core.Command{Payload: []byte("ping"), Tag: 7, Receiver: core.ReceiverFunc(func(e core.Event) {
		fmt.Printf("%d %v %q\n", e.Tag, e.Kind, e.Payload)
		if e.Last() {
			close(done)
		}
	})}))
	<-done
	fmt.Println("books:", dev.Snapshot().Check())
	// Output:
	// 7 accepted ""
	// 7 completed "ping"
	// books: <nil>
}
