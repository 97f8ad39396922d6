//go:build linux

package monitor

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Link reports one snapshot of a link, so the books balance in every scrape.
func (s Scrape) Link(device *linux.Device) {
	d := device.Snapshot()
	s.books(d.Books)
	s.strays(d.Strays)
	s.Counter("input_damaged_total", "Times that input was dropped for a bad checksum or form.").Put(d.Damaged)
	s.doubt(&d)
	s.histogram(latency, "Time from a command's turn to its reply.", &d.Latency)
	s.state(d.State, d.Generation, device.Up())
	s.units(d.Units)
}

func (s Scrape) books(b ledger.Books) {
	s.Counter("commands_queued_total", "Commands handed to the driver.").Put(b.Queued)
	s.Counter("commands_accepted_total", "Commands that the driver accepted.").Put(b.Accepted)
	s.Counter("commands_rejected_total", "Commands that the driver rejected, unsent.").Put(b.Rejected)
	s.Gauge("commands_pending", "Commands queued, and neither accepted nor rejected yet.").Put(b.Pending)
	s.Gauge("commands_live", "Commands accepted and not yet ended.").Put(b.Live)
	ended := s.Counter("commands_ended_total", "Accepted commands, by their ending.", "ending")
	ended.Put(b.Completed, core.Completed.String())
	ended.Put(b.TimedOut, core.TimedOut.String())
	ended.Put(b.Cancelled, core.Cancelled.String())
	ended.Put(b.Failed, core.Failed.String())
}

func (s Scrape) strays(n ledger.Strays) {
	dropped := s.Counter("replies_dropped_total", "Replies that ended no command.", "kind")
	dropped.Put(n.Late, "late")
	dropped.Put(n.Duplicate, "duplicate")
	dropped.Put(n.Stale, "stale")
	dropped.Put(n.Unknown, "unknown")
}

func (s Scrape) doubt(d *linux.Snapshot) {
	s.Gauge("link_in_doubt", "Whether any unit may still send a reply that nobody waits for.").Put(OneIf(d.InDoubt))
	s.Counter("replies_caught_in_doubt_total", "Late replies dropped after their hold.").Put(d.CaughtInDoubt)
	s.Counter("replies_doubtful_total", "Commands that failed because their reply could not be proved.").Put(d.Doubtful)
	s.Counter("fences_total", "Requests that the driver sent by itself, to prove the replies after them.").Put(d.Fences)
	s.Counter("replies_forgiven_total", "Times that no fence worked, and owed replies were taken as lost.").Put(d.Forgiven)
}

func (s Scrape) state(now core.State, generation uint32, up bool) {
	s.Gauge("link_up", "Whether the device can be reached.").Put(OneIf(up))
	s.Counter("link_reconnects_total", "Attempts to open the link after the first.").Put(uint64(generation - 1))
	states := s.Gauge("link_state", "The driver's state.", "state")
	for state := core.StateStarting; state <= core.StateClosed; state++ {
		states.Put(OneIf(state == now), strings.ToLower(state.String()))
	}
}

func (s Scrape) units(units []linux.UnitSnapshot) {
	replies := s.Counter("unit_replies_total", "Good replies from a unit.", "unit")
	timeouts := s.Counter("unit_timeouts_total", "Requests that a unit did not answer in time.", "unit")
	dead := s.Gauge("unit_dead", "Whether a unit keeps timing out, and is only probed.", "unit")
	inDoubt := s.Gauge("unit_in_doubt", "Whether a unit still owes a reply after its hold.", "unit")
	for _, u := range units {
		unit := strconv.Itoa(int(u.Unit))
		replies.Put(u.Replies, unit)
		timeouts.Put(u.Timeouts, unit)
		dead.Put(OneIf(u.Dead), unit)
		inDoubt.Put(OneIf(u.InDoubt), unit)
	}
}

// ownExceptions are all that a gateway makes, so that each series is there from the start.
var ownExceptions = []modbus.Exception{
	modbus.IllegalFunction, modbus.IllegalDataAddress, modbus.IllegalDataValue,
	modbus.ServerDeviceBusy, modbus.GatewayPathUnavailable, modbus.GatewayTargetFailed,
}

// Clients reports a gateway.
func (s Scrape) Clients(gw *gateway.Gateway) {
	g := gw.Snapshot()
	s.Gauge("gateway_clients", "Clients connected.").Put(uint64(g.Clients))
	s.Gauge("gateway_requests_unanswered", "Requests in the clients' queues.").Put(uint64(g.Unanswered))
	s.Counter("gateway_requests_total", "Requests received from clients.").Put(g.Requests)
	exceptions := s.Counter("gateway_exceptions_total", "Exceptions that the gateway made itself.", "code")
	for _, code := range ownExceptions {
		exceptions.Put(g.Exceptions[code], strconv.Itoa(int(code)))
	}
	s.Counter("gateway_retries_total", "Reads that were sent again.").Put(g.Retries)
	s.Counter("gateway_reads_shared_total", "Reads that got the reply of an equal one.").Put(g.Shared)
	dropped := s.Counter("gateway_clients_dropped_total", "Connections that the gateway refused or ended.", "reason")
	for _, reason := range slices.Sorted(maps.Keys(g.ClientsDropped)) {
		dropped.Put(g.ClientsDropped[reason], reason)
	}
}
