//go:build linux

package sitefile

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/pattern"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/site"
)

// maxUnlocks bounds the writes before each write, for which the whole link waits.
const maxUnlocks = 16

// writes is a device's keys writable and unlock, until its map is known.
type writes struct {
	doc      *document
	writable []writableItem
	unlock   []unlockItem
}

type writableItem struct {
	text             // a name, or without rules several
	rules site.Rules // which are zero after a mistake
	keyed bool       // it is a key, and so just one name
}

type unlockItem struct {
	site.Setting
	line int
}

// readWrites takes the two keys out of an entry, since a field of a table has no keys of its
// own. It adds them to the table only so that a misspelling is recognised.
func readWrites(e *entry, t *config.Table) *writes {
	w := &writes{doc: e.doc}
	w.take(e, t, "writable", w.readWritable)
	w.take(e, t, "unlock", w.readUnlock)
	return w
}

// take calls read for a key's one value, or for each in its list.
func (w *writes) take(e *entry, t *config.Table, key string, read func(*yaml.Node)) {
	t.Texts(new([]string), key, "")
	found := e.find(key)
	if found == nil {
		return
	}
	value := found.value
	_ = t.Field(key).Set("") // so that it counts as given
	e.pairs = slices.DeleteFunc(slices.Clone(e.pairs), func(p pair) bool { return p == *found })
	if value.Kind != yaml.SequenceNode {
		read(value)
		return
	}
	for _, item := range value.Content {
		if !w.doc.tooLarge() {
			read(w.doc.resolve(item))
		}
	}
}

// exactly is for the names of points, which may differ in nothing but case.
func exactly(name string) string { return name }

func (w *writes) readWritable(n *yaml.Node) {
	if n.Kind != yaml.MappingNode {
		if name, ok := w.doc.single("writable", n); ok {
			w.writable = append(w.writable, writableItem{text: text{name, n.Line}})
		}
		return
	}
	for _, p := range w.doc.pairs(n, exactly) {
		w.writable = append(w.writable, writableItem{text: text{p.key, p.line}, rules: w.readRules(p), keyed: true})
	}
}

func (w *writes) readRules(p pair) (r site.Rules) {
	before := w.doc.mistakes.count
	t := &config.Table{}
	t.Duration(&r.Lease, "lease", "")
	t.Text(&r.Fallback, "fallback", "")
	t.Duration(&r.Repeat, "repeat", "")
	t.Switch(&r.Round, "round", "")
	t.Switch(&r.IfChanged, "if-changed", "")
	w.doc.newEntry(fmt.Sprintf("writable: point %.80q", p.key), p.line, p.value).fill(t)
	if w.doc.mistakes.count != before {
		return site.Rules{} // so that what is missing is no second mistake
	}
	return r
}

func (w *writes) readUnlock(n *yaml.Node) {
	const form = "unlock takes points with their values, as in {password: 1234}, with a space after each colon"
	if n.Kind != yaml.MappingNode {
		w.doc.mistakef(n.Line, form)
		return
	}
	for _, p := range w.doc.pairs(n, exactly) {
		if isEmpty(p.value) && w.doc.unset[p.value] == nil { // its key is not shown, since it may hold the value
			w.doc.mistakef(p.line, form)
		} else if value, ok := w.doc.single("unlock: a point", p.value); ok {
			w.unlock = append(w.unlock, unlockItem{site.Setting{Point: p.key, Value: value}, p.line})
		}
	}
}

// addTo checks both keys against a map, and gives them to a device. The map of a SunSpec device
// is nil, so most checks must wait until it has been found.
func (w *writes) addTo(d *site.DeviceConfig, m *points.Map) {
	ruled := map[string]int{} // the lines of the points that have rules
	for _, item := range w.writable {
		for _, name := range item.names(m) {
			d.Writable = append(d.Writable, name)
			if err := checkWritable(m, name); err != nil {
				w.doc.mistakef(item.line, "writable: %w", err)
			} else if item.rules != (site.Rules{}) {
				w.addRules(d, m, item, ruled)
			}
		}
	}
	for i, item := range w.unlock {
		d.Unlock = append(d.Unlock, item.Setting)
		if i == maxUnlocks {
			w.doc.mistakef(item.line, "unlock has more than %d points", maxUnlocks)
			return
		}
		if m == nil {
			continue
		}
		if err := site.CheckUnlock(m, item.Setting); err != nil {
			w.doc.mistakes.add(item.line, err)
		}
	}
}

func (w *writes) addRules(d *site.DeviceConfig, m *points.Map, item writableItem, ruled map[string]int) {
	name, key := item.value, nameKey(item.value)
	if m != nil {
		p, _ := pattern.Writable(m, name) // which has been checked
		key = p.Name
	}
	if line, twice := ruled[key]; twice {
		w.doc.mistakef(item.line, "writable: point %.80q has rules twice: see line %d", name, line)
	} else if err := item.rules.Check(m, name); err != nil {
		w.doc.mistakef(item.line, "writable: point %.80q: %w", name, err)
	}
	ruled[key] = item.line
	if d.Rules == nil {
		d.Rules = map[string]site.Rules{}
	}
	d.Rules[name] = item.rules
}

// checkRivalLeases refuses a lease on a point that an earlier device with the same map has one on.
func (l *loader) checkRivalLeases(e *entry, d *site.DeviceConfig) {
	if len(d.Rules) == 0 {
		return
	}
	for i := range l.file.Config.Devices {
		other := &l.file.Config.Devices[i]
		if other.Poll.Unit != d.Poll.Unit || other.Link != d.Link || other.Poll.Map != d.Poll.Map || other.Source != d.Source || (other.Discover == nil) != (d.Discover == nil) {
			continue
		}
		for _, name := range d.Writable {
			if d.Rules[name].Lease > 0 && other.Rules[name].Lease > 0 {
				l.mistakef(e.line, "device %q has a lease on point %.80q of the same unit, and each would undo the other's set-points", other.Name, name)
			}
		}
	}
}

// names returns those in an item. As in only, a comma separates two unless the whole is a name.
func (item writableItem) names(m *points.Map) (names []string) {
	if item.keyed || m != nil && hasName(m, item.value) {
		return []string{item.value}
	}
	for name := range strings.SplitSeq(item.value, ",") {
		names = append(names, strings.TrimSpace(name))
	}
	return names
}

func hasName(m *points.Map, name string) bool {
	_, err := m.Index(name)
	return err == nil
}

func checkWritable(m *points.Map, name string) error {
	switch {
	case strings.ContainsAny(name, "*?") && (m == nil || !hasName(m, name)):
		return fmt.Errorf("%.80q is a pattern, and each point must be named in full", name)
	case m == nil:
		return nil
	}
	p, err := pattern.Writable(m, name)
	if err != nil {
		return err
	}
	if err := p.CheckWritable(); err != nil {
		return fmt.Errorf("point %.80q: %w", p.Name, err)
	}
	return nil
}
