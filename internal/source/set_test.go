package source

import "testing"

func TestRedactKeepsRevisionsAndDropsLogins(t *testing.T) {
	for uri, want := range map[string]string{
		"hf://gpt2@main": "hf://gpt2@main",
		"hf://a/b@main@https://u:secret@mirror/x": "hf://a/b@main@https://mirror/x",
		"hf://u:secret@a/b":                       "hf://a/b",
		"oci://model@sha256:abc":                  "oci://model@sha256:abc",
		"oci://registry:5000/model@sha256:abc":    "oci://registry:5000/model@sha256:abc",
		"oci://u:secret@registry/model":           "oci://registry/model",
		"https://secret@host/a?sig=secret":        "https://host/a",
	} {
		if got := Redact(uri); got != want {
			t.Errorf("%s is shown as %s, want %s", uri, got, want)
		}
	}
}
