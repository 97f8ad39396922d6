//go:build linux

package mqtt

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestTopicsOfNames(t *testing.T) {
	for name, want := range map[string]string{
		"123.WMaxLimPct":    "123.WMaxLimPct",
		"Wärme (L1-N), °C":  "Wärme (L1-N), °C",
		"status":            "status",
		"availability":      "%61vailability",
		"a/b #+ 5% $":       "a%2Fb %23%2B 5%25 %24",
		`<a href="x">'&`:    "%3Ca href=%22x%22%3E%27%26",
		"\x00\n\xff\u202e!": "%00%0A%FF%E2%80%AE!",
	} {
		assert.Equal(t, "site/pv/"+want, topics{prefix: "site"}.reading("pv", name))
	}
	_, point, _ := topics{prefix: "site"}.parseSet("site/pv/load %/set")
	assert.Equal(t, "load %", point, "a name that was not escaped is taken as it is")
}

func TestAnyNamesComeBackFromTheirTopics(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"availability", "set", "%", "61", "2F", "-", "/", "#", "+", "\x00", "\xff", "\xc3", "\ufffd"})
	names := rapid.Map(rapid.SliceOfN(rapid.OneOf(pieces, rapid.StringN(0, 2, -1)), 0, 4), func(s []string) string { return strings.Join(s, "") })
	site := topics{prefix: "plant/north"}
	h := discovery{prefix: "ha", node: "n"}
	rapid.Check(t, func(t *rapid.T) {
		device, point := names.Draw(t, "device"), names.Draw(t, "point")
		topic := site.set(device, point)
		require.True(t, utf8.ValidString(topic) && !strings.ContainsAny(topic, "#+") && !strings.ContainsFunc(topic, unicode.IsControl), "%q", topic)
		gotDevice, gotPoint, ok := site.parseSet(topic)
		require.True(t, ok)
		require.Equal(t, []string{device, point}, []string{gotDevice, gotPoint})
		require.NotEqual(t, site.availability(device), site.reading(device, point))

		object := identifier(device) + separator + identifier(point)
		require.Regexp(t, `^[a-zA-Z0-9_-]+$`, object)
		gotDevice, ok = h.deviceOf("ha/sensor/n/" + object + "/config")
		require.True(t, ok)
		require.Equal(t, device, gotDevice)
	})
}
