//go:build libmbus

package meterbus

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/mbus"
)

// These tests need a copy of libmbus's test folder; docs/mbus.md has the command.

func libmbusFrames(t *testing.T, kind string) []string {
	folder := os.Getenv("LIBMBUS_TEST")
	require.NotEmpty(t, folder, "set LIBMBUS_TEST")
	files, err := filepath.Glob(filepath.Join(folder, kind, "*.hex"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	return files
}

// frameData returns what a file's long frame has from its CI field up to its checksum.
func frameData(t *testing.T, file string) []byte {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	var frame []byte
	for _, field := range strings.Fields(string(text)) {
		b, err := strconv.ParseUint(field, 16, 8)
		require.NoError(t, err, file)
		frame = append(frame, byte(b))
	}
	if len(frame) < 8 {
		return nil
	}
	return frame[6 : len(frame)-2]
}

type theirTelegram struct {
	ID           string        `xml:"SlaveInformation>Id"`
	Manufacturer string        `xml:"SlaveInformation>Manufacturer"`
	Version      uint8         `xml:"SlaveInformation>Version"`
	Access       uint8         `xml:"SlaveInformation>AccessNumber"`
	Status       string        `xml:"SlaveInformation>Status"`
	Records      []theirRecord `xml:"DataRecord"`
}

type theirRecord struct {
	Function, Unit, Value string
	StorageNumber         uint64
	Tariff                uint32
	Device                uint16
}

// readTheirs returns libmbus's scaled values. Those leave out a record with an unknown VIF,
// which is then taken from its plain listing.
func readTheirs(t *testing.T, file string) theirTelegram {
	stem := strings.TrimSuffix(file, ".hex")
	theirs := readXML(t, stem+".norm.xml")
	for i := range theirs.Records {
		if theirs.Records[i] == (theirRecord{}) {
			theirs.Records[i] = readXML(t, stem+".xml").Records[i]
		}
	}
	return theirs
}

func readXML(t *testing.T, file string) theirTelegram {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	decoder := xml.NewDecoder(bytes.NewReader(text))
	// The files say that they are Latin-1, but are UTF-8.
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	var theirs theirTelegram
	require.NoError(t, decoder.Decode(&theirs), file)
	return theirs
}

// verdict is how a record compares. That of a frame is the highest of its records'.
type verdict int

const (
	same     verdict = iota
	unscaled         // the same number, which libmbus scales in spite of a maker's extension
	differs
)

// theirUnits has what one of each of libmbus's units is in ours.
var theirUnits = map[string]map[string]float64{
	"Wh":               {"kWh": 1e-3},
	"kWh":              {"kWh": 1},
	"J":                {"GJ": 1e-9},
	"W":                {"kW": 1e-3},
	"l":                {"m³": 1e-3},
	"m^3":              {"m³": 1},
	"m^3/h":            {"m³/h": 1},
	"s":                {"s": 1, "h": 1.0 / 3600},
	"°C":               {"°C": 1},
	"K":                {"K": 1},
	"V":                {"V": 1},
	"A":                {"A": 1},
	"Units for H.C.A.": {"": 1},
	"":                 {"": 1},
	"-":                {"": 1},
}

var theirFunctions = map[string]mbus.Function{
	"Instantaneous value":      mbus.Instantaneous,
	"Actual value":             mbus.Instantaneous,
	"Maximum value":            mbus.Maximum,
	"Minimum value":            mbus.Minimum,
	"Value during error state": mbus.DuringError,
}

func sameValue(e entry, r *mbus.Record, theirs theirRecord) bool {
	number, notNumber := strconv.ParseFloat(theirs.Value, 64)
	text := e.value.String()
	switch {
	case e.err != nil:
		// This is how libmbus shows that there is no date.
		return strings.HasSuffix(strings.TrimSuffix(theirs.Value, "T00:00:00Z"), "-00")
	case e.value.Kind() == points.KindText:
		ours, err := strconv.ParseFloat(text, 64)
		return text == strings.TrimSpace(theirs.Value) ||
			text == strings.ReplaceAll(theirs.Value, " ", "") ||
			text == strings.TrimSuffix(theirs.Value, "Z") || text+":00Z" == theirs.Value ||
			err == nil && notNumber == nil && ours == number
	}
	unit := e.point.Unit
	if r.Unit != "" {
		unit = "" // libmbus gives such a text as the quantity
	}
	if theirs.Unit == "Reserved" || strings.HasPrefix(theirs.Unit, "Unknown") {
		return strings.HasPrefix(e.point.Name, "raw_") && e.value.Float64() == number
	}
	factor, known := theirUnits[theirs.Unit][unit]
	// Their numbers have six decimals. A float also differs from its shortest decimal.
	tolerance := 0.5e-6 + 1e-15*math.Abs(number)
	if r.Coding == mbus.Real {
		tolerance += 0x1p-24 * math.Abs(number)
	}
	return known && notNumber == nil && math.Abs(e.value.Float64()/factor-number) <= tolerance
}

func compareRecord(telegram *mbus.Telegram, r *mbus.Record, theirs theirRecord) verdict {
	function, known := theirFunctions[theirs.Function]
	if !known || function != r.Function || theirs.StorageNumber != r.Storage || theirs.Tariff != r.Tariff || theirs.Device != r.Subunit {
		return differs
	}
	if sameValue(recordEntry(telegram, r), r, theirs) {
		return same
	}
	maker := slices.IndexFunc(r.VIF, func(c byte) bool { return c&codeMask == codeManufacturer })
	if maker > 0 {
		plain := *r
		plain.VIF = r.VIF[:maker]
		// Scale the raw value as if the extension were not there.
		e, m := recordEntry(telegram, r), meaningOf(&plain, false)
		factor, _ := m.scale.factor().Float64()
		e.value, e.point.Unit = points.FloatValue(e.value.Float64()*factor), m.unit
		if sameValue(e, r, theirs) {
			return unscaled
		}
	}
	return differs
}

// compareEnd checks and removes the record that libmbus makes of the manufacturer's data.
func compareEnd(t *testing.T, ours *mbus.Telegram, theirs *theirTelegram) {
	var end theirRecord
	if len(theirs.Records) > len(ours.Records) {
		end = theirs.Records[len(theirs.Records)-1]
		theirs.Records = theirs.Records[:len(theirs.Records)-1]
	}
	assert.Equal(t, end.Function == "More records follow", ours.More)
	assert.Equal(t, end.Value, fmt.Sprintf("% X", ours.ManufacturerData))
}

func compareFrame(t *testing.T, file string) (worst verdict, records [differs + 1]int) {
	ours, err := mbus.ParseTelegram(frameData(t, file))
	require.NoError(t, err, file)
	theirs := readTheirs(t, file)
	assert.Equal(t, strings.TrimLeft(theirs.ID, "0"), strings.TrimLeft(ours.ID.String(), "0"), file)
	if maker := ours.Manufacturer.String(); len(maker) == 3 {
		assert.Equal(t, theirs.Manufacturer, maker, file)
	}
	assert.Equal(t, theirs.Version, ours.Version, file)
	assert.Equal(t, theirs.Access, ours.Access, file)
	assert.Equal(t, theirs.Status, fmt.Sprintf("%02X", uint8(ours.Status)), file)
	compareEnd(t, &ours, &theirs)
	require.Len(t, ours.Records, len(theirs.Records), file)

	for i, their := range theirs.Records {
		r := &ours.Records[i]
		v := compareRecord(&ours, r, their)
		records[v]++
		worst = max(worst, v)
		if v == differs {
			e := recordEntry(&ours, r)
			t.Logf("%s, record %d: we have %s = %s %s (%v), and libmbus %+v", filepath.Base(file), i, e.point.Name, e.value, e.point.Unit, e.err, their)
		}
	}
	return worst, records
}

func TestValuesAgreeWithLibmbus(t *testing.T) {
	var frames, records [differs + 1]int
	for _, file := range libmbusFrames(t, "test-frames") {
		worst, counts := compareFrame(t, file)
		frames[worst]++
		for v, n := range counts {
			records[v] += n
		}
	}
	t.Logf("frames: %d the same, %d the same but for unscaled records, %d differ", frames[same], frames[unscaled], frames[differs])
	t.Logf("records: %d the same, %d unscaled, %d differ", records[same], records[unscaled], records[differs])
	assert.GreaterOrEqual(t, frames[same]+frames[unscaled], 70)
}

func TestEveryFrameOfLibmbusMakesAMap(t *testing.T) {
	doubted := 0
	for _, file := range libmbusFrames(t, "test-frames") {
		telegram, err := mbus.ParseTelegram(frameData(t, file))
		require.NoError(t, err, file)
		checkCatalog(t, []mbus.Telegram{telegram})
		if statusDoubt(telegram.Status) != nil {
			doubted++
		}
	}
	t.Logf("%d frames report an error in their status", doubted)
}

func TestBadFramesOfLibmbusGiveNoRecords(t *testing.T) {
	for _, file := range append(libmbusFrames(t, "error-frames"), libmbusFrames(t, "unsupported-frames")...) {
		telegram, err := mbus.ParseTelegram(frameData(t, file))
		t.Logf("%s: %v", filepath.Base(file), err)
		assert.Empty(t, telegram.Records, file)
		// One frame is sound, and has nothing but the manufacturer's data.
		assert.True(t, err != nil || len(telegram.ManufacturerData) > 0, file)
	}
}
