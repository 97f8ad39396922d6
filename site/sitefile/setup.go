//go:build linux

package sitefile

import (
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/site"
)

// deviceSetup is a device's setup keys, as they were typed.
type deviceSetup struct {
	commands []string
	strict   bool
}

func readSetup(t *config.Table) *deviceSetup {
	s := &deviceSetup{}
	t.Texts(&s.commands, "setup", "")
	t.Switch(&s.strict, "strict-setup", "")
	return s
}

// addTo refuses the commands that a link would.
func (s *deviceSetup) addTo(d *site.DeviceConfig, e *entry, link *link, unit uint8) {
	d.StrictSetup = s.strict
	for i, typed := range s.commands {
		pdu, err := config.ParsePayload(typed, true)
		if err == nil {
			err = link.Check(&link.options, core.Command{Payload: pdu, Unit: unit})
		}
		if err != nil {
			e.doc.mistakef(e.lineOfItem("setup", i), "setup command %d: %w", i+1, err)
		}
		d.Setup = append(d.Setup, pdu)
	}
}
