//go:build linux

package poll

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

// exchange is a device's one read in flight, and what is known of its contact with the unit.
//
// Silence may mean a lost reply, an absent unit or a refused read, and so may a connection
// that closes in place of a reply. A check tells them apart: it is a read of one point, whose
// only purpose is to see whether the unit answers.
type exchange struct {
	job      *modbusJob // whose step is under way, through its retries and checks
	inFlight *int       // the scheduler's count that the read is in, or nil
	ticket   core.Ticket
	sentAt   time.Time
	asked    points.Range
	request  []byte       // whose memory is reused
	block    points.Block // and that of the reply

	overtaken bool // a write has ended since the read was sent, so its reply may be older

	retries int // of this step
	held    held

	checking   bool   // the next request is a check
	checks     int    // in a row that drew no reply
	misses     int    // requests in a row that drew none
	answeredIn uint32 // the link's generation, if the latest request was answered; or else 0
	lastGood   points.Range

	silence          error  // of the step, for the check to judge
	silenceIn        uint32 // answeredIn, as it was before that silence
	hungUp           bool   // the silence ended with the connection
	unsent, doubtful int    // checks of that silence: unsent in a row, and doubtful in all
}

// outcome is what came of a request.
type outcome uint8

const (
	answered outcome = iota // with values
	rejected                // by an exception that is about the request
	busy                    // the unit is there, but cannot answer now, or is still answering earlier requests
	silent                  // no usable reply came, or a converter says so
	absent                  // a converter has no path to the unit
	linkLost                // or the request could not be sent
)

func classify(e *core.Event) (outcome, error) {
	if e.Kind != core.Completed {
		return classifyFailure(e), e.Err
	}
	err := modbus.ReplyError(e.Payload)
	if err == nil {
		return answered, nil
	}
	code, _ := errors.AsType[modbus.Exception](err)
	return classifyException(code), err
}

func classifyException(code modbus.Exception) outcome {
	switch code {
	case modbus.Acknowledge, modbus.ServerDeviceBusy:
		return busy
	case modbus.GatewayTargetFailed:
		return silent
	case modbus.GatewayPathUnavailable:
		return absent
	}
	return rejected
}

// classifyFailure is for a read that did not complete. One that was never sent, because
// the fence before it got no answer, counts as if it had got none itself.
func classifyFailure(e *core.Event) outcome {
	switch {
	case errors.Is(e.Err, core.ErrLinkDown) && e.MaybeSent:
		return silent
	case errors.Is(e.Err, core.ErrLinkDown): // whatever the reason for that
		return linkLost
	case errors.Is(e.Err, core.ErrDoubtful):
		return busy
	case errors.Is(e.Err, modbus.GatewayPathUnavailable):
		return absent
	case errors.Is(e.Err, core.ErrNoReply), errors.Is(e.Err, core.ErrBadReply), errors.Is(e.Err, modbus.GatewayTargetFailed):
		return silent
	}
	return linkLost
}

// send submits the next request for j's step.
func (d *modbusDevice) send(next *job, submit submitFunc, now time.Time) {
	s, x, j := d.scheduler, &d.exchange, &d.cycles[next.number]
	if d.setUpFirst(j, now) {
		return
	}
	r := j.step.asked()
	switch {
	case x.checking:
		r = d.checkRange()
	case x.held.waiting():
		r = x.held.next()
	}
	var err error
	x.request, err = modbus.AppendRead(x.request[:0], r.Start, r.Count)
	if err == nil {
		x.ticket, err = submit(s.link, core.Command{Payload: x.request, Unit: d.config.Unit, Receiver: d})
	}
	if err != nil {
		d.giveUp(err, now)
		return
	}
	x.job, x.sentAt, x.asked, j.midRead = j, now, r, true
	x.overtaken = x.overtaken && x.held.waiting()
	x.inFlight, _ = d.lane()
	*x.inFlight++
}

// checkRange returns what a check reads: what worked last, and in turn points from all over
// the map, since the unit may be ignoring that one.
func (d *modbusDevice) checkRange() points.Range {
	x := &d.exchange
	if x.lastGood.Count > 0 && x.checks%2 == 0 {
		return x.lastGood
	}
	_, place := math.Modf(float64(x.checks) * math.Phi) // multiples of which spread evenly
	return d.config.Map.Span(d.polled[int(place*float64(len(d.polled)))])
}

// Receive runs on the loop's owner. It is the poller's only callback that submits.
func (d *modbusDevice) Receive(e core.Event) {
	if !e.Last() {
		return
	}
	s, x := d.scheduler, &d.exchange
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	*x.inFlight--
	x.inFlight = nil
	if d.stage != deviceRemoved {
		d.receive(&e, now)
	}
	s.serveWith((*linux.Device).SubmitFromCallback, now)
}

