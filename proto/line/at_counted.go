package line

import (
	"bytes"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/setting"
)

// countedInput are the built-in forms of counted data from a modem. The first
// that matches is used.
var countedInput = []string{
	// Quectel
	"+QIRD: <len>\n<data>\n",
	"+QIRD: <len>,\"<address>\",<port>\n<data>\n",
	"+QIRD: <address>:<port>,<type>,<len>\n<data>\n",
	"+QSSLRECV: <len>\n<data>\n",
	"+QSSLRECV: <address>:<port>,<type>,<len>\n<data>\n",
	"+QIURC: \"recv\",<id>,<len>\n<data>\n",
	"+QIURC: \"recv\",<id>,<len>,\"<address>\",<port>\n<data>\n",
	"+QSSLURC: \"recv\",<id>,<len>\n<data>\n",
	"+QMTRECV: <client>,<id>,\"<topic>\",<len>,\"<data>\"\n",

	// SIMCom
	"+CIPRXGET: 2,<len>,<left>\n<data>\n",
	"+CIPRXGET: 2,<len>,<left>,\"<peer>\"\n<data>\n",
	"+CIPRXGET: 2,<len>,<left>,<address>:<port>\n<data>\n",
	"+CIPRXGET: 2,<id>,<len>,<left>\n<data>\n",
	"+CIPRXGET: 2,<id>,<len>,<left>,\"<peer>\"\n<data>\n",
	"+CIPRXGET: 2,<id>,<len>,<left>,<address>:<port>\n<data>\n",
	"+RECEIVE,<id>,<len>:\n<data>",
	"+RECEIVE,<id>,<len>\n<data>",
	"+IPD,<len>,TCP:<data>",
	"+IPD,<len>,UDP:<data>",
	"+IPD<len>\n<data>",
	"+CARECV: <len>,<data>\n",
	"+CARECV: <len>\n<data>\n",
	"+CCHRECV: DATA,<id>,<len>\n<data>\n",
	"+HTTPREAD: <len>\n<data>\n",
	"+HTTPREAD: DATA,<len>\n<data>\n",
	"+SHREAD: <len>\n<data>\n",
	"+CFSRFILE: <len>\n<data>\n",
	"+CMQTTRXTOPIC: <client>,<len>\n<data>\n",
	"+CMQTTRXPAYLOAD: <client>,<len>\n<data>\n",

	// u-blox
	"+USORD: <id>,<len>,\"<data>\"\n",
	"+USORF: <id>,\"<address>\",<port>,<len>,\"<data>\"\n",
	"+URDFILE: \"<name>\",<len>,\"<data>\"\n",
	"+URDBLOCK: \"<name>\",<len>,\"<data>\"\n",

	// ESP-AT
	"+IPD,<len>:<data>",
	"+IPD,<id>,<len>:<data>",
	"+IPD,<len>,<address>,<port>:<data>",
	"+IPD,<id>,<len>,<address>,<port>:<data>",
	"+CIPRECVDATA:<len>,\"<address>\",<port>,<data>\n",
	"+CIPRECVDATA:<len>,<data>\n",
	"+CIPRECVDATA,<len>:<data>\n",
	"+MQTTSUBRECV:<id>,\"<topic>\",<len>,<data>\n",
	"+HTTPCLIENT:<len>,<data>\n",
	"+HTTPCGET:<len>,<data>\n",
	"+SYSFLASH:<len>,<data>\n",
	"+USERRAM:<len>,<data>\n",
}

// fileData answers Quectel's AT+QFREAD. Elsewhere that number is a baud rate.
const fileData form = "CONNECT <len>\n<data>\n"

// countedBodies are the built-in forms of commands that announce the length of
// their body. Further arguments may follow.
var countedBodies = []string{
	"AT+CIPSEND=<id>,<len>", "AT+CIPSEND=<len>", "AT+CIPSENDEX=<id>,<len>", "AT+CIPSENDEX=<len>",
	"AT+CIPSENDL=<id>,<len>", "AT+CIPSENDL=<len>", "AT+MQTTPUBRAW=<id>,<topic>,<len>",
	"AT+HTTPCPOST=<url>,<len>", "AT+HTTPCPUT=<url>,<len>", "AT+HTTPURLCFG=<len>", "AT+WSSEND=<id>,<len>",

	"AT+QISEND=<id>,<len>", "AT+QISEND=<len>", "AT+QSSLSEND=<id>,<len>", "AT+QFUPL=<name>,<len>", "AT+QFWRITE=<file>,<len>",
	"AT+QMTPUB=<client>,<id>,<qos>,<retain>,<topic>,<len>", "AT+QMTPUBEX=<client>,<id>,<qos>,<retain>,<topic>,<len>",
	"AT+QHTTPURL=<len>", "AT+QHTTPPOST=<len>",

	"AT+CASEND=<id>,<len>", "AT+CCHSEND=<id>,<len>", "AT+HTTPDATA=<len>", "AT+SMPUB=<topic>,<len>",
	"AT+CMQTTTOPIC=<client>,<len>", "AT+CMQTTPAYLOAD=<client>,<len>", "AT+CFSWFILE=<folder>,<name>,<mode>,<len>",

	"AT+USOWR=<id>,<len>", "AT+USOST=<id>,<address>,<port>,<len>", "AT+UDWNFILE=<name>,<len>",
}

