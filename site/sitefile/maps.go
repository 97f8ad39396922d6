//go:build linux

package sitefile

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/devsdk/devsdk/internal/app/advice"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/sunspec"
)

// mapFiles has a site's register lists and folders of SunSpec models, by the path and the
// way that it is read.
type mapFiles map[string]mapFile

type mapFile struct {
	list    *points.Map
	layouts *sunspec.Layouts
	faulty  bool
}

// readMap returns a device's list or models, and their key in mapFiles. Each is read once,
// so its faults are recorded at the first device only.
func (l *loader) readMap(e *entry, s *config.Source) (f mapFile, key string) {
	if err := s.Check(); err != nil {
		e.mistake("map", err)
		return mapFile{faulty: true}, ""
	}
	read := l.readModels
	l.resolvePaths(&s.Models)
	key = s.Models
	if !s.IsSunSpec() {
		read = l.readList
		l.resolvePaths(&s.Path)
		key = fmt.Sprintf("%q %s", s.Path, s.Fingerprint())
	}
	f, known := l.file.maps[key]
	if !known {
		f = read(e, s)
		if old, ok := l.earlier.maps[key]; ok && reflect.DeepEqual(f, old) {
			f = old
		}
		l.file.maps[key] = f
	}
	return f, key
}

func (l *loader) readList(e *entry, s *config.Source) mapFile {
	list, warnings, faults := s.Read(s.Path, advice.Keys, advice.AnswerKeys)
	for _, text := range warnings {
		l.warn(e.lineOf("map"), text)
	}
	for _, err := range faults {
		e.mistake("map", err)
	}
	l.joinsDevices = l.joinsDevices || namesOtherDevices(list)
	return mapFile{list: list, faulty: len(faults) > 0}
}

func (l *loader) readModels(e *entry, s *config.Source) mapFile {
	layouts, err := s.LoadModels()
	if err != nil {
		for line := range strings.SplitSeq(advice.Keys.Describe(err), "\n") {
			l.mistakef(e.lineOf("models"), "%s", line)
		}
	}
	return mapFile{layouts: layouts, faulty: err != nil}
}
