package mapfile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
	"github.com/devsdk/devsdk/proto/modbus"
)

// addressParts is an address cell taken apart, as in TABLE:FIRST-LAST or FIRST.BITS.
type addressParts struct{ table, first, last, bitMark, bits string }

var (
	addressForm = regexp.MustCompile(`^(?:([a-z][a-z _-]*?) ?: ?|([134]x):?)?([0-9a-z$#&]+?)` +
		`(?: ?(?:-|–|—|~|～|\.\.\.?|…| to ) ?([0-9a-z$#&]+?))?` +
		`(?: ?([.,]? ?bits? ?|\.b|[.,])([0-9hl].*))?$`)
	groupedAddress = regexp.MustCompile(`^[1-9]\d{0,2}[.,'’ ]\d{3}$`) // no bit has three digits
	wholeAddress   = regexp.MustCompile(`^(\d+)[.,]00+$`)             // formatted with decimals
)

// splitAddress takes a cell in lower case.
func splitAddress(s string) (addressParts, error) {
	if groupedAddress.MatchString(s) {
		s = word(s)
	} else if m := wholeAddress.FindStringSubmatch(s); m != nil {
		s = m[1]
	}
	m := addressForm.FindStringSubmatch(s)
	if m == nil {
		return addressParts{}, fmt.Errorf("%s is not an address such as 100, 0x64, 100-101, 100.3 or holding:100", quote(s))
	}
	return addressParts{m[1] + m[2], m[3], m[4], m[5], m[6]}, nil
}

// parseNumeral reads one number of an address, and says whether it is in hex.
func (c conventions) parseNumeral(s string) (n int, isHex bool, err error) {
	if n, ok := parseHex(s); ok && n <= math.MaxInt32 {
		return int(n), true, nil
	}
	base := 10
	if c.hexDigits {
		base = 16
	}
	parsed, err := strconv.ParseUint(s, base, 31)
	if err != nil {
		return 0, false, fmt.Errorf("%s is not an address", quote(s))
	}
	return int(parsed), c.hexDigits, nil
}

// place is what a row says of where its point is, besides the address itself.
type place struct {
	hasTable    bool
	isCanonical bool // the address is like holding:100
	count       int  // of registers or bits, from a range or the length; 0 if neither is given
	bits        points.Bits
	isRun       bool // the bits have an end; otherwise the type says how many there are
}

var tablePrefixes = map[string]modbus.Table{"0x": modbus.Coil, "1x": modbus.Discrete, "3x": modbus.Input, "4x": modbus.Holding}

func (r *row) readAddress() error {
	cell := r.get(addressField)
	if cell == "" {
		return errors.New("there is no address")
	}
	parts, err := splitAddress(strings.ToLower(cell))
	if err != nil {
		return err
	}
	style, address := r.conventions, &r.point.Address
	if style.addresses == Reference && parts.table == "" {
		parts.first = r.coilReference(r.cells, parts.first)
	}
	if t, ok := tablePrefixes[parts.table]; ok {
		style, address.Table = conventions{addresses: OneBased}, t
	} else if parts.table != "" {
		style, r.place.isCanonical = conventions{addresses: Wire}, true
		if address.Table, err = modbus.ParseTable(parts.table); err != nil {
			return err
		}
	}
	r.place.hasTable = parts.table != "" || style.addresses == Reference
	if *address, err = style.locate(address.Table, parts.first); err != nil {
		return err
	}
	if parts.last != "" {
		_, style.hexDigits, _ = style.parseNumeral(parts.first) // as in 0x011A~011B
		last, err := style.locate(address.Table, parts.last)
		if err != nil {
			return err
		}
		if last.Table != address.Table || last.Offset < address.Offset {
			return fmt.Errorf("the range %s does not rise within one table", quote(cell))
		}
		r.place.count = int(last.Offset-address.Offset) + 1
	}
	return r.readAddressBits(cell, parts)
}

