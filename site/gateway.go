//go:build linux

package site

import (
	"context"
	"fmt"
	"sync"

	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/internal/app/listen"
)

// Gateway shares a link among the Modbus clients of one address.
type Gateway struct {
	Listen  string // with the port that it really has
	Link    *Link
	Gateway *gateway.Gateway

	config  GatewayConfig
	cancel  context.CancelFunc
	serving sync.WaitGroup
}

func (s *Site) startGateway(ctx context.Context, c GatewayConfig, link *Link) (*Gateway, error) {
	a, _ := listen.Parse(c.Listen) // which has been tried
	port, err := listen.Open(ctx, a)
	if err != nil {
		return nil, &PortError{c.Listen, err}
	}
	log := s.log.With("gateway", port.Name, "link", link.Name)
	o := c.Options
	o.Routes, o.Logger = []gateway.Route{{Device: link.Device, Map: c.Units}}, log
	o.Prepare = link.beforeClients()
	shared, err := gateway.New(o)
	if err != nil {
		port.Close()
		return nil, fmt.Errorf("the gateway of link %q: %w", link.Name, err)
	}

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	g := &Gateway{Listen: port.Name, Link: link, Gateway: shared, config: c, cancel: cancel}
	g.serving.Go(func() {
		if err := port.Serve(ctx, shared, log); err != nil {
			log.Error("the gateway has stopped", "cause", err)
		}
	})
	log.Info("listening", "read_only", o.ReadOnly)
	if !o.ReadOnly && port.IsPublic() && len(o.Clients.Allow) == 0 {
		log.Warn("any host that reaches this port can command the devices; see allow and read-only")
	}
	return g, nil
}

// stop returns once the port is free and the clients are gone.
func (g *Gateway) stop() {
	g.cancel()
	g.serving.Wait()
}
