package address

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
)

// Security is the keys of a TLS address. Each may be empty.
type Security struct {
	CA, Cert, Key string // PEM files; without Key, the key is in Cert
	ServerName    string // to expect in the peer's certificate, in place of the host
	Cipher        string // the name of a suite to allow besides the usual ones
	Unverified    bool
}

var securitySpellings = map[string]string{
	"cafile": "ca", "cacert": "ca", "certfile": "cert", "certificate": "cert", "keyfile": "key", "sni": "servername",
	"ciphers": "cipher", "ciphersuite": "cipher",
}

func parseSecurity(query string) (s Security, err error) {
	var verify string
	fields := map[string]*string{"ca": &s.CA, "cert": &s.Cert, "key": &s.Key, "servername": &s.ServerName, "cipher": &s.Cipher, "verify": &verify}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		key, typed := cutKey(pair, securitySpellings)
		value, err := url.PathUnescape(typed)
		switch field := fields[key]; {
		case field == nil:
			return s, fmt.Errorf("unknown key %q; the keys are ca, cert, key, servername, cipher and verify", key)
		case err != nil:
			return s, fmt.Errorf("%s: write a percent sign as %%25", key)
		case value == "":
			return s, fmt.Errorf("%s has no value", key)
		case strings.ContainsFunc(value, unicode.IsControl):
			return s, fmt.Errorf("%s contains a control character", key)
		case *field != "" && *field != value:
			return s, fmt.Errorf("%s is given twice, with different values", key)
		default:
			*field = value
		}
	}
	if s.Cipher != "" {
		suite, err := optionalCipher(s.Cipher)
		if err != nil {
			return s, err
		}
		s.Cipher = suite.Name
	}
	verified, err := parseSwitch("verify", strings.ToLower(verify))
	s.Unverified = verified == Off
	switch {
	case s.Key != "" && s.Cert == "":
		err = errors.New("key needs cert")
	case s.Unverified && s.CA != "":
		err = errors.New("verify=off would ignore ca")
	}
	return s, err
}

func (s Security) query() string {
	escape := strings.NewReplacer("%", "%25", "&", "%26", " ", "%20").Replace
	verify := On
	if s.Unverified {
		verify = Off
	}
	return queryOf([]printedKey{
		{"ca", escape(s.CA), ""},
		{"cert", escape(s.Cert), ""},
		{"key", escape(s.Key), ""},
		{"servername", escape(s.ServerName), ""},
		{"cipher", escape(s.Cipher), ""},
		{"verify", string(verify), string(On)},
	})
}
