//go:build linux

package scan

import (
	"context"
	"fmt"

	"github.com/devsdk/devsdk/internal/app/config"
)

// protocols has a row for each protocol that can be scanned.
var protocols = []*protocol{&modbusProtocol, &mbusProtocol}

// protocol is what a scan must know of one protocol. The command does the rest: the order of
// the line settings, opening the link, printing, --first, and the exit status.
type protocol struct {
	speaks func(config.ProtoName) bool

	// lines are the usual settings of a serial line, likeliest first. The word "any" stands for them.
	lines []line

	// flags are those that no other protocol takes.
	flags []string

	// plan checks the flags and returns the search, with its likeliest rounds first. Nothing is
	// open yet, so it may change the command's options, as for another default timeout.
	plan func(*command) ([]round, error)

	// tips, unless nil, says what else to try when nothing was found, other than line settings.
	tips func(*command) []tip
}

// round is a part of a search, such as a few units. It is run once for each line setting, and
// tells the bus what it finds. An error ends the scan.
type round func(context.Context, *bus) error

// find is a device that has answered. It is printed as its String, or as JSON, so it should
// embed the line of its bus.
type find interface{ fmt.Stringer }

// protocolFor returns the row for the protocol of a link. It refuses the flags of the others.
func protocolFor(link *config.Protocol) (*protocol, error) {
	var chosen *protocol
	for _, p := range protocols {
		if p.speaks(link.Name) {
			chosen = p
			continue
		}
		for _, flag := range p.flags {
			if link.Table.Given(flag) {
				return nil, config.Invalid("--%s is not for --proto %s", flag, link.Name)
			}
		}
	}
	if chosen == nil {
		return nil, config.Invalid("--proto %s has no addresses to scan", link.Name)
	}
	return chosen, nil
}
