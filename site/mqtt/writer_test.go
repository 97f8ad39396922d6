//go:build linux && interop

package mqtt

import (
	"fmt"
	"log/slog"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testbroker"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/site"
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
	require.NoError(t, exec.CommandContext(t.Context(), "mosquitto_sub", "-h", host, "-p", port, "-c", "-i", "site", "-q", "1", "-t", point+"/set", "-E").Run())
	b.Publish(point+"/set", "1")
	b.Publish(point+"/set", "2", "-r")

	r := newRig(t, b, Config{ClientID: "site"}, patient)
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
	r.receive(&message{topic: "devsdk/pv/a/set", payload: []byte("1"), redelivered: true})
	assert.Equal(t, []result{notSent("a redelivered message never writes")}, w.results("devsdk/pv/a", 1))
	assert.Empty(t, u.written())
}

func TestASlowDeviceKeepsItsOrderAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	slow, u := r.device("slow", registers(t, "a"), "a")
	other, _ := r.device("other", registers(t, "a"), "a")
	w, release := r.publish(slow, other), u.holdWrites()
	var lines []string
	var want []uint16
	for i := range uint16(1 + crowd) {
		lines, want = append(lines, fmt.Sprint(i)), append(want, i)
	}
	r.broker.Publish("devsdk/slow/a/set", lines[0])
	u.awaitWrite()
	r.broker.PublishLines("devsdk/slow/a/set", append(lines[1:], "x")...)
	assert.Contains(t, w.results("devsdk/slow/a", 1)[0].Error, `"x" is not a number`, "a bad value replaces none")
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
	hasty.writeStart, hasty.writeEnd = time.Second, time.Second
	r := newRig(t, testbroker.Start(t), Config{}, hasty)
	d, u := r.device("pv", registers(t, "a", "b"), "a", "b")
	w := r.publish(d)
	defer u.holdWrites()()
	r.setPoint("devsdk/pv/a", "1") // together, however loaded the machine is
	r.setPoint("devsdk/pv/b", "2")
	assert.Contains(t, w.results("devsdk/pv/a", 1)[0].Error, "it was given up 2s after it arrived")
	assert.Equal(t, []result{notSent("it waited for more than 1s behind other set-points")}, w.results("devsdk/pv/b", 1))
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
	r.close()
	got := w.results("devsdk/pv/a", 3)
	assert.Equal(t, "unknown", got[1].Outcome)
	assert.Equal(t, notSent(errStopping.Error()), got[2])
	assert.Equal(t, []uint16{1}, u.written())
}

func TestAResultWaitsForTheBroker(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	_, received := bystander(t, b, subscription{filter: "devsdk/pv/a/result"})
	r := newRig(t, b, Config{}, patient)
	// The client does not connect until it has its devices.
	r.writer.submit(newSetPoint(nil, "pv", "a", replyRoute{result: "devsdk/pv/a/result"}), &message{})
	r.publish()
	assert.Contains(t, string(testrig.Next(t, received).payload), "not_sent")
}

func TestUnansweredSetPointsAreLimited(t *testing.T) {
	t.Parallel()
	var log logBuffer
	w := newWriter(slog.New(slog.NewTextHandler(&log, nil)), patient)
	defer w.close()
	quarter := &message{payload: make([]byte, maxUnanswered/4-setPointOverhead)}
	for range 5 {
		w.submit(newSetPoint(nil, "pv", "a", replyRoute{}), quarter)
	}
	assert.Equal(t, 4, w.results.waiting())
	assert.Contains(t, log.String(), "64 MiB of others are still to be answered")
	w.results.take()
	w.submit(newSetPoint(nil, "pv", "a", replyRoute{}), quarter)
	assert.Equal(t, 4, w.results.waiting(), "a result that has left makes room")
}

