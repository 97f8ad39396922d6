// Package mapfile reads a register list, as a maker or a spreadsheet saved it, into a
// [points.Map], and writes a map in its canonical form. docs/maps.md describes both.
//
// A list with queries in place of addresses is for an instrument: see docs/instruments.md.
//
// Two rules apply to a maker's list. What could change a value is understood or asked about: the
// error gives the meanings, and the option that decides. What cannot change a value never costs
// the row: it goes to the description.
package mapfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
)

// Load is [Read] for a file.
func Load(path string, o Options) (m *points.Map, warnings []Problem, err error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer opened.Close()
	return readNamed(opened, filepath.Base(path), o)
}

// Read reads a list in CSV, TSV or XLSX, which it tells apart by their contents. Show the
// warnings to whoever gave the list. Unless r fails, an error is an [*Error].
func Read(r io.Reader, o Options) (m *points.Map, warnings []Problem, err error) {
	return readNamed(r, "", o)
}

func readNamed(r io.Reader, name string, o Options) (*points.Map, []Problem, error) {
	if err := o.normalise(); err != nil {
		return nil, nil, err
	}
	data, err := io.ReadAll(io.LimitReader(r, sheet.MaxBytes+1))
	switch {
	case err != nil:
		return nil, nil, err
	case len(data) > sheet.MaxBytes:
		return nil, nil, refusal("it is over the limit of %d MiB", sheet.MaxBytes>>20)
	}
	f := file{name, data}
	m, warnings, err := f.read(o)
	if refused, ok := errors.AsType[*Error](err); ok {
		return nil, nil, f.askAll(o, refused)
	}
	return m, warnings, err
}

// file is the bytes of a list. Its name, which may be empty, only puts the choices of a question in order.
type file struct {
	name string
	data []byte
}

// read makes one attempt at the list, and stops at the first stage that leaves questions.
func (f file) read(o Options) (*points.Map, []Problem, error) {
	t, err := findTable(f.data, o)
	if err != nil {
		return nil, nil, err
	}
	return newList(t, f.name, o).read()
}
