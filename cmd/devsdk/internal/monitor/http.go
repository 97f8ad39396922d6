//go:build linux

// Package monitor serves a gateway's /metrics and /healthz.
package monitor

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

	"github.com/devsdk/devsdk/cmd/devsdk/internal/logqueue"
	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/linux"
)

const (
	httpTimeout    = 10 * time.Second
	httpIdle       = 2 * time.Minute
	maxHeaderBytes = 16 << 10
	// maxScrapers keeps HTTP from using up the descriptors that clients need.
	maxScrapers = 64
)

// Serve serves h on l until ctx ends, and closes l.
func Serve(ctx context.Context, l net.Listener, h http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:        h,
		ReadTimeout:    httpTimeout,
		WriteTimeout:   httpTimeout,
		IdleTimeout:    httpIdle,
		MaxHeaderBytes: maxHeaderBytes,
		ConnState:      limitConnections(maxScrapers),
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve metrics: %w", err)
	}
	return nil
}

// Subject is a gateway with one link.
type Subject struct {
	Gateway *gateway.Gateway
	Loop    *linux.Loop
	Device  *linux.Device
	Log     *logqueue.Log
}

// Handler answers /metrics and /healthz.
func Handler(s Subject) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", health{s})
	return mux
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
