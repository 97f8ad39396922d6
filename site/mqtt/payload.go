//go:build linux

package mqtt

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/points"
)

// marshal returns v as the command line prints it, less the line's end, in the buffer's memory.
func marshal[T report.Write | report.Writes | *entity](b *bytes.Buffer, v T) []byte {
	b.Reset()
	_ = report.WriteJSON(b, v) // each field of these types has a JSON form
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}

// valueText returns the value in a set-point's payload, as it would be typed on the command
// line. The payload is that text, a JSON string, or a JSON object with the key "value"
// and perhaps "units", as in a reading.
func valueText(payload []byte, p *points.Point) (string, error) {
	text := trimLine(string(payload))
	trimmed := strings.TrimSpace(text)
	switch isJSON := json.Valid([]byte(trimmed)); {
	case trimmed == "":
		return "", errors.New("the message is empty")
	case isJSON && trimmed[0] == '"':
		return jsonText([]byte(trimmed), p.Type)
	case isJSON && trimmed[0] == '{':
		var object struct{ Value, Units json.RawMessage }
		if err := json.Unmarshal([]byte(trimmed), &object); err != nil || object.Value == nil {
			return "", errors.New(`the JSON object has no "value"`)
		}
		if err := checkUnits(object.Units, p); err != nil {
			return "", err
		}
		return jsonText(object.Value, p.Type)
	}
	return text, nil
}

// member is a key of a JSON object, and its value.
type member struct {
	key   string
	value json.RawMessage
}

// members returns those of a payload that is a JSON object, in order and with any repeats.
func members(payload []byte) (all []member, err error) {
	text := strings.TrimSpace(trimLine(string(payload)))
	if !json.Valid([]byte(text)) || text[0] != '{' {
		return nil, errors.New(`the message is not a JSON object of points and their values, such as {"start": 6, "end": 22}`)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	_, err = decoder.Token() // the brace
	for err == nil && decoder.More() {
		var m member
		var key json.Token
		key, err = decoder.Token()
		m.key, _ = key.(string)
		err = cmp.Or(err, decoder.Decode(&m.value))
		all = append(all, m)
	}
	return all, err
}

// text is valueText for a member, whose value may be an object with "value" and "units" too.
func (m member) text(p *points.Point) (string, error) {
	if m.value[0] == '{' {
		return valueText(m.value, p)
	}
	return jsonText(m.value, p.Type)
}

// checkUnits keeps 5 kW from being written as 5 W.
func checkUnits(given json.RawMessage, p *points.Point) error {
	var units string
	if given == nil || json.Unmarshal(given, &units) == nil && (units == "" || units == p.Unit) {
		return nil
	}
	return fmt.Errorf(`the "units" is %.40s, but the point's is %q`, given, p.Unit)
}

func jsonText(value json.RawMessage, t points.Type) (text string, err error) {
	switch first := value[0]; {
	case first == '"':
		err = json.Unmarshal(value, &text)
		return text, err
	case first == '{' || first == '[' || first == 'n':
		return "", fmt.Errorf(`the "value" %.40s is not a number, a string, true or false`, value)
	case t == points.Hex: // whose digits would be taken as hex, though JSON's are decimal
		return "", errors.New(`give the "value" of a hex point as a string, such as "0x1f"`)
	}
	return string(value), nil
}

// trimLine removes what editors and shells put around a line: a byte order mark and line endings.
func trimLine(s string) string { return strings.TrimRight(strings.TrimPrefix(s, "\ufeff"), "\r\n") }
