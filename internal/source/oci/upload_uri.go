package oci

import "strings"

// UploadURI names an upload by its artifact repository, so that another installation can read it.
func UploadURI(artifacts, listingDigest string) string {
	return "oci://" + artifacts + ":listing-" + strings.TrimPrefix(listingDigest, "sha256:")
}
