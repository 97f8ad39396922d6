//go:build linux

package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	httpTimeout    = 10 * time.Second
	httpIdle       = 2 * time.Minute
	maxHeaderBytes = 16 << 10
	// maxScrapers keeps HTTP from using up the descriptors that clients need.
	maxScrapers = 64
)

// serveMetrics serves /metrics and /healthz on l until ctx ends, and closes l.
func (g *Gateway) serveMetrics(ctx context.Context, l net.Listener) error {
	server := &http.Server{
		Handler:        g.handler(),
		ReadTimeout:    httpTimeout,
		WriteTimeout:   httpTimeout,
		IdleTimeout:    httpIdle,
		MaxHeaderBytes: maxHeaderBytes,
		ConnState:      limitConnections(maxScrapers),
		// These messages vary, so they must not become topics of the throttle.
		ErrorLog: slog.NewLogLogger(g.config.Logger.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve metrics: %w", err)
	}
	return nil
}

func (g *Gateway) handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{g}, g.counts.requests, g.counts.exceptions, g.counts.dismissed,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", g.health)
	return mux
}

func (g *Gateway) health(w http.ResponseWriter, _ *http.Request) {
	if g.link.up.Load() {
		fmt.Fprintln(w, "ok")
	} else {
		http.Error(w, "link down", http.StatusServiceUnavailable)
	}
}

func limitConnections(limit int64) func(net.Conn, http.ConnState) {
	var open atomic.Int64
	return func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			open.Add(-1)
		} else if state == http.StateNew && open.Add(1) > limit {
			conn.Close()
		}
	}
}
