//go:build linux

package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile"
)

// LoadList reads a list, and reports each of its warnings or faults on a line of stderr.
//
// A refusal offers the line in again, with its answers added. That must be no command but
// map, since one with guessed answers could write a wrong value to a wrong place.
func LoadList(l *config.List, path string, again []string) (*points.Map, error) {
	list, warnings, faults := l.Read(path, Flags, func(answers []mapfile.Answer) string { return commandLine(again, answers) })
	for _, text := range warnings {
		Note("warning: " + text)
	}
	if len(faults) == 0 {
		return list, nil
	}
	for _, err := range faults[:len(faults)-1] {
		Warn(err)
	}
	return nil, faults[len(faults)-1]
}

// MapLine returns the map command for a list, with the settings that were given.
func MapLine(t *config.Table, path string) []string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	line := []string{os.Args[0], "map", path}
	for _, key := range append([]string{"order"}, config.ListKeys...) {
		line = append(line, AsTyped(t.Field(key))...)
	}
	return line
}

// RefuseListFlags is for a command that was given no list.
func RefuseListFlags(t *config.Table) error {
	return Refuse(t, "a register list; name one with --map", config.ListKeys...)
}

// LoadSource reads the files that a source names. It returns a map, or else the way to ask
// the device for one.
func LoadSource(t *config.Table, s *config.Source) (m *points.Map, device config.SunSpec, err error) {
	err = s.Check()
	switch {
	case err != nil:
	case s.IsSunSpec():
		device.Layouts, err = s.LoadModels()
	default:
		m, err = LoadList(&s.List, s.Path, MapLine(t, s.Path))
	}
	return m, device, err
}

// commandLine returns a command as it would be typed in a shell, with the answers as further flags.
func commandLine(command []string, answers []mapfile.Answer) string {
	var flags []string
	for _, a := range answers {
		flags = append(flags, "--"+a.Setting)
		if a.Value != "" {
			flags = append(flags, a.Value)
		}
	}
	end := slices.Index(command, "--")
	if end < 0 {
		end = len(command)
	}
	words := slices.Concat(command[:end], flags, command[end:])
	for i, w := range words {
		words[i] = shellWord(w)
	}
	return strings.Join(words, " ")
}
