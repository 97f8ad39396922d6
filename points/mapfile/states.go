package mapfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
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

var dashes = strings.NewReplacer(" - ", "=", " – ", "=", " — ", "=")

// undash rewrites a maker's "0 - off; 1 - on" with equals signs. It leaves any other text as it
// is, and so the range "0 - 100".
func undash(s string) string {
	if looksLikeStates(s) {
		return s
	}
	lines := strings.FieldsFunc(s, func(r rune) bool { return r == ';' || r == '\n' })
	if len(lines) == 1 {
		lines = strings.Split(s, ", ")
	}
	for i, line := range lines {
		key, label, found := strings.Cut(dashes.Replace(line), "=")
		if !found || len(lines) == 1 && strings.ContainsAny(label, digits) {
			return s
		}
		lines[i] = strings.TrimSpace(key) + "=" + strings.ReplaceAll(label, "=", " - ")
	}
	if plain := strings.Join(lines, ";"); looksLikeStates(plain) {
		return plain
	}
	return s
}

// readValues reads the labels, which a maker may have put in the column of ranges or units.
func (r *row) readValues() error {
	for _, f := range []field{valuesField, rangeField, unitField} {
		cell := r.raw(r.cells, f)
		switch {
		case r.get(f) == "", f == r.limits.from, f == unitField && !r.unitHasStates(), f == rangeField && !looksLikeStates(undash(r.get(f))):
			continue
		case r.pair != nil: // they are labels of one half
			r.describe(cell)
			continue
		}
		if err := r.readStates(cell); err != nil {
			if err = r.excuse(cell, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// readStates gives the point all of the labels in a cell, or none.
func (r *row) readStates(cell string) error {
	if r.point.Labels != nil {
		return errors.New("another column has states too")
	}
	states, err := splitStates(undash(cell))
	if err != nil {
		return err
	}
	if len(states) > 0 && r.point.Type != points.String && (bitKey.MatchString(states[0].key) || r.holdsFlags()) {
		r.describe(cell) // these name bits, of which several can be set at once
		return nil
	}
	if !r.place.isCanonical && (swallowsState(cell, states) || mayBeBinary(states)) {
		return errors.New("the states are in an unknown form")
	}
	if r.factor.row != 0 {
		return errors.New("a point with a scale factor cannot have labels")
	}
	labelled := r.point
	for _, s := range states {
		raw, err := parseRaw(&labelled, s.key)
		if err != nil {
			return err
		}
		labelled.Labels = append(labelled.Labels, points.Label{Raw: raw, Text: s.label})
	}
	if bad, ok := errors.AsType[*points.PointError](labelled.Check()); ok && bad.Field == string(valuesField) {
		return bad.Err
	}
	r.point = labelled
	return nil
}

// swallowsState reports whether a label has a further state in it, as in "0=off/1=on".
func swallowsState(cell string, states []state) bool {
	sign := "="
	if first := firstState.FindStringSubmatch(cell); first != nil {
		sign = first[2]
	}
	return slices.ContainsFunc(states, func(s state) bool {
		key, _, found := strings.Cut(squeeze(s.label), sign)
		return found && strings.TrimRight(key, digits) != key
	})
}

// mayBeBinary reports whether the keys are like 01, 10 and 11.
func mayBeBinary(states []state) bool {
	padded, large := false, false
	for _, s := range states {
		if strings.Trim(s.key, "01") != "" {
			return false
		}
		padded = padded || len(s.key) > 1 && s.key[0] == '0'
		large = large || len(strings.TrimLeft(s.key, "0")) > 1
	}
	return padded && large
}

// holdsFlags reports whether the type says that each bit has a meaning of its own.
func (r *row) holdsFlags() bool {
	return column{header: r.get(typeField)}.says("flag", "bitfield", "bitmask", "bitmap")
}
