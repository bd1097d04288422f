package otlp

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/tooltrail/tooltrail/exporters/otlp/internal/transport"
	"github.com/tooltrail/tooltrail/internal/smallfile"
)

// tlsFiles are the paths of PEM files. Each may be empty.
type tlsFiles struct{ authorities, certificate, key string }

// setTLS takes from the variables the files that c does not name.
func (c *Config) setTLS(env environment, sig signal, client *transport.Client) error {
	files := tlsFiles{c.CAFile, c.ClientCert, c.ClientKey}
	if !c.OnDemand {
		if _, err := files.load(); err != nil {
			return fmt.Errorf("the certificates for the collector: %w", err)
		}
	}
	if c.CAFile == "" {
		env.read(sig, "CERTIFICATE", func(path, _ string) error {
			_, err := tlsFiles{authorities: path}.load()
			if err == nil {
				files.authorities = path
			}
			return err
		})
	}
	if c.ClientCert == "" {
		var key string
		env.read(sig, "CLIENT_KEY", func(path, _ string) error {
			key = path
			return nil
		})
		env.read(sig, "CLIENT_CERTIFICATE", func(path, _ string) error {
			if key == "" {
				return errors.New("set " + envPrefix + "CLIENT_KEY too")
			}
			_, err := smallfile.KeyPair(path, key)
			if err == nil {
				files.certificate, files.key = path, key
			}
			return err
		})
	}
	client.TLS = files.load
	return nil
}

func (f tlsFiles) load() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.authorities != "" {
		roots, err := smallfile.Authorities(f.authorities)
		if err != nil {
			return nil, err
		}
		config.RootCAs = roots
	}
	if f.certificate == "" {
		return config, nil
	}
	// It is read for each connection, since such certificates are often short-lived.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return smallfile.KeyPair(f.certificate, f.key)
	}
	if _, err := config.GetClientCertificate(nil); err != nil {
		return nil, fmt.Errorf("%s with %s: %w", f.certificate, f.key, err)
	}
	return config, nil
}
