//go:build linux && interop

package mqtt

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devsdk/devsdk/internal/testbroker"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/points"
)

func configTopic(component, object string) string {
	return "homeassistant/" + component + "/devsdk/" + object + "/config"
}

func TestEachPointIsDescribedToHomeAssistant(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{HomeAssistant: true}, patient)
	d, _ := r.device("pv 1", meter(t), "limit", "mode", "pump", "reset", "serial")
	r.publish(d)
	configs := r.broker.Retained("homeassistant/#")
	assert.JSONEq(t, `{
		"name": "voltage", "unique_id": "devsdk--pv-201--voltage",
		"device": {"name": "pv 1", "identifiers": ["devsdk--pv-201"]}, "origin": {"name": "devsdk"},
		"availability": [
			{"topic": "devsdk/status"},
			{"topic": "devsdk/pv 1/availability"},
			{"topic": "devsdk/pv 1/voltage", "value_template": "`+qualityTemplate+`"}
		],
		"availability_mode": "all",
		"state_topic": "devsdk/pv 1/voltage", "value_template": "`+valueTemplate+`",
		"unit_of_measurement": "V", "device_class": "voltage", "state_class": "measurement"
	}`, configs[configTopic("sensor", "pv-201--voltage")])

	ends := map[[2]string]string{
		{"sensor", "energy"}:          valueTemplate + `","unit_of_measurement":"kWh","device_class":"energy"}`,
		{"sensor", "state"}:           textTemplate + `"}`,
		{"sensor", "serial"}:          textTemplate + `"}`,
		{"binary_sensor", "overheat"}: valueTemplate + `","payload_on":"True","payload_off":"False"}`,
		{"switch", "pump"}:            `"command_topic":"devsdk/pv 1/pump/set","payload_on":"True","payload_off":"False"}`,
		{"select", "mode"}:            `"command_topic":"devsdk/pv 1/mode/set","command_template":"{{ {'auto': '0', 'manual': '1'}[value] }}","options":["auto","manual"]}`,
		{"number", "limit"}:           `"command_topic":"devsdk/pv 1/limit/set","unit_of_measurement":"%","min":0,"max":100,"step":0.1,"mode":"box"}`,
		{"number", "reset"}:           `"all","command_topic":"devsdk/pv 1/reset/set","min":-10000000000,"max":10000000000,"step":1,"mode":"box"}`,
	}
	for entity, want := range ends {
		assert.Contains(t, configs[configTopic(entity[0], "pv-201--"+entity[1])], want, entity)
	}
	assert.Len(t, configs, 1+len(ends))
}

func TestEverythingIsRepeatedWhenHomeAssistantStarts(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{HomeAssistant: true, DiscoveryPrefix: "ha"}, patient)
	d, _ := r.device("pv", registers(t, "a"))
	w := r.publish(d)
	w.await("devsdk/pv/a", good)
	before := len(w.All("devsdk/pv/a"))
	r.broker.Publish("ha/status", online)
	testrig.Until(t, "the reading comes again", func() bool { return len(w.All("devsdk/pv/a")) > before })
	assert.Len(t, w.All("ha/sensor/devsdk/pv--a/config"), 2)
}

func TestAnEntityIsRemovedOnlyWhenItsPointIsKnownToBeGone(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	first := newRig(t, b, Config{HomeAssistant: true}, patient)
	pv, _ := first.device("pv", registers(t, "a", "b", "c"))
	gone, _ := first.device("gone", registers(t, "a"))
	w := first.publish(pv, gone)
	first.close()

	second := newRig(t, b, Config{HomeAssistant: true}, patient)
	pv, wake := second.asleep("pv", "b") // as a SunSpec inverter at night
	second.publish(pv)
	w.awaitCleared(configTopic("sensor", "gone--a"))
	w.await("devsdk/pv/availability", offline)

	wake <- registers(t, "a", "b")
	w.awaitCleared(configTopic("sensor", "pv--b"))
	w.awaitCleared(configTopic("sensor", "pv--c"))
	w.await("devsdk/pv/b", good)
	assert.Equal(t, []string{configTopic("number", "pv--b"), configTopic("sensor", "pv--a")}, topicsOf(b.Retained("homeassistant/#")))
	assert.NotContains(t, w.All(configTopic("sensor", "pv--a")), "")
	assert.NotContains(t, w.All("devsdk/pv/a"), "")
}

