//go:build linux

package mqtt

// ClientIDOf is for the tests that read a site file, whose package imports this one.
func ClientIDOf(c Config) (string, error) {
	s, err := c.resolve()
	return s.ClientID, err
}
