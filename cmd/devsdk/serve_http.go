//go:build linux

package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/logqueue"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/monitor"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/netaddr"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/site"
)

// webServer is a site's HTTP listener. The zero value is stopped.
type webServer struct {
	address string // empty while it is stopped
	cancel  context.CancelFunc
	serving sync.WaitGroup
}

// start does nothing if the address is empty, or is being served.
func (w *webServer) start(address string, current func() *site.State, log *logqueue.Log) error {
	if address == w.address {
		return nil
	}
	l, err := netaddr.Listen(address)
	if err != nil {
		return fmt.Errorf("http: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	w.address, w.cancel = address, cancel
	w.serving.Go(func() {
		if err := monitor.Serve(ctx, l, monitor.SiteHandler(current, log), log.Logger); err != nil {
			log.Error("the web server has stopped", "cause", err)
		}
	})
	log.Info("listening", "http", "http://"+l.Addr().String())
	return nil
}

// stop returns once the port is free.
func (w *webServer) stop() {
	if w.address != "" {
		w.cancel()
		w.serving.Wait()
		w.address = ""
	}
}
