//go:build linux

package cli

import (
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testcert"
)

// behindTLS returns an address that leads to a Unix socket, through TLS.
func behindTLS(t *testing.T, config *tls.Config, device string) string {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", config)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if behind, err := net.Dial("unix", strings.TrimPrefix(device, "unix://")); err == nil {
				go func() { _, _ = io.Copy(client, behind) }()
				_, _ = io.Copy(behind, client)
				behind.Close()
			}
			client.Close()
		}
	}()
	return "tls://" + listener.Addr().String()
}

func TestTLSAndItsCertificateErrors(t *testing.T) {
	t.Parallel()
	device, _ := sim(t, "--proto", "modbus-tcp", "unix://"+scratch(t)+"/device")
	ca, other := testcert.NewCA(t, "site"), testcert.NewCA(t, "other")
	own, outdated := ca.Issue(t), ca.Server(t)
	outdated.Certificates[0] = ca.IssueExpired(t).Certificate
	good, expired := behindTLS(t, ca.Server(t), device), behindTLS(t, outdated, device)

	require.Equal(t, ok(t, "read", device, "40101:2"), ok(t, "read", good+ca.Keys(own), "40101:2"))
	for address, cause := range map[string]string{
		good + other.Keys(own):  `signed by an unknown authority, "CN=site"`,
		expired + ca.Keys(own):  "the device's certificate expired on 2020-01-01",
		good + "?ca=" + ca.File: "the device requires a client certificate, and none was given",
	} {
		devsdk(t, 1, "read", address, "40101").says(cause)
	}
}
