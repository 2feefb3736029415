package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"testing"
	"time"
)

// writeCertificate puts a new cert.pem and key.pem in dir, and returns a client that trusts only it.
func writeCertificate(t testing.TB, dir string) *http.Client {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	WriteFile(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	WriteFile(t, dir, "cert.pem", string(certificate))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
}

func TestCertificatesChangeWithoutARestart(t *testing.T) {
	realProcesses(t)
	dir := t.TempDir()
	client := writeCertificate(t, dir)
	cert, key := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	n := StartNode(t, "--upstream", StartUpstream(t, "app").URL,
		"--tls-cert", cert, "--tls-key", key, "--admin-tls-cert", cert, "--admin-tls-key", key)
	trusted := func() error {
		for _, url := range []string{n.ProxyURL(), n.AdminURL() + "/healthz"} {
			response, err := client.Get(url)
			if err != nil {
				return err
			}
			response.Body.Close()
			if response.TLS == nil || response.StatusCode != http.StatusOK {
				return fmt.Errorf("%s: status %d, want 200 over TLS", url, response.StatusCode)
			}
		}
		return nil
	}
	check := func(when string) {
		t.Helper()
		if err := trusted(); err != nil {
			t.Fatalf("%s: %v", when, err)
		}
	}
	check("at the start")

	client = writeCertificate(t, dir)
	n.Reload()
	check("after SIGHUP")

	WriteFile(t, dir, "cert.pem", "half a certificate")
	n.Reload()
	check("after a damaged file")

	client = writeCertificate(t, dir)
	Eventually(t, trusted) // with no signal
}
