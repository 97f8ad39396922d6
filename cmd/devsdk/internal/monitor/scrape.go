//go:build linux

package monitor

import (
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

// sink takes the series of a scrape, in any order.
type sink interface {
	// sample takes a value for each of the family's labels.
	sample(f family, value float64, labels []string)
	histogram(f family, h *ledger.Histogram)
}

type label struct{ name, value string }

// scrape reports the series of one subject, such as a link.
type scrape struct {
	to      sink
	subject []label // which every series has
}

// about returns a scrape of another subject.
func (s scrape) about(subject ...label) scrape { return scrape{s.to, subject} }

// family is the series of a subject that share a name.
type family struct {
	scrape
	kind       kind
	name, help string
	labels     []string
}

func (s scrape) counter(name, help string, labels ...string) family {
	return family{s, kindCounter, name, help, labels}
}

func (s scrape) gauge(name, help string, labels ...string) family {
	return family{s, kindGauge, name, help, labels}
}

func (s scrape) histogram(name, help string, h *ledger.Histogram) {
	s.to.histogram(family{s, kindHistogram, name, help, nil}, h)
}

func (f family) put(value uint64, labels ...string) { f.putFloat(float64(value), labels...) }

func (f family) putFloat(value float64, labels ...string) { f.to.sample(f, value, labels) }

func oneIf(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
