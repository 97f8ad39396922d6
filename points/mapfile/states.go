package mapfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/devsdk/devsdk/points"
)

// state is a raw value and its label, as text.
type state struct{ key, label string }

const stateKey = `((?i:-?0x[0-9a-f]+|-?\d+(?:\.\d+)?|b(?:it)? ?\d+|true|false))\s*`

var (
	firstState = regexp.MustCompile(`^` + stateKey + `([=:])`)
	bitKey     = regexp.MustCompile(`^(?i:b(it)? ?\d+)$`)

	// A label may have a separator in it, so a state begins only where a key follows.
	nextState   = map[string]*regexp.Regexp{"=": stateAfter(`[;,|\n]`, "="), ":": stateAfter(`[;,|\n]`, ":")}
	spacedState = map[string]*regexp.Regexp{"=": stateAfter(`\s`, "="), ":": stateAfter(`\s`, ":")}
	// strayState is one in a form that is not understood, such as "2-5=busy".
	strayState = regexp.MustCompile(`[;\n][^;\n=]*=`)
)

func stateAfter(separator, sign string) *regexp.Regexp {
	return regexp.MustCompile(`(?:^|` + separator + `)\s*` + stateKey + sign)
}

func looksLikeStates(s string) bool { return strings.HasPrefix(s, "{") || firstState.MatchString(s) }

// splitStates reads "0=off;1=on", the same with colons, commas, spaces or lines, or a JSON object.
func splitStates(s string) (all []state, err error) {
	if strings.HasPrefix(s, "{") {
		return splitObject(s)
	}
	first := firstState.FindStringSubmatch(s)
	if first == nil {
		return nil, fmt.Errorf("%s is not a list such as 0=off;1=on", quote(clean(s)))
	}
	found := nextState[first[2]].FindAllStringSubmatchIndex(s, points.MaxLabels+1)
	if len(found) == 1 {
		found = spacedState[first[2]].FindAllStringSubmatchIndex(s, points.MaxLabels+1)
	}
	for i, at := range found {
		end := len(s)
		if i+1 < len(found) {
			end = found[i+1][0]
		}
		label := s[at[1]:end]
		if stray := strayState.FindString(label); stray != "" {
			return nil, fmt.Errorf("%s is not one number and an equals sign", quote(clean(stray[1:])))
		}
		all = append(all, state{s[at[2]:at[3]], strings.TrimRight(clean(label), ";,| ")})
	}
	return all, nil
}

// splitObject keeps the order of the keys, and any that is repeated.
func splitObject(s string) (all []state, err error) {
	if json.Unmarshal([]byte(s), new(map[string]string)) != nil {
		return nil, fmt.Errorf(`%s is not an object such as {"0": "off", "1": "on"}`, quote(clean(s)))
	}
	decoder := json.NewDecoder(strings.NewReader(s))
	next := func() string {
		token, _ := decoder.Token()
		text, _ := token.(string)
		return clean(text)
	}
	for next(); decoder.More(); {
		all = append(all, state{next(), next()})
	}
	return all, nil
}

func (r *row) readValues() error {
	switch cell := r.get(valuesField); {
	case cell == "":
	case !looksLikeStates(cell) && rangeForm.MatchString(cell) && !strings.Contains(cell, "="):
		r.limitTo(cell)
	case r.point.Labels != nil:
		return errors.New("the unit column has states too")
	default:
		return r.readStates(r.raw(r.cells, valuesField))
	}
	return nil
}

func (r *row) readStates(cell string) error {
	states, err := splitStates(cell)
	if err != nil {
		return err
	}
	if len(states) > 0 && r.point.Type != points.String && (bitKey.MatchString(states[0].key) || strings.Contains(word(r.get(typeField)), "flag")) {
		r.describe(cell) // these name bits, of which several can be set at once
		return nil
	}
	for _, s := range states {
		raw, err := r.point.ParseRaw(s.key)
		if err != nil {
			return err
		}
		r.point.Labels = append(r.point.Labels, points.Label{Raw: raw, Text: s.label})
	}
	return nil
}

var listSeparator = regexp.MustCompile(`[;|]|, | or `)

func (r *row) readInvalid() error {
	cell := r.get(invalidField)
	if cell == "" {
		return nil
	}
	var items []string
	if json.Unmarshal([]byte(cell), &items) != nil {
		items = listSeparator.Split(cell, points.MaxLabels+1)
	}
	for _, item := range cleanAll(items) {
		if r.point.Type != points.String && !isFloat(r.point.Type) && strings.Contains(item, ",") {
			return fmt.Errorf("%s may be one number or several; divide several by semicolons", quote(item))
		}
		if n, ok := parseHex(strings.ToLower(item)); ok && r.point.Type != points.String {
			item = fmt.Sprintf("%#x", n)
		}
		raw, err := r.point.ParseRaw(item)
		if err != nil {
			return err
		}
		if !raw.IsNone() { // a NaN, which is never a reading anyway
			r.point.Invalid = append(r.point.Invalid, raw)
		}
	}
	return nil
}
