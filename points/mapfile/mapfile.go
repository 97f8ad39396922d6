// Package mapfile reads a register list, as a maker or a spreadsheet saved it, into a
// [points.Map], and writes a map in its canonical form. docs/maps.md describes both.
//
// Nothing that has two meanings is guessed: the error gives both, and the option that decides.
package mapfile

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Options say what a list leaves open. The canonical form needs none.
type Options struct {
	// Addresses is how to read an address that is just a number. Empty means [Wire],
	// unless the list looks like something else, which is then an error.
	Addresses Addresses

	// Table, unless nil, is the table of the rows that name none.
	Table *modbus.Table

	// Scale is what to do with a column such as "gain" or "scale factor".
	Scale Scale

	// Order, unless nil, is the order of the numbers of several registers that state none.
	Order *modbus.Order

	// Columns gives the header or the letter of the column that holds a field, as in
	// {"name": "Signal"}. An empty one says that no column does.
	Columns map[string]string

	// Sheet names the sheet of a workbook. Empty means the only one with a list.
	Sheet string

	// Encoding is the IANA name of a text's encoding. Empty means Unicode, or else Windows-1252.
	Encoding string

	// SkipBadRows turns the rows that cannot be understood into warnings.
	SkipBadRows bool
}

// Addresses is a way to number registers.
type Addresses string

// The ways to number registers.
const (
	Wire      Addresses = "wire"      // from 0, as they are sent
	OneBased  Addresses = "one-based" // from 1
	Reference Addresses = "reference" // 40001 is holding:0
	Hex       Addresses = "hex"       // from 0, and 0010 is sixteen
)

// UnmarshalText accepts a constant's text, in any case.
func (a *Addresses) UnmarshalText(text []byte) error {
	meant, ok := spellings(map[Addresses]string{
		Wire: "wire zerobased 0based", OneBased: "onebased 1based", Reference: "reference references", Hex: "hex",
	})[word(string(text))]
	if !ok {
		return fmt.Errorf("addresses %s is not wire, one-based, reference or hex", quote(string(text)))
	}
	*a = meant
	return nil
}

// Scale is what a factor does to a raw value.
type Scale string

// The two things that a factor can do.
const (
	Multiply Scale = "multiply"
	Divide   Scale = "divide"
)

// UnmarshalText accepts a constant's text, in any case.
func (s *Scale) UnmarshalText(text []byte) error {
	meant := Scale(strings.ToLower(strings.TrimSpace(string(text))))
	if meant != Multiply && meant != Divide {
		return fmt.Errorf("scale %s is not multiply or divide", quote(string(text)))
	}
	*s = meant
	return nil
}

func (o *Options) normalise() error {
	if o.Addresses != "" {
		if err := o.Addresses.UnmarshalText([]byte(o.Addresses)); err != nil {
			return err
		}
	}
	if o.Scale != "" {
		return o.Scale.UnmarshalText([]byte(o.Scale))
	}
	return nil
}

// Load is [Read] for a file.
func Load(path string, o Options) (m *points.Map, warnings []Problem, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	return Read(file, o)
}

// Read reads a list in CSV, TSV or XLSX, which it tells apart by their contents. Show the
// warnings to whoever gave the list. Unless r fails, an error is an [*Error].
func Read(r io.Reader, o Options) (m *points.Map, warnings []Problem, err error) {
	if err := o.normalise(); err != nil {
		return nil, nil, refusal("%v", err)
	}
	data, err := io.ReadAll(io.LimitReader(r, sheet.MaxBytes+1))
	switch {
	case err != nil:
		return nil, nil, err
	case len(data) > sheet.MaxBytes:
		return nil, nil, refusal("it is over the limit of %d MiB", sheet.MaxBytes>>20)
	}
	t, err := findTable(data, o)
	if err != nil {
		return nil, nil, err
	}
	return (&list{table: t, options: o}).read()
}
