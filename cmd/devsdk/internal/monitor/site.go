//go:build linux

package monitor

import (
	"net/http"

	"github.com/klauspost/compress/gzhttp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/logqueue"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/site"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/statuspage"
)

// maxRequests is how many requests each route that reads the whole site answers at once.
// The routes do not share it, so that a slow scraper cannot lock out the page.
const maxRequests = 2

type siteRoutes struct {
	current func() *site.State
	log     *logqueue.Log
	process prometheus.Gatherer
}

// SiteHandler answers /metrics, /healthz, /readings and, at /, the status page. It calls
// current for each request, from any goroutine, and must get a state.
func SiteHandler(current func() *site.State, log *logqueue.Log) http.Handler {
	s, mux := siteRoutes{current, log, processRegistry()}, http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.health)
	mux.Handle("GET /static/{file}", statuspage.Static)
	for pattern, h := range map[string]http.HandlerFunc{"GET /{$}": s.page, "GET /metrics": s.metrics, "GET /readings": s.readings} {
		mux.Handle(pattern, limitRequests(gzhttp.GzipHandler(h), maxRequests))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, r)
	})
}

func (s siteRoutes) page(w http.ResponseWriter, r *http.Request) {
	state := s.current()
	statuspage.Serve(w, r, state, stuck(state.Loop))
}