// coilReference returns a coil's reference in full, and any other number as it is. A spreadsheet
// makes 1 of 00001, and a list that has 4x0001 writes 0x0001.
func (l *list) coilReference(r sheet.Row, numeral string) string {
	if digits, marked := strings.CutPrefix(numeral, "0x"); marked && l.prefixed && isDigits(digits) {
		return "0" + digits
	}
	if len(numeral) < 5 && isDigits(numeral) && l.has(tableField) {
		if tables, _ := (&row{list: l, cells: r}).namedTables(); slices.Equal(tables, []modbus.Table{modbus.Coil}) {
			return fmt.Sprintf("%05s", numeral)
		}
	}
	return numeral
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// locate turns a number into an address, in a given table unless it is a reference.
func (c conventions) locate(t modbus.Table, numeral string) (modbus.Address, error) {
	if c.addresses == Reference {
		address, err := modbus.ParseReference(numeral)
		if err != nil {
			return address, fmt.Errorf("%s is not a reference such as 00001, 10001, 30001, 40001 or 400001", quote(numeral))
		}
		return address, nil
	}
	n, _, err := c.parseNumeral(numeral)
	first := 0
	if c.addresses == OneBased {
		first = 1
	}
	if err == nil && (n < first || n-first > math.MaxUint16) {
		err = fmt.Errorf("%s is outside addresses %d to %d", quote(numeral), first, math.MaxUint16+first)
	}
	return modbus.Address{Table: t, Offset: uint16(n - first)}, err
}

func (r *row) readAddressBits(cell string, parts addressParts) error {
	if parts.bits == "" {
		return nil
	}
	if parts.table == "" && len(parts.bitMark) == 1 && parts.bits == "0" && !r.dottedBits {
		if k, _ := parseKind(r.get(typeField)); k.Type != points.Bool {
			return nil
		}
	}
	first, _ := strconv.Atoi(parts.first)
	if parts.bitMark == "," && parts.bits == strconv.Itoa(first+1) {
		return fmt.Errorf("%s may be two registers or one bit; write %d-%d or %[2]d.b%[3]d", quote(cell), first, first+1)
	}
	// A spreadsheet takes 100.10 for a number, and drops the 0. Its neighbour gives that away.
	if n := len(r.entries); n > 0 && parts.table == "" && len(parts.bitMark) == 1 && parts.bits == "1" {
		if last := &r.entries[n-1]; last.Address.Offset == r.point.Address.Offset && last.Bits.First != 0 && last.Bits.First != 2 {
			return fmt.Errorf("%s may be bit 1, or bit 10 without its 0; write %s.b1 or %[2]s.b10", quote(cell), parts.first)
		}
	}
	return r.setBits(parts.bits)
}

var (
	bitLabel   = regexp.MustCompile(`b(its?)? ?(\d)`)
	laterBitOf = regexp.MustCompile(`\d ?(?::| to ) ?\d`)
)

func (r *row) setBits(s string) (err error) {
	s = bitLabel.ReplaceAllString(s, "$2")
	s = laterBitOf.ReplaceAllStringFunc(s, func(run string) string { return run[:1] + "-" + run[len(run)-1:] })
	if strings.Contains(s, " ") && strings.Trim(s, "0123456789 ") == "" {
		return fmt.Errorf("%s is not a bit, or a run such as 4-7", quote(s))
	}
	r.place.isRun = strings.Trim(s, "0123456789") != ""
	r.place.bits, err = points.ParseBits(s)
	return err
}

func (r *row) readBit() error {
	cell, inAddress := r.get(bitField), r.place.bits
	if cell == "" {
		return nil
	}
	if err := r.setBits(strings.ToLower(cell)); err != nil {
		return err
	}
	if inAddress.Count > 0 && inAddress != r.place.bits {
		return fmt.Errorf("%s is not the bit that the address has", quote(cell))
	}
	return nil
}

func (r *row) readTable() error {
	address := &r.point.Address
	named, err := r.namedTables()
	switch option := r.options.Table; {
	case err != nil:
		return err
	case r.place.hasTable:
		if named != nil && !slices.Contains(named, address.Table) {
			return fmt.Errorf("it says %v, and the address is %v", named[0], *address)
		}
	case len(named) == 1:
		address.Table = named[0]
	case option != nil && named == nil:
		if !r.section.allows(*option) {
			return fmt.Errorf("it is under the heading %s, but the table is set to %v; write %v:%d", quote(r.section.heading), *option, r.section.tables[0], address.Offset)
		}
		address.Table = *option
	case option != nil && slices.Contains(named, *option):
		address.Table = *option
	case option != nil:
		return fmt.Errorf("it may be in the %v or the %v table", named[0], named[1])
	default:
		r.doubt(Problem{
			Text:    fmt.Sprintf("no single table is given, so %s in row %d may be holding:%d or input:%[3]d", quote(r.get(addressField)), r.cells.Number, address.Offset),
			Setting: "table", Choices: []string{"holding", "input", "coil", "discrete"},
		})
	}
	return nil
}

var (
	functionCode   = regexp.MustCompile(`0x[0-9a-f]+|[0-9][0-9a-f]*h|\d+`)
	functionTables = map[int]modbus.Table{
		1: modbus.Coil, 5: modbus.Coil, 15: modbus.Coil, 2: modbus.Discrete, 4: modbus.Input,
		3: modbus.Holding, 6: modbus.Holding, 16: modbus.Holding, 22: modbus.Holding, 23: modbus.Holding,
	}
	tableHeading = regexp.MustCompile(`\b(holding|input)[ _-]?reg|^coils?\b|\bdiscrete[ _-]?input`)
)

// namedTables returns the tables that the table column allows, by name or by function code.
func (r *row) namedTables() (all []modbus.Table, err error) {
	cell := strings.ToLower(r.get(tableField))
	if cell == "" {
		return nil, nil
	}
	if t, err := modbus.ParseTable(cell); err == nil {
		return []modbus.Table{t}, nil
	}
	if t, ok := tablePrefixes[cell]; ok {
		return []modbus.Table{t}, nil
	}
	if t, ok := tableIn(cell); ok {
		return []modbus.Table{t}, nil
	}
	// A bare 4 is the function that reads input registers, and the prefix of holding registers.
	if r.column(tableField).says("func", "fc") || strings.HasPrefix(cell, "fc") {
		all = tablesOfFunctions(cell)
	}
	if all == nil {
		return nil, fmt.Errorf("%s is not holding, input, coil or discrete, nor a function such as FC03", quote(cell))
	}
	return all, nil
}

// tablesOfFunctions returns the tables of the function codes in a text.
func tablesOfFunctions(text string) (all []modbus.Table) {
	for _, code := range functionCode.FindAllString(text, -1) {
		n, _, _ := conventions{}.parseNumeral(code)
		if t, ok := functionTables[n]; ok && !slices.Contains(all, t) {
			all = append(all, t)
		}
	}
	return all
}

// tableIn returns the table that a heading such as "Input registers (read only)" is about.
func tableIn(heading string) (modbus.Table, bool) {
	m := tableHeading.FindStringSubmatch(strings.ToLower(heading))
	if m == nil {
		return 0, false
	}
	t, err := modbus.ParseTable(cmp.Or(m[1], m[0]))
	return t, err == nil
}
