//go:build linux

package simulate

import (
	"fmt"
	"math"
	"os"
	"text/tabwriter"
	"time"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/simulate/load"
	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/linux"
)

// runResult is what run --json prints.
type runResult struct {
	Backend     linux.Backend `json:"backend"`
	Queued      uint64        `json:"queued"`
	Accepted    uint64        `json:"accepted"`
	Rejected    uint64        `json:"rejected"`
	Pending     uint64        `json:"pending"`
	Live        uint64        `json:"live"`
	Completed   uint64        `json:"completed"`
	TimedOut    uint64        `json:"timed_out"`
	Cancelled   uint64        `json:"cancelled"`
	Failed      uint64        `json:"failed"`
	Late        uint64        `json:"late"`
	Duplicate   uint64        `json:"duplicate"`
	Stale       uint64        `json:"stale"`
	Unknown     uint64        `json:"unknown"`
	Mismatched  uint64        `json:"mismatched"`
	PerSecond   float64       `json:"per_second"`
	P50         float64       `json:"p50_us"`
	P99         float64       `json:"p99_us"`
	AllocsPerOp float64       `json:"allocs_per_op"`
}

func resultOf(r *load.Report) runResult {
	micros := func(q float64) float64 { return float64(r.Latency.Quantile(q)) / float64(time.Microsecond) }
	return runResult{
		Backend: r.Capabilities.Backend,
		Queued:  r.Queued, Accepted: r.Accepted, Rejected: r.Rejected, Pending: r.Pending, Live: r.Live,
		Completed: r.Completed, TimedOut: r.TimedOut, Cancelled: r.Cancelled, Failed: r.Failed,
		Late: r.Late, Duplicate: r.Duplicate, Stale: r.Stale, Unknown: r.Unknown,
		Mismatched: r.Tally.Verdicts[load.Wrong],
		PerSecond:  math.Round(r.PerSecond*1000) / 1000, P50: micros(0.5), P99: micros(0.99),
		AllocsPerOp: r.AllocsPerOp,
	}
}

func (r *runCommand) print(ran *load.Report) error {
	if n := ran.Tally.Verdicts[load.Refusal]; n > 0 {
		cli.Warn(fmt.Errorf("%d of the replies were exceptions or errors, which count as completed", n))
	}
	if r.JSON {
		return cli.PrintJSON(resultOf(ran))
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	row := func(name, format string, args ...any) { fmt.Fprintf(table, name+"\t"+format+"\n", args...) }
	b, caps := resultOf(ran), ran.Capabilities
	row("device", "%s, %s", r.target(), r.Name)
	if caps.Fallback != nil {
		row("backend", "%s, because %v", caps.Backend, caps.Fallback)
	} else {
		row("backend", "%s", caps.Backend)
	}
	row("load", "%s, depth %d, window %d, for %v", report.Plural(r.devices, "connection"), r.load.Depth, caps.Window, brief(ran.Elapsed))
	row("speed", "%.*f a second, p50 %v, p99 %v, %.4f allocations each", decimalsFor(b.PerSecond), b.PerSecond,
		brief(ran.Latency.Quantile(0.5)), brief(ran.Latency.Quantile(0.99)), b.AllocsPerOp)
	row("queued", "%d = %d accepted + %d rejected + %d pending", b.Queued, b.Accepted, b.Rejected, b.Pending)
	row("accepted", "%d = %d completed + %d timed out + %d cancelled + %d failed + %d live",
		b.Accepted, b.Completed, b.TimedOut, b.Cancelled, b.Failed, b.Live)
	row("dropped", "%d late, %d duplicate, %d stale, %d unknown replies", b.Late, b.Duplicate, b.Stale, b.Unknown)
	if ran.Reconnects > 0 {
		row("reconnects", "%d", ran.Reconnects)
	}
	if err := ran.Tally.LastError; err != nil && b.Completed > 0 {
		row("last error", "%s", report.Escape(err.Error()))
	}
	row("mismatched", "%d", b.Mismatched)
	if ran.Audit() == nil {
		row("books", "balanced, and equal to the tally of tickets and callbacks")
	} else {
		row("books", "WRONG")
	}
	return table.Flush()
}

func (r *runCommand) target() string {
	if r.device.Protocol != nil {
		return "built in, on " + string(r.device.Link)
	}
	return report.Escape(r.load.Addresses[0])
}

func decimalsFor(rate float64) int {
	if rate < 100 {
		return 1
	}
	return 0
}

// brief rounds a time to three digits.
func brief(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

func showBooks(p cli.Progress, b ledger.Books, elapsed time.Duration, down int) {
	text := fmt.Sprintf("%.1fs: %d completed, %d timed out, %d failed", elapsed.Seconds(), b.Completed, b.TimedOut, b.Failed)
	if down > 0 {
		text += "; waiting for " + report.Plural(down, "link")
	}
	p.Show(text)
}
