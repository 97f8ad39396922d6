//go:build linux

package scan

import (
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/linux"
)

// errEnough ends a scan that has found all that it was asked to.
var errEnough = errors.New("found one")

// bus is the link, opened with one setting of its line, as a round sees it.
type bus struct {
	dev  *linux.Device
	line line

	cmd   *command
	place string // in the scan, for the progress line
}

// trying shows what is being asked, on a terminal.
func (b *bus) trying(f find) {
	b.cmd.status.Show(fmt.Sprintf("trying %v; %d found%s", f, len(b.cmd.finds), b.place))
}

// found prints a find. The round must return its error, which is how --first stops the scan.
func (b *bus) found(f find) error {
	c := b.cmd
	c.finds = append(c.finds, f)
	c.answered[b.line] = true
	if err := c.printFind(f); err != nil {
		return err
	}
	if c.first {
		return errEnough
	}
	return nil
}

// missed keeps the reason that a request found nobody, for the message if none does.
func (b *bus) missed(err error) { b.cmd.clues.keep(b.line, err) }

// warn reports something that answered but is not a find, such as two devices at one address.
func (b *bus) warn(err error) {
	b.cmd.status.Clear()
	cli.Warn(err)
}