func TestEachSetPointOfABurstIsAnsweredAndEachDeviceEndsOnItsLast(t *testing.T) {
	t.Parallel()
	const devices, each = 20, 600
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	var list []site.DeviceConfig
	var units []*unit
	var releases []func()
	for i := range devices {
		u := r.newUnit()
		d := u.seldom(fmt.Sprint(i), 1, registers(t, "a"), "a")
		list, units, releases = append(list, d), append(units, u), append(releases, u.holdWrites())
	}
	r.publish(list...).Stop()
	sender, received := bystander(t, r.broker, subscription{filter: "devsdk/+/+/result"})
	for n := range devices * each {
		topic, value := fmt.Sprintf("devsdk/%d/a/set", n%devices), fmt.Sprint(1+n/devices)
		require.NoError(t, sender.post(&message{topic: topic, payload: []byte(value), correlation: fmt.Append(nil, n)}))
		if n < devices {
			sender.flush()
			units[n].awaitWrite()
		}
	}
	sender.flush()

	answered := map[string]string{}
	for n := range devices * each {
		if n == devices*(each-2) { // all but each device's first and last have been replaced
			for _, release := range releases {
				release()
			}
		}
		m := testrig.Next(t, received)
		answered[string(m.correlation)] = decode[result](t, string(m.payload)).Outcome
	}
	assert.Len(t, answered, devices*each)
	for i, u := range units {
		assert.Equal(t, []uint16{1, each}, u.written())
		assert.Equal(t, "verified", answered[fmt.Sprint(devices*(each-1)+i)])
	}
}

func TestASetPointIsNotWrittenToAMapThatCameAfterIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	d, u := r.device("pv", registers(t, "a", "b"), "a", "b")
	d.Poll.Every = time.Hour // a map is not replaced while a poll waits behind the write
	remap := r.remappable(&d)
	r.readOnce(d)
	w, release := r.publish(d), u.holdWrites()
	r.setPoint("devsdk/pv/a", "1")
	r.setPoint("devsdk/pv/b", "2")
	u.awaitWrite()
	remap(registers(t, "new", "a", "b"))
	release()
	assert.Equal(t, []result{notSent("the device's points have changed since it arrived")}, w.results("devsdk/pv/b", 1))

	r.broker.Publish("devsdk/pv/b/set", "3")
	assert.Equal(t, verified, w.results("devsdk/pv/b", 2)[1])
	w.await("devsdk/pv/b", `"value":3`)
	assert.Equal(t, []uint16{1, 3}, u.written())
	assert.Contains(t, w.await("devsdk/pv/a", good), `"value":0`, "it has moved from the register that was written")
}

func TestAResultAlsoGoesToAResponseTopicThatIsHarmless(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	d, u := r.device("pv", registers(t, "a", "b"), "a", "b")
	r.publish(d).await("devsdk/pv/b", good)
	_, received := bystander(t, r.broker, subscription{filter: "#"})
	ask := func(responseTopic string) (answeredOn []string) {
		r.broker.Publish("devsdk/pv/a/set", "0", "-D", "publish", "response-topic", responseTopic, "-D", "publish", "correlation-data", "job 12")
		r.broker.Publish("devsdk/pv/b/set", "0") // whose result comes after all those of the first
		for m := testrig.Next(t, received); m.topic != "devsdk/pv/b/result"; m = testrig.Next(t, received) {
			if strings.Contains(string(m.payload), `"outcome":"verified"`) {
				assert.Equal(t, "job 12", string(m.correlation))
				answeredOn = append(answeredOn, m.topic)
			}
		}
		return answeredOn
	}
	harmless := []string{"app/replies", "devsdk/replies/1", "devsdk/pv/a/reply"}
	for _, topic := range harmless {
		assert.Equal(t, []string{"devsdk/pv/a/result", topic}, ask(topic))
	}
	harmful := []string{
		"devsdk/pv/a/result", "devsdk/pv/b/result", "devsdk/pv/b/set", "other/pv/b/set", "other.pv.b.set", "devsdk/pv/b", "devsdk/pv/availability",
		"devsdk/status", "devsdk/claim", "homeassistant/status", "$SYS/x", strings.Repeat("a/", 300),
	}
	for _, topic := range harmful {
		assert.Equal(t, []string{"devsdk/pv/a/result"}, ask(topic), topic)
	}
	assert.Len(t, u.written(), 2*(len(harmless)+len(harmful)))
	assert.Error(t, r.checkResponseTopic("app/#"), "which mosquitto_pub will not send")
	assert.Equal(t, 1, strings.Count(r.log.String(), "connected to the MQTT broker"))
}

