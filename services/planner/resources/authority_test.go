package resources

import (
	"crypto/x509"
	"testing"
	"time"
)

func TestACertificateIsReplacedOnceItWouldNotDo(t *testing.T) {
	fresh := func() *authority {
		certificate, key, err := newAuthority()
		if err != nil {
			t.Fatal(err)
		}
		return readAuthority(certificate, key)
	}
	ca, hosts := fresh(), []string{"slipway.platform.svc", "10.0.0.1"}
	issued, err := ca.issue(hosts)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca.certificatePEM)
	if _, err := issued.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: hosts[0]}); err != nil || !ca.stillServes(issued, hosts) {
		t.Fatalf("a new certificate will not do: %v", err)
	}
	ending, err := sign(&x509.Certificate{DNSNames: hosts[:1]}, time.Minute, &ca.pair)
	if err != nil {
		t.Fatal(err)
	}
	for why, serves := range map[string]bool{
		"is near its end":        ca.stillServes(ending, hosts[:1]),
		"is another authority's": fresh().stillServes(issued, hosts),
		"lacks a host":           ca.stillServes(issued, []string{"other.platform.svc"}),
	} {
		if serves {
			t.Errorf("a certificate that %s is kept", why)
		}
	}
	if readAuthority(ca.certificatePEM, []byte("spoilt")) != nil {
		t.Error("an authority with no key is kept")
	}
}
