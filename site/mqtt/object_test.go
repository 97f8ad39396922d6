//go:build linux && interop

package mqtt

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testbroker"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/site"
)

const objects = "devsdk/pv/set"

func TestAnObjectIsWrittenWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{EscapeDots: true}, patient)
	d, u := r.device("pv", registers(t, "a", "b.1", "c", "d"), "a", "b.1", "c")
	d.Rules = map[string]site.Rules{"b.1": {Round: true}}
	w := r.publish(d)
	r.broker.Publish(objects, `{"B.1": 6.9, "a": {"value": "5"}}`, "-D", "publish", "response-topic", "answers")
	assert.Equal(t, `{"unit":7,"outcome":"verified","values":{"a":5,"b.1":7}}`, timeless(t, w.await("answers", "outcome")))

	for i, c := range []struct{ payload, want string }{
		{`{"a": 1, "c": 1}`, "not adjacent"},
		{`{"a": 1, "a": 2}`, "given twice"},
		{`{"a": 1, "A": 2}`, "given twice"},
		{`{"a": 1.5, "b.1": 1}`, `point "a": the point cannot hold 1.5`},
		{`{"a": 1, "b.1": null}`, `point "b.1"`},
		{`{"c": 1, "d": 1}`, "not in the device's writable list"},
		{`{"e": 1, "a": 1}`, `no point "e"`},
		{`{}`, "no point to write"},
		{`[1]`, "not a JSON object"},
		{``, "not a JSON object"},
		{`{"a": 1` + strings.Repeat(" ", maxPayload) + `}`, "longer than"},
	} {
		r.broker.Publish(objects, c.payload)
		got := w.results(objects, i+2)[i+1]
		assert.Equal(t, "not_sent", got.Outcome)
		assert.Contains(t, got.Error, c.want)
	}
	assert.Empty(t, u.written(), "no register was written by itself")
	w.await("devsdk/pv/a", `"value":5`)
}

func TestAnOldObjectNeverWrites(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	b.Publish(objects, `{"a": 1}`, "-r")
	r := newRig(t, b, Config{}, patient)
	d, u := r.device("pv", registers(t, "a"), "a")
	w := r.publish(d)
	b.Publish(objects, `{"a": 2}`, "-r")
	b.Publish(objects, "", "-r")
	w.results(objects, 1)
	r.receive(&message{topic: objects, payload: []byte(`{"a": 3}`), redelivered: true})
	b.Publish(objects, `{"a": 4}`)
	assert.Equal(t, []result{
		notSent("a retained message never writes: publish it without the retain flag"), notSent("a redelivered message never writes"), verified,
	}, w.results(objects, 3))
	assert.Equal(t, []uint16{4}, u.written())
}

func TestObjectsIn311AndAPointNamedSet(t *testing.T) {
	eachLegacyBroker(t, func(t *testing.T, b *testbroker.Broker, c Config) {
		c.LegacySetPoints = true
		b.Publish(objects, `{"set": 1}`, "-r")
		r := newRig(t, b, c, patient)
		w := r.watchOnly("devsdk/pv/#")
		d, u := r.device("pv", registers(t, "set"), "set")
		r.setDevices(d)
		r.awaitOnline()
		assert.Contains(t, w.results(objects, 1)[0].Error, "a retained message never writes")
		for i, value := range []string{"2", "3"} {
			b.Publish(objects, `{"set": `+value+`}`)
			assert.Equal(t, verified, w.results(objects, 2+i)[1+i], "a reading is no set-point")
			w.await(objects, `"value":`+value)
		}
		assert.Equal(t, []uint16{2, 3}, u.written())
	})
}

func TestADeviceThatWasLeftOnlineGetsAnObjectOnce(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	b.Publish("devsdk/pv/availability", online, "-r", "-D", "publish", "user-property", siteKey, "earlier")
	r := newRig(t, b, Config{}, patient)
	d, wake := r.asleep("pv", "a")
	w := r.publish(d)
	wake <- registers(t, "a")
	w.await("devsdk/pv/a", good)
	b.Publish(objects, `{"a": 1}`)
	b.Publish("devsdk/pv/a/set", "2")
	w.results("devsdk/pv/a", 1)
	assert.Equal(t, []result{verified}, w.results(objects, 1))
}

func TestAnObjectForASiteWithinThePrefixIsLeftToIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	d, _ := r.device("pv", registers(t, "a"))
	w := r.publish(d)
	r.broker.Publish("devsdk/garage/pv/set", `{"a": 1}`)
	r.broker.Publish("devsdk/garage/pv/set", `1`)
	r.broker.Publish("devsdk/pv/a/set", "1")
	w.results("devsdk/pv/a", 1)
	w.results("devsdk/garage/pv", 1)
}

func TestOnlyAnObjectForTheSamePointsReplacesAnObject(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	d, u := r.device("pv", registers(t, "a", "b"), "a", "b")
	w, release := r.publish(d), u.holdWrites()
	r.setPoint("devsdk/pv/a", "1")
	u.awaitWrite()
	r.setPoint("devsdk/pv", `{"a": 2, "b": 2}`)
	r.setPoint("devsdk/pv", `{"b": 3, "a": 3}`)
	for range crowd {
		r.setPoint("devsdk/pv/a", "4")
	}
	release()
	assert.Equal(t, []result{notSent(errReplaced.Error()), verified}, w.results(objects, 2))
	w.await("devsdk/pv/a", `"value":4`)
	w.await("devsdk/pv/b", `"value":3`)
}

func TestALimitFallsBackWhenTheBrokerDies(t *testing.T) {
	t.Parallel()
	const lease = 2 * time.Second
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	d, u := r.device("pv", registers(t, "limit"), "limit")
	d.Rules = map[string]site.Rules{"limit": {Lease: lease, Fallback: "5"}}
	w := r.publish(d)
	u.awaitWrite()
	sent := time.Now()
	r.broker.Publish("devsdk/pv/limit/set", "90")
	require.Equal(t, []result{verified}, w.results("devsdk/pv/limit", 1))
	r.broker.Stop()
	testrig.Until(t, "the limit falls back", func() bool { return len(u.written()) == 3 })
	assert.Equal(t, []uint16{5, 90, 5}, u.written())
	assert.GreaterOrEqual(t, time.Since(sent), lease)
}

func TestAQueueSkipsToTheLatestValueBeforeItsLeaseIsOver(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	d, u := r.device("pv", registers(t, "limit"), "limit")
	d.Rules = map[string]site.Rules{"limit": {Lease: 2 * time.Second, Fallback: "5"}}
	r.readOnce(d)
	accept := func() *setPoint {
		s := newSetPoint(r.running("pv"), "pv", "limit", replyRoute{})
		require.NoError(t, s.prepare(&message{payload: []byte("1")}))
		return s
	}
	u.awaitWrite()
	old := accept()
	testrig.Until(t, "half of the lease has passed", old.accepted.Overdue)
	latest := accept()
	q := queue{waiting: []*setPoint{old, latest}}
	next, replaced := q.next(time.Time{})
	assert.Same(t, latest, next)
	assert.Len(t, replaced, 1)
}
