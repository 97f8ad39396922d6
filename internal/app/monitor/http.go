//go:build linux

// Package monitor is what the HTTP sides of the gateway and of a site share: the server and
// its limits, metrics, and the health check.
package monitor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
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
		ConnState:      (&connections{limit: maxScrapers}).track,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve HTTP: %w", err)
	}
	return nil
}
