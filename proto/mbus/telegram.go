package mbus

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Telegram is the data of one reply (EN 13757-3). A meter's whole readout may take several.
type Telegram struct {
	Identity

	// Access is a count that most meters raise with each new telegram.
	Access uint8

	Status  Status
	Records []Record

	// ManufacturerData is what follows the records, in a form that only the maker knows.
	ManufacturerData []byte

	// More says that the readout goes on in another telegram.
	More bool

	// Fixed says that the telegram has the old fixed structure. It then has two records, and
	// the VIF of each is one of that structure's own codes for a unit.
	Fixed bool
}

// Status is the status byte of a telegram. Its three highest bits are the maker's own.
type Status uint8

// The parts of a [Status]. In the fixed structure the two lowest bits mean something else:
// they show in the records, and are cleared here.
const (
	StatusApplication Status = 0x03 // a mask: the two bits are 0, or one of the next three
	StatusBusy        Status = 0x01
	StatusError       Status = 0x02
	StatusAlarm       Status = 0x03

	StatusPowerLow       Status = 0x04
	StatusPermanentError Status = 0x08
	StatusTemporaryError Status = 0x10
)

// The CI fields of replies.
const (
	ciErrorShortHeader = 0x6e
	ciErrorLongHeader  = 0x6f
	ciError            = 0x70
	ciVariable         = 0x72
	ciFixed            = 0x73
	ciVariableReversed = 0x76
	ciFixedReversed    = 0x77
	ciNoHeader         = 0x78
	ciShortHeader      = 0x7a
)

const (
	shortHeaderSize = 4
	longHeaderSize  = 12
)

var (
	errEncrypted = errors.New("the meter's data is encrypted")
	errReversed  = errors.New("the meter sends its high bytes first (mode 2), which is not supported")
)

// ParseTelegram splits the data of a reply, from its CI field up to its checksum. It keeps no
// reference to data. A meter's report of an error is returned as one.
//
// With an error there are no records, but the identity is set if the telegram has one.
func ParseTelegram(data []byte) (Telegram, error) {
	if len(data) == 0 {
		return Telegram{}, errors.New("the telegram is empty")
	}
	ci, body := data[0], slices.Clone(data[1:])
	switch ci {
	case ciVariable:
		return parseVariable(body)
	case ciFixed:
		return parseFixed(body)
	case ciError:
		return Telegram{}, parseApplicationError(body, 0)
	case ciErrorShortHeader:
		return Telegram{}, parseApplicationError(body, shortHeaderSize)
	case ciErrorLongHeader:
		t, _, err := parseHeader(body)
		if err != nil {
			return t, err
		}
		return t, parseApplicationError(body, longHeaderSize)
	case ciVariableReversed, ciFixedReversed:
		return Telegram{}, errReversed
	case ciNoHeader, ciShortHeader:
		return Telegram{}, fmt.Errorf("the telegram does not say which meter it is from (CI field 0x%02X)", ci)
	}
	return Telegram{}, fmt.Errorf("the telegram is not a readout (CI field 0x%02X)", ci)
}

// parseHeader reads a long header, and returns what follows it.
func parseHeader(body []byte) (t Telegram, rest []byte, err error) {
	if len(body) < longHeaderSize {
		return t, nil, fmt.Errorf("the telegram's header has %d of its %d bytes", len(body), longHeaderSize)
	}
	t = Telegram{Identity: parseIdentity(body), Access: body[8], Status: Status(body[9])}
	mode := securityMode(binary.LittleEndian.Uint16(body[10:]))
	if mode != 0 {
		return t, nil, fmt.Errorf("%w (security mode %d)", errEncrypted, mode)
	}
	return t, body[longHeaderSize:], nil
}

// securityMode returns how a telegram is encrypted, going by its header's last field, or 0.
func securityMode(configuration uint16) int {
	mode := int(configuration >> 8 & 0x1f)
	blocks := configuration >> 4 & 0x0f
	switch {
	case mode > 15:
		// There are no such modes. The field once had no meaning, and old meters fill it freely.
		return 0
	case mode == 5 && blocks == 0:
		return 0
	}
	return mode
}

func parseVariable(body []byte) (Telegram, error) {
	t, rest, err := parseHeader(body)
	if err != nil {
		return t, err
	}
	var records []Record
	for len(rest) > 0 {
		switch rest[0] {
		case difFiller:
			rest = rest[1:]
		case difManufacturer, difManufacturerMore:
			t.More = rest[0] == difManufacturerMore
			t.ManufacturerData = rest[1:]
			rest = nil
		default:
			var r Record
			r, rest, err = parseRecord(rest)
			if err != nil {
				return t, fmt.Errorf("record %d of the telegram: %w", len(records)+1, err)
			}
			records = append(records, r)
		}
	}
	t.Records = records
	return t, nil
}