func TestWithEscapedDotsNoTopicHasADot(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{EscapeDots: true, HomeAssistant: true}, patient)
	d, u := r.device("pv.1", registers(t, "123.WMaxLimPct"), "123.WMaxLimPct")
	w := r.publish(d)
	const point = "devsdk/pv%2E1/123%2EWMaxLimPct"
	r.broker.Publish(point+"/set", "50")
	assert.Equal(t, []result{verified}, w.results(point, 1))
	assert.Contains(t, w.await(point, `"value":50`), `"name":"123.WMaxLimPct"`)
	assert.Equal(t, []uint16{50}, u.written())
	w.await(configTopic("number", "pv-2E1--123-2EWMaxLimPct"), `"command_topic":"`+point+`/set"`)
	for _, m := range w.History() {
		assert.NotContains(t, m.Topic, ".")
	}
}

func TestABurstForManyDevicesDoesNotOverfillTheirLink(t *testing.T) {
	t.Parallel()
	const devices = 200
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	u := r.newUnit()
	var list []site.DeviceConfig
	for i := range devices {
		list = append(list, u.seldom(fmt.Sprint(i), uint8(1+i), registers(t, "a"), "a"))
	}
	w, release := r.publish(list...), u.holdWrites()
	for _, d := range list {
		r.setPoint("devsdk/"+d.Name+"/a", "1")
	}
	u.awaitWrite()
	release()
	for _, d := range list {
		require.Equal(t, []result{verified}, w.results("devsdk/"+d.Name+"/a", 1))
	}
}

func TestASetPointThatArrivesDuringAStopIsAnswered(t *testing.T) {
	t.Parallel()
	const last = "devsdk/grid/4999"
	var w watcher
	testrig.Until(t, "a set-point arrives before the stop has ended, as it may not on a busy machine", func() bool {
		r := newRig(t, testbroker.Start(t), Config{}, patient)
		w = r.publish(manyPoints(r, 5000, 4))
		go r.close()
		w.await("devsdk/grid/0000", "unreachable")
		r.setPoint("devsdk/grid/0000", "1")
		return strings.Contains(r.broker.Retained(last)[last], good)
	})
	assert.Equal(t, []result{notSent(errStopping.Error())}, w.results("devsdk/grid/0000", 1))
}

// A device that clamps a value, or shows it late, takes seconds over each write.
func TestASetPointWaitsLongerBehindWritesThatTheDeviceAnswers(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	d, u := r.device("pv", registers(t, "a", "b", "c"), "a", "b", "c")
	w, release := r.publish(d), u.holdWrites()
	arrive := func(point, value string, ago time.Duration) {
		s := newSetPoint(r.running("pv"), "pv", point, replyRoute{result: "devsdk/pv/" + point + "/result"})
		s.arrived = s.arrived.Add(-ago)
		r.writer.submit(s, &message{payload: []byte(value)})
	}
	arrive("a", "1", 0)
	u.awaitWrite()
	arrive("b", "2", 2*time.Hour)
	arrive("c", "3", 20*time.Minute)
	arrive("c", "4", 10*time.Minute)
	release()
	assert.Equal(t, []result{notSent(errReplaced.Error()), verified}, w.results("devsdk/pv/c", 2))
	assert.Equal(t, []result{notSent("it waited for more than 1h0m0s behind other set-points")}, w.results("devsdk/pv/b", 1))
	assert.Equal(t, []uint16{1, 4}, u.written())
}
