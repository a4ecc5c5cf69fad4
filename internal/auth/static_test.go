package auth

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"
)

const secret = "s3cret-0123456789abcdef"

func TestABadTokensFileIsExplainedWithoutQuotingIt(t *testing.T) {
	entry := func(fields string) string { return "tokens:\n- {name: ci, " + fields + "}\n" }
	good := "token: " + secret + ", namespaces: [a]"
	for text, says := range map[string]string{
		"":                                     "tokens: []",
		"tokens:":                              "tokens: []",
		secret:                                 "line 1",
		secret + ": [a]":                       "line 1",
		"tokens:\n-\n":                         "entry 1",
		entry("token: *" + secret):             "not YAML",
		entry(good + ", readonly: true"):       "line 2",
		entry(good + ", readOnly: "):           "true or false",
		entry(good + ", readOnly: maybe"):      "true or false",
		entry("token: " + secret):              "namespaces",
		entry("namespaces: [a]"):               "token or sha256",
		entry(good + ", sha256: ab"):           "not both",
		entry(good) + "---\n" + entry(good):    "entry 2",
		entry("token: short, namespaces: [a]"): "at least 16",
		entry("sha256: " + secret + ", namespaces: [a]"):        "64 hexadecimal",
		entry("token: " + secret + `, namespaces: [a, "*"]`):    "namespaces",
		entry("token: " + secret + `, namespaces: [""]`):        "namespaces",
		entry("token: " + secret + ", namespaces: [~]"):         "namespaces",
		entry("token: the-token-of-the-admin, namespaces: [a]"): "api.token",
		"tokens: [{name: admin, " + good + "}]":                 "other than",
	} {
		err := parseTokens([]byte(text), map[digest]holder{digestOf("the-token-of-the-admin"): {}})
		if err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), secret[:6]) {
			t.Errorf("%q: got %v, want a mention of %q and none of the token", text, err, says)
		}
	}
}

func TestABrokenEditKeepsTheLastGoodTokens(t *testing.T) {
	file := filepath.Join(t.TempDir(), "tokens.yaml")
	write := func(text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var log strings.Builder
	if _, err := openStatic("", file, zerolog.Nop()); err == nil {
		t.Error("a missing file passes at start")
	}
	write(fmt.Sprintf("\ufefftokens:\r\n- {name: ci, sha256: %X, namespaces: [b, a, b], readOnly: yes}\r\n", digestOf(secret)))
	tokens, err := openStatic("", file, zerolog.New(&log))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		text, holder string
		complaints   int
	}{
		{"tokens: [", "{ci [a b] true}", 1},
		{"tokens: [", "{ci [a b] true}", 1},
		{"", "{ci [a b] true}", 2},
		{`tokens: [{name: next, token: ` + secret + `, namespaces: ["*"]}]`, "{next [] false}", 2},
		{"tokens: []", "{ [] false}", 2},
	} {
		write(c.text)
		tokens.reread()
		if h, _ := tokens.find(digestOf(secret)); fmt.Sprint(h) != c.holder || strings.Count(log.String(), "last good list") != c.complaints {
			t.Errorf("after %q the token is %v, and the log has:\n%s", c.text, h, log.String())
		}
	}
}
