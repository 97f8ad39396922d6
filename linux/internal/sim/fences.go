package sim

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/linux/internal/link"
)

// treatment is what a device does with one kind of fence.
type treatment string

const (
	answers   treatment = "data"
	refuses   treatment = "refusal"
	ignores   treatment = "silence"
	oneLength treatment = "fixed" // data as long as a command's, whatever was asked for
)

// query is a fence of a text protocol, and its constant answer.
type query struct{ text, answer string }

// fenceData fills the registers that a fence reads. No command's answer begins with it.
const fenceData = 0xFE

// fencing is how a device treats fences, and what the oracle knows of those it was sent.
type fencing struct {
	// treats is by the dialect's queries, or for Modbus by function: 3, and then 4.
	treats [2]treatment

	records   [maxUnits + 1]unitRecord
	greetings uint64 // that no fence could settle
	unruly    bool   // the device has answered twice, or out of order
	noisy     bool   // bytes have come that could have been a damaged echo
	readOn    int    // the latest connection on which a read has completed
}

// unitRecord is kept for each order of replies.
type unitRecord struct {
	newest     *command  // the request that was last written
	fence      *command  // the latest that left whole
	answered   int       // the position of the latest that the device has answered
	reportedAt core.Time // when a converter last gave up on it
	inStep     bool      // the driver has no reason to think that a reply is owed
	pardons    uint64    // those that can no longer excuse a wrong reply
}

func (d *device) chooseFences() {
	r := &d.dice
	ways := []treatment{answers, answers, answers, ignores}
	if d.dialect.refusal != nil {
		ways = append(ways, refuses)
	}
	d.treats = [2]treatment{pick(r, ways...), pick(r, ways...)}
	if d.dialect.units && d.registers != 0 && r.oneIn(8) {
		d.treats[0] = oneLength
	}
	switch {
	case r.oneIn(16):
		d.Fence = link.NoFence
	case d.dialect.optionalFence && !r.oneIn(3):
		d.Fence = d.dialect.queries[0].text
	}
}

// hasFences reports whether the settings let the driver send fences.
func (d *device) hasFences() bool {
	switch {
	case d.Fence == link.NoFence:
		return false
	case d.dialect.optionalFence:
		return d.Fence != ""
	case d.dialect.units:
		return min(d.Window, d.Quota) == 1
	}
	return d.dialect.queries != nil
}

// fenceWorks reports whether the device answers some fence in a way that no command's
// reply looks like. A refusal does that only in Modbus, where it names the function.
func (d *device) fenceWorks() bool {
	if !d.hasFences() {
		return false
	}
	if d.dialect.units {
		return d.treats[0] == answers || d.treats[1] != ignores
	}
	return slices.Contains(d.treats[:len(d.dialect.queries)], answers)
}

// fenceAnswer returns the device's reply to a request that no caller made, which is nil
// for silence. ok is false unless the request is known to change nothing.
func (d *device) fenceAnswer(payload []byte) (answer []byte, ok bool) {
	if d.dialect.units {
		return d.readAnswer(payload)
	}
	n := slices.IndexFunc(d.dialect.queries, func(q query) bool { return q.text == string(payload) })
	switch {
	case n < 0:
		return nil, false
	case d.treats[n] == answers:
		return []byte(d.dialect.queries[n].answer), true
	case d.treats[n] == refuses:
		return d.dialect.refusal(payload), true
	}
	return nil, true
}

func (d *device) readAnswer(pdu []byte) (answer []byte, ok bool) {
	function, count := pdu[0], mbwire.Word(pdu, 3)
	if function != mbwire.ReadHolding && function != mbwire.ReadInput {
		return nil, false
	}
	switch d.treats[function-mbwire.ReadHolding] {
	case ignores:
		return nil, true
	case refuses:
		return d.dialect.refusal(pdu), true
	case oneLength:
		count = d.registers
	}
	return append([]byte{function, byte(2 * count)}, bytes.Repeat([]byte{fenceData}, 2*count)...), true
}

// record returns the record of the order in which c is answered.
func (d *device) record(c *command) *unitRecord {
	if d.Quirks.AnyUnit {
		return &d.records[0]
	}
	return &d.records[c.unit]
}

// checkFence takes a request that no caller made.
func (d *device) checkFence(r request) *command {
	answer, harmless := d.fenceAnswer(r.payload)
	c := &command{number: fenceNumber, payload: bytes.Clone(r.payload), answer: answer, unit: r.unit, timeout: shortestTimeout}
	d.expect(harmless, nil, "a request is neither one that was submitted nor a harmless fence")
	d.expect(d.hasFences(), nil, "a fence on a link that has none")
	d.expect(!d.record(c).inStep || d.unruly || d.mayLookForEcho(), nil, "a fence on a healthy link")
	return c
}

// mayLookForEcho reports whether a write waits whose reply could be an adapter's echo.
func (d *device) mayLookForEcho() bool {
	unknown := d.readOn != d.connection || d.echoes || d.noisy || d.excused
	return d.dialect.findsEcho && unknown && slices.ContainsFunc(d.open, func(c *command) bool { return c.writes })
}

// pardons counts the times that the driver may have gone by a rule of time.
func (d *device) pardons() uint64 {
	if d.fenceWorks() {
		return d.greetings
	}
	return d.greetings + d.owned.Status().Replies.Forgiven
}

// waitsOutGreeting reports whether the driver has nothing but time to settle a greeting.
// A fence would use up a connection that carries only one request.
func (d *device) waitsOutGreeting() bool {
	triedInVain := !d.fenceWorks() && d.owned.Status().Replies.Forgiven > 0
	return !d.hasFences() || triedInVain || d.Quirks.ConnectionPerCommand
}

// checkLostPlace follows a sign that the driver has taken one request's reply for
// another's. That is allowed only if a rule of time has been used since the unit last
// gave a command its own reply, which showed every earlier reply to be over.
func (d *device) checkLostPlace(c *command, sign string) {
	if d.fenceWorks() && d.owned.Status().Replies.Forgiven > 0 {
		sign += ", after forgiving a device that answers fences"
	}
	d.expect(d.ambiguous() && d.pardons() > d.record(c).pardons, c, sign)
}

// ownReply notes that c has completed with its own reply.
func (d *device) ownReply(c *command) {
	c.served = true
	if c.refused { // all refusals read alike, so it may have been another's after all
		return
	}
	u := d.record(c)
	u.pardons = c.pardons
	u.inStep = u.newest == c && c.connection == d.connection
	if !c.writes {
		d.readOn = c.connection
	}
}

// checkUnsentTimeout takes a command that has timed out before its deadline, unsent.
func (d *device) checkUnsentTimeout(c *command) {
	fence := cmp.Or(d.record(c).fence, &command{})
	d.expect(fence.sentAt >= c.queuedAt, c, "timed out with neither itself nor a fence sent")
	d.expect(d.reading >= fence.sentAt.Add(c.timeout), c, "timed out early, for its fence")
}
