package mbus

import "fmt"

// applicationError is the code by which a meter says that it cannot give its data.
type applicationError uint8

var applicationErrors = [...]string{
	0: "it gives no reason",
	1: "it does not know the request's CI field",
	2: "the request is too long for it",
	3: "the request has too many records",
	4: "a record of the request ends early",
	5: "a record of the request has too many DIFEs",
	6: "a record of the request has too many VIFEs",
	8: "it is too busy",
	9: "it has been read too often",
}

// parseApplicationError reads the code that follows a header. A meter may leave it out.
func parseApplicationError(body []byte, headerSize int) applicationError {
	if len(body) <= headerSize {
		return 0
	}
	return applicationError(body[headerSize])
}

func (e applicationError) Error() string {
	text := fmt.Sprintf("the meter reports application error %d", uint8(e))
	if int(e) < len(applicationErrors) && applicationErrors[e] != "" {
		text += ": " + applicationErrors[e]
	}
	return text
}
