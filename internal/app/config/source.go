//go:build linux

package config

import (
	"os"

	"github.com/devsdk/devsdk/internal/app/spelling"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/sunspec"
	"github.com/devsdk/devsdk/proto/modbus"
)

const maxRetries = 100

// Source is the settings that say where a map comes from: a list, or a SunSpec device itself.
type Source struct {
	List
	Path, Models string
	Retries      int
}

// AddFields is like [List.AddFields].
func (s *Source) AddFields(t *Table, order *modbus.Order) {
	t.Text(&s.Path, "map", "a list of points, as a `file`; or sunspec, to ask the device")
	t.Text(&s.Models, "models", "for sunspec, a `folder` of further models in the SunSpec Alliance's JSON")
	Int(t, &s.Retries, "retries", 0, maxRetries, "for named values, how often to repeat a read that failed")
	s.List.AddFields(t, order)
}

// IsSunSpec reports whether the device is to be asked.
func (s *Source) IsSunSpec() bool { return spelling.Word(s.Path) == "sunspec" }

// Check refuses a setting that would be ignored.
func (s *Source) Check() error {
	switch {
	case s.Path == "":
		return Invalid("%s is missing: give a list of points, or for Modbus sunspec", setting.Name("map"))
	case !s.IsSunSpec() && s.table.Given("models"):
		return Invalid("%s is for %s sunspec", setting.Name("models"), setting.Name("map"))
	case !s.IsSunSpec():
		return nil
	}
	for _, key := range append([]string{"order"}, ListKeys...) {
		if s.table.Given(key) {
			return Invalid("%s is for a register list, and not for sunspec", setting.Name(key))
		}
	}
	return nil
}

// LoadModels reads the folder of models, if one was given.
func (s *Source) LoadModels() (*sunspec.Layouts, error) {
	if !s.table.Given("models") {
		return nil, nil
	}
	layouts, err := sunspec.Load(os.DirFS(s.Models))
	if err != nil {
		return nil, Invalid("%s %s: %w", setting.Name("models"), s.Models, err)
	}
	return layouts, nil
}

// AddLimits adds the settings that say what a device allows in one read.
func AddLimits(t *Table, limits *points.Limits) {
	Int(t, &limits.MaxRead, "max-read", 1, mbwire.MaxReadBits, "the most registers or bits in one read (default what Modbus allows)")
	Int(t, &limits.MaxGap, "max-gap", 0, 1<<16, "the most unlisted registers in a row that a read may cross (default any)")
	limits.MaxGap = points.AnyGap // only now, or help would show its number
}
