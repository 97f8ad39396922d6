//go:build linux

package registers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/points/query"
)

func (w *writeCommand) runNamed(ctx context.Context, o linux.Options, name string, values []string) error {
	switch {
	case w.Table.Given("as"):
		return config.Invalid("--as is not for a write with --map, which gives the type")
	case len(values) > 1:
		return config.Invalid("a write with --map takes one value; put one with spaces in quotes")
	}
	list, device, err := w.loadMap(&o)
	if err != nil {
		return err
	}
	line := report.Write{Unit: w.Unit, Name: name}
	failure := w.writeNamed(ctx, o, list, device, &line, values[0])
	line.Time = time.Now()
	switch {
	case w.JSON:
		if failure != nil {
			line.Error = cli.Flags.Describe(failure)
		}
		err = cli.PrintJSON(line)
	case line.Outcome == poll.WriteVerified:
		_, err = fmt.Fprintf(cli.Stdout, "%s: verified: %s\n", report.Escape(line.Name), report.WithUnit(line.Value, line.Units, line.Label))
	case failure == nil:
		_, err = fmt.Fprintf(cli.Stdout, "%s: unknown: the device accepted the write, and a write-only point is not read back\n", report.Escape(line.Name))
	}
	if failure != nil {
		return fmt.Errorf("%s: %v: %w", line.Name, line.Outcome, failure)
	}
	return err
}

// loadMap returns a map that suits the link, or else the way to ask the device for one.
func (w *writeCommand) loadMap(o *linux.Options) (list *points.Map, device config.SunSpec, err error) {
	if !w.Name.IsText() {
		if err := w.Check(o, w.Command(config.AnyRead)); err != nil {
			return nil, device, err
		}
		return cli.LoadSource(w.Table, &w.source)
	}
	if w.source.IsSunSpec() {
		return nil, device, config.Invalid("--map sunspec is for Modbus")
	}
	if err := cmp.Or(cli.Refuse(w.Table, "Modbus", "unit", "function", "order"), w.Check(o)); err != nil {
		return nil, device, err
	}
	w.source.Want(config.QueryList)
	list, device, err = cli.LoadSource(w.Table, &w.source)
	if err == nil {
		err = query.Instrument{Map: list}.Check(o.Protocol)
	}
	return list, device, err
}

// writeNamed fills in the line as far as it gets.
func (w *writeCommand) writeNamed(ctx context.Context, o linux.Options, list *points.Map, device config.SunSpec, line *report.Write, text string) error {
	if list != nil { // which can be checked before the link is opened
		if _, err := w.parseNamed(list, line, text); err != nil {
			return err
		}
	}
	dev, closeLink, err := w.Open(ctx, o)
	if err != nil {
		return err
	}
	defer closeLink()
	c := poll.Config{Unit: w.Unit, Map: list, Retries: w.source.Retries, WriteMultiple: w.function == mbwire.WriteRegisters || w.function == mbwire.WriteCoils}
	if list == nil {
		if err := device.Discover(ctx, dev, &c, func(bool, []error) {}); err != nil {
			return err
		}
	}
	v, err := w.parseNamed(c.Map, line, text)
	if err != nil {
		return err
	}
	if c.Map.HasQueries() {
		c = poll.Config{Source: query.Instrument{Map: list}.NewSource(dev), Retries: c.Retries}
	}
	result, err := poll.Write(ctx, dev, c, line.Name, v)
	line.Outcome, line.Value, line.Label = result.Outcome, result.Value, result.Label
	// The library's advice is for an option that this command has under another name.
	if _, advised := errors.AsType[*core.Diagnosis](err); advised && result.Outcome == poll.WriteRefused && c.Map != nil {
		i, _ := c.Map.Index(line.Name)
		if c.Map.Point(i).Address.Table.HasBits() {
			return adviseFunction(err, mbwire.WriteCoil)
		}
		return adviseFunction(err, mbwire.WriteRegister)
	}
	return err
}

// parseNamed finds the line's point, and makes the checks that need nothing from the device.
func (w *writeCommand) parseNamed(m *points.Map, line *report.Write, text string) (v points.Value, err error) {
	i, err := m.Index(line.Name)
	if err != nil {
		return v, config.Invalid("%w", err)
	}
	p := m.Point(i)
	line.Name, line.Units = p.Name, p.Unit
	if v, err = p.Parse(text); err == nil {
		err = p.CheckWrite(v)
	}
	// An instrument's number may have more digits than a float, so the poller judges it.
	if err == nil && p.ScaleFactor == "" && !p.HasQuery() {
		_, err = m.Encode(i, v, points.Block{})
	}
	if err == nil {
		_, err = w.single(p.WriteRange().Start.Table, max(p.Range().Count, p.Group.Count))
	}
	if err != nil {
		return v, config.Invalid("%w", err)
	}
	return v, nil
}
