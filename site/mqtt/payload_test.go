//go:build linux

package mqtt

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devsdk/devsdk/points"
)

func TestPayloadsAsPeopleSendThem(t *testing.T) {
	for payload, want := range map[string]string{
		"21.5":                            "21.5",
		"\ufeff21,5 °C\r\n":               "21,5 °C",
		` "eco mode" `:                    "eco mode",
		`""`:                              "",
		`{"value": 18446744073709551615}`: "18446744073709551615",
		`{"Value": true, "source": "x"}`:  "true",
		`{"value": "a\"b"}`:               `a"b`,
		` two "words`:                     ` two "words`,
	} {
		got, err := valueText([]byte(payload), &points.Point{Type: points.Uint16})
		assert.NoError(t, err, payload)
		assert.Equal(t, want, got)
	}
	for payload, want := range map[string]string{
		" \n":             "empty",
		`{"state": "ON"}`: `no "value"`,
		`{"value": null}`: "null is not a number",
		`{"value": [1]}`:  "[1] is not a number",
		`{"value": 16}`:   "as a string",
	} {
		_, err := valueText([]byte(payload), &points.Point{Type: points.Hex})
		assert.ErrorContains(t, err, want)
	}
}
