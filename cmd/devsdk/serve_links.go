//go:build linux

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/site"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/sitefile"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

const (
	// spareQuota is a link's room for writes and discovery, beyond its window of polls.
	spareQuota = 64
	// mostClientQuota bounds the room for gateways' clients. Any more wait for it.
	mostClientQuota = 1024
)

// siteLink is a link while its file is being read.
type siteLink struct {
	linkFlags
	entry  *sitefile.Entry
	keys   *pflag.FlagSet
	typed  string        // its address
	basic  linux.Options // before its users are known
	usable bool

	// What its devices and gateways ask of it.
	retries, clients int
}

func (l *siteLoader) readLink(e *sitefile.Entry) *siteLink {
	cmd := newKeys()
	link := &siteLink{entry: e, keys: cmd.Flags()}
	link.keys.StringVar(&link.typed, "address", "", "")
	link.addModbusLink(cmd)
	l.links[sitefile.NameKey(e.Name)] = link
	if !e.Set(link.keys, "address") {
		return link
	}
	a, err := address.Parse(link.withPort(link.typed))
	if err != nil {
		l.file.Mistake(e.LineOf("address"), err)
		return link
	}
	a = l.withPaths(a)
	if err := checkClientFiles(a.Security); err != nil {
		l.file.Mistake(e.LineOf("address"), err)
	}
	l.claim(port{address: a, user: e.String(), line: e.LineOf("address")})
	link.typed = a.String()
	if link.basic, err = link.options(link.typed); err == nil {
		err = link.check(&link.basic)
	}
	if link.usable = err == nil; err != nil {
		e.Mistake(err)
	}
	// RTU or ASCII on a socket is most often a serial server, which does not keep two masters apart.
	if _, isTCP := link.basic.Protocol.(modbus.TCP); link.usable && !isTCP && (a.Kind == address.TCP || a.Kind == address.UDP) {
		l.warnOfCopy(e, l.buses, strings.ToLower(link.typed), "this address too; if it leads to one bus, its devices must share one link")
	}
	return link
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

func (link *siteLink) addDevice(unit uint8, retries int) {
	if i, found := slices.BinarySearch(link.units, unit); !found {
		link.units = slices.Insert(link.units, i, unit)
	}
	link.retries = max(link.retries, retries)
}

func (link *siteLink) addGateway(clients, retries int) {
	link.clients, link.retries = link.clients+clients, max(link.retries, retries)
}

// addLink follows the link's devices and gateways. The tuning for them is not in the link's
// key, so that a link stays open while they come and go.
func (l *siteLoader) addLink(link *siteLink) {
	if !link.usable {
		return
	}
	o, err := link.options(link.typed) // again, for the setup of each unit
	if !link.strictSetup {
		o.CheckSetup = nil // the log has each refusal, and never blocks
	}
	allowForRetries(&o, link.retries)
	o.Quota = spareQuota + o.Window + min(link.clients, mostClientQuota)
	if link.clients > 0 {
		o.MaxBackoff = gatewayBackoff
	}
	if err = cmp.Or(err, link.check(&o)); err != nil {
		link.entry.Mistake(err)
	}
	key := settingsOf(link.keys)
	if len(link.setup) > 0 {
		key += fmt.Sprintf("units=%d", link.units)
	}
	l.config.Links = append(l.config.Links, site.LinkConfig{Name: link.entry.Name, Key: key, Address: link.typed, Options: o})
}
