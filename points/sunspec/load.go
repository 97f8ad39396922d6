package sunspec

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/points"
)

// Layouts are the models that [Discover] knows: those built in, and any that were loaded.
// They never change, so any number of goroutines can share them.
type Layouts struct{ loaded map[uint16]*group }

func (l *Layouts) find(id uint16) *group {
	if l != nil && l.loaded[id] != nil {
		return l.loaded[id]
	}
	return builtIn()[id]
}

// The limits of what is loaded. The Alliance's files are each under 40 kB.
const (
	maxFileSize = 4 << 20
	maxFiles    = 4096
	maxDepth    = 8 // of groups within groups
)

// Load reads each model_*.json in a folder, such as os.DirFS(name), or in its subfolder
// json. The files are in the SunSpec Alliance's format, and take the place of any built-in
// layout with the same ID. The error names every file that has a fault.
func Load(folder fs.FS) (*Layouts, error) {
	names, err := modelFiles(folder, ".")
	if err == nil && len(names) == 0 {
		names, _ = modelFiles(folder, "json") // if it is missing, the next error says enough
	}
	switch {
	case err != nil:
		return nil, err
	case len(names) == 0:
		return nil, errors.New("the folder has no file named like model_701.json")
	case len(names) > maxFiles:
		return nil, fmt.Errorf("%d model files are over the limit of %d", len(names), maxFiles)
	}
	l, sources := &Layouts{map[uint16]*group{}}, map[uint16]string{}
	var faults []error
	for _, name := range names {
		id, layout, err := loadFile(folder, name)
		if other, repeated := sources[id]; err == nil && repeated {
			err = fmt.Errorf("model %d is also in %q", id, other)
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("%q: %w", name, err))
			continue
		}
		l.loaded[id] = layout
		sources[id] = name
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return l, nil
}

func modelFiles(folder fs.FS, dir string) (names []string, err error) {
	entries, err := fs.ReadDir(folder, dir)
	for _, entry := range entries {
		if name := strings.ToLower(entry.Name()); strings.HasPrefix(name, "model_") && strings.HasSuffix(name, ".json") {
			names = append(names, path.Join(dir, entry.Name()))
		}
	}
	return names, err
}

type jsonGroup struct {
	Name, Type string
	Count      *numberOrName
	Comments   json.RawMessage // only searched, so any form will do
	Points     []jsonPoint
	Groups     []jsonGroup
}

// firstIsReadOnly reports whether a group is stored sets, as in models 705 to 712. The
// format has no key for that. The Alliance says it in a comment, and gives each set a flag.
// The curves of older models have the flag too, but no field that counts them in the layout.
func (j jsonGroup) firstIsReadOnly() bool {
	said := strings.Contains(string(j.Comments), "first set is read-only")
	flagged := slices.ContainsFunc(j.Points, func(p jsonPoint) bool { return p.Name == "ReadOnly" })
	return said || flagged && j.Count != nil && j.Count.name != ""
}

type jsonPoint struct {
	Name, Type, Units, Access, Static string

	Size    int
	Count   *int
	SF      numberOrName
	Symbols []struct {
		Name  string
		Value uint32
	}
}

// numberOrName is a number, or the name of the point that holds it.
type numberOrName struct {
	number int
	name   string
}

func (n *numberOrName) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &n.name)
	}
	return json.Unmarshal(data, &n.number)
}

func loadFile(folder fs.FS, name string) (id uint16, layout *group, err error) {
	file, err := folder.Open(name)
	if err != nil {
		return 0, nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return 0, nil, err
	}
	if len(data) > maxFileSize {
		return 0, nil, fmt.Errorf("it is over the limit of %d MiB", maxFileSize>>20)
	}
	var model struct {
		ID    uint16
		Group jsonGroup
	}
	// An editor on Windows may have put a byte order mark first.
	if err := json.Unmarshal([]byte(strings.TrimPrefix(string(data), "\ufeff")), &model); err != nil {
		return 0, nil, err
	}
	top := model.Group
	if model.ID == 0 || len(top.Points) < headerSize || top.Points[0].Name != "ID" || top.Points[1].Name != "L" {
		return 0, nil, errors.New("want an id, and a group whose first points are ID and L")
	}
	top.Points = top.Points[headerSize:]
	g, err := top.convert(1)
	return model.ID, &g, err
}

func (j jsonGroup) convert(depth int) (group, error) {
	g := group{name: j.Name, count: 1, sync: strings.EqualFold(j.Type, "sync"), firstReadOnly: j.firstIsReadOnly()}
	if j.Count != nil {
		g.count, g.countField = j.Count.number, j.Count.name
	}
	switch {
	case depth > maxDepth:
		return g, fmt.Errorf("its groups are nested over the limit of %d deep", maxDepth)
	case g.count < 0:
		return g, fmt.Errorf("group %.40q has a negative count", j.Name)
	case depth > 1 && len(j.Points)+len(j.Groups) == 0:
		return g, fmt.Errorf("group %.40q is empty", j.Name)
	}
	for _, p := range j.Points {
		f, err := p.convert()
		if err != nil {
			return g, fmt.Errorf("point %.40q: %w", p.Name, err)
		}
		g.fields = append(g.fields, f)
	}
	for _, inner := range j.Groups {
		converted, err := inner.convert(depth + 1)
		if err != nil {
			return g, err
		}
		g.groups = append(g.groups, converted)
	}
	return g, nil
}

func (j jsonPoint) convert() (field, error) {
	f := field{
		name: j.Name, kind: j.Type, size: j.Size, factor: j.SF.name, power: j.SF.number, unit: strings.TrimSpace(j.Units),
		writable: strings.EqualFold(j.Access, "RW"), static: strings.EqualFold(j.Static, "S"),
	}
	k, known := kinds[f.kind]
	sized := known && f.kind != stringKind
	if sized && f.size == 0 {
		f.size = k.size()
	}
	switch {
	case f.name == "":
		return f, errors.New("it needs a name")
	case f.size < 1 || f.size >= tableSize || sized && f.size != k.size():
		return f, fmt.Errorf("a %.32q cannot have a size of %d", f.kind, f.size)
	case j.Count != nil && *j.Count != 1:
		return f, errors.New("a point cannot repeat; put it in a group that does")
	case f.power < -maxPower || f.power > maxPower:
		return f, fmt.Errorf("the scale factor %d is not from -10 to 10", f.power)
	}
	// The symbols of a bit field name its bits, not its values.
	if strings.HasPrefix(f.kind, "enum") && f.factor == "" {
		seen := map[uint32]bool{}
		for _, s := range j.Symbols {
			if !seen[s.Value] {
				f.labels = append(f.labels, points.Label{Raw: points.UintValue(uint64(s.Value)), Text: s.Name})
			}
			seen[s.Value] = true
		}
	}
	return f, nil
}
