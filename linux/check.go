//go:build linux

package linux

import (
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/host"
	"github.com/devsdk/devsdk/linux/internal/link"
)

// Check returns the error that opening a device would give for a bad address or
// option, or else the first that [Device.Submit] would give for a bad command. It
// opens nothing and looks up no name. The error wraps [core.ErrInvalid].
func Check(where string, o Options, commands ...core.Command) error {
	a, err := o.parseAddress(where)
	if err != nil {
		return err
	}
	if _, err := o.Backend.clean(); err != nil {
		return err
	}
	var payloads mapping
	defer payloads.free()
	var none *host.Host // no port is made
	rules, err := o.rules(none.Endpoint(a, o.hostSettings()), &payloads)
	if err != nil {
		return err
	}
	if _, err := link.New(rules, new(link.Mail)); err != nil {
		return err
	}
	for _, c := range commands {
		if err := rules.Prepare(&c); err != nil {
			return err
		}
	}
	return nil
}
