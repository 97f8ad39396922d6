//go:build linux

package mqtt

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode"

	"github.com/devsdk/devsdk/points"
)

// describeSelect gives an option for each label, and templates that turn a value into its
// option and back. A label itself is never sent, since two values may share it and it may
// look like another value.
func (c *entity) describeSelect(p *points.Point) {
	var shown, sent []string
	for i, name := range optionNames(p) {
		v := labelledValue(p, p.Labels[i])
		c.Options = append(c.Options, name)
		shown = append(shown, v.String()+": "+jinjaString(name))
		sent = append(sent, jinjaString(name)+": "+jinjaString(plainSpelling(p, v)))
	}
	c.ValueTemplate = "{{ {" + strings.Join(shown, ", ") + "}.get(value_json.get('value')) }}"
	c.CommandTemplate = "{{ {" + strings.Join(sent, ", ") + "}[value] }}"
}

// optionNames returns a different name for each label. The raw value is added to a label that
// another has too, and to "none", which Home Assistant takes for no option at all.
func optionNames(p *points.Point) (names []string) {
	uses := map[string]int{}
	for _, l := range p.Labels {
		name := strings.TrimSpace(strings.ToValidUTF8(l.Text, "\ufffd")) // as it comes out of a template
		names = append(names, name)
		uses[name]++
	}
	for i, name := range names {
		if uses[name] == 1 && name != "" && !strings.EqualFold(name, "none") {
			continue
		}
		for uses[name] > 0 {
			name = strings.TrimSpace(fmt.Sprintf("%s (%v)", name, p.Labels[i].Raw))
		}
		names[i] = name
		uses[name]++
	}
	return names
}

// labelledValue returns a label's value in engineering units. A point with labels has no scale factor.
func labelledValue(p *points.Point, l points.Label) points.Value {
	exact := new(big.Rat).Set(l.Raw.Rat())
	if !p.Multiplier.IsNone() {
		exact.Mul(exact, p.Multiplier.Rat())
	}
	if !p.Offset.IsNone() {
		exact.Add(exact, p.Offset.Rat())
	}
	v, _ := points.ParseNumber(exact.RatString()) // a map has no point whose values do not fit
	return v
}

// plainSpelling returns a text that a write takes for the value, even if labels are numbers
// too, as in 0=1;1=2. Leading zeros keep it from being one of them.
func plainSpelling(p *points.Point, v points.Value) string {
	text := v.Exact()
	for slices.ContainsFunc(p.Labels, func(l points.Label) bool { return strings.EqualFold(l.Text, text) }) {
		if digits, negative := strings.CutPrefix(text, "-"); negative {
			text = "-0" + digits
		} else {
			text = "0" + digits
		}
	}
	return text
}

// jinjaString quotes a text for a template. Whatever could end the string or act in Jinja is
// written as an escape, so a label is never evaluated.
func jinjaString(text string) string {
	var quoted strings.Builder
	for _, r := range text {
		switch {
		case r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" _-.,/()", r)):
			quoted.WriteRune(r)
		case r <= 0xffff:
			fmt.Fprintf(&quoted, `\u%04x`, r)
		default:
			fmt.Fprintf(&quoted, `\U%08x`, r)
		}
	}
	return "'" + quoted.String() + "'"
}