// maxSocket is the highest socket number of the modems that take one in place of
// a length, as in AT+CIPSEND=1, and then want Ctrl-Z.
const maxSocket = 11

var (
	errDataLength = setting.Errorf("%w: counted data does not end where its length says; "+
		"if this modem's form differs, add it to %s", core.ErrBadReply, nameCounted)
	errUnknownForm = setting.Errorf("%w: binary data follows a line that may give its length; add its form to %s",
		core.ErrBadReply, nameCounted)
)

// matchHeader looks for a form of counted data at the start of in.
func (p *AT) matchHeader(in []byte, readsFile, whole bool) (header, verdict) {
	if len(in) >= maxHeader {
		in, whole = in[:maxHeader], true
	}
	for _, forms := range [][]string{p.Counted, countedInput} {
		for _, f := range forms {
			if strings.HasPrefix(f, "+") && in[0] != '+' || form(f).isCommand() {
				continue
			}
			if h, v := form(f).match(in, whole); v != mismatch {
				return h, v
			}
		}
	}
	if readsFile {
		return fileData.match(in, whole)
	}
	return header{}, mismatch
}

// countsBody reports whether a command announces the length of its body. It is
// an error to announce another length.
func (p *AT) countsBody(payload, body []byte) (bool, error) {
	if body == nil {
		return false, nil
	}
	payload = trim(payload)
	for _, forms := range [][]string{p.Counted, countedBodies} {
		for _, f := range forms {
			h, v := form(f).match(payload, true)
			switch {
			case v != matched || !form(f).isCommand():
			case h.length == len(body):
				return h.length > 0, nil
			case h.length == 0, h.length <= maxSocket && !bytes.Contains(payload[:h.size], []byte(",")):
				return false, nil
			default:
				return false, invalid("the command announces %d bytes, and its body has %d", h.length, len(body))
			}
		}
	}
	return false, nil
}

// countedData follows the data after a header. It never looks back, so the data
// may arrive in pieces or be discarded as it goes.
type countedData struct {
	header
	left     int
	encoding encoding
}

// encoding is what is known of how data is written. A modem that is set to send
// it in hex still gives the length in bytes.
type encoding uint8

const (
	encodingNone     encoding = iota // no data is being read
	encodingMaybeHex                 // it has been hex digits so far
	encodingRaw
	encodingHex // there were more digits than the length
)

func newCountedData(h header) countedData { return countedData{h, h.length, encodingMaybeHex} }

// scan continues through in, and returns how many bytes belong to the data or its
// trailer. If whole is set, no more input will follow.
func (d *countedData) scan(in []byte, whole bool) (used int, v verdict) {
	for {
		data := in[used:][:min(d.left, len(in)-used)]
		if d.encoding != encodingRaw && slices.ContainsFunc(data, func(b byte) bool { return !isHex(b) }) {
			if d.encoding == encodingHex {
				return used, mismatch
			}
			d.encoding = encodingRaw
		}
		used += len(data)
		d.left -= len(data)
		if d.left > 0 {
			return used, undecided
		}
		size, v := d.trailer.matchTrailer(in[used:], whole)
		if v != mismatch || d.encoding != encodingMaybeHex {
			return used + size, v
		}
		d.encoding, d.left = encodingHex, d.length
	}
}

// dataSize returns how many bytes the data took.
func (d *countedData) dataSize() int {
	if d.encoding == encodingHex {
		return 2 * d.length
	}
	return d.length
}

// looksCounted reports whether text is binary data that was cut or trimmed as if
// it were a line: the line before is binary too, or gives numbers of which none is
// its length.
func looksCounted(before, text []byte) bool {
	if !slices.ContainsFunc(text, isBinary) {
		return false
	}
	if slices.ContainsFunc(before, isBinary) && !bytes.Contains(before, []byte(":")) {
		return true
	}
	_, values, _ := bytes.Cut(before, []byte(":"))
	numbers := false
	for field := range bytes.FieldsFuncSeq(values, func(r rune) bool { return r < '0' || r > '9' }) {
		length := 0
		for _, digit := range field {
			length = addDigit(length, digit)
		}
		numbers = true
		if length == len(text) {
			return false
		}
	}
	return numbers
}

// isBinary is true of the control characters that text does not have.
func isBinary(b byte) bool { return b < ' ' && !isBlank(b) && b != bodyAbort[0] }
