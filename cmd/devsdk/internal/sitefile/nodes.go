//go:build linux

package sitefile

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/spelling"
)

// nodeCost is what a value counts towards maxExpanded, besides its text.
const nodeCost = 16

// pair is a key and its value, which is no alias.
type pair struct {
	key   string
	line  int
	value *yaml.Node
}

// resolve returns what a node stands for, and counts it towards the limit.
func (f *File) resolve(n *yaml.Node) *yaml.Node {
	line := n.Line
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	// Other programs replace such a value, as with a secret or a file's contents.
	if strings.HasPrefix(n.Tag, "!") && !strings.HasPrefix(n.Tag, "!!") {
		f.Mistakef(n.Line, "the tag %.40q is not supported: give the value itself, in quotes if it begins with !", n.Tag)
	}
	if f.expanded += nodeCost + len(n.Value); f.tooLarge() && !f.mistakes.closed {
		f.mistakes = problems{}
		f.Mistakef(line, "with its aliases expanded, the file is over the limit of %d MiB", maxExpanded>>20)
		f.mistakes.closed = true
	}
	return n
}

// tooLarge ends every walk through nodes.
func (f *File) tooLarge() bool { return f.expanded > maxExpanded }

// pairs returns a mapping's own keys, and then those that it takes from others with <<.
// Two keys are the same if normal makes them equal.
func (f *File) pairs(mapping *yaml.Node, normal func(string) string) []pair {
	m := merger{file: f, normal: normal, taken: map[string]bool{}, visited: map[*yaml.Node]bool{}}
	m.add(mapping)
	return m.pairs
}

// merger collects the keys of a mapping. The first value of a key is the one that counts.
type merger struct {
	file    *File
	normal  func(string) string
	pairs   []pair
	taken   map[string]bool
	visited map[*yaml.Node]bool
}

func (m *merger) add(mapping *yaml.Node) {
	if m.visited[mapping] {
		return
	}
	m.visited[mapping] = true
	f := m.file
	var merged []*yaml.Node
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content) && !f.tooLarge(); i += 2 {
		line, key, value := mapping.Content[i].Line, f.resolve(mapping.Content[i]), f.resolve(mapping.Content[i+1])
		name := strings.TrimSpace(key.Value)
		switch normal := m.normal(name); {
		case key.Kind != yaml.ScalarNode:
			f.Mistakef(line, "a key must be plain text; put quotes around one that has brackets")
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			for _, item := range value.Content {
				merged = append(merged, f.resolve(item))
			}
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case lines[normal] != 0:
			f.Mistakef(line, "%.80q is given twice: see line %d", name, lines[normal])
		default:
			lines[normal] = line
			if !m.taken[normal] {
				m.taken[normal], m.pairs = true, append(m.pairs, pair{name, line, value})
			}
		}
	}
	for _, other := range merged {
		if other.Kind == yaml.MappingNode {
			m.add(other)
		} else {
			f.Mistakef(other.Line, "<< takes a set of keys, as in <<: *defaults")
		}
	}
}

// text returns the value of a key that takes just one.
func (f *File) text(key string, n *yaml.Node) (value string, ok bool) {
	switch value = strings.TrimSpace(n.Value); {
	case n.Kind != yaml.ScalarNode:
		f.Mistakef(n.Line, "%s takes one value; put quotes around one that has brackets", key)
	case isEmpty(n) && value != "":
		f.Mistakef(n.Line, "%s has no value; put quotes around %s if that is the value", key, value)
	case value == "":
		f.Mistakef(n.Line, "%s has no value", key)
	default:
		return value, true
	}
	return "", false
}

// texts returns the values of a key that takes several. FROM: TO counts as FROM=TO.
func (f *File) texts(key string, n *yaml.Node) (values []Text, ok bool) {
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		items = n.Content
	}
	before := f.mistakes.count
	for _, item := range items {
		if f.tooLarge() {
			return nil, false
		}
		if item = f.resolve(item); item.Kind != yaml.MappingNode {
			value, _ := f.text(key, item)
			values = append(values, Text{value, item.Line})
			continue
		}
		for _, p := range f.pairs(item, NameKey) {
			if p.value.Kind != yaml.ScalarNode {
				f.Mistakef(p.line, "%s: %.80q takes one value", key, p.key)
			}
			values = append(values, Text{p.key + "=" + p.value.Value, p.line})
		}
	}
	return values, f.mistakes.count == before
}

func isEmpty(n *yaml.Node) bool {
	if n.Kind == yaml.ScalarNode {
		return n.Tag == "!!null"
	}
	return len(n.Content) == 0
}

// isOff reports whether a section is there, but turned off.
func isOff(n *yaml.Node) bool {
	on, isBool := parseBool(n.Value)
	return isEmpty(n) || isBool && !on && n.Value != "0" // which as a port is any free one
}

func parseBool(s string) (value, ok bool) {
	switch spelling.Word(s) {
	case "true", "yes", "y", "on", "1":
		return true, true
	case "false", "no", "n", "off", "0":
		return false, true
	}
	return false, false
}
