//go:build linux && interop

package mqtt

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testbroker"
	"github.com/devsdk/devsdk/points"
)

// render does as Home Assistant: it renders a template in Jinja's immutable sandbox, with a
// payload as value and, if that is JSON, as value_json, and trims the result.
func render(t *testing.T, template string, payloads ...string) (rendered []string) {
	const program = `
import json, sys, jinja2.sandbox
template = jinja2.sandbox.ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined).from_string(sys.argv[1])
def variables(payload):
    try:
        return {"value": payload, "value_json": json.loads(payload)}
    except ValueError:
        return {"value": payload}
print(json.dumps([template.render(variables(payload)).strip() for payload in sys.argv[2:]]))`
	out, err := exec.CommandContext(t.Context(), "/usr/bin/python3", append([]string{"-c", program, template}, payloads...)...).CombinedOutput()
	require.NoError(t, err, "it needs the package python3-jinja2: %s", out)
	require.NoError(t, json.Unmarshal(out, &rendered))
	return rendered
}

func TestTheTemplatesRenderRealReadings(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Start(t), Config{HomeAssistant: true}, patient)
	d, u := r.device("pv", meter(t), "mode", "limit")
	u.set(0xffff, 12, 512, 8, 505)
	w := r.publish(d)
	for _, c := range []struct{ component, point, wait, want string }{
		{"sensor", "energy", `"value":12`, "12"},
		{"binary_sensor", "overheat", "true", "True"},
		{"binary_sensor", "pump", good, "False"},
		{"sensor", "voltage", "invalid", "None"},
		{"select", "mode", good, "auto"},
		{"sensor", "state", `"value":512`, "running"},
		{"number", "limit", `"value":50.5`, "50.5"},
	} {
		config := decode[map[string]json.RawMessage](t, w.await(configTopic(c.component, "pv--"+c.point), "value_template"))
		template := decode[string](t, string(config["value_template"]))
		assert.Equal(t, []string{c.want}, render(t, template, w.await("devsdk/pv/"+c.point, c.wait)))
	}
	assert.Equal(t, []string{online, offline}, render(t, qualityTemplate, w.Latest("devsdk/pv/energy"), w.Latest("devsdk/pv/voltage")))
}

func TestALabelNoneDoesNotRenderAsUnknown(t *testing.T) {
	t.Parallel()
	assert.Equal(t, []string{"None (0)", "none (1)", "low", "7", "None"}, render(t, textTemplate,
		`{"value":0,"label":"None"}`, `{"value":1,"label":"none"}`, `{"value":2,"label":"low"}`, `{"value":7}`, `{}`))
}

func TestANumberOutsideItsBoundsRendersAsUnknown(t *testing.T) {
	t.Parallel()
	var bounded, open entity
	bounded.describeNumber(&points.Point{Min: points.IntValue(-5), Max: points.FloatValue(99.5)}, nil)
	open.describeNumber(&points.Point{}, nil)
	payloads := []string{`{"value":-5}`, `{"value":0}`, `{"value":99.5}`, `{"value":120}`, `{"value":-1e11}`, `{}`}
	assert.Equal(t, []string{"-5", "0", "99.5", "None", "None", "None"}, render(t, bounded.ValueTemplate, payloads...))
	assert.Equal(t, []string{"-5", "0", "99.5", "120", "None", "None"}, render(t, open.ValueTemplate, payloads...))
}

func TestEachOptionOfASelectRendersAndWritesItsOwnValue(t *testing.T) {
	t.Parallel()
	hostile := []string{`'}} {{ 1/0 }} {% raw %}`, `a\'"`, "{# é 😀\nb"}
	for _, c := range []struct {
		point           points.Point
		labels, options []string
		values          []string
	}{
		{labels: []string{"NONE", "spare", "spare", "spare (1)"}, options: []string{"NONE (0)", "spare (1) (1)", "spare (2)", "spare (1)"}, values: []string{"0", "1", "2", "3"}},
		{labels: []string{"1", "2", "01"}, options: []string{"1", "2", "01"}, values: []string{"0", "1", "2"}},
		{labels: hostile, options: hostile, values: []string{"0", "1", "2"}},
		{
			point:  points.Point{Multiplier: points.FloatValue(0.1), Offset: points.IntValue(-1)},
			labels: []string{" off ", "-1"}, options: []string{"off", "-1"}, values: []string{"-1", "-0.9"},
		},
	} {
		var readings []string
		for raw, label := range c.labels {
			c.point.Labels = append(c.point.Labels, points.Label{Raw: points.IntValue(int64(raw)), Text: label})
			readings = append(readings, `{"value":`+c.values[raw]+`}`)
		}
		var e entity
		e.describeSelect(&c.point)
		require.Equal(t, c.options, e.Options)
		assert.Equal(t, append(c.options, "None", "None"), render(t, e.ValueTemplate, append(readings, `{"value":99}`, `{}`)...))
		var written []string
		for _, payload := range render(t, e.CommandTemplate, c.options...) {
			text, err := valueText([]byte(payload), &c.point)
			require.NoError(t, err)
			v, err := c.point.Parse(text)
			require.NoError(t, err)
			written = append(written, v.String())
		}
		assert.Equal(t, c.values, written, strings.Join(c.labels, ";"))
	}
}
