package mbus

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const telegramHeader = "72 78563412 4304 07 04 2A 10 0000"

var telegramIdentity = Identity{ID: 0x12345678, Manufacturer: 0x0443, Version: 7, Medium: 4}

func telegramBytes(t testing.TB, text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	require.NoError(t, err)
	return b
}

func TestTelegramIsSplit(t *testing.T) {
	data := telegramBytes(t, telegramHeader+"2F 02 2B 2F2F  DA E2 51 933B 3412  2F2F  0D FD11 02 E441  01 FC 0141 74 05  08 13  1F 2F01")
	got, err := ParseTelegram(data)
	require.NoError(t, err)
	clear(data)
	assert.Equal(t, Telegram{
		Identity: telegramIdentity, Access: 42, Status: StatusTemporaryError,
		Records: []Record{
			{VIF: []byte{0x2b}, Coding: Integer, Data: []byte{0x2f, 0x2f}},
			{Function: Maximum, Storage: 37, Tariff: 6, Subunit: 3, VIF: []byte{0x93, 0x3b}, Coding: BCD, Data: []byte{0x34, 0x12}},
			{VIF: []byte{0xfd, 0x11}, Coding: Text, Data: []byte{0xe4, 'A'}},
			{VIF: []byte{0xfc, 0x74}, Unit: "A", Coding: Integer, Data: []byte{5}},
			{VIF: []byte{0x13}, Data: []byte{}},
		},
		ManufacturerData: []byte{0x2f, 1}, More: true,
	}, got)
	assert.Equal(t, "Aä", got.Records[2].Text())
}

func TestRecordWithTenExtensions(t *testing.T) {
	got, err := ParseTelegram(telegramBytes(t, telegramHeader+"C0"+strings.Repeat("FF", 9)+"7F 13"))
	require.NoError(t, err)
	r := got.Records[0]
	assert.Equal(t, []uint64{1<<41 - 1, 1<<20 - 1, 1<<10 - 1}, []uint64{r.Storage, uint64(r.Tariff), uint64(r.Subunit)})
}

func TestRecordOfVariableLength(t *testing.T) {
	for lvar, size := range map[string]int{"00": 0, "BF": 191, "C9": 9, "D1": 1, "EF": 15, "F0": 16, "F4": 32, "F5": 48, "F6": 64} {
		got, err := ParseTelegram(telegramBytes(t, telegramHeader+"0D 13"+lvar+strings.Repeat("11", size)))
		require.NoError(t, err, lvar)
		require.Len(t, got.Records, 1, lvar)
		assert.Len(t, got.Records[0].Data, size, lvar)
	}
}

func TestBadTelegramsSayWhy(t *testing.T) {
	const good = telegramHeader + "01 13 05"
	for data, want := range map[string]string{
		"":                                       "is empty",
		"72 785634":                              "header has 3 of its 12 bytes",
		"70":                                     "application error 0: it gives no reason",
		"70 08":                                  "application error 8: it is too busy",
		"6E 00000000 09":                         "application error 9: it has been read too often",
		"6F 78563412 4304 0704 00000000 F0":      "application error 240",
		"76":                                     "high bytes first",
		"7A 00000000":                            "which meter it is from",
		"51":                                     "not a readout (CI field 0x51)",
		"73 78563412":                            "the fixed structure has 16",
		"73 78563412 0000 C585 0000000000000000": "high bytes first",
		"72 78563412 4304 0704 0000 1005 2F2F":   "encrypted (security mode 5)",
		good + "84":                              "record 2 of the telegram: it ends within its DIF",
		good + "04":                              "ends within its VIF",
		good + "04 FD":                           "ends within its VIF",
		good + "04 FC 0141":                      "ends within its VIF",
		good + "04 7C 0541":                      "ends within the text of its unit",
		good + "04 13 010203":                    "data has 3 of its 4 bytes",
		good + "0D 13":                           "ends before the length",
		good + "0D 13 CA":                        "reserved code 0xCA",
		good + "7F":                              "DIF 0x7F has no meaning",
		good + strings.Repeat("80", 11) + "0013": "DIF has more than 10 extensions",
		good + "00" + strings.Repeat("93", 12):   "VIF has more than 10 extensions",
	} {
		got, err := ParseTelegram(telegramBytes(t, data))
		assert.ErrorContains(t, err, want, data)
		assert.Empty(t, got.Records, data)
	}
}

func TestEncryptedTelegramKeepsItsIdentity(t *testing.T) {
	got, err := ParseTelegram(telegramBytes(t, "72 78563412 4304 0704 0000 1007 1234"))
	require.ErrorIs(t, err, errEncrypted)
	assert.Equal(t, telegramIdentity, got.Identity)

	for _, harmless := range []string{"FFFF", "0005"} {
		_, err = ParseTelegram(telegramBytes(t, "72 78563412 4304 0704 0000"+harmless+"01 13 05"))
		assert.NoError(t, err, harmless)
	}
}

func TestIdentityAsText(t *testing.T) {
	assert.Equal(t, "12345678 (ABC, version 7, heat)", telegramIdentity.String())
	assert.Equal(t, "0000012A (water)", Identity{ID: 0x12a, Medium: 7}.String())
	assert.Equal(t, "00000000 (0x8443, version 0, medium 0xFF)", Identity{Manufacturer: 0x8443, Medium: 0xff}.String())
}

func FuzzParseTelegram(f *testing.F) {
	f.Add(telegramBytes(f, telegramHeader+"DA E2 51 933B 3412 0D FD11 02 E441 01 FC 0141 74 05 01 FC 74 0141 05 1F 01"))
	f.Add(telegramBytes(f, "73 78563412 01 00 05 7E 21430000 65000000"))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := ParseTelegram(data)
		if err != nil {
			require.Empty(t, got.Records)
		}
		size := len(got.ManufacturerData)
		for _, r := range got.Records {
			size += len(r.VIF) + len(r.Data)
			require.NotEmpty(t, r.VIF)
			for i, c := range r.VIF {
				require.Equal(t, i < len(r.VIF)-1, c&extensionBit != 0)
			}
		}
		require.LessOrEqual(t, size, len(data))
	})
}
