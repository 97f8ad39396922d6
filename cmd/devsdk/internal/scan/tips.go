//go:build linux

package scan

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
)

// noisyLines is at how many settings garbled bytes stop being a clue to any of them.
const noisyLines = 5

// tip is something to try after a scan that found nothing.
type tip struct {
	when string

	// change, unless empty, is flags with their values. The tip then ends in the whole command
	// line, with these in place of any that were given, and without the flags in drop.
	change, drop []string
}

// explain fails a scan that found nothing, and says what to try next.
func (c *command) explain(p *protocol, outcome string) error {
	text := outcome + ": "
	if c.clues.weight > nothingCame && len(c.lines) > 1 {
		text += strings.TrimSpace(c.clues.line.suffix()) + ", "
	}
	if c.clues.best != nil {
		text += cli.Flags.Describe(causeOf(c.clues.best))
	}
	// Where the driver can explain what came, its advice is better than any guess.
	var tips []tip
	if c.clues.weight != bytesExplained {
		tips = c.lineTips()
		if p.tips != nil {
			tips = append(tips, p.tips(c)...)
		}
	}
	for _, t := range tips {
		text += "; " + t.when
		if t.change != nil {
			text += " `" + c.commandLine(t) + "`"
		}
	}
	c.status.Clear()
	cli.Note(strings.TrimSuffix(text, ": "))
	return cli.ErrReported
}

// lineTips suggests other settings of the line, from what came at those that were tried.
func (c *command) lineTips() (tips []tip) {
	garbled := c.clues.garbled
	switch {
	case !c.address.HasLine() && garbled != nil:
		return []tip{{when: "if this is a serial server, check the baud rate and parity that are set in it"}}
	case !c.address.HasLine():
		return nil
	case len(garbled) >= noisyLines:
		return []tip{{when: "garbled bytes came at many settings: look for another master, swapped wires or missing bias"}}
	case garbled != nil && !hasAny(c.lineFlags.parities):
		// A device that answers at all has understood the request, so the rate is likely right.
		tips = append(tips, tip{
			when:   "garbled bytes often mean the right baud rate with the wrong parity, so try",
			change: []string{"--baud", strconv.Itoa(c.clues.line.Baud), "--parity", anyWord, "--first"},
		})
	}
	if !c.triedEverySetting() {
		tips = append(tips, tip{
			when:   "for the usual baud rates and parities, try",
			change: []string{"--any", "--first"},
			drop:   []string{"--baud", "--parity"},
		})
	}
	return tips
}

func (c *command) triedEverySetting() bool {
	return hasAny(c.lineFlags.bauds) && hasAny(c.lineFlags.parities)
}

// commandLine returns this command as a tip would have it.
func (c *command) commandLine(t tip) string {
	words := []string{os.Args[0], "scan", c.Target}
	for _, f := range c.Table.Fields {
		if flag := "--" + f.Key; !slices.Contains(t.change, flag) && !slices.Contains(t.drop, flag) {
			words = append(words, cli.AsTyped(f)...)
		}
	}
	return cli.ShellLine(append(words, t.change...)...)
}
