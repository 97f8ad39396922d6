//go:build linux

// Package monitor is the HTTP side of the daemons: /metrics and /healthz, and for a site
// its readings and its status page too. No request changes anything.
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
)

const (
	httpTimeout    = 10 * time.Second
	httpIdle       = 2 * time.Minute
	maxHeaderBytes = 16 << 10
	// maxScrapers keeps HTTP from using up the descriptors that clients need.
	maxScrapers = 64

	// turnWait is how long a request waits for its turn, and answerTimeout how long it may
	// then take: a large site's scrape on a small machine needs more than httpTimeout.
	turnWait      = 5 * time.Second
	answerTimeout = 30 * time.Second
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
		return fmt.Errorf("serve HTTP: %w", err)
	}
	return nil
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

// limitRequests lets h answer only so many requests at once. The others wait for their
// turn, and are refused if it does not come in time.
func limitRequests(h http.Handler, limit int) http.Handler {
	running := make(chan struct{}, limit)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case running <- struct{}{}:
			defer func() { <-running }()
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(answerTimeout)) // or else the server's stands
			h.ServeHTTP(w, r)
		case <-time.After(turnWait):
			w.Header().Set("Retry-After", "1")
			http.Error(w, fmt.Sprintf("busy: %d such requests are being answered, which is the limit", limit), http.StatusServiceUnavailable)
		case <-r.Context().Done():
		}
	})
}
