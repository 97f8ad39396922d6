//go:build linux

package monitor

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/logqueue"
	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/linux"
)

// Subject is a gateway with one link.
type Subject struct {
	Gateway *gateway.Gateway
	Loop    *linux.Loop
	Device  *linux.Device
	Log     *logqueue.Log
}

// Handler answers /metrics and /healthz.
func Handler(s Subject) http.Handler {
	registry := processRegistry()
	registry.MustRegister(collector{s})
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", s.health)
	return mux
}

// processRegistry has the series of the Go runtime and of the process.
func processRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

type collector struct{ Subject }

// Describe describes nothing, which leaves the units free to appear later.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(to chan<- prometheus.Metric) {
	s := scrape{to: collected(to)}
	s.device(c.Device)
	s.clients(c.Gateway)
	s.log(c.Log)
}

// collected is the sink that hands series to a registry.
type collected chan<- prometheus.Metric

func (c collected) sample(f family, value float64, labels []string) {
	kind := prometheus.GaugeValue
	if f.kind == kindCounter {
		kind = prometheus.CounterValue
	}
	c <- prometheus.MustNewConstMetric(f.desc(), kind, value, labels...)
}

func (c collected) histogram(f family, h *ledger.Histogram) {
	buckets := map[float64]uint64{}
	for d := firstBucket; d <= lastBucket; d *= 2 {
		buckets[d.Seconds()] = h.CountBelow(d)
	}
	c <- prometheus.MustNewConstHistogram(f.desc(), h.Count(), h.SumSeconds(), buckets)
}

func (f family) desc() *prometheus.Desc {
	constant := prometheus.Labels{}
	for _, l := range f.subject {
		constant[l.name] = l.value
	}
	return prometheus.NewDesc(prefix+f.name, f.help, f.labels, constant)
}
