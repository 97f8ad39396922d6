//go:build linux

package sitefile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/listen"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/site/registers"
)

var (
	// gatewayKeys are those that a server has too.
	gatewayKeys = []string{"listen", "allow", "max-clients", "idle-timeout"}

	// deviceOnlyKeys are those of a map that a server lacks. A row that was skipped could read as
	// zero, if it shares its register with another.
	deviceOnlyKeys = []string{"models", "retries", "skip-bad-rows"}
)

func (l *loader) addServer(e *entry) {
	var (
		clients config.Gateway
		source  config.Source
		unit    uint8
	)
	t := &config.Table{}
	clients.AddFields(t)
	t.Fields = slices.DeleteFunc(t.Fields, func(f *config.Field) bool { return !slices.Contains(gatewayKeys, f.Key) })
	config.Int(t, &unit, "unit", 0, 255, "")
	source.AddFields(t, nil)
	t.Fields = slices.DeleteFunc(t.Fields, func(f *config.Field) bool { return slices.Contains(deviceOnlyKeys, f.Key) })
	e.fill(t, "listen", "map")

	for _, err := range clients.Resolve(&config.Link{}, address.Address{}) {
		e.mistake("", err)
	}
	c := registers.Config{Clients: clients.Options.Clients}
	c.Clients.MaxPipeline = 0 // which is for a handler that waits
	if t.Given("unit") {
		c.Clients.Units = []uint8{unit}
	}
	if t.Given("listen") {
		c.Address = l.claimServerPort(e, clients.Listen)
	}
	if t.Given("map") && l.points <= maxSitePoints { // past the limit, no further list is read
		c.Map = l.readServedMap(e, &source)
	}
	if c.Map != nil {
		l.file.Config.Outputs = append(l.file.Config.Outputs, c)
	}
}

// claimServerPort returns the address as the site is to have it, or nothing after a mistake.
func (l *loader) claimServerPort(e *entry, typed string) string {
	line := e.lineOf("listen")
	a, err := listen.Parse(typed)
	switch {
	case err != nil:
		e.mistake("listen", setting.About("listen", err))
		return ""
	case a.Kind != address.TCP:
		l.mistakef(line, "listen: a server takes only plain TCP: HOST:PORT, PORT on loopback, or :PORT on every interface")
		return ""
	}
	l.claim(listen.Claim{Address: a, Serves: true, User: e.title}, line)
	l.file.portLines[a.HostPort()] = line
	return a.HostPort()
}

// readServedMap returns nil if there is none. Its faults are recorded at its first server only.
func (l *loader) readServedMap(e *entry, source *config.Source) *points.Map {
	if source.IsSunSpec() {
		l.mistakef(e.lineOf("map"), "map: a server needs a register list with formulas, and has no device to ask for sunspec")
		return nil
	}
	source.Serve()
	found, _ := l.readMap(e, source)
	if found.faulty {
		return nil
	}
	l.points += found.list.Len()
	if l.points > maxSitePoints {
		l.mistakef(e.lineOf("map"), "the devices and servers have more than %d points in all", maxSitePoints)
		return nil
	}
	if l.servedMaps[found.list] == nil {
		l.servedMaps[found.list] = e
		l.checkRows(e.lineOf("map"), source.Path, registers.Config{Map: found.list})
	}
	return found.list
}

func (l *loader) checkRows(line int, path string, c registers.Config) {
	if err := c.Check(); err != nil {
		for fault := range strings.SplitSeq(err.Error(), "\n") {
			l.mistakef(line, "%s: %s", path, fault)
		}
	}
	if names := c.Unfilled(); len(names) > 0 {
		l.warn(line, fmt.Sprintf("%s: a row with no formula gives its invalid value, or else exception 4: %s", path, someOf(names)))
	}
}

// someOf lists the first names, and counts the others.
func someOf(names []string) string {
	const most = 10
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%.80q", name))
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(names)-most)
	}
	return strings.Join(quoted, ", ")
}
