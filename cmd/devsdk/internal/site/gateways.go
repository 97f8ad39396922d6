//go:build linux

package site

import (
	"context"
	"fmt"
	"sync"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/clientport"
	"github.com/devsdk/devsdk/gateway"
)

type runningGateway struct {
	*Gateway
	cancel  context.CancelFunc
	serving sync.WaitGroup
}

func (s *Site) startGateway(ctx context.Context, c *GatewayConfig, links linksByName) error {
	id := c.identity(links)
	if s.gateways[id] != nil || id.link == nil { // it is running, or its link has failed
		return nil
	}
	link := id.link.Link
	port, err := clientport.Open(ctx, c.Listen)
	if err != nil {
		return fmt.Errorf("the gateway of link %q: %w", link.Name, err)
	}
	log := s.log.With("gateway", port.Name, "link", link.Name)
	o := c.Options
	o.Routes, o.Logger = []gateway.Route{{Device: link.Device, Map: c.Units}}, log
	shared, err := gateway.New(o)
	if err != nil {
		port.Close()
		return fmt.Errorf("the gateway of link %q: %w", link.Name, err)
	}

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	g := &runningGateway{Gateway: &Gateway{Listen: port.Name, Link: link, Gateway: shared}, cancel: cancel}
	s.gateways[id] = g
	g.serving.Go(func() {
		if err := port.Serve(ctx, shared, log); err != nil {
			log.Error("the gateway has stopped", "cause", err)
		}
	})
	log.Info("listening", "read_only", o.ReadOnly)
	if !o.ReadOnly && port.IsPublic() && len(o.Clients.Allow) == 0 {
		log.Warn("any host that reaches this port can command the devices; see allow and read-only")
	}
	return nil
}

// stop returns once the port is free and the clients are gone.
func (g *runningGateway) stop() {
	g.cancel()
	g.serving.Wait()
}
