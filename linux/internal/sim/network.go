package sim

import "time"

// network is what lies between a socket and the device. During an outage one
// direction carries nothing, and so no byte is acknowledged. What it holds is
// delivered when the outage ends, or lost if the connection closes first.
type network struct {
	stalled        direction
	outages        int // so far, to tell whose end has come
	unacknowledged int
	toDevice       []transit
	toDriver       []byte
	spared         int // bytes that still reach the driver, so that a stall can split a message
}

type direction uint8

const (
	neither direction = iota
	towardsDevice
	towardsDriver
)

type transit struct{ arrive, lose func() }

func (d *device) beginOutage() {
	if d.Medium.CharTime > 0 || !d.port.connected || d.stalled != neither {
		return
	}
	way := pick(&d.dice, towardsDevice, towardsDriver)
	d.spared = pick(&d.dice, 0, d.IntN(16))
	d.stall(way, d.upTo(pick(&d.dice, 50*ms, 500*ms, 5*time.Second)))
}

func (d *device) stall(way direction, length time.Duration) {
	d.logf(d.Name, "nothing reaches the %s for %v", [...]string{towardsDevice: "device", towardsDriver: "driver"}[way], length)
	d.stalled, d.excused = way, true
	d.outages++
	this := d.outages
	d.after(length, func() {
		if this == d.outages {
			d.endOutage(true)
		}
	})
}

func (d *device) endOutage(deliver bool) {
	held := d.network
	d.network = network{outages: held.outages + 1}
	if held.stalled == towardsDriver {
		d.repliesHeldUntil(d.now)
	}
	if deliver {
		d.emit(held.toDriver)
	} else {
		d.unacknowledged = held.unacknowledged // as on a socket, until it is closed
	}
	for _, t := range held.toDevice {
		if deliver {
			t.arrive()
		} else {
			t.lose()
		}
	}
}

// holdBack takes what the device sends while that direction is stalled.
func (d *device) holdBack(data []byte) {
	n := min(d.spared, len(data))
	d.spared -= n
	if n > 0 {
		d.port.arrive(data[:n])
	}
	d.toDriver = append(d.toDriver, data[n:]...)
}

// carry takes something to the device.
func (d *device) carry(t transit) {
	if d.stalled == towardsDevice {
		d.toDevice = append(d.toDevice, t)
	} else {
		t.arrive()
	}
}
