//go:build linux && interop

package mqtt

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/site"
	"github.com/devsdk/devsdk/internal/testbroker"
	"github.com/devsdk/devsdk/internal/testrig"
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
		{"sensor", "state"}:           labelOrValueTemplate + `"}`,
		{"sensor", "serial"}:          labelOrValueTemplate + `"}`,
		{"binary_sensor", "overheat"}: valueTemplate + `","payload_on":"True","payload_off":"False"}`,
		{"switch", "pump"}:            `"command_topic":"devsdk/pv 1/pump/set","payload_on":"True","payload_off":"False"}`,
		{"select", "mode"}:            labelTemplate + `","command_topic":"devsdk/pv 1/mode/set","options":["auto","manual"]}`,
		{"number", "limit"}:           `"command_topic":"devsdk/pv 1/limit/set","unit_of_measurement":"%","min":0,"max":100,"step":0.1,"mode":"box"}`,
		{"number", "reset"}:           `"all","command_topic":"devsdk/pv 1/reset/set","min":-10000000000,"max":10000000000,"step":1,"mode":"box"}`,
	}
	for entity, want := range ends {
		assert.Contains(t, configs[configTopic(entity[0], "pv-201--"+entity[1])], want, entity)
	}
	assert.Len(t, configs, 1+len(ends))
}

// Home Assistant renders templates in Jinja's immutable sandbox.
func TestTheTemplatesRenderRealReadings(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{}, patient)
	d, u := r.device("pv", meter(t))
	u.set(0xffff, 12, 512, 8)
	w := r.publish(d)
	args := []string{"-c", `
import json, sys, jinja2.sandbox
jinja = jinja2.sandbox.ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined)
for template, payload in zip(sys.argv[1::2], sys.argv[2::2]):
    print(jinja.from_string(template).render(value_json=json.loads(payload)))`}
	var want []string
	for _, c := range []struct{ template, point, wait, want string }{
		{valueTemplate, "energy", `"value":12`, "12"},
		{valueTemplate, "overheat", "true", "True"},
		{valueTemplate, "pump", good, "False"},
		{valueTemplate, "voltage", "invalid", "None"},
		{labelTemplate, "mode", good, "auto"},
		{labelOrValueTemplate, "state", `"value":512`, "running"},
		{labelOrValueTemplate, "limit", good, "0"},
		{qualityTemplate, "energy", good, online},
		{qualityTemplate, "voltage", "invalid", offline},
	} {
		args, want = append(args, c.template, w.await("devsdk/pv/"+c.point, c.wait)), append(want, c.want)
	}
	out, err := exec.CommandContext(t.Context(), "/usr/bin/python3", args...).CombinedOutput()
	require.NoError(t, err, "it needs the package python3-jinja2: %s", out)
	assert.Equal(t, want, strings.Fields(string(out)))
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
	first.Close()

	second := newRig(t, b, Config{HomeAssistant: true}, patient)
	pv = site.NewDevice("pv", newUnit(t).link, 1, "b") // as a SunSpec inverter at night
	second.publish(pv)
	w.awaitCleared(configTopic("sensor", "gone--a"))
	w.awaitCleared("devsdk/pv/a")
	w.await("devsdk/pv/availability", offline)

	second.startPolling(pv, registers(t, "a", "b"), time.Second)
	w.awaitCleared(configTopic("sensor", "pv--b"))
	w.awaitCleared(configTopic("sensor", "pv--c"))
	w.await("devsdk/pv/b", good)
	assert.Equal(t, []string{configTopic("number", "pv--b"), configTopic("sensor", "pv--a")}, topicsOf(b.Retained("homeassistant/#")))
	assert.NotContains(t, w.All(configTopic("sensor", "pv--a")), "")
}
