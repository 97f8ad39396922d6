//go:build linux

package dsmr

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/proto/p1"
)

// This file is about the meters that report to the electricity meter by M-Bus, such as for gas.
// Each has a channel, and the codes of channel 1 begin with "0-1:".

// What follows the channel in a code.
const (
	typeItem        = "24.1.0"
	idItem          = "96.1.0"
	belgianIDItem   = "96.1.1"
	eanItem         = "96.1.2"
	totalItem       = "24.2.1"
	uncorrectedItem = "24.2.3" // a volume that is not corrected for temperature, as in Belgium
	profileItem     = "24.3.0" // the total, in versions 2 and 3
	valveItem       = "24.4.0"
)

// dataNotValid is a bit of a profile's status.
const dataNotValid = 1 << 2

var (
	errAbsent   = errors.New("it is a placeholder: no meter has reported on this channel")
	errNotValid = errors.New("the meter marks it as not valid")
)

// media names the device types of EN 13757-3.
var media = [...]string{
	2: "electricity", 3: "gas", 4: "heat", 6: "warm_water", 7: "water", 10: "cooling", 11: "cooling",
	12: "heat", 13: "heat_cooling", 21: "hot_water", 22: "cold_water",
}

type channel struct {
	prefix string // of its codes
	name   string // always has its number, so that it never depends on the other channels
	id     string
}

// channelOf returns the channel that a code is about, and the rest of the code.
func (r reader) channelOf(code string) (ch channel, item string, ok bool) {
	head, item, _ := strings.Cut(code, ":")
	number, ok := strings.CutPrefix(head, "0-")
	isOfMeter := strings.HasPrefix(item, "24.") || strings.HasPrefix(item, "96.1.")
	if !ok || len(number) != 1 || number < "1" || number > "9" || !isOfMeter {
		return channel{}, "", false
	}
	ch.prefix = head + ":"
	ch.name = mediumOf(r.Values(ch.prefix+typeItem)) + "_" + number
	ch.id = r.id(ch.prefix+idItem, ch.prefix+belgianIDItem)
	return ch, item, true
}

func mediumOf(deviceType []string) (medium string) {
	if len(deviceType) == 1 {
		if n, err := strconv.ParseUint(deviceType[0], 10, 8); err == nil && n < uint64(len(media)) {
			medium = media[n]
		}
	}
	return cmp.Or(medium, "mbus")
}

func (r reader) channelFields(ch channel, item string, o p1.Object) []field {
	var fields []field
	switch v := o.Values; {
	case item == typeItem && len(v) == 1:
		fields = r.singleField(meaning{name: ch.name + "_type", form: asNumber}, v[0])
	case item == valveItem && len(v) == 1:
		fields = r.singleField(meaning{name: ch.name + "_valve", form: asNumber}, v[0])
	case (item == idItem || item == belgianIDItem) && len(v) == 1:
		fields = r.singleField(meaning{name: ch.name + "_id", form: asOctets}, v[0])
	case item == eanItem && len(v) == 1:
		fields = r.singleField(meaning{name: ch.name + "_ean", form: asOctets}, v[0])
	case item == uncorrectedItem && len(v) == 2 && r.Values(ch.prefix+totalItem) != nil:
		fields = r.totalFields(ch.name+"_uncorrected", v[0], v[1])
	case (item == totalItem || item == uncorrectedItem) && len(v) == 2:
		fields = r.totalFields(ch.name, v[0], v[1])
	case item == profileItem && len(v) == 7:
		fields = r.profileFields(ch.name, v)
	}
	if fields == nil {
		return r.unknownFields(o)
	}
	return fields
}

// totalFields gives a meter's total, and when it was captured.
func (r reader) totalFields(name, stamp, value string) []field {
	fields := r.stampedFields(name, stamp, value)
	total := &fields[0]
	total.isTotal = true
	total.captured, _ = parseStamp(stamp) // whose error the field has
	if errors.Is(total.err, errNoTime) || total.err == nil && total.unit == "" {
		total.err = errAbsent
	}
	return fields
}

// profileFields reads a time, a status, a period, a count of one, a code, a unit and a total.
func (r reader) profileFields(name string, values []string) []field {
	fields := r.totalFields(name, values[0], values[6]+"*"+values[5])
	if status, err := strconv.ParseUint(values[1], 16, 8); err == nil && status&dataNotValid != 0 {
		fields[0].err = cmp.Or(fields[0].err, errNotValid)
	}
	return fields
}
