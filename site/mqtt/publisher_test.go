//go:build linux && interop

package mqtt

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testbroker"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile"
	"github.com/devsdk/devsdk/site"
)

const good = `"quality":"good"`

func meter(t *testing.T) *points.Map {
	m, _, err := mapfile.Read(strings.NewReader(`name,address,type,order,multiplier,offset,unit,access,every,values,invalid,min,max,description
voltage,holding:0,uint16,,0.1,,V,r,,,0xffff,,,
energy,holding:1,uint16,,,,kWh,r,,,,,,
state,holding:2,uint16,,,,,r,,0=standby;512=running,,,,
overheat,holding:3.3,bool,,,,,r,,,,,,
limit,holding:4,int16,,0.1,,%,rw,,,,0,100,
mode,holding:5,uint16,,,,,rw,,0=auto;1=manual,,,,
pump,holding:6.0,bool,,,,,rw,,,,,,
reset,holding:7,uint16,,,,,w,,,,,,
serial,holding:8,string[4],,,,,rw,,,,,,
`), mapfile.Options{})
	require.NoError(t, err)
	return m
}

func topicsOf(retained map[string]string) []string { return slices.Sorted(maps.Keys(retained)) }

func TestAReadingIsPublishedOnEachChangeOfValueOrQuality(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	d, u := r.device("grid", meter(t))
	w := r.publish(d)
	require.NoError(t, r.err())
	w.await("devsdk/grid/availability", online)
	w.await("devsdk/grid/energy", good)
	before := len(w.All("devsdk/grid/energy"))

	u.set(2301, 0, 512)
	assert.Equal(t, `{"unit":7,"name":"voltage","quality":"good","value":230.1,"units":"V"}`, timeless(t, w.await("devsdk/grid/voltage", `"value":230.1`)))
	w.await("devsdk/grid/state", `"value":512,"label":"running"`)
	assert.Contains(t, r.broker.Retained("devsdk/#")["devsdk/grid/voltage"], `"value":230.1`)
	u.set(0xffff)
	w.await("devsdk/grid/voltage", `"quality":"invalid"`)
	assert.Len(t, w.All("devsdk/grid/energy"), before, "it has not changed")

	u.absent.Store(true)
	w.await("devsdk/grid/availability", offline)
	assert.NotContains(t, w.await("devsdk/grid/energy", `"quality":"unreachable"`), `"value"`)
	u.absent.Store(false)
	w.await("devsdk/grid/availability", online)
}

func TestAllStateIsPublishedWhenTheBrokerComesOrReturns(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	b.Stop()
	r := newRig(t, b, Config{Prefix: "/plant/north/"}, patient)
	d, u := r.device("grid", registers(t, "a", "b"))
	r.setDevices(d)
	for i := range uint16(2) {
		r.awaitErr("connection refused")
		u.set(100 + i)
		b.Restart()
		w := r.watch()
		w.await("plant/north/grid/a", fmt.Sprintf(`"value":%d`, 100+i))
		w.await("plant/north/grid/b", `"value":0`)
		w.await("plant/north/grid/availability", online)
		w.Stop()
		b.Stop()
	}
}

func TestAFrozenBrokerDelaysNoPollAndGetsNoBacklog(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	var names []string
	for i := range 100 {
		names = append(names, fmt.Sprint(i, strings.Repeat("x", 500))) // each cycle is more than a window
	}
	d, u := r.device("grid", registers(t, names...))
	d.Poll.Every = time.Millisecond
	w, topic := r.publish(d), "devsdk/grid/"+names[0]
	w.await("devsdk/grid/"+names[99], good)
	before := len(w.All(topic))

	thaw := r.broker.Freeze()
	for i := range uint16(50) {
		u.set(slices.Repeat([]uint16{i + 1}, 100)...)
		testrig.Until(t, "a poll", func() bool { return r.running("grid").Readings(nil)[99].Value == points.IntValue(int64(i+1)) })
	}
	thaw()
	w.await(topic, `"value":50`)
	assert.LessOrEqual(t, len(w.All(topic))-before, 10, "of 50 changes")
}

func TestCloseDoesNotWaitLongForAFrozenBroker(t *testing.T) {
	t.Parallel()
	hasty := patient
	hasty.close = 50 * time.Millisecond
	r := newRig(t, testbroker.Start(t), Config{}, hasty)
	w := r.publish()
	thaw := r.broker.Freeze()
	closed := make(chan struct{})
	go func() {
		r.close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(keepAlive * time.Second):
		t.Error("Close is still waiting")
	}
	thaw()
	w.await("devsdk/status", offline)
}

func TestAStopLeavesNothingGoodOrOnline(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	d, _ := r.device("grid", registers(t, "a"))
	r.publish(d).await("devsdk/grid/a", good)
	r.close()
	left := r.broker.Retained("devsdk/#")
	left["devsdk/grid/a"] = timeless(t, left["devsdk/grid/a"])
	assert.Equal(t, map[string]string{
		"devsdk/status": offline, "devsdk/grid/availability": offline,
		"devsdk/grid/a": `{"unit":7,"name":"a","quality":"unreachable","error":"devsdk has stopped publishing"}`,
	}, left)
	assert.ErrorIs(t, r.err(), errStopped)
}

