//go:build linux && interop

package mqtt

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testbroker"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/site"
)

func TestTheStatusExpiresWhenOnlyTheBrokerReturnsFromAPowerCut(t *testing.T) {
	t.Parallel()
	brief := patient
	brief.renew, brief.expiry = 100*time.Millisecond, 4*time.Second
	b := testbroker.Start(t, "persistence true")
	r := newRig(t, b, Config{}, brief)
	d, _ := r.device("grid", registers(t, "a"))
	w := r.publish(d)
	w.await("devsdk/grid/a", good)
	before := len(w.All("devsdk/status"))
	testrig.Until(t, "renewals", func() bool { return len(w.All("devsdk/status")) > before+2 })
	w.Stop()
	b.Save()
	b.Stop()
	r.crash()

	b.Restart()
	testrig.Until(t, "the status has expired", func() bool {
		time.Sleep(brief.renew) // each look starts two programs
		return len(b.Retained("devsdk/status")) == 0
	})
	assert.Contains(t, b.Retained("devsdk/#")["devsdk/grid/a"], good, "the broker did restore its messages")
}

func TestARetainedStatusKeepsNoSiteOff(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t, "persistence true")
	first := startPlant(t, b, "first.yaml", 1, Config{}, patient)
	first.watch().Stop()
	b.Save()
	b.Stop()
	first.crash()
	b.Restart()
	require.Equal(t, online, b.Retained("devsdk/status")["devsdk/status"])

	second := startPlant(t, b, "second.yaml", 2, Config{}, patient)
	second.awaitPublishing()
	takesSetPoints(t, second)
}

// manyPoints returns a device whose points all read register 0. Long names make its
// readings more than the sockets to a subscriber hold.
func manyPoints(r *rig, n, nameLength int) site.DeviceConfig {
	var list []points.Point
	for i := range n {
		list = append(list, points.Point{Name: fmt.Sprintf("%0*d", nameLength, i), Address: holding(0)})
	}
	d := r.newUnit().seldom("grid", 1, mapOf(r.t, list...))
	r.readOnce(d)
	return d
}

// fallBehind freezes a subscriber while something happens, and checks the status that it is
// left with. Mosquitto must have dropped some of the readings.
func fallBehind(t *testing.T, b *testbroker.Broker, w watcher, readings int, status string, happen func()) {
	before := len(w.History())
	thaw := w.Freeze()
	happen()
	thaw()
	w.await("devsdk/status", status)
	testrig.Until(t, "the subscriber has caught up", func() bool {
		b.Publish("devsdk/end", status)
		return w.Latest("devsdk/end") == status
	})
	assert.Equal(t, status, w.Latest("devsdk/status"))
	assert.Less(t, len(w.History())-before, readings)
}

func TestASubscriberThatLosesMessagesIsLeftWithTheRightStatus(t *testing.T) {
	t.Parallel()
	const readings = 5000
	b := testbroker.Start(t, "max_queued_messages 1000") // Mosquitto's default
	r := newRig(t, b, Config{}, patient)
	d, status := manyPoints(r, readings, 1000), watcher{b.Watch("devsdk/status"), t}
	slow := watcher{b.Watch("devsdk/#"), t}
	fallBehind(t, b, slow, readings, online, func() {
		r.setDevices(d)
		status.await("devsdk/status", online)
	})
	fallBehind(t, b, slow, readings, offline, r.close)
}

func TestAStopSaysOfflineBeforeAnyReading(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	d, _ := r.device("grid", registers(t, "a"))
	w := r.publish(d)
	w.await("devsdk/grid/a", good)
	w.await("devsdk/grid/availability", online)
	before := len(w.History())
	r.close()
	testrig.Until(t, "four messages", func() bool { return len(w.History()) >= before+4 })
	var order []string
	for _, m := range w.History()[before:] {
		order = append(order, strings.TrimPrefix(m.Topic, "devsdk/"))
	}
	assert.Equal(t, []string{"status", "grid/availability", "grid/a", "status"}, order)
}

func TestABurstIsPaced(t *testing.T) {
	for messages, want := range map[int]time.Duration{
		burstAllowance: 0, 2500: time.Second, 100_000: longestBurst,
	} {
		var p pacer
		p.expect(messages)
		began := time.Now()
		now := began
		for range messages {
			now = now.Add(p.pause(now))
		}
		assert.InDelta(t, want, now.Sub(began), float64(3*shortestPause), messages)
	}
}
