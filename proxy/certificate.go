package proxy

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// Certificate is a TLS certificate that follows its files: within a second of
// their being replaced, new connections get the new one.
type Certificate struct {
	certFile, keyFile string
	log               *slog.Logger
	current           atomic.Pointer[tls.Certificate]

	mu      sync.Mutex
	checked time.Time
	stamp   string // of the files when they were last read
}

// LoadCertificate reads a certificate chain and its key from PEM files.
func LoadCertificate(certFile, keyFile string, log *slog.Logger) (*Certificate, error) {
	c := &Certificate{certFile: certFile, keyFile: keyFile, log: cmp.Or(log, slog.Default())}
	if err := c.Reload(); err != nil {
		return nil, err
	}
	return c, nil
}

// TLSConfig returns a server's configuration that presents the certificate.
func (c *Certificate) TLSConfig() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			c.followFiles()
			return c.current.Load(), nil
		},
	}
}

// Reload reads the files now. On an error the last certificate stays in use.
func (c *Certificate) Reload() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.load()
}

func (c *Certificate) load() error {
	c.stamp = c.stampFiles()
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("certificate %q with key %q: %w", c.certFile, c.keyFile, err)
	}
	c.current.Store(&pair)
	return nil
}

func (c *Certificate) followFiles() {
	if !c.mu.TryLock() { // another handshake is looking
		return
	}
	defer c.mu.Unlock()
	if time.Since(c.checked) < time.Second {
		return
	}
	if c.checked = time.Now(); c.stampFiles() == c.stamp {
		return
	}
	if err := c.load(); err != nil {
		c.log.Warn("keeping the last certificate", "error", err)
		return
	}
	c.log.Info("certificate reloaded", "file", c.certFile)
}

func (c *Certificate) stampFiles() (stamp string) {
	for _, name := range []string{c.certFile, c.keyFile} {
		if info, err := os.Stat(name); err == nil {
			stamp += fmt.Sprintln(info.ModTime().UnixNano(), info.Size())
		}
	}
	return stamp
}
