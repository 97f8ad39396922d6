//go:build linux

package sitefile

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/devsdk/devsdk/internal/app/spelling"
)

// The limits of a file.
const (
	maxBytes    = 4 << 20
	maxExpanded = 32 << 20 // with every alias replaced by what it stands for
	maxLinks    = 10000
	maxDevices  = 10000
	maxGateways = 256
	maxServers  = 64
	maxName     = 128 // bytes
	maxKeys     = 100 // of one entry, far more than there are
)

var sections = []string{"version", "links", "devices", "gateways", "servers", "history", "influx", "mqtt", "http"}

// document is a site file as entries of keys, and the mistakes that have been found in it.
type document struct {
	linkEntries, deviceEntries, gatewayEntries, serverEntries []*entry

	history        *entry // nil without one
	historyOffLine int    // where the file turns it off, if it does

	influx *entry // nil without one

	mqtt *entry // nil without one
	http text   // empty without one

	path     string // as it was typed
	dir      string // absolute
	expanded int    // bytes read so far, counting an alias each time that it is used

	secrets secrets
	unset   map[*yaml.Node]error // why each !env that gave no value did not

	mistakes, warnings problems
	suspicions         problems // the warnings that may explain a mistake
}

// text is a single value.
type text struct {
	value string
	line  int
}

// readDocument returns an error only if there is nothing more to check.
func readDocument(path string) (*document, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	contents, err := readText(path)
	if err != nil {
		return nil, err
	}
	d := &document{path: path, dir: dir, secrets: secrets{file: contents}, unset: map[*yaml.Node]error{}}
	root := d.parse(contents)
	if root == nil || !d.readSections(root) {
		return nil, d.err()
	}
	return d, nil
}

// resolvePaths makes each path that is relative start from the file's folder.
func (d *document) resolvePaths(paths ...*string) {
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(d.dir, *path)
		}
	}
}

func (d *document) readSections(root *yaml.Node) (readable bool) {
	if root.Kind != yaml.MappingNode {
		d.mistakef(root.Line, "a site file is a set of keys, beginning with version: 1")
		return false
	}
	top := d.pairs(root, spelling.Word)
	if !d.checkVersion(root, top) {
		return false
	}
	linksLine := root.Line
	for _, p := range top {
		switch spelling.Word(p.key) {
		case "version":
		case "links":
			d.linkEntries, linksLine = d.namedEntries(p, "link", maxLinks), p.line
		case "devices":
			d.deviceEntries = d.namedEntries(p, "device", maxDevices)
		case "gateways":
			d.gatewayEntries = d.listedEntries(p, "gateway", maxGateways)
		case "servers":
			d.serverEntries = d.listedEntries(p, "server", maxServers)
		case "history":
			d.readHistory(p)
		case "influx":
			if !isOff(p.value) {
				d.influx = d.newEntry("influx", p.line, p.value)
			}
		case "mqtt":
			if !isOff(p.value) {
				d.mqtt = d.newEntry("mqtt", p.line, p.value)
			}
		case "http":
			d.readHTTP(p)
		default:
			if !strings.HasPrefix(strings.ToLower(p.key), "x-") { // which is a place for anchors
				d.unknownKey(p, sections)
			}
		}
	}
	if len(d.linkEntries) == 0 && len(d.deviceEntries) == 0 && d.err() == nil {
		d.mistakef(linksLine, "a site needs links, such as links: {plc: {address: plc-7}}")
	}
	return !d.tooLarge()
}

// checkVersion reports whether the other keys can be understood.
func (d *document) checkVersion(root *yaml.Node, top []pair) bool {
	i := slices.IndexFunc(top, func(p pair) bool { return spelling.Word(p.key) == "version" })
	if i < 0 {
		d.mistakef(root.Line, "version is missing: begin the file with version: 1")
		return true
	}
	version, ok := d.single(top[i].key, top[i].value)
	if ok && strings.TrimSuffix(version, ".0") != "1" {
		d.mistakes = problems{} // which may be no mistakes in that version
		d.mistakef(top[i].line, "version %.40q is not supported: this release reads version 1", version)
		return false
	}
	return true
}

func (d *document) readHTTP(p pair) {
	switch {
	case isOff(p.value):
	case p.value.Kind != yaml.ScalarNode:
		d.mistakef(p.line, "http takes just an address, as in http: 127.0.0.1:9502")
	default:
		d.http = text{p.value.Value, p.line}
	}
}

// namedEntries reads a section in which each entry stands under its name.
func (d *document) namedEntries(section pair, kind string, limit int) (entries []*entry) {
	if isEmpty(section.value) {
		return nil
	}
	if section.value.Kind != yaml.MappingNode {
		d.mistakef(section.line, "each %s stands under its name, with no dash before it, as in NAME: {KEY: VALUE}", kind)
		return nil
	}
	pairs := d.pairs(section.value, nameKey)
	if len(pairs) > limit {
		d.mistakef(section.line, "%d %ss are over the limit of %d", len(pairs), kind, limit)
		return nil
	}
	for _, p := range pairs {
		if p.key == "" || len(p.key) > maxName {
			d.mistakef(p.line, "a %s's name must have from 1 to %d bytes", kind, maxName)
			continue
		}
		e := d.newEntry(fmt.Sprintf("%s %q", kind, p.key), p.line, p.value)
		e.name = p.key
		entries = append(entries, e)
	}
	return entries
}

// listedEntries reads a section whose entries have no names.
func (d *document) listedEntries(section pair, kind string, limit int) (entries []*entry) {
	switch list := section.value; {
	case isEmpty(list):
	case list.Kind != yaml.SequenceNode:
		d.mistakef(section.line, "%ss are a list: put a dash before each, and give it no name", kind)
	case len(list.Content) > limit:
		d.mistakef(section.line, "%d %ss are over the limit of %d", len(list.Content), kind, limit)
	default:
		for _, item := range list.Content {
			entries = append(entries, d.newEntry("the "+kind, item.Line, d.resolve(item)))
		}
	}
	return entries
}

// nameKey returns what two names of links or devices share if they count as the same.
func nameKey(name string) string { return strings.ToLower(name) }
