//go:build linux

// Package sitefile reads the YAML file of devsdk serve into entries, and sets flags from
// their keys. It knows the file's sections, but only the flags know what a key means.
//
// Every value is taken as the text that was typed, so YAML's own types never turn a name
// such as 010 into a number. Mistakes are collected with their lines, and reading goes on.
package sitefile

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/spelling"
)

// The limits of a file.
const (
	maxBytes    = 4 << 20
	maxExpanded = 32 << 20 // with every alias replaced by what it stands for
	maxLinks    = 10000
	maxDevices  = 10000
	maxGateways = 256
	maxName     = 128 // bytes
	maxKeys     = 100 // of one entry, far more than there are
)

var sections = []string{"version", "links", "devices", "gateways", "mqtt", "http"}

// File is a site file, and the mistakes that have been found in it.
type File struct {
	Links, Devices, Gateways []*Entry

	MQTT *Entry // nil without one
	HTTP Text   // empty without one

	path     string // as it was typed
	dir      string // absolute
	expanded int    // bytes read so far, counting an alias each time that it is used

	mistakes, warnings problems
}

// Text is a single value.
type Text struct {
	Value string
	Line  int
}

// Read reads a file. An error means that there is nothing more to check. Other mistakes
// are kept for [File.Err].
func Read(path string) (*File, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	f := &File{path: path, dir: dir}
	root := f.parse(text)
	if root == nil || !f.readSections(root) {
		return nil, f.Err()
	}
	return f, nil
}

// Path returns where a path in the file leads. A relative one starts from the file's folder.
func (f *File) Path(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(f.dir, path)
}

func (f *File) readSections(root *yaml.Node) (readable bool) {
	if root.Kind != yaml.MappingNode {
		f.Mistakef(root.Line, "a site file is a set of keys, beginning with version: 1")
		return false
	}
	top := f.pairs(root, spelling.Word)
	if !f.checkVersion(root, top) {
		return false
	}
	linksLine := root.Line
	for _, p := range top {
		switch spelling.Word(p.key) {
		case "version":
		case "links":
			f.Links, linksLine = f.namedEntries(p, "link", maxLinks), p.line
		case "devices":
			f.Devices = f.namedEntries(p, "device", maxDevices)
		case "gateways":
			f.Gateways = f.listedEntries(p, "gateway", maxGateways)
		case "mqtt":
			if !isOff(p.value) {
				f.MQTT = f.entry("mqtt", p.line, p.value)
			}
		case "http":
			f.readHTTP(p)
		default:
			if !strings.HasPrefix(strings.ToLower(p.key), "x-") { // which is a place for anchors
				f.unknownKey(p, sections)
			}
		}
	}
	if len(f.Links) == 0 && f.Err() == nil {
		f.Mistakef(linksLine, "a site needs links, such as links: {plc: {address: plc-7}}")
	}
	return !f.tooLarge()
}

// checkVersion reports whether the other keys can be understood.
func (f *File) checkVersion(root *yaml.Node, top []pair) bool {
	i := slices.IndexFunc(top, func(p pair) bool { return spelling.Word(p.key) == "version" })
	if i < 0 {
		f.Mistakef(root.Line, "version is missing: begin the file with version: 1")
		return true
	}
	version, ok := f.text(top[i].key, top[i].value)
	if ok && strings.TrimSuffix(version, ".0") != "1" {
		f.mistakes = problems{} // which may be no mistakes in that version
		f.Mistakef(top[i].line, "version %.40q is not supported: this release reads version 1", version)
		return false
	}
	return true
}

func (f *File) readHTTP(p pair) {
	switch {
	case isOff(p.value):
	case p.value.Kind != yaml.ScalarNode:
		f.Mistakef(p.line, "http takes just an address, as in http: 127.0.0.1:9502")
	default:
		f.HTTP = Text{p.value.Value, p.line}
	}
}

// namedEntries reads a section in which each entry stands under its name.
func (f *File) namedEntries(section pair, kind string, limit int) (entries []*Entry) {
	if isEmpty(section.value) {
		return nil
	}
	if section.value.Kind != yaml.MappingNode {
		f.Mistakef(section.line, "each %s stands under its name, with no dash before it, as in NAME: {KEY: VALUE}", kind)
		return nil
	}
	pairs := f.pairs(section.value, NameKey)
	if len(pairs) > limit {
		f.Mistakef(section.line, "%d %ss are over the limit of %d", len(pairs), kind, limit)
		return nil
	}
	for _, p := range pairs {
		if p.key == "" || len(p.key) > maxName {
			f.Mistakef(p.line, "a %s's name must have from 1 to %d bytes", kind, maxName)
			continue
		}
		e := f.entry(fmt.Sprintf("%s %q", kind, p.key), p.line, p.value)
		e.Name = p.key
		entries = append(entries, e)
	}
	return entries
}

// listedEntries reads a section whose entries have no names.
func (f *File) listedEntries(section pair, kind string, limit int) (entries []*Entry) {
	switch list := section.value; {
	case isEmpty(list):
	case list.Kind != yaml.SequenceNode:
		f.Mistakef(section.line, "%ss are a list: put a dash before each, and give it no name", kind)
	case len(list.Content) > limit:
		f.Mistakef(section.line, "%d %ss are over the limit of %d", len(list.Content), kind, limit)
	default:
		for _, item := range list.Content {
			entries = append(entries, f.entry("the "+kind, item.Line, f.resolve(item)))
		}
	}
	return entries
}

// NameKey returns what two names of links or devices share if they count as the same.
func NameKey(name string) string { return strings.ToLower(name) }
