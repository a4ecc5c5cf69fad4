package credentials

import (
	"strings"

	"github.com/slipway-ml/slipway/internal/source"
)

// annotationPrefixes are KServe's, Seldon's and that of their forerunner. The first wins.
var annotationPrefixes = []string{"serving.kserve.io/", "machinelearning.seldon.io/", "serving.kubeflow.org/"}

var annotationVariables = map[string]string{
	"s3-endpoint":           "S3_ENDPOINT",
	"s3-usehttps":           "S3_USE_HTTPS",
	"s3-region":             "AWS_DEFAULT_REGION",
	"s3-verifyssl":          "S3_VERIFY_SSL",
	"s3-usevirtualbucket":   "S3_USER_VIRTUAL_BUCKET", // KServe spells it so.
	"s3-useaccelerate":      "S3_USE_ACCELERATE",
	"s3-useanoncredential":  anonymousS3,
	"s3-cabundle":           "AWS_CA_BUNDLE",
	"s3-cabundle-configmap": "AWS_CA_BUNDLE_CONFIGMAP",
}

// Settings returns the variables that KServe's and Seldon's annotations stand
// for. Other annotations are left out, since kubectl copies a whole Secret into one.
func Settings(annotations map[string]string) map[string]string {
	vars := map[string]string{}
	for suffix, name := range annotationVariables {
		for _, prefix := range annotationPrefixes {
			if vars[name] == "" {
				set(vars, name, strings.TrimSpace(annotations[prefix+suffix]))
			}
		}
	}
	set(vars, "AWS_REGION", vars["AWS_DEFAULT_REGION"])
	if scheme, host, ok := strings.Cut(vars["S3_ENDPOINT"], "://"); ok {
		vars["S3_ENDPOINT"], vars["S3_USE_HTTPS"] = host, "1"
		if strings.EqualFold(scheme, "http") {
			vars["S3_USE_HTTPS"] = "0"
		}
	}
	set(vars, "AWS_ENDPOINT_URL", endpointURL(vars["S3_ENDPOINT"], vars["S3_USE_HTTPS"]))
	return vars
}

// settle lays settings over the variables of their Secret, in whichever spelling that has them.
func settle(vars, settings map[string]string) {
	given := source.Credentials{Vars: settings}
	for _, names := range [][]string{s3.endpoints, s3.regions} {
		if given.Get(names...) != "" {
			drop(vars, names)
		}
	}
	for name, value := range settings {
		// Yatai's are the operator's defaults, which must not draw a token away from its own server.
		if !bentoStore.owns(name) || vars[name] == "" {
			vars[name] = value
		}
	}
	// The endpoint and its scheme may come one from an annotation and the other from a key.
	if given.Get("S3_ENDPOINT", "S3_USE_HTTPS") != "" {
		set(vars, "AWS_ENDPOINT_URL", endpointURL(vars["S3_ENDPOINT"], vars["S3_USE_HTTPS"]))
	}
}

// endpointURL gives an endpoint a scheme if it has none.
func endpointURL(endpoint, useHTTPS string) string {
	switch {
	case endpoint == "", strings.Contains(endpoint, "://"):
		return endpoint
	case useHTTPS == "0", strings.EqualFold(useHTTPS, "false"):
		return "http://" + endpoint
	}
	return "https://" + endpoint
}
