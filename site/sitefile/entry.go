//go:build linux

package sitefile

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/devsdk/devsdk/internal/app/advice"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/spelling"
	"github.com/devsdk/devsdk/internal/setting"
)

// entry is a link, a device, a gateway or the broker.
type entry struct {
	doc   *document
	name  string // of a link or a device
	title string // such as: link "bus"
	line  int
	pairs []pair
	meant []string // the keys that its unknown ones likely stand for
	bad   bool     // its keys could not be read
}

func (d *document) newEntry(title string, line int, n *yaml.Node) *entry {
	e := &entry{doc: d, title: title, line: line}
	if d.unset[n] != nil {
		e.bad = true
		return e
	}
	if n.Kind != yaml.MappingNode && !isEmpty(n) {
		d.mistakef(line, "%s needs keys, as in {KEY: VALUE}, with a space after each colon", title)
		e.bad = true
		return e
	}
	e.pairs = d.pairs(n, spelling.Word)
	if len(e.pairs) > maxKeys {
		d.mistakef(line, "%s has more than %d keys; check the indentation", title, maxKeys)
		e.pairs, e.bad = nil, true
	}
	return e
}

// lineOf returns the line of a key, or else that of the entry.
func (e *entry) lineOf(key string) int {
	if p := e.find(key); p != nil {
		return p.line
	}
	return e.line
}

// lineOfItem returns the line of one of a key's values, or else that of the key.
func (e *entry) lineOfItem(key string, index int) int {
	if p := e.find(key); p != nil && p.value.Kind == yaml.SequenceNode && index < len(p.value.Content) {
		return p.value.Content[index].Line
	}
	return e.lineOf(key)
}

// peek returns a key's value as it is typed, or nothing if it has no single value. It
// records no mistake.
func (e *entry) peek(key string) string {
	if p := e.find(key); p != nil && p.value.Kind == yaml.ScalarNode {
		return strings.TrimSpace(p.value.Value)
	}
	return ""
}

func (e *entry) find(key string) *pair {
	key = spelling.Word(key)
	if i := slices.IndexFunc(e.pairs, func(p pair) bool { return spelling.Word(p.key) == key }); i >= 0 {
		return &e.pairs[i]
	}
	return nil
}

// mistake records an error, unless it is nil, at the first of the keys that it is about which
// the entry has. If it has none of them, it goes to the key usual.
func (e *entry) mistake(usual string, err error) {
	if err == nil {
		return
	}
	for _, name := range setting.Of(err) {
		if p := e.find(advice.Key(name)); p != nil {
			e.doc.mistakes.add(p.line, err)
			return
		}
	}
	e.doc.mistakes.add(e.lineOf(usual), err)
}

// eachMistake is mistake for what [errors.Join] has put together.
func (e *entry) eachMistake(err error) {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		e.mistake("", err)
		return
	}
	for _, one := range joined.Unwrap() {
		e.eachMistake(one)
	}
}

// fill gives each key's value to the field of that name, and records the mistakes. A field
// whose value is wrong keeps its default. It reports whether the required ones are set.
func (e *entry) fill(t *config.Table, required ...string) bool {
	var keys []string
	byWord := map[string]*config.Field{}
	for _, f := range t.Fields {
		keys = append(keys, f.Key)
		byWord[spelling.Word(f.Key)] = f
	}
	for _, p := range e.pairs {
		f := byWord[spelling.Word(p.key)]
		if f == nil {
			e.meant = append(e.meant, e.doc.unknownKey(p, keys))
			continue
		}
		for _, typed := range e.doc.valuesFor(f, p) {
			if err := f.Set(typed.value); err != nil {
				e.doc.mistakef(typed.line, "%s: %w", f.Key, err)
			}
		}
	}
	return e.require(t, required...)
}

// require follows fill. It records the keys that are missing, and reports whether all are set.
func (e *entry) require(t *config.Table, required ...string) bool {
	complete := true
	for _, key := range required {
		complete = complete && t.Given(key)
		if !e.bad && e.find(key) == nil && !slices.Contains(e.meant, key) {
			e.doc.mistakef(e.line, "%s has no %s", e.title, key)
		}
	}
	return complete
}

// valuesFor returns what to give a field, or nothing after a mistake.
func (d *document) valuesFor(f *config.Field, p pair) []text {
	if f.Kind != config.KindTexts && f.Kind != config.KindList {
		if value, ok := d.single(f.Key, p.value); ok {
			return []text{{value, p.line}}
		}
		return nil
	}
	switch values, ok := d.texts(f.Key, p.value); {
	case !ok:
		return nil
	case len(values) == 0 && f.Kind == config.KindList:
		return []text{{"", p.line}} // an empty list, which to some fields is a mistake
	default:
		return values
	}
}

// otherWords are what other programs call some of the keys, by [spelling.Word].
var otherWords = map[string]string{
	"host": "address", "port": "address", "url": "broker", "server": "broker", "user": "username",
	"interval": "every", "period": "every", "slave": "unit", "slaveid": "unit", "protocol": "proto",
}

// unknownKey records a key that is none of the known ones, and returns the one that was
// likely meant. It leaves out whatever follows a colon, which may be a password.
func (d *document) unknownKey(p pair, known []string) (meant string) {
	if d.mistakes.overflowed {
		return "" // it would not be listed
	}
	key, _, lacksSpace := strings.Cut(p.key, ":")
	word := spelling.Word(key)
	meant = otherWords[word]
	if !slices.Contains(known, meant) {
		meant = spelling.Nearest(key, known)
	}
	// Within brackets, what follows a comma in a password becomes a key with no value.
	if isEmpty(p.value) && slices.Contains(known, "password") && spelling.Word(meant) != word {
		d.mistakef(p.line, "an unknown key has no value, and is not shown since it may be part of a password: "+
			"put a colon and a space after each key, and quotes around a value that has a comma")
		return meant
	}
	var hint string
	switch {
	case lacksSpace:
		hint = "put a space after the colon"
	case slices.Contains([]string{"baud", "baudrate", "parity", "stopbits", "databits"}, word):
		hint = `line settings go in the link's address: "/dev/ttyUSB0?baud=19200&parity=even"`
	case meant != "":
		hint = "try " + meant
	case isEmpty(p.value) && p.value.Kind == yaml.ScalarNode:
		hint = "if it is part of a list, put the list in [ ]; the keys are " + strings.Join(known, ", ")
	default:
		hint = "the keys are " + strings.Join(known, ", ")
	}
	d.mistakef(p.line, "unknown key %.80q; %s", key, hint)
	return meant
}
