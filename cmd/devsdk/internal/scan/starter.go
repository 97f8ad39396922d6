//go:build linux

package scan

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/scan/internal/sweep"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile"
)

const (
	sunSpec   = "sunspec"
	usualMode = 0o666 // of a new file, before the umask
)

// unitAt is a unit, and the setting at which it answers.
type unitAt struct {
	unit uint8
	line line
}

// starter hands over the map and the site file that a sweep leads to.
type starter struct {
	cmd               *command
	saves             bool
	mapPath, sitePath string
}

// sweepResult is the last line of --json.
type sweepResult struct {
	Unit     uint8            `json:"unit"`
	SunSpec  bool             `json:"sunspec,omitempty"`
	Requests int              `json:"requests"`
	Stopped  string           `json:"stopped,omitempty"`
	Tables   []sweep.Coverage `json:"tables,omitempty"`
	Map      string           `json:"map,omitempty"`
	Site     string           `json:"site,omitempty"`
}

// newStarter refuses files that could not be made, before any time is spent on a scan.
func newStarter(c *command) (starter, error) {
	if !c.Table.Given("save") {
		return starter{cmd: c, mapPath: "map.csv"}, nil
	}
	name := c.modbus.save
	if extension := filepath.Ext(name); extension == ".csv" || extension == ".yaml" {
		name = strings.TrimSuffix(name, extension)
	}
	_, base := filepath.Split(name) // which the site file would name without the spaces around it
	if base == "" || base != strings.TrimSpace(base) || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return starter{}, config.Invalid("--save %.40q: want a name for two files, such as heatpump", c.modbus.save)
	}
	s := starter{cmd: c, saves: true, mapPath: name + ".csv", sitePath: name + ".yaml"}
	for _, path := range []string{s.mapPath, s.sitePath} {
		switch _, err := os.Lstat(path); {
		case err == nil:
			return s, config.Invalid("--save: %s exists, and is never overwritten; give another name", path)
		case !errors.Is(err, fs.ErrNotExist):
			return s, config.Invalid("--save: %w", err)
		}
	}
	if err := unix.Access(filepath.Dir(s.mapPath), unix.W_OK); err != nil {
		return s, config.Invalid("--save: %s: %w", filepath.Dir(s.mapPath), err)
	}
	return s, nil
}

// deliver saves or prints both files. What cannot be saved is printed, so that it is not lost.
func (s starter) deliver(u unitAt, r sweep.Result, stopped string) (err error) {
	out := sweepResult{Unit: u.unit, SunSpec: r.SunSpec, Requests: r.Requests, Stopped: stopped, Tables: r.Tables}
	device := newSiteDevice(s.cmd, u, r)
	source := s.mapPath
	switch {
	case r.SunSpec:
		source = sunSpec
		out.Site = device.siteFile(source)
	case len(r.Values) > 0:
		out.Site = device.siteFile(filepath.Base(source))
		out.Map, err = starterMap(r.Values)
		if err != nil {
			return err
		}
	}
	var failure error
	if s.saves {
		failure = s.save(out, device.fileMode())
	}
	switch {
	case s.cmd.JSON:
		err = cli.PrintJSON(out)
	case out.Site == "":
	case s.saves && failure == nil:
		cli.Note(fmt.Sprintf("saved; try `%s` or `%s`", device.pollLine(source), cli.ShellLine(os.Args[0], "serve", asPath(s.sitePath))))
	default:
		cli.Note("a site file for it:")
		fmt.Fprint(cli.Stderr, out.Site)
		_, err = fmt.Fprint(cli.Stdout, out.Map)
	}
	return errors.Join(failure, err)
}

// asPath keeps a path from being taken for a flag.
func asPath(path string) string {
	if strings.HasPrefix(path, "-") {
		return "./" + path
	}
	return path
}

func (s starter) save(out sweepResult, siteMode fs.FileMode) error {
	if err := create(s.mapPath, out.Map, usualMode); err != nil {
		return err
	}
	return create(s.sitePath, out.Site, siteMode)
}

// create writes a new file, unless it would be empty.
func create(path, text string, mode fs.FileMode) error {
	if text == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path) // half a map would pass for a whole one
		return err
	}
	return nil
}

// starterMap has a read-only row for each address. Types and scales are not guessed.
func starterMap(values []sweep.Value) (string, error) {
	list := make([]points.Point, len(values))
	for i, v := range values {
		list[i] = points.Point{Name: fmt.Sprintf("%v_%d", v.Table, v.Offset), Address: v.Address, Description: describeSeen(v)}
	}
	m, err := points.NewMap(list)
	if err != nil {
		return "", err
	}
	var text bytes.Buffer
	err = mapfile.Write(&text, m)
	return text.String(), err
}

func describeSeen(v sweep.Value) string {
	switch {
	case v.Seen == nil:
		return "answered but its value could not be proved"
	case v.Table.HasBits():
		return "seen " + strconv.Itoa(int(*v.Seen))
	}
	return fmt.Sprintf("seen %d (0x%04x)", *v.Seen, *v.Seen)
}
