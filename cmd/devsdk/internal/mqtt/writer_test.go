//go:build linux && interop

package mqtt

import (
	"fmt"
	"log/slog"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testbroker"
	"github.com/devsdk/devsdk/internal/testrig"
)

var verified = result{Outcome: "verified"}

func notSent(why string) result { return result{Outcome: "not_sent", Error: why} }

func TestASetPointIsWrittenAndAnswered(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	d, u := r.device("pv", meter(t), "limit", "mode", "pump", "reset")
	w := r.publish(d)
	r.broker.Publish("devsdk/pv/limit/set", "50.5")
	assert.Equal(t, `{"unit":7,"name":"limit","outcome":"verified","value":50.5,"units":"%"}`, timeless(t, w.await("devsdk/pv/limit/result", "outcome")))
	w.await("devsdk/pv/limit", `"value":50.5`)
	assert.Contains(t, r.log.String(), "device=pv point=limit value=50.5 outcome=verified")

	for _, c := range []struct{ point, payload, want string }{
		{"LIMIT", `{"value": 20, "units": "%"}`, `"name":"limit","outcome":"verified","value":20,`},
		{"mode", "Manual\r\n", `"outcome":"verified","value":1,"label":"manual"`},
		{"pump", "True", `"outcome":"verified","value":true`},
		{"reset", "9", `"outcome":"unknown"}`},
	} {
		r.broker.Publish("devsdk/pv/"+c.point+"/set", c.payload)
		assert.Contains(t, w.await("devsdk/pv/"+c.point+"/result", "outcome"), c.want)
	}
	assert.Equal(t, []uint16{505, 200, 1, 1, 9}, u.written())
	assert.Empty(t, r.broker.Retained("devsdk/+/+/result"))
}

func TestABadSetPointIsAnsweredAndNotWritten(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	d, u := r.device("pv", meter(t), "limit")
	w, count := r.publish(d), map[string]int{}
	for _, c := range []struct{ point, payload, want string }{
		{"pv/mode", "1", "not in the device's writable list"},
		{"pv/voltage", "1", "read-only"},
		{"pv/nothing", "1", `"nothing"`},
		{"nobody/limit", "1", `there is no device named "nobody"`},
		{"pv/limit", "100.1", "100"},
		{"pv/limit", "high", `"high"`},
		{"pv/limit", `{"value": 5, "units": "kW"}`, `"units" is "kW", but the point's is "%"`},
		{"pv/limit", "", "empty"},
		{"pv/limit", strings.Repeat("0", maxPayload) + "1", "longer than 4096 bytes"},
	} {
		count[c.point]++
		r.broker.Publish("devsdk/"+c.point+"/set", c.payload)
		got := w.results("devsdk/"+c.point, count[c.point])[count[c.point]-1]
		assert.Equal(t, "not_sent", got.Outcome)
		assert.Contains(t, got.Error, c.want)
	}
	assert.Empty(t, u.written())
}

func TestARetainedOrQueuedMessageNeverWrites(t *testing.T) {
	t.Parallel()
	const point = "devsdk/pv/a"
	b := testbroker.Start(t)
	// Somebody has left a persistent session under the client's id, in which the broker queues.
	host, port, _ := strings.Cut(b.Address, ":")
	require.NoError(t, exec.CommandContext(t.Context(), "mosquitto_sub", "-h", host, "-p", port, "-c", "-i", "devsdk-devsdk", "-q", "1", "-t", point+"/set", "-E").Run())
	b.Publish(point+"/set", "1")
	b.Publish(point+"/set", "2", "-r")

	r := newRig(t, b, Config{}, patient)
	d, u := r.device("pv", registers(t, "a"), "a")
	w := r.publish(d)
	b.Publish(point+"/set", "3", "-r")
	b.Publish(point+"/set", "", "-r") // clears the topic, and is no set-point
	b.Publish(point+"/set", "4")
	assert.Equal(t, []result{notSent("a retained message never writes: publish it without the retain flag"), verified}, w.results(point, 2))
	assert.Equal(t, []uint16{4}, u.written())
}

// Mosquitto keeps to the standard and never sets DUP at QoS 0, so this message is made here.
func TestARedeliveredMessageNeverWrites(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	d, u := r.device("pv", registers(t, "a"), "a")
	w := r.publish(d)
	r.receive(paho.PublishFromPacketPublish(&packets.Publish{Topic: "devsdk/pv/a/set", Payload: []byte("1"), QoS: 1, Duplicate: true, Properties: &packets.Properties{}}))
	assert.Equal(t, []result{notSent("a redelivered message never writes")}, w.results("devsdk/pv/a", 1))
	assert.Empty(t, u.written())
}

