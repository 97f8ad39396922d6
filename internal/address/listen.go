package address

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
)

// MaxPacket bounds a registration and a heartbeat. Devices allow 40 to 80 bytes.
const MaxPacket = 256

// DialIn is the keys of a listen address. Each may be empty.
type DialIn struct {
	ID        string // the bytes with which the device begins each connection
	Heartbeat string
	allow     string // clean networks, with commas between
}

var dialInSpellings = map[string]string{"registration": "id", "registrationhex": "idhex"}

func parseDialIn(query string) (d DialIn, err error) {
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		if err := d.set(cutKey(pair, dialInSpellings)); err != nil {
			return d, err
		}
	}
	return d, nil
}

func (d *DialIn) set(key, typed string) error {
	if key == "allow" {
		return d.addNetworks(typed)
	}
	name, isHex := strings.CutSuffix(key, "hex")
	field := map[string]*string{"id": &d.ID, "heartbeat": &d.Heartbeat}[name]
	switch value, err := parsePacket(typed, isHex); {
	case field == nil:
		return fmt.Errorf("unknown key %q; the keys are id, id-hex, heartbeat, heartbeat-hex and allow", key)
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case value == "" || len(value) > MaxPacket:
		return fmt.Errorf("%s must have from 1 to %d bytes", name, MaxPacket)
	case *field != "" && *field != value:
		return fmt.Errorf("%s is given twice, with different values", name)
	default:
		*field = value
		return nil
	}
}

func parsePacket(typed string, isHex bool) (string, error) {
	if !isHex {
		text, err := url.PathUnescape(typed)
		if err != nil {
			return "", errors.New("write a percent sign as %25")
		}
		return text, nil
	}
	packet, err := hex.DecodeString(strings.NewReplacer("0x", "", " ", "", ":", "", "-", "", ",", "").Replace(strings.ToLower(typed)))
	if err != nil {
		return "", fmt.Errorf("%q is not pairs of hex digits", typed)
	}
	return string(packet), nil
}

func (d *DialIn) addNetworks(typed string) error {
	for s := range strings.SplitSeq(typed, ",") {
		network, err := ParseNetwork(s)
		if err != nil {
			return fmt.Errorf("allow: %w", err)
		}
		d.allow = strings.TrimPrefix(d.allow+","+network.String(), ",")
	}
	return nil
}

// Networks returns those from which the device may dial, or nil for anywhere.
func (d DialIn) Networks() (networks []netip.Prefix) {
	for s := range strings.FieldsFuncSeq(d.allow, func(r rune) bool { return r == ',' }) {
		networks = append(networks, netip.MustParsePrefix(s))
	}
	return networks
}

func (d DialIn) query() string {
	escape := func(packet string) string { return strings.ReplaceAll(url.PathEscape(packet), "&", "%26") }
	return queryOf([]printedKey{
		{"id", escape(d.ID), ""},
		{"heartbeat", escape(d.Heartbeat), ""},
		{"allow", d.allow, ""},
	})
}
