//go:build linux

// Package sitefile reads the YAML file of devsdk serve as a [site.Config]. It also reads the
// files that it names, such as register lists, and opens no link or port.
//
// Every value is taken as the text that was typed, so YAML's own types never turn a name
// such as 010 into a number. Mistakes are collected with their lines, and reading goes on.
package sitefile

import (
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/listen"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/site"
	"github.com/devsdk/devsdk/site/history"
)

// File is what a site file means.
type File struct {
	Config site.Config

	// Warnings have the form of [Error.Lines].
	Warnings []string

	path      string
	maps      mapFiles
	history   *history.History // nil without one
	portLines map[string]int   // by the address of a gateway, a server or the web server
}

// Load reads a site file. If that has mistakes, the error is an [*Error].
func Load(path string) (*File, error) { return read(path, &File{}, (*loader).addDevices) }

// Reload reads the file again. The two share each map that is as it was, and likewise the
// history, which is how [site.Site.Apply] knows to leave them alone.
func (f *File) Reload() (*File, error) { return read(f.path, f, (*loader).addDevices) }

// Check is [Load] in less memory: it holds only one register list at a time, unless formulas
// name other devices. The devices that it returns may lack their maps, and cannot be run.
func Check(path string) (*File, error) {
	f, err := read(path, &File{}, (*loader).checkDevices)
	if errors.Is(err, errNeedsAllMaps) {
		return Load(path)
	}
	return f, err
}

// Locate puts the file's line before an error from applying it, if that is about a port.
func (f *File) Locate(err error) error {
	if port, ok := errors.AsType[*site.PortError](err); ok && f.portLines[port.Listen] > 0 {
		return fmt.Errorf("%s:%d: %w", f.path, f.portLines[port.Listen], err)
	}
	return err
}

// loader gives each entry of a document its meaning.
type loader struct {
	*document
	file    *File
	earlier *File // which is empty unless this is a reload

	links  map[string]*link // by nameKey
	claims listen.Claims
	points int // in the maps of all devices and servers

	joinsDevices bool // some formula names another device
	dropsMaps    bool // each list is let go once its devices have been checked

	servedMaps map[*points.Map]*entry // the first server of each, where its faults are recorded

	// The first entry of each kind, to warn of a copy that was not adjusted.
	buses   map[string]*entry // by the address
	sources map[string]*entry // by the link, unit and points
}

func read(path string, earlier *File, takeDevices func(*loader)) (*File, error) {
	doc, err := readDocument(path)
	if err != nil {
		return nil, err
	}
	l := &loader{
		document: doc, file: &File{path: path, maps: mapFiles{}, portLines: map[string]int{}}, earlier: earlier,
		links: map[string]*link{}, buses: map[string]*entry{}, sources: map[string]*entry{},
		servedMaps: map[*points.Map]*entry{},
	}
	var links []*link
	for _, e := range doc.linkEntries {
		links = append(links, l.readLink(e))
	}
	takeDevices(l)
	for _, e := range doc.gatewayEntries {
		l.addGateway(e)
	}
	for _, link := range links {
		l.addLink(link)
	}
	for _, e := range doc.serverEntries {
		l.addServer(e)
	}
	if l.joinsDevices && l.dropsMaps {
		return nil, errNeedsAllMaps
	}
	l.checkFormulas()
	l.addHistory(doc.history)
	l.addInflux(doc.influx)
	l.addMQTT(doc.mqtt)
	l.addHTTP(doc.http)
	if err := doc.err(); err != nil {
		return nil, err
	}
	l.file.Warnings = doc.lines(doc.warnings.list)
	return l.file, nil
}

// warnOfCopy warns if an earlier entry was seen with the same key, and says what that one has.
func (l *loader) warnOfCopy(e *entry, seen map[string]*entry, key, has string) {
	if first := seen[key]; first != nil {
		l.warn(e.line, fmt.Sprintf("%s on line %d has %s", first.title, first.line, has))
	} else {
		seen[key] = e
	}
}

// withPaths makes the paths in an address start from the site file's folder.
func (l *loader) withPaths(a address.Address) address.Address {
	l.resolvePaths(a.Paths()...)
	return a
}

// claim takes a port for the site, or records that it is taken.
func (l *loader) claim(c listen.Claim, line int) {
	c.User = fmt.Sprintf("%s on line %d", c.User, line)
	other := l.claims.Rival(c)
	if other == nil {
		l.claims.Add(c)
		return
	}
	r, _, _ := c.Resource()
	hint := ""
	if !c.Serves && !other.Serves && r.Kind == "serial port" {
		hint = "; the devices on a bus share one link"
	}
	l.mistakef(line, "the %s %s is already taken by %s%s", r.Kind, r.Name, other.User, hint)
}