func TestAReloadClearsWhatItRemoves(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	kept, _ := r.device("kept", registers(t, "a"))
	gone, _ := r.device("gone", registers(t, "a"))
	changed, _ := r.device("changed", registers(t, "a", "b"))
	w := r.publish(kept, gone, changed)

	removed := r.running("gone")
	changed, _ = r.device("changed", registers(t, "b", "c"))
	r.setDevices(kept, changed)
	r.changes.mark(removed)
	for _, topic := range []string{"gone/a", "gone/availability", "changed/a"} {
		w.awaitCleared("devsdk/" + topic)
	}
	w.await("devsdk/changed/c", good)
	assert.Equal(t, []string{
		"devsdk/changed/availability", "devsdk/changed/b", "devsdk/changed/c", "devsdk/kept/a", "devsdk/kept/availability", "devsdk/status",
	}, topicsOf(r.broker.Retained("devsdk/#")))
	assert.NotContains(t, w.All("devsdk/changed/b"), "", "a point that stays is never cleared")
}

func TestACrashLeavesTheWillAndTheNextRunClearsItsOwnLeftovers(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	b.Publish("devsdk/lamp/state", "somebody else's", "-r")
	first := newRig(t, b, Config{}, patient)
	gone, _ := first.device("gone", registers(t, "a"))
	changed, _ := first.device("changed", registers(t, "a", "b"))
	w := first.publish(gone, changed)
	first.crash()
	w.await("devsdk/status", offline)

	second := newRig(t, b, Config{}, patient)
	changed, _ = second.device("changed", registers(t, "b"))
	second.publish(changed)
	for _, topic := range []string{"gone/a", "gone/availability", "changed/a"} {
		w.awaitCleared("devsdk/" + topic)
	}
	assert.Equal(t, []string{"devsdk/changed/availability", "devsdk/changed/b", "devsdk/lamp/state", "devsdk/status"}, topicsOf(b.Retained("devsdk/#")))
}

func TestLeftoversAreClearedBeforeTheStatusIsOnline(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	first := newRig(t, b, Config{}, patient)
	gone, _ := first.device("gone", registers(t, "a"))
	w := first.publish(gone)
	w.await("devsdk/gone/a", good)
	first.crash()
	w.await("devsdk/status", offline)

	_, received := bystander(t, b, subscription{filter: "devsdk/+/+", stored: true}, subscription{filter: "devsdk/status"})
	newRig(t, b, Config{}, patient).setDevices()
	latest := map[string]string{}
	for latest["devsdk/status"] != online {
		m := testrig.Next(t, received)
		latest[m.topic] = string(m.payload)
	}
	assert.Equal(t, map[string]string{"devsdk/status": online, "devsdk/gone/a": "", "devsdk/gone/availability": ""}, latest)
}

func TestASiteThatMayNotReadItsStatusGoesOnline(t *testing.T) {
	t.Parallel()
	hasty := patient
	hasty.echo = 10 * time.Millisecond
	b := testbroker.Start(t, "acl_file "+file(t, "topic readwrite #\nuser site\ntopic write #\n"))
	newRig(t, b, Config{Username: "site"}, hasty).publish()
}

func TestAnyNameIsOneLevelThatTheBrokerTakes(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	names := []string{"availability", "%61vailability", "set", "a/b", "a%2Fb", "#", "+", "$SYS", `<b>"x"</b>`, "Wärme 1"}
	devices := map[string]*unit{"status": nil, "a/#+\x00\x1b[2J\n\xff\u0085\uffff": nil}
	var list []site.DeviceConfig
	for name := range devices {
		d, u := r.device(name, registers(t, names...), names...)
		list, devices[name] = append(list, d), u
	}
	w := r.publish(list...)
	for device := range devices {
		for i, name := range names {
			topic := r.topics.reading(device, name)
			r.broker.Publish(topic+"/set", fmt.Sprint(100+i))
			reading := w.await(topic, fmt.Sprintf(`"value":%d`, 100+i))
			assert.Equal(t, name, decode[struct{ Name string }](t, reading).Name)
		}
	}
	assert.Len(t, r.broker.Retained("devsdk/+/+"), len(devices)*(len(names)+1))
	statuses := w.All("devsdk/status")
	assert.Equal(t, []string{online}, statuses[slices.Index(statuses, online):])
}

func TestAMessageTooLargeForTheBrokerIsLeftOut(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t, "max_packet_size 500"), Config{}, patient)
	d, _ := r.device("grid", registers(t, strings.Repeat("x", 300), "b"))
	r.publish(d).await("devsdk/grid/b", good)
	assert.Contains(t, r.log.String(), "too large for the MQTT broker")
}

func TestAReadingThatIsTooLargeDoesNotLeaveTheOneBeforeInPlace(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t, "max_packet_size 500"), Config{}, patient)
	name := strings.Repeat("x", 145) // with which a value fits, and an error does not
	d, u := r.device("grid", registers(t, name))
	w := r.publish(d)
	w.await("devsdk/grid/"+name, good)
	u.absent.Store(true)
	testrig.Until(t, "the reading is cleared", func() bool { return w.Latest("devsdk/grid/"+name) == "" })
}
