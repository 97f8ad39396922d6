//go:build linux

package monitor

import (
	"log/slog"
	"net/http"

	"github.com/klauspost/compress/gzhttp"

	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/linux"
)

// GatewayHandler answers /metrics and /healthz for a gateway with one link.
func GatewayHandler(g *gateway.Gateway, loop *linux.Loop, link *linux.Device, log *slog.Logger) http.Handler {
	process, mux := NewProcess(log), http.NewServeMux()
	mux.Handle("GET /metrics", gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s := process.Scrape(w)
		s.Link(link)
		s.Clients(g)
		s.Flush()
	})))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { Health(w, loop, link) })
	return mux
}
