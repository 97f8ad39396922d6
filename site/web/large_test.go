//go:build linux && !race

package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/site/web/internal/sitetest"
)

// discard counts an answer's bytes, and keeps none.
type discard struct {
	http.ResponseWriter
	bytes int
}

func (d *discard) Write(p []byte) (int, error) {
	d.bytes += len(p)
	return len(p), nil
}

func answerSize(h http.Handler, target string) int {
	w := &discard{ResponseWriter: httptest.NewRecorder()}
	h.ServeHTTP(w, httptest.NewRequest("GET", target, nil))
	return w.bytes
}

func TestAllocationsForEachDeviceAreFew(t *testing.T) {
	allocated := func(devices int) map[string]float64 {
		s := sitetest.New(t, linux.LoopOptions{})
		s.Large(devices, devices/100)
		h, bytes := handlerOf(s), map[string]float64{}
		for _, target := range []string{"/", "/metrics", "/readings"} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			answerSize(h, target)
			runtime.ReadMemStats(&after)
			bytes[target] = float64(after.TotalAlloc - before.TotalAlloc)
		}
		return bytes
	}
	small, large := allocated(200), allocated(2000)
	for target, limit := range map[string]float64{"/": 500, "/metrics": 6000, "/readings": 60000} {
		assert.Less(t, (large[target]-small[target])/1800, limit, "bytes for each device of 50 points, at %s", target)
	}
}

func BenchmarkLargeSite(b *testing.B) {
	for _, size := range []struct{ devices, links int }{{200, 200}, {2000, 2000}, {2000, 20}} {
		b.Run(fmt.Sprintf("%d devices on %d links", size.devices, size.links), func(b *testing.B) {
			s := sitetest.New(b, linux.LoopOptions{})
			s.Large(size.devices, size.links)
			h := handlerOf(s)
			for _, route := range []struct{ name, target string }{{"page", "/"}, {"metrics", "/metrics"}, {"readings", "/readings"}} {
				b.Run(route.name, func(b *testing.B) {
					b.ReportAllocs()
					var size int
					for b.Loop() {
						size = answerSize(h, route.target)
					}
					b.ReportMetric(float64(size), "B/answer")
				})
			}
		})
	}
}
