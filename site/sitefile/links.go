//go:build linux

package sitefile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/listen"
	"github.com/devsdk/devsdk/internal/app/spelling"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/site"
)

// link is a link while its file is being read.
type link struct {
	config.Link
	entry   *entry
	options linux.Options // before its units are known
	usable  bool
}

func (l *loader) readLink(e *entry) *link {
	link := &link{entry: e}
	l.links[nameKey(e.name)] = link
	var typed string
	t := &config.Table{}
	t.Text(&typed, "address", "")
	link.AddFor(t, config.PolledProtocols)
	if !e.fill(t, "address") {
		return link
	}
	a, err := address.Parse(link.Complete(typed))
	if err != nil {
		e.mistake("address", err)
		return link
	}
	a = l.withPaths(a)
	e.mistake("address", checkClientFiles(a.Security))
	l.claim(listen.Claim{Address: a, User: e.title}, e.lineOf("address"))
	link.usable = link.resolve(a.String())

	// A bus on a socket is most often a serial server, which does not keep two masters apart.
	if link.usable && link.Name != config.ModbusTCP && link.Name.HasUnits() && (a.Kind == address.TCP || a.Kind == address.UDP) {
		l.warnOfCopy(e, l.buses, strings.ToLower(link.Target), "this address too; if it leads to one bus, its devices must share one link")
	}
	return link
}

// resolve sets the link's options, and reports whether the driver would take them.
func (link *link) resolve(target string) bool {
	var err error
	link.options, err = link.OptionsAt(target)
	if err == nil {
		err = link.Check(&link.options)
	}
	link.entry.mistake("address", err)
	return err == nil
}

// checkClientFiles reads what the driver will read at each connect.
func checkClientFiles(s address.Security) (err error) {
	if s.CA != "" {
		_, err = s.Authorities()
	}
	if s.Cert != "" && err == nil {
		_, err = s.Certificate()
	}
	return err
}

func (link *link) addUnit(unit uint8) {
	if i, found := slices.BinarySearch(link.Units, unit); !found {
		link.Units = slices.Insert(link.Units, i, unit)
	}
}

// addLink follows the link's devices, since its setup goes to each Modbus unit. It is
// handed to them, so that a silent one fails only itself. But with a connection for each
// command, only the link can put it on each connection.
func (l *loader) addLink(link *link) {
	keepsSetup := len(link.Units) == 0 || link.options.Quirks.ConnectionPerCommand
	if !link.usable || keepsSetup && !link.resolve(link.Target) {
		return
	}
	c := site.LinkConfig{Name: link.entry.name, Address: link.Target, Options: link.options, StrictSetup: link.StrictSetup}
	if !keepsSetup {
		for _, command := range c.Options.Setup {
			c.UnitSetup = append(c.UnitSetup, command.Payload)
		}
		c.Options.Setup = nil
	}
	l.file.Config.Links = append(l.file.Config.Links, c)
}

// linkOf returns the link that an entry names, or nil if it is unknown or has mistakes.
func (l *loader) linkOf(e *entry, name string) *link {
	link, known := l.links[nameKey(name)]
	if known && link.usable {
		return link
	}
	if !known && name != "" && (len(l.links) > 0 || l.mistakes.count == 0) { // or else the links could not be read
		l.mistakef(e.lineOf("link"), "there is no link %.80q%s", name, l.suggestLink(name))
	}
	return nil
}

// protoOf returns the protocol of a link, even if that has other mistakes. If it is not known it
// returns Modbus, by which a device's other keys can still be checked.
func (l *loader) protoOf(name string) (_ config.ProtoName, known bool) {
	link := l.links[nameKey(name)]
	switch {
	case link == nil, link.entry.find("proto") != nil && !link.Table.Given("proto"):
		return config.ModbusTCP, false
	case link.Name == "":
		return config.ModbusTCP, true
	case link.CheckSpoken() != nil:
		return config.ModbusTCP, false
	}
	return link.Name, true
}

func (l *loader) suggestLink(name string) string {
	const mostCompared = 100 // which keeps the time linear, when every device is wrong
	var names []string
	for _, e := range l.linkEntries[:min(len(l.linkEntries), mostCompared)] {
		names = append(names, e.name)
	}
	if nearest := spelling.Nearest(name, names); nearest != "" {
		return fmt.Sprintf("; try %q", nearest)
	}
	return ""
}
