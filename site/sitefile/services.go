//go:build linux

package sitefile

import (
	"cmp"

	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/listen"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/site"
	"github.com/devsdk/devsdk/site/web"
)

func (l *loader) addGateway(e *entry) {
	var linkName string
	g := config.Gateway{Options: gateway.Options{ReadOnly: true}}
	t := &config.Table{}
	t.Text(&linkName, "link", "")
	g.AddFields(t)
	e.fill(t, "link")
	if g.Options.ReadOnly && g.Options.Broadcast {
		l.mistakef(e.lineOf("broadcast"), "`broadcast` is for writes, so it needs read-only: false")
	}
	if g.Options.ReadOnly && g.Options.WriteRoles != nil {
		l.mistakef(e.lineOf("write-role"), "`write-role` is for writes, so it needs read-only: false")
	}
	a, err := listen.Parse(g.Listen)
	a = l.withPaths(a)
	if err == nil && a.Kind == address.TLS {
		_, err = a.Security.ServerConfig()
	}
	if err != nil {
		e.mistake("listen", setting.About("listen", err))
	} else {
		l.claim(listen.Claim{Address: a, Serves: true, User: e.title}, e.lineOf("listen"))
		l.file.portLines[a.String()] = e.lineOf("listen")
	}
	// Without its link, the other keys can still be checked.
	link := cmp.Or(l.linkOf(e, linkName), &link{entry: &entry{}})
	if link.usable && !link.Name.IsModbus() {
		l.mistakef(e.lineOf("link"), "a gateway shares a Modbus link, and %s speaks %s", link.entry.title, link.Name)
	}
	for _, err := range g.Resolve(&link.Link, a) {
		e.mistake("", err)
	}
	c := site.GatewayConfig{Link: link.entry.name, Listen: a.String(), Units: g.Units, Options: g.Options}
	l.file.Config.Gateways = append(l.file.Config.Gateways, c)
}

// addHTTP comes after every output that may turn the history on.
func (l *loader) addHTTP(http text) {
	if http.value == "" {
		return
	}
	a, err := listen.ParseTCP(http.value)
	if err != nil {
		l.mistakef(http.line, "http: %w", err)
		return
	}
	l.claim(listen.Claim{Address: a, Serves: true, User: "http"}, http.line)
	l.file.portLines[a.HostPort()] = http.line
	l.file.Config.Outputs = append(l.file.Config.Outputs, web.Config{Address: a.HostPort(), History: l.file.history})
}