func TestASlowDeviceKeepsItsOrderAndItsLimitAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	slow, u := r.device("slow", registers(t, "a"), "a")
	other, _ := r.device("other", registers(t, "a"), "a")
	w, release := r.publish(slow, other), u.holdWrites()
	var lines []string
	var want []uint16
	for i := range uint16(1 + maxWaiting) {
		lines, want = append(lines, fmt.Sprint(i)), append(want, i)
	}
	r.broker.PublishLines("devsdk/slow/a/set", append(lines, "9999")...)
	assert.Equal(t, []result{notSent("256 set-points are already waiting for this device")}, w.results("devsdk/slow/a", 1))
	r.broker.Publish("devsdk/other/a/set", "5")
	assert.Equal(t, []result{verified}, w.results("devsdk/other/a", 1))

	release()
	for _, got := range w.results("devsdk/slow/a", 1+len(want))[1:] {
		require.Equal(t, verified, got)
	}
	assert.Equal(t, want, u.written())
}

func TestASetPointIsNotWrittenLongAfterItsArrival(t *testing.T) {
	t.Parallel()
	hasty := patient
	hasty.writeStart, hasty.writeEnd = time.Second, 2*time.Second
	r := newRig(t, testbroker.Start(t), Config{}, hasty)
	d, u := r.device("pv", registers(t, "a"), "a")
	w := r.publish(d)
	defer u.holdWrites()()
	for _, value := range []string{"1", "2"} { // together, however loaded the machine is
		r.receive(&paho.Publish{Topic: "devsdk/pv/a/set", Payload: []byte(value), Properties: &paho.PublishProperties{}})
	}
	got := w.results("devsdk/pv/a", 2)
	assert.Contains(t, got[0].Error, "it was given up 2s after it arrived")
	assert.Equal(t, notSent("it waited for more than 1s behind other set-points for this device"), got[1])
	assert.NotContains(t, u.written(), uint16(2))
}

func TestASetPointForALinkThatIsDownIsNotSent(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	d, u := r.device("pv", registers(t, "a"), "a")
	w := r.publish(d)
	u.unplug()
	testrig.Until(t, "the link is down", func() bool { return !u.link.Device.Up() })
	r.broker.Publish("devsdk/pv/a/set", "1")
	got := w.results("devsdk/pv/a", 1)[0] // sooner than any of the client's limits
	assert.Equal(t, "not_sent", got.Outcome)
	assert.Contains(t, got.Error, "link")
}

func TestAStopAnswersTheSetPointsThatItEnds(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	d, u := r.device("pv", registers(t, "a"), "a")
	w := r.publish(d)
	defer u.holdWrites()()
	r.broker.PublishLines("devsdk/pv/a/set", "1", "2", "{}")
	w.results("devsdk/pv/a", 1) // of the last, so the others have arrived
	u.awaitWrite()
	r.Close()
	got := w.results("devsdk/pv/a", 3)
	assert.Equal(t, "unknown", got[1].Outcome)
	assert.Equal(t, notSent(errStopping.Error()), got[2])
	assert.Equal(t, []uint16{1}, u.written())
}

func TestAResultWaitsForTheBrokerAndRepeatsTheCorrelationData(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	r := newRig(t, b, Config{}, patient)
	// The client does not connect until it has its devices.
	r.receive(&paho.Publish{Topic: "devsdk/pv/a/set", Payload: []byte("1"), Properties: &paho.PublishProperties{CorrelationData: []byte("job 12")}})
	assert.Equal(t, "job 12", string(r.writer.results[0].Properties.CorrelationData))
	w := watcher{b.Watch("#"), t}
	r.publish()
	w.results("devsdk/pv/a", 1)
}

func TestUnansweredSetPointsAreLimited(t *testing.T) {
	t.Parallel()
	var log logBuffer
	w := newWriter(slog.New(slog.NewTextHandler(&log, nil)), patient)
	defer w.close()
	for range maxUnanswered + 1 {
		w.submit(nil, "pv", "a", &paho.Publish{Topic: "devsdk/pv/a/set", Payload: []byte("1"), Properties: &paho.PublishProperties{}})
	}
	assert.Len(t, w.results, maxUnanswered)
	assert.Contains(t, log.String(), "8192 others are still to be answered")
}
