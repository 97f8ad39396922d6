//go:build linux

package scan

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/scan/internal/sweep"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/config"
)

// pollTimeout is the reply timeout that poll and a site have by default.
const pollTimeout = time.Second

// siteDevice is how to poll a unit that was swept.
type siteDevice struct {
	address      string
	unit         uint8
	link, device []*config.Field // the settings that are needed, each with its Given
}

func newSiteDevice(c *command, u unitAt, r sweep.Result) siteDevice {
	d := siteDevice{address: absolute(u.line.on(c.address)).String(), unit: u.unit}

	// The keys of a link in a site file are those that config.Link has.
	linkKeys := &config.Table{}
	new(config.Link).AddFor(linkKeys, config.ModbusProtocols)
	for _, f := range c.Table.Fields {
		switch {
		case f.Given == nil || linkKeys.Field(f.Key) == nil:
		case (f.Key == "timeout" || f.Key == "hold" || f.Key == "deadline") && c.options.ReplyTimeout < pollTimeout:
			// These were chosen to make the scan quick.
		case f.Key == "setup" && !slices.Contains(c.Units, u.unit):
			// The scan sent it to another unit, and it may be a write.
		default:
			d.link = append(d.link, f)
		}
	}
	if timeout := timeoutFor(r.Quickest); timeout > pollTimeout && c.options.ReplyTimeout < pollTimeout {
		d.link = append(d.link, &config.Field{Key: "timeout", Given: []string{timeout.String()}})
	}
	if r.MaxRead > 0 {
		d.device = append(d.device, &config.Field{Key: "max-read", Given: []string{strconv.Itoa(r.MaxRead)}})
	}
	if !r.SunSpec {
		// Most gaps are addresses that the unit has just refused.
		d.device = append(d.device, &config.Field{Key: "max-gap", Given: []string{"0"}})
	}
	return d
}

// fileMode keeps a site file with setup commands to its owner, since one may be a login.
func (d siteDevice) fileMode() fs.FileMode {
	if slices.ContainsFunc(d.link, func(f *config.Field) bool { return f.Key == "setup" }) {
		return 0o600
	}
	return usualMode
}

// absolute returns an address whose paths mean the same from the site file's folder.
func absolute(a address.Address) address.Address {
	for _, path := range a.Paths() {
		if full, err := filepath.Abs(*path); err == nil && *path != "" {
			*path = full
		}
	}
	return a
}

// siteFile quotes text, as Go would: YAML has the same escapes.
func (d siteDevice) siteFile(source string) string {
	if source != sunSpec {
		source = strconv.Quote(source)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "version: 1\nlinks:\n  bus:\n    address: %q\n", d.address)
	writeKeys(&text, d.link)
	fmt.Fprintf(&text, "devices:\n  unit%d:\n    link: bus\n    unit: %[1]d\n    map: %s\n", d.unit, source)
	writeKeys(&text, d.device)
	return text.String()
}

func writeKeys(text *strings.Builder, fields []*config.Field) {
	for _, f := range fields {
		var values []string
		for _, given := range f.Given {
			values = append(values, yamlValue(given))
		}
		value := values[len(values)-1]
		if f.Kind == config.KindTexts {
			value = "[" + strings.Join(values, ", ") + "]"
		}
		fmt.Fprintf(text, "    %s: %s\n", f.Key, value)
	}
}

func yamlValue(s string) string {
	if n, _ := strconv.Atoi(s); s == strconv.Itoa(n) || s == "true" {
		return s
	}
	return strconv.Quote(s)
}

// pollLine returns the command that polls as the site file does.
func (d siteDevice) pollLine(source string) string {
	words := []string{os.Args[0], "poll", d.address, "--unit", strconv.Itoa(int(d.unit)), "--map", source}
	for _, f := range slices.Concat(d.link, d.device) {
		words = append(words, cli.AsTyped(f)...)
	}
	return cli.ShellLine(words...)
}
