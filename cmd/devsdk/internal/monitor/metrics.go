//go:build linux

package monitor

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/logqueue"
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

// device reports one snapshot of a link, so the books balance in every scrape.
func (s scrape) device(device *linux.Device) {
	d := device.Snapshot()
	s.books(d.Books)
	s.strays(d.Strays)
	s.doubt(&d)
	s.latency(&d.Latency)
	s.link(d.State, d.Generation, device.Up())
	s.units(d.Units)
}

func (s scrape) books(b ledger.Books) {
	s.counter("commands_queued_total", "Commands handed to the driver.").put(b.Queued)
	s.counter("commands_accepted_total", "Commands that the driver accepted.").put(b.Accepted)
	s.counter("commands_rejected_total", "Commands that the driver rejected, unsent.").put(b.Rejected)
	s.gauge("commands_pending", "Commands queued, and neither accepted nor rejected yet.").put(b.Pending)
	s.gauge("commands_live", "Commands accepted and not yet ended.").put(b.Live)
	ended := s.counter("commands_ended_total", "Accepted commands, by their ending.", "ending")
	ended.put(b.Completed, core.Completed.String())
	ended.put(b.TimedOut, core.TimedOut.String())
	ended.put(b.Cancelled, core.Cancelled.String())
	ended.put(b.Failed, core.Failed.String())
}

func (s scrape) strays(n ledger.Strays) {
	dropped := s.counter("replies_dropped_total", "Replies that ended no command.", "kind")
	dropped.put(n.Late, "late")
	dropped.put(n.Duplicate, "duplicate")
	dropped.put(n.Stale, "stale")
	dropped.put(n.Unknown, "unknown")
}

func (s scrape) doubt(d *linux.Snapshot) {
	s.gauge("link_in_doubt", "Whether any unit may still send a reply that nobody waits for.").put(oneIf(d.InDoubt))
	s.counter("replies_caught_in_doubt_total", "Late replies dropped after their hold.").put(d.CaughtInDoubt)
	s.counter("replies_doubtful_total", "Commands that failed because their reply could not be proved.").put(d.Doubtful)
	s.counter("fences_total", "Requests that the driver sent by itself, to prove the replies after them.").put(d.Fences)
	s.counter("replies_forgiven_total", "Times that no fence worked, and owed replies were taken as lost.").put(d.Forgiven)
}

func (s scrape) latency(h *ledger.Histogram) {
	s.histogram("command_duration_seconds", "Time from a command's turn to its reply.", h)
}

func (s scrape) link(now core.State, generation uint32, up bool) {
	s.gauge("link_up", "Whether the device can be reached.").put(oneIf(up))
	s.counter("link_reconnects_total", "Attempts to open the link after the first.").put(uint64(generation - 1))
	states := s.gauge("link_state", "The driver's state.", "state")
	for state := core.StateStarting; state <= core.StateClosed; state++ {
		states.put(oneIf(state == now), strings.ToLower(state.String()))
	}
}

func (s scrape) units(units []linux.UnitSnapshot) {
	replies := s.counter("unit_replies_total", "Good replies from a unit.", "unit")
	timeouts := s.counter("unit_timeouts_total", "Requests that a unit did not answer in time.", "unit")
	dead := s.gauge("unit_dead", "Whether a unit keeps timing out, and is only probed.", "unit")
	inDoubt := s.gauge("unit_in_doubt", "Whether a unit still owes a reply after its hold.", "unit")
	for _, u := range units {
		unit := strconv.Itoa(int(u.Unit))
		replies.put(u.Replies, unit)
		timeouts.put(u.Timeouts, unit)
		dead.put(oneIf(u.Dead), unit)
		inDoubt.put(oneIf(u.InDoubt), unit)
	}
}

// ownExceptions are all that a gateway makes, so that each series is there from the start.
var ownExceptions = []modbus.Exception{
	modbus.IllegalFunction, modbus.IllegalDataAddress, modbus.IllegalDataValue,
	modbus.ServerDeviceBusy, modbus.GatewayPathUnavailable, modbus.GatewayTargetFailed,
}

func (s scrape) clients(gw *gateway.Gateway) {
	g := gw.Snapshot()
	s.gauge("gateway_clients", "Clients connected.").put(uint64(g.Clients))
	s.gauge("gateway_requests_unanswered", "Requests in the clients' queues.").put(uint64(g.Unanswered))
	s.counter("gateway_requests_total", "Requests received from clients.").put(g.Requests)
	exceptions := s.counter("gateway_exceptions_total", "Exceptions that the gateway made itself.", "code")
	for _, code := range ownExceptions {
		exceptions.put(g.Exceptions[code], strconv.Itoa(int(code)))
	}
	s.counter("gateway_retries_total", "Reads that were sent again.").put(g.Retries)
	s.counter("gateway_reads_shared_total", "Reads that got the reply of an equal one.").put(g.Shared)
	dropped := s.counter("gateway_clients_dropped_total", "Connections that the gateway refused or ended.", "reason")
	for _, reason := range slices.Sorted(maps.Keys(g.ClientsDropped)) {
		dropped.put(g.ClientsDropped[reason], reason)
	}
}

func (s scrape) log(l *logqueue.Log) {
	s.counter("log_lines_dropped_total", "Lines that the reader of the log did not take.").put(l.Dropped())
}
