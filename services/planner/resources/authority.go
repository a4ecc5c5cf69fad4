package resources

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"slices"
	"time"
)

// Each is replaced once two thirds of its life are over.
const (
	authorityLife   = 15 * 365 * 24 * time.Hour
	certificateLife = 90 * 24 * time.Hour
	clockSkew       = time.Hour
)

// authority signs the webhook's certificates.
type authority struct {
	pair           tls.Certificate
	certificatePEM []byte
}

func newAuthority() (certificatePEM, keyPEM []byte, err error) {
	pair, err := sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Slipway webhook authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, authorityLife, nil)
	if err != nil {
		return nil, nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Leaf.Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), err
}

// readAuthority is nil for one that is missing, damaged or due to be replaced.
func readAuthority(certificatePEM, keyPEM []byte) *authority {
	pair, err := tls.X509KeyPair(certificatePEM, keyPEM)
	if err != nil || !pair.Leaf.IsCA || isDue(pair.Leaf) {
		return nil
	}
	return &authority{pair: pair, certificatePEM: certificatePEM}
}

func (a *authority) issue(hosts []string) (*tls.Certificate, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Slipway webhook"}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return sign(template, certificateLife, &a.pair)
}

// stillServes reports whether a certificate is this authority's, names the hosts, and has life left.
func (a *authority) stillServes(c *tls.Certificate, hosts []string) bool {
	return c != nil && !isDue(c.Leaf) && c.Leaf.CheckSignatureFrom(a.pair.Leaf) == nil &&
		!slices.ContainsFunc(hosts, func(host string) bool { return c.Leaf.VerifyHostname(host) != nil })
}

func isDue(c *x509.Certificate) bool { return time.Until(c.NotAfter) < c.NotAfter.Sub(c.NotBefore)/3 }

// sign makes a key and its certificate, which with no parent signs itself.
func sign(template *x509.Certificate, life time.Duration, parent *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-clockSkew), time.Now().Add(life)
	der, signErr := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, errors.Join(signErr, err)
}
