//go:build linux

package monitor

import (
	"net/http"
	"slices"
	"time"

	"github.com/devsdk/devsdk/ledger"
)

// prefix begins the name of each of our series.
const prefix = "devsdk_"

// The latency buckets end at powers of two of nanoseconds, where the ledger's
// counts are exact: from 131 µs to 17 s.
const firstBucket, lastBucket time.Duration = 1 << 17, 1 << 34

// kind is a metric's type, as the text format spells it.
type kind string

const (
	kindCounter   kind = "counter"
	kindGauge     kind = "gauge"
	kindHistogram kind = "histogram"
)

type label struct{ name, value string }

// Scrape reports the series of one subject, such as a link.
type Scrape struct {
	to      *exposition
	subject []label // which every series has
}

// About returns a scrape whose series have one more label.
func (s Scrape) About(name, value string) Scrape {
	return Scrape{s.to, append(slices.Clip(s.subject), label{name, value})}
}

// Flush writes the series so far. After it, only the newest family may get more.
func (s Scrape) Flush() {
	for _, text := range s.to.families {
		if _, err := text.WriteTo(s.to.out); err != nil {
			panic(http.ErrAbortHandler) // so that no client takes a part for the whole
		}
	}
}

// Family is the series of a subject that share a name.
type Family struct {
	Scrape
	kind       kind
	name, help string
	labels     []string
}

func (s Scrape) counter(name, help string, labels ...string) Family {
	return Family{s, kindCounter, name, help, labels}
}

// Gauge returns a family whose series differ in some labels.
func (s Scrape) Gauge(name, help string, labels ...string) Family {
	return Family{s, kindGauge, name, help, labels}
}

func (s Scrape) histogram(name, help string, h *ledger.Histogram) {
	s.to.histogram(Family{s, kindHistogram, name, help, nil}, h)
}

// Put reports a series, with a value for each of the family's labels.
func (f Family) Put(value uint64, labels ...string) { f.PutFloat(float64(value), labels...) }

// PutFloat is like Put.
func (f Family) PutFloat(value float64, labels ...string) { f.to.line(f, "", value, labels) }

// OneIf returns a truth value as a metric has it.
func OneIf(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