func (d *modbusDevice) receive(e *core.Event, now time.Time) {
	x := &d.exchange
	j, took := x.job, now.Sub(x.sentAt)
	j.busy, j.step.took = j.busy+took, j.step.took+took
	j.reached = j.reached || e.Kind == core.Completed || e.MaybeSent

	result, err := classify(e)
	before := x.answeredIn
	d.count(result, err, e.Ticket.Generation, now)

	switch {
	case errors.Is(err, modbus.ServerDeviceBusy) && d.visits.spacing.Busy(now): // the request is repeated
	case result == linkLost:
		if !e.MaybeSent || !d.mayRetry() {
			d.giveUp(err, now)
		}
	case (result == answered || result == rejected) && d.lacksSetup(e): // the request follows the setup again
	case x.checking && x.silence != nil && x.lastGood.Count > 0 && x.unproved(e): // the check is repeated
	case x.checking:
		d.checked(result, err, before, now)
	case result == answered && x.overtaken: // the step is repeated
		x.held.drop()
	case result == answered && !x.held.waiting() && !j.stillFits(): // as it crossed a gap that is now in doubt
		x.endStep().advance(now)
	case result == answered:
		d.plans.cost.observe(x.asked, took)
		d.accept(e.Payload, now)
	case result == rejected:
		d.refuse(err, exceptionsToIsolate, now)
	case result == silent && j.step.planned.suspect():
		x.checking, x.silence, x.silenceIn = true, err, before
		x.hungUp, x.unsent, x.doubtful = errors.Is(err, core.ErrLinkDown), 0, 0
	case !d.mayRetry():
		if result == silent {
			j.step.planned.trust--
		}
		x.checking = x.misses > 1
		x.endStep().failed(err, now)
	}
}

// count records what an outcome says of the contact with the unit, and with its link.
func (d *modbusDevice) count(result outcome, err error, generation uint32, now time.Time) {
	x := &d.exchange
	x.answeredIn = 0
	switch result {
	case answered, rejected:
		x.answeredIn, x.misses, x.checks = generation, 0, 0
		d.visits.spacing.Answered(now)
		d.scheduler.heard(d.Device, generation, now)
	case silent, absent:
		x.misses++
		if x.checking || !x.job.step.planned.suspect() {
			d.scheduler.missed(d.Device, err, now)
		}
		d.doubtSetup()
	}
}

// After a silence the driver sends fences, and a unit may ignore those as it does a bad
// point. The driver then lets every third check through, or more, until it trusts the
// replies again.
const (
	maxUnsentChecks   = 2
	maxDoubtfulChecks = 16
)

// unproved counts a check that says nothing of the unit yet, and reports whether e is one.
func (x *exchange) unproved(e *core.Event) bool {
	switch {
	case errors.Is(e.Err, core.ErrDoubtful):
		x.unsent = 0
		x.doubtful++
		return x.doubtful <= maxDoubtfulChecks
	case errors.Is(e.Err, core.ErrNoReply) && !e.MaybeSent:
		x.unsent++
		return x.unsent <= maxUnsentChecks
	}
	return false
}

// mayRetry uses up one of the step's retries, if it has any.
func (d *modbusDevice) mayRetry() bool {
	d.exchange.retries++
	return d.exchange.retries <= d.config.Retries
}

// endStep lets the device go on to any job, and returns the one whose step it was.
func (x *exchange) endStep() *modbusJob {
	j := x.job
	if j != nil {
		j.midRead = false
	}
	x.job, x.retries, x.silence, x.hungUp = nil, 0, nil, false
	x.held.drop()
	return j
}

// parseBlock fills b, whose memory it reuses, from the reply to a read of r.
func parseBlock(b *points.Block, r points.Range, reply []byte) error {
	b.Start = r.Start
	if r.Start.Table.HasBits() {
		b.Bits = slices.Grow(b.Bits[:0], r.Count)[:r.Count]
		return modbus.ParseBits(reply, b.Bits)
	}
	b.Registers = slices.Grow(b.Registers[:0], r.Count)[:r.Count]
	return modbus.ParseRegisters(reply, b.Registers)
}

// checked acts on the outcome of a check. before is what answeredIn was until then.
func (d *modbusDevice) checked(result outcome, err error, before uint32, now time.Time) {
	x := &d.exchange
	if result == silent || result == absent {
		// With no read known to work, the first check may have hit a bad point.
		x.checks++
		blind := x.lastGood.Count == 0 && x.checks == 1
		// A device that closes after any reply would pass one check on each connection.
		closes := x.hungUp && before != 0
		if closes || !blind && !d.mayRetry() {
			d.giveUp(err, now)
		}
		return
	}
	if result == answered {
		x.lastGood = x.asked
	}
	if x.hungUp && x.answeredIn != 0 && before == 0 {
		return // so a second one must follow on the same connection
	}
	silence, hungUp := x.silence, x.hungUp
	x.checking, x.silence, x.hungUp = false, nil, false
	last := x.silenceIn
	if hungUp {
		last = before
	}
	switch {
	case silence == nil: // the step is still to be sent
	case x.answeredIn == 0 || last != 0 && last != x.answeredIn:
		x.endStep().failed(silence, now)
	case x.silenceIn != 0 || x.job.canSplit():
		refusal := fmt.Errorf("the device answers other reads, but not this one: %w", silence)
		d.refuse(refusal, silencesToIsolate+d.config.Retries, now)
	}
	// Otherwise no good read came before the silence. One has now, so the step is repeated.
}

// giveUp is for a unit that cannot be reached. If that was by silence, its next cycle
// begins with a check, so that an absent unit costs one timeout in each.
func (d *modbusDevice) giveUp(err error, now time.Time) {
	x := &d.exchange
	x.endStep()
	x.checking, x.answeredIn = x.misses > 0, 0
	d.discardAll(err, now)
	for n := range d.jobs {
		d.jobs[n].abort(now)
	}
}