func TestASensorsUnitAndClasses(t *testing.T) {
	for _, c := range []struct {
		unit    string
		counter bool
		want    [3]string
	}{
		{"kWh", true, [3]string{"kWh", "energy", "total_increasing"}},
		{"KWH", true, [3]string{"kWh", "energy", "total_increasing"}},
		{"Varh", true, [3]string{"varh", "", "total_increasing"}},
		{"GJ", true, [3]string{"GJ", "energy", "total_increasing"}},
		{"m³", true, [3]string{"m³", "gas", "total_increasing"}},
		{"", true, [3]string{"", "", "total_increasing"}},
		{"W", true, [3]string{"W", "", "total_increasing"}}, // a power may only be a measurement
		{"Wh", false, [3]string{"Wh", "energy", ""}},        // and an energy may not be one
		{"C", false, [3]string{"°C", "temperature", "measurement"}},
		{"Var", false, [3]string{"var", "reactive_power", "measurement"}},
		{"Volts", false, [3]string{"V", "voltage", "measurement"}},
		{"Secs", false, [3]string{"s", "duration", "measurement"}},
		{"Pct", false, [3]string{"%", "", "measurement"}},
		{"VNomPct", false, [3]string{"%", "", "measurement"}},
		{"Siemens", false, [3]string{"S", "", "measurement"}},
		{"mWh", false, [3]string{"mWh", "", "measurement"}},
		{"", false, [3]string{"", "", "measurement"}},
	} {
		var e entity
		e.describe(exposure{point: &points.Point{Name: "gas_1", Unit: c.unit, Counter: c.counter}, polled: true}, nil)
		assert.Equal(t, c.want, [3]string{e.Unit, e.DeviceClass, e.StateClass}, c.unit)
	}
}

func TestANumbersStepFollowsItsScaleFactor(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{HomeAssistant: true}, patient)
	d, u := r.device("pv", mapOf(t,
		points.Point{Name: "sf", Address: holding(0), Type: points.Int16},
		points.Point{Name: "limit", Address: holding(1), ScaleFactor: "sf", Access: points.ReadWrite},
	), "limit")
	w, config := r.publish(d), configTopic("number", "pv--limit")
	for power, step := range map[int16]string{0: "1", -1: "0.1", 2: "100", -5: "0.001"} {
		u.set(uint16(power))
		w.await(config, fmt.Sprintf(`"step":%s,`, step))
	}
	u.set(1)
	w.await(config, `"step":10,`)
	u.absent.Store(true)
	w.await("devsdk/pv/limit", "unreachable")
	assert.Contains(t, w.Latest(config), `"step":10,`)
	assert.Len(t, w.All(configTopic("sensor", "pv--sf")), 1, "no other config is repeated")
}

func TestTopicsAndEntitiesFollowAMapThatIsReplaced(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{HomeAssistant: true}, patient)
	d, u := r.device("pv", registers(t, "a", "b", "c"))
	remap := r.remappable(&d)
	u.set(10, 11, 12)
	w := r.publish(d)
	w.await("devsdk/pv/c", `"value":12`)

	remap(registers(t, "c", "new", "a"))
	for point, value := range map[string]string{"c": "10", "new": "11", "a": "12"} {
		w.await("devsdk/pv/"+point, `"name":"`+point+`","quality":"good","value":`+value)
	}
	w.await(configTopic("sensor", "pv--new"), `"state_topic":"devsdk/pv/new"`)
	w.await("devsdk/pv/b", `"quality":"unreachable","error":"the device's points have changed"`)
	assert.NotContains(t, w.All(configTopic("sensor", "pv--b")), "", "its model may only be left out at night")

	d.Poll.Map, d.Poll.Remap, d.Discover = nil, nil, make(discoverer) // its points are being found anew
	r.setDevices(d)
	for _, point := range []string{"a", "c", "new"} {
		w.await("devsdk/pv/"+point, `"quality":"unreachable","error":"its points are not known yet"`)
		assert.NotContains(t, w.All(configTopic("sensor", "pv--"+point)), "")
	}
	w.await("devsdk/pv/availability", offline)

	reloaded, _ := r.device("pv", registers(t, "a"))
	r.setDevices(reloaded)
	w.await("devsdk/pv/a", good)
	assert.Equal(t, []string{"devsdk/pv/a", "devsdk/pv/availability"}, topicsOf(r.broker.Retained("devsdk/+/+")))
	assert.Equal(t, []string{configTopic("sensor", "pv--a")}, topicsOf(r.broker.Retained("homeassistant/#")))
}

func TestTheReadingsOfASleepingInverterAreUnreachableAfterARestart(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	first := newRig(t, b, Config{}, patient)
	pv, _ := first.device("pv", meter(t))
	w := first.publish(pv)
	w.await("devsdk/pv/voltage", good)
	first.crash()
	w.await("devsdk/status", offline)

	second := newRig(t, b, Config{}, patient)
	pv, _ = second.asleep("pv")
	second.publish(pv)
	assert.Equal(t, `{"unit":7,"name":"voltage","quality":"unreachable","units":"V","error":"its points are not known yet"}`,
		timeless(t, b.Retained("devsdk/pv/voltage")["devsdk/pv/voltage"]))
}

func TestAnInverterThatShowsOnlySomeModelsAfterARestartKeepsItsEntities(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	first := newRig(t, b, Config{HomeAssistant: true}, patient)
	pv, _ := first.device("pv", registers(t, "a", "b"))
	w := first.publish(pv)
	w.await("devsdk/pv/b", good)
	first.crash()
	w.await("devsdk/status", offline)

	second := newRig(t, b, Config{HomeAssistant: true}, patient)
	booting, _ := second.device("pv", registers(t, "a").AsIncomplete("its models have no end marker"))
	second.publish(booting)
	assert.Contains(t, b.Retained("homeassistant/#"), configTopic("sensor", "pv--b"))
	assert.Contains(t, b.Retained("devsdk/pv/b")["devsdk/pv/b"], "unreachable")
}
