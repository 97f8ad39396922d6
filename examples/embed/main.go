//go:build linux

// Command embed runs a site file, together with a device and an output of its own.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site"
	"github.com/devsdk/devsdk/site/sitefile"
)

// host is a source, whose one point is how long this machine has been up.
type host struct{}

func (host) Points() []points.Point { return []points.Point{{Name: "uptime", Unit: "s"}} }

func (host) Read(_ context.Context, _ []int, to *poll.Sink) error {
	var system syscall.Sysinfo_t
	if err := syscall.Sysinfo(&system); err != nil {
		return err
	}
	to.Put(0, points.FloatValue(float64(system.Uptime)))
	return nil
}

// printer is an output, which prints the readings of each device that has news.
type printer struct{}

func (printer) Run(ctx context.Context, s *site.View) error {
	for devices := range s.Changes(ctx) {
		for _, d := range devices {
			check(json.NewEncoder(os.Stdout).Encode(d.Readings(nil)))
		}
	}
	return nil
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	file, err := sitefile.Load("site.yaml")
	check(err)
	c := file.Config
	c.Devices = append(c.Devices, site.DeviceConfig{Name: "host", Poll: poll.Config{Source: host{}}})
	c.Outputs = append(c.Outputs, printer{})
	s, err := site.Start(ctx, c, linux.LoopOptions{})
	check(err)
	<-ctx.Done()
	check(s.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
