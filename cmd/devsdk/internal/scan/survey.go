//go:build linux

package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/scan/internal/sweep"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/spelling"
	"github.com/devsdk/devsdk/proto/modbus"
)

const (
	sweepTime = time.Minute

	// sweepTimeout is shorter than a scan's, since a sweep learns how long its unit takes.
	sweepTimeout = 40 * time.Millisecond

	// shownAreas is how many runs of a kind a line of the summary names.
	shownAreas = 6
)

var errOutOfTime = errors.New("--sweep-time has passed")

type sweepFlags struct {
	areaList []string
	limit    time.Duration
	save     string
}

func (f *sweepFlags) add(t *config.Table) {
	f.limit = sweepTime
	t.List(&f.areaList, "sweep", "look for the first unit's registers, and print a map: all, or a `list` of tables to sample and ranges to try in full, such as input,holding:0-999")
	t.Duration(&f.limit, "sweep-time", "the longest that a sweep may take")
	t.Text(&f.save, "save", "write a sweep's map and site file to the new files `NAME`.csv and NAME.yaml")
}

// survey is --sweep: it sweeps the unit that was found, and reports.
type survey struct {
	cmd     *command
	config  sweep.Config
	starter starter
}

// newSurvey returns nil if no sweep was asked for.
func newSurvey(c *command) (*survey, error) {
	if !c.Table.Given("sweep") {
		return nil, cli.Refuse(c.Table, "--sweep", "sweep-time", "save")
	}
	if c.RTU.RegisterSize > 2 {
		return nil, config.Invalid("--sweep is for registers of 2 bytes, not --register-size %d", c.RTU.RegisterSize)
	}
	s := &survey{cmd: c}
	if err := s.parseAreas(c.modbus.areaList); err != nil {
		return nil, err
	}
	var err error
	s.starter, err = newStarter(c)
	c.findsToStderr = !c.JSON && !s.starter.saves
	return s, err
}

func (s *survey) parseAreas(list []string) error {
	if len(list) == 0 {
		return config.Invalid("--sweep: give all, a table or a range")
	}
	for _, word := range list {
		if spelling.Word(word) == "all" {
			s.config.Tables = append(s.config.Tables, sweep.Tables...)
			continue
		}
		if table, err := modbus.ParseTable(word); err == nil {
			s.config.Tables = append(s.config.Tables, table)
			continue
		}
		a, err := sweep.ParseArea(word)
		if err != nil {
			return config.Invalid("--sweep %.40q is not all, a table or a range: %w", word, err)
		}
		s.config.Ranges = append(s.config.Ranges, a)
	}
	return nil
}

// run sweeps the unit that a search has just found.
func (s *survey) run(ctx context.Context, w *unitSearch) error {
	c, unit := s.cmd, w.live.Unit
	s.config.Unit, s.config.Probe = unit, w.probe.Area
	s.config.Timeout, s.config.Patience = sweepTimeout, 2*w.patience
	if c.Table.Given("timeout") {
		s.config.Timeout = w.timeout
	}
	start := time.Now()
	s.config.Progress = func(next sweep.Area, requests, found int) {
		left := c.modbus.limit - time.Since(start)
		c.status.Show(fmt.Sprintf("reading %v; %d found in %d requests; at most %v more", next, found, requests, left.Round(time.Second)))
	}
	limited, cancel := context.WithTimeoutCause(ctx, c.modbus.limit, errOutOfTime)
	defer cancel()
	result, failure := sweep.Run(limited, w.dev, s.config)
	c.status.Clear()

	// Whatever ended the sweep, what it has found is worth keeping.
	var stopped string
	if failure != nil {
		stopped = cli.Flags.Describe(causeOf(failure))
	}
	if !c.JSON {
		s.summarize(result, stopped, time.Since(start))
	}
	if err := s.starter.deliver(unitAt{unit, w.line}, result, stopped); err != nil {
		return err
	}
	switch {
	case failure != nil && limited.Err() == nil:
		return failure
	case len(result.Values) == 0 && !result.SunSpec:
		return errors.New("the sweep found no registers; name a range from the manual, as in `--sweep holding:2000-2999`")
	}
	return nil
}

// summarize says what became of every address, on stderr.
func (s *survey) summarize(r sweep.Result, stopped string, took time.Duration) {
	if r.SunSpec {
		cli.Note("the unit has SunSpec's marker, so it needs no map and was not swept: use `map: sunspec`")
		return
	}
	for _, t := range r.Tables {
		cli.Note(describeCoverage(t, slices.Contains(s.config.Tables, t.Table)))
	}
	text := fmt.Sprintf("%d requests in %v", r.Requests, took.Round(100*time.Millisecond))
	switch {
	case stopped != "":
		text += "; stopped early: " + stopped
	case s.config.Tables != nil:
		text += "; a table is only sampled, but a range such as holding:0-999 is tried in full"
	}
	cli.Note(text)
}

func describeCoverage(t sweep.Coverage, sampled bool) string {
	var parts []string
	for _, kind := range []struct {
		words string
		areas []sweep.Area
		named bool
	}{
		{"found", t.Found, true},
		{"left out as blank", t.Blank, true},
		{"left out as a mirror of the writable table", t.Copies, true},
		{"refused", t.Refused, false},
		{"ignored", t.Silent, false},
		{"not tried", t.Untried, !sampled},
	} {
		count := 0
		for _, a := range kind.areas {
			count += a.Count
		}
		switch {
		case count > 0 && kind.named:
			parts = append(parts, fmt.Sprintf("%d %s (%s)", count, kind.words, listAreas(kind.areas)))
		case count > 0:
			parts = append(parts, fmt.Sprintf("%d %s", count, kind.words))
		}
	}
	text := fmt.Sprintf("%v: %s", t.Table, strings.Join(parts, ", "))
	switch {
	case t.Unsupported:
		text += "; the unit lacks this table's function"
	case t.Full:
		text += "; the table has more than a sweep takes"
	}
	return text
}

func listAreas(areas []sweep.Area) string {
	var names []string
	for _, a := range areas[:min(len(areas), shownAreas)] {
		names = append(names, a.Addresses())
	}
	if len(areas) > shownAreas {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}
