package line

import (
	"bytes"
	"slices"
)

const (
	joinFailure = "FAIL"

	// maxUSSD is over the longest USSD text, which is 182 characters.
	maxUSSD = 1 << 10
)

var (
	// errorReports are the final lines that give a cause after a colon.
	errorReports = []string{"+CME ERROR", "+CMS ERROR"}

	// callFailures, like CONNECT, are final only for a command that makes a call.
	callFailures = []string{"NO CARRIER", "BUSY", "NO ANSWER", "NO DIALTONE", "NO DIAL TONE"}

	// plainFailures are final lines that give no cause: V.250's, then Huawei's.
	plainFailures = []string{"ERROR", "COMMAND NOT SUPPORT", "TOO MANY PARAMETERS"}

	// sendSuccesses and sendFailures are final only after a body.
	sendSuccesses = []string{"SEND OK", "DATA ACCEPT", "SET OK", "+MQTTPUB:OK"}
	sendFailures  = []string{"SEND FAIL", "+MQTTPUB:FAIL"}

	// ownFinals are final only for the commands named.
	ownFinals = map[string][]string{
		"SHUT OK": {"+CIPSHUT"}, "CLOSE OK": {"+CIPCLOSE", "+QICLOSE"}, "DEACT OK": {"+QIDEACT"},
		joinFailure: {"+CWJAP", "+CWJAP_CUR", "+CWJAP_DEF"},
	}

	// addressCommands are answered by some modems with an address alone.
	addressCommands = []string{"+CIFSR", "+QILOCIP"}

	// promptLines ask for a counted body.
	promptLines = []string{"CONNECT", "DOWNLOAD"}

	// busyLines are how ESP-AT drops a command while another is running.
	busyLines = []string{"busy p...", "busy s..."}

	// storedMessages are the lines of a reply that a message's text follows.
	storedMessages = []string{"+CMGR:", "+CMGL:"}

	// unsolicitedWords are whole lines, and unsolicitedPrefixes the starts of
	// lines: those of V.250, 3GPP TS 27.007 and TS 27.005, then common vendors'.
	unsolicitedWords    = []string{"RING", "RDY", "SMS Ready", "Call Ready"}
	unsolicitedPrefixes = []string{
		"+CREG:", "+CGREG:", "+CEREG:", "+C5GREG:", "+CGEV:", "+CSCON:", "+CIEV:",
		"+CRING:", "+CLIP:", "+CNAP:", "+CCWA:", "+CSSI:", "+CSSU:", "+CUSD:",
		"+CTZV:", "+CTZE:", "+CTZEU:", "+CPIN:", "+CFUN:",
		"+CMT:", "+CMTI:", "+CBM:", "+CBMI:", "+CDS:", "+CDSI:",
		"+QIND:", "+QIURC:", "+UUSORD:", "+UUSORF:", "+UUSOCL:", "^RSSI:", "^BOOT:", "^MODE:",
		"+QSSLURC:", "+QMTRECV:", "+MQTTSUBRECV:", "+IPD", "+RECEIVE,", "+CCHRECV:", "+HTTPREAD:", "+SHREAD:", "+CMQTTRX",
	}
)

func isAny(text []byte, words []string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return string(text) == w })
}

func isConnect(text []byte) bool { return hasAnyWord(text, []string{"CONNECT"}) }

func isCallResult(text []byte) bool { return isConnect(text) || isAny(text, callFailures) }

func isSendResult(text []byte) bool {
	text = withoutSocket(text)
	return hasAnyWord(text, sendSuccesses) || hasAnyWord(text, sendFailures)
}

// withoutSocket removes the number from a result such as "0, SEND OK".
func withoutSocket(text []byte) []byte {
	if len(text) > 2 && isDigit(text[0]) && text[1] == ',' {
		return trim(text[2:])
	}
	return text
}

// isAddress reports whether text has the characters of an IP address.
func isAddress(text []byte) bool {
	return bytes.ContainsAny(text, ".:") && len(bytes.Trim(text, "0123456789abcdefABCDEF.:")) == 0
}

// isOpenUSSD reports whether text is a +CUSD whose string goes on in another
// line. The network's text may itself hold quotes.
func isOpenUSSD(text []byte) bool {
	if !hasPrefix(text, "+CUSD:") || len(text) > maxUSSD {
		return false
	}
	quotes := bytes.Count(text, []byte(`"`))
	rest := bytes.TrimRight(text, "0123456789 ")
	switch {
	case quotes < 2:
		return quotes == 1
	case bytes.HasSuffix(rest, []byte(`",`)) && isDigit(text[len(text)-1]):
		return false // the coding scheme follows
	}
	return quotes%2 == 1 || !bytes.HasSuffix(bytes.TrimRight(rest, ","), []byte(`"`))
}

// isFailure and isSuccess are true of the lines that are final for any command.
func (p *AT) isFailure(text []byte) bool {
	return isAny(text, plainFailures) || hasAnyWord(text, errorReports) || hasAnyWord(text, p.Failures)
}

func (p *AT) isSuccess(text []byte) bool { return string(text) == "OK" || hasAnyWord(text, p.Finals) }

func (p *AT) isFinal(text []byte) bool { return p.isSuccess(text) || p.isFailure(text) }

func (p *AT) isUnsolicited(text []byte) bool {
	return isCallResult(text) || isSendResult(text) || isAny(text, unsolicitedWords) || hasAnyPrefix(text, unsolicitedPrefixes) ||
		hasAnyPrefix(text, p.Unsolicited) || hasAnyPrefix(text, p.TwoLine)
}

// hasSecondLine reports whether the line after this one belongs to it,
// whatever it says.
func (p *AT) hasSecondLine(text []byte) bool {
	_, values, _ := bytes.Cut(text, []byte(":"))
	switch {
	case hasAnyPrefix(text, storedMessages):
		return !hasPrefix(trim(values), "(") // which answers AT+CMGL=?
	case hasPrefix(text, "+CDS:"):
		return !bytes.Contains(values, []byte(",")) // in text mode it is one line of several values
	}
	return hasPrefix(text, "+CMT:") || hasPrefix(text, "+CBM:") || hasAnyPrefix(text, p.TwoLine)
}
