package mapfile

import (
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
	if isDigits(s) {
		return addressParts{first: s}, nil
	}
	if first, last, ok := splitNeighbours(s); ok {
		return addressParts{first: first, last: last}, nil
	}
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

// highestBit is the last bit of a register. A greater number after a comma is an address.
const highestBit = 15

// splitNeighbours reads registers that are listed one by one, as in "101, 102" or "101/102".
// It leaves "3,4", which may be a bit that was saved with a decimal comma.
func splitNeighbours(s string) (first, last string, ok bool) {
	items := strings.FieldsFunc(s, func(r rune) bool { return strings.ContainsRune(",;/+&", r) })
	if len(items) < 2 {
		return "", "", false
	}
	previous := 0
	for i, item := range items {
		n, _, err := conventions{}.parseNumeral(strings.TrimSpace(item))
		if err != nil || i > 0 && n != previous+1 {
			return "", "", false
		}
		previous = n
	}
	first, last = strings.TrimSpace(items[0]), strings.TrimSpace(items[len(items)-1])
	grouped := groupedAddress.MatchString(s) && len(first) < len(last) // 1,002
	return first, last, !grouped && (s != first+","+last || previous > highestBit)
}

// isNumeral reports whether a cell could be an address, as no header could.
func isNumeral(cell string) bool {
	const longest = 40
	if len(cell) > longest || !strings.ContainsAny(cell, digits) {
		return false
	}
	parts, err := splitAddress(strings.ToLower(clean(cell)))
	_, _, notNumber := conventions{}.parseNumeral(parts.first)
	return err == nil && (notNumber == nil || unmarkedHex.MatchString(parts.first))
}

// numberIn returns a row's address as the list numbers it, if that is one bare number.
func (l *list) numberIn(r sheet.Row) (int, bool) {
	parts, err := splitAddress(strings.ToLower(l.text(r, addressField)))
	n, _, notNumber := l.parseNumeral(parts.first)
	_, isPrefix := tablePrefixes[parts.table]
	whole := parts.bits == "" || parts.bits == "0" && len(parts.bitMark) == 1 && !l.dottedBits
	return n, err == nil && notNumber == nil && parts.last == "" && whole && (parts.table == "" || isPrefix)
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
	isCanonical bool // the address is like holding:100, and the columns mean what they do in the canonical form
	count       int  // of registers or bits, from a range or the length; 0 if neither is given
	bits        points.Bits
	isRun       bool // the bits have an end; otherwise the type says how many there are
}

var tablePrefixes = map[string]modbus.Table{"0x": modbus.Coil, "1x": modbus.Discrete, "3x": modbus.Input, "4x": modbus.Holding}

func (r *row) readAddress() error { return r.readAddressIn(addressField, r.conventions) }

// readAddressIn takes the point's address from a field, in which a bare number has a style.
func (r *row) readAddressIn(f field, style conventions) error {
	cell := r.get(f)
	if cell == "" {
		return errors.New("there is no address")
	}
	parts, err := splitAddress(strings.ToLower(cell))
	if err != nil {
		return err
	}
	if shown, ok := r.cells.Shown[r.column(f).index]; ok && !showsAddress(shown, parts) {
		return fmt.Errorf("the cell holds %s but shows %s; type the address as text", cell, quote(shown))
	}
	address := &r.point.Address
	if style.addresses == Reference && parts.table == "" {
		if r.shortReferences && len(parts.first) == 6 && parts.first[0] < '3' {
			return fmt.Errorf("among references of five digits, %s may be a bit's reference or a register that is counted on from 40001", quote(cell))
		}
		parts.first = r.coilReference(r.cells, parts.first)
	}
	if t, ok := tablePrefixes[parts.table]; ok {
		style = conventions{addresses: OneBased}
		address.Table = t
	} else if parts.table != "" {
		style = conventions{addresses: Wire}
		r.place.isCanonical = r.hasCanonicalColumns()
		address.Table, err = modbus.ParseTable(parts.table)
		if err != nil {
			return err
		}
	}
	r.place.hasTable = parts.table != "" || style.addresses == Reference
	*address, err = style.locate(address.Table, parts.first)
	if err != nil {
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

// showsAddress reports whether a workbook displays a number as the address that it is. Someone
// who types 1E03, or has 100 shown as 0x0100, means another.
func showsAddress(shown string, stored addressParts) bool {
	parts, err := splitAddress(strings.ToLower(clean(shown)))
	return err == nil && parts.table == "" && parts.last == "" &&
		strings.TrimLeft(parts.first, "0") == strings.TrimLeft(stored.first, "0") &&
		strings.TrimLeft(parts.bits, "0") == strings.TrimLeft(stored.bits, "0")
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
