package mbus

import "fmt"

// ApplicationError is the code by which a meter says that it cannot give its data.
type ApplicationError uint8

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

// applicationError reads the code that follows a header. A meter may leave it out.
func applicationError(body []byte, headerSize int) ApplicationError {
	if len(body) <= headerSize {
		return 0
	}
	return ApplicationError(body[headerSize])
}

func (e ApplicationError) Error() string {
	text := fmt.Sprintf("the meter reports application error %d", uint8(e))
	if int(e) < len(applicationErrors) && applicationErrors[e] != "" {
		text += ": " + applicationErrors[e]
	}
	return text
}
