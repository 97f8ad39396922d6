package line

import (
	"bytes"
	"slices"
)

var (
	// errorReports are the final lines that give a cause after a colon.
	errorReports = []string{"+CME ERROR", "+CMS ERROR"}

	// callFailures, like CONNECT, are final only for a command that makes a call.
	callFailures = []string{"NO CARRIER", "BUSY", "NO ANSWER", "NO DIALTONE", "NO DIAL TONE"}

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
	}
)

func isAny(text []byte, words []string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return string(text) == w })
}

func isConnect(text []byte) bool { return hasAnyWord(text, []string{"CONNECT"}) }

func isCallResult(text []byte) bool { return isConnect(text) || isAny(text, callFailures) }

// isFailure and isSuccess are true of the lines that are final for any command.
func (p *AT) isFailure(text []byte) bool {
	return string(text) == "ERROR" || hasAnyWord(text, errorReports) || hasAnyWord(text, p.Failures)
}

func (p *AT) isSuccess(text []byte) bool { return string(text) == "OK" || hasAnyWord(text, p.Finals) }

func (p *AT) isUnsolicited(text []byte) bool {
	return isCallResult(text) || isAny(text, unsolicitedWords) || hasAnyPrefix(text, unsolicitedPrefixes) ||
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
