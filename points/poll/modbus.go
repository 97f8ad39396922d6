//go:build linux

package poll

import (
	"time"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
)

// maxTroubled bounds the reads in flight to units whose last reply was lost. They do not
// count against the window, since they mostly wait for a hold to end, off the wire.
const maxTroubled = 4

// modbusDevice is the [reader] of a Modbus unit. It plans the reads, and learns from their
// replies in the driver's callbacks. It is guarded by the scheduler's lock.
type modbusDevice struct {
	*Device
	cycles   []modbusJob // one for each job
	plans    plans
	exchange exchange
	visits   visits
	setup    setupState
}

func newModbusDevice(d *Device, link *linux.Device, now time.Time) *modbusDevice {
	d.remap.schedule(d.config.Map.Incomplete() == "", 0, 1, now)
	return &modbusDevice{Device: d, plans: plans{cost: newCostModel(link, d.config.Cost)}}
}

func (d *modbusDevice) plan() {
	d.exchange.endStep()
	d.exchange.lastGood, d.exchange.checking = points.Range{}, false
	d.plans, d.cycles = newPlans(&d.config, d.plans.cost), make([]modbusJob, len(d.jobs))
}

func (d *modbusDevice) replan() { d.plans.outdate() }

func (d *modbusDevice) begin(due jobSet, now time.Time) {
	plan := d.plans.forJobs(due, d.Device, now)
	for n := range due.all {
		d.cycles[n] = modbusJob{job: &d.jobs[n], unit: d, planned: plan[n]}
		d.jobs[n].start(len(plan[n]), now)
	}
	// A job with nothing to read ends at once. Start all first, or the device could finish early.
	for n := range due.all {
		d.cycles[n].advance(now)
	}
}

// lane returns the count of reads in flight that the next would add to, and its limit. A setup
// may take many requests, and other units' reads must get in between.
func (d *modbusDevice) lane() (count *int, limit int) {
	if d.exchange.misses > 0 || d.config.Setup.due() {
		return &d.scheduler.troubled, maxTroubled
	}
	return &d.scheduler.healthy, d.scheduler.window
}

// decode stores point i from a block that was just read.
func (d *modbusDevice) decode(i int, b points.Block, now time.Time) {
	value, label := d.config.Map.Decode(i, b, d.points[i].value)
	d.store(i, value, label, now)
}

// distrust has the map and the gaps checked again. After a short break the gaps may wait.
func (d *modbusDevice) distrust(outage bool, now time.Time) {
	d.remap.hasten()
	if !outage {
		d.plans.gaps.doubted = true
		d.plans.review(now)
	} else if d.plans.gaps.forget(now) {
		d.plans.outdate()
	}
}

func (d *modbusDevice) cancel() {
	if d.setup.cancel != nil {
		d.setup.cancel()
	} else if d.exchange.inFlight != nil {
		_ = d.scheduler.link.Cancel(d.exchange.ticket) // which fails only once the ticket has ended
	}
	if d.remap.cancel != nil {
		d.remap.cancel()
	}
}
