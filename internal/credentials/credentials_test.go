package credentials

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/source"
)

type vars = map[string]string

// parse reads "A=1 B=2".
func parse(text string) vars {
	parsed := vars{}
	for field := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(field, "=")
		parsed[name] = value
	}
	return parsed
}

func secret(name string, keys vars) Secret {
	s := Secret{Name: name, Data: map[string][]byte{}}
	for key, value := range keys {
		s.Data[key] = []byte(value + "\n")
	}
	return s
}

func want(t *testing.T, given string, got vars, text string) {
	t.Helper()
	if !maps.Equal(got, parse(text)) {
		t.Errorf("%s\n got %v\nwant %v", given, got, parse(text))
	}
}

func TestKeysBecomeVariables(t *testing.T) {
	for keys, variables := range map[string]string{
		"awsAccessKeyID=id awsSecretAccessKey=key":         "AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=key",
		"awsSecretAccessKey=old AWS_SECRET_ACCESS_KEY=new": "AWS_SECRET_ACCESS_KEY=new",
		"awsSecretAccessKey=old AWS_SECRET_ACCESS_KEY=":    "AWS_SECRET_ACCESS_KEY=old",
		"S3_ENDPOINT=minio:9000":                           "S3_ENDPOINT=minio:9000 AWS_ENDPOINT_URL=https://minio:9000",
		"AWS_ENDPOINT_URL=minio:9000 USE_SSL=false":        "S3_USE_HTTPS=false AWS_ENDPOINT_URL=http://minio:9000",
		"gcloud-application-credentials.json={}":           source.GoogleKeyJSON + "={}",
		"AZ_CLIENT_ID=c AZ_CLIENT_SECRET=s AZ_TENANT_ID=t": "AZURE_CLIENT_ID=c AZURE_CLIENT_SECRET=s AZURE_TENANT_ID=t",
		"AZ_SUBSCRIPTION_ID=s AZURE_STORAGE_ACCESS_KEY=k":  "AZURE_SUBSCRIPTION_ID=s AZURE_STORAGE_ACCESS_KEY=k",
		`https-host=Models.test headers={"A":"b"}`:         `models.test-headers={"A":"b"}`,
		`headers={"A":"b"}`:                                "",
		"HF_TOKEN=t HF_ENDPOINT=https://hub.test":          "HF_TOKEN=t HF_ENDPOINT=https://hub.test",
		"HUGGING_FACE_HUB_TOKEN=t":                         "HF_TOKEN=t",
		".dockerconfigjson={}":                             source.DockerConfigJSON + "={}",
		`.dockercfg={"r.test":{}}`:                         source.DockerConfigJSON + `={"auths":{"r.test":{}}}`,
	} {
		c := FromSecrets(nil, secret("keys", parse(keys)))
		want(t, keys, c.Vars, variables)
		if c.Ambient || c.From != "the Secret keys" {
			t.Errorf("%s: %+v", keys, c)
		}
	}
	if c := FromSecrets(nil); c.Ambient || c.From != "" || len(c.Vars) > 0 {
		t.Errorf("with no Secret: %+v", c)
	}
}

func TestAnnotationsBecomeSettings(t *testing.T) {
	expand := strings.NewReplacer("K/", "serving.kserve.io/s3-", "S/", "machinelearning.seldon.io/s3-", "F/", "serving.kubeflow.org/s3-")
	for annotations, settings := range map[string]string{
		"K/endpoint=m:9000":                                              "S3_ENDPOINT=m:9000 AWS_ENDPOINT_URL=https://m:9000",
		"S/endpoint=m:9000 S/usehttps=0":                                 "S3_ENDPOINT=m:9000 S3_USE_HTTPS=0 AWS_ENDPOINT_URL=http://m:9000",
		"K/endpoint=https://m K/usehttps=0":                              "S3_ENDPOINT=m S3_USE_HTTPS=1 AWS_ENDPOINT_URL=https://m",
		"F/region=c S/region=b K/region=a":                               "AWS_DEFAULT_REGION=a AWS_REGION=a",
		"F/verifyssl=0 K/useanoncredential=true":                         "S3_VERIFY_SSL=0 awsAnonymousCredential=true",
		"K/usevirtualbucket=true K/useaccelerate=true":                   "S3_USER_VIRTUAL_BUCKET=true S3_USE_ACCELERATE=true",
		"K/cabundle=/ca.crt K/cabundle-configmap=cas":                    "AWS_CA_BUNDLE=/ca.crt AWS_CA_BUNDLE_CONFIGMAP=cas",
		"kubectl.kubernetes.io/last-applied-configuration=key K/other=x": "",
	} {
		want(t, annotations, Settings(parse(expand.Replace(annotations))), settings)
	}
}

func TestAnnotationsWinOverKeys(t *testing.T) {
	for _, c := range []struct{ annotation, keys, variables string }{
		{"endpoint=a", "AWS_ENDPOINT_URL_S3=http://k AWS_ENDPOINT_URL=http://k", "S3_ENDPOINT=a AWS_ENDPOINT_URL=https://a"},
		{"endpoint=a", "S3_USE_HTTPS=0", "S3_ENDPOINT=a S3_USE_HTTPS=0 AWS_ENDPOINT_URL=http://a"},
		{"usehttps=0", "S3_ENDPOINT=k S3_USE_HTTPS=1", "S3_ENDPOINT=k S3_USE_HTTPS=0 AWS_ENDPOINT_URL=http://k"},
		{"region=a", "AWS_REGION=k", "AWS_REGION=a AWS_DEFAULT_REGION=a"},
	} {
		settings := Settings(parse("serving.kserve.io/s3-" + c.annotation))
		want(t, c.annotation+" "+c.keys, FromSecrets(settings, secret("s", parse(c.keys))).Vars, c.variables)
	}
}

func TestNoKeyMeetsAnotherSecretsEndpoint(t *testing.T) {
	for _, c := range []struct{ settings, first, second, variables string }{
		{"", "AWS_ENDPOINT_URL=http://a", "awsSecretAccessKey=b HF_TOKEN=b", "AWS_ENDPOINT_URL=http://a HF_TOKEN=b"},
		{"", "AWS_SECRET_ACCESS_KEY=a", "S3_ENDPOINT=b", "AWS_SECRET_ACCESS_KEY=a"},
		{"AWS_ENDPOINT_URL=http://a", "HF_TOKEN=a", "AWS_SECRET_ACCESS_KEY=b HF_ENDPOINT=b", "AWS_ENDPOINT_URL=http://a HF_TOKEN=a"},
		{"", "AZURE_SERVICE_URL=a STORAGE_EMULATOR_HOST=a", "AZ_CLIENT_SECRET=b gcloud-application-credentials.json=b", "AZURE_SERVICE_URL=a STORAGE_EMULATOR_HOST=a"},
		{"", "RCLONE_CONFIG_M_ENDPOINT=a", "RCLONE_CONFIG_M_SECRET_ACCESS_KEY=b RCLONE_CONFIG_N_TYPE=b", "RCLONE_CONFIG_M_ENDPOINT=a RCLONE_CONFIG_N_TYPE=b"},
		{"", "https-host=a headers=a", "https-host=b headers=b", "a-headers=a b-headers=b"},
		{"", "https-host=a", "headers=b", ""},
	} {
		got := FromSecrets(parse(c.settings), secret("a", parse(c.first)), secret("b", parse(c.second)))
		want(t, c.first+" and "+c.second, got.Vars, c.variables)
		if got.From != "the Secrets a, b" {
			t.Errorf("from %q", got.From)
		}
	}
}

func TestSecretsOverTheEnvironment(t *testing.T) {
	env := source.Credentials{Ambient: true, Vars: parse("AWS_ACCESS_KEY_ID=e AWS_SESSION_TOKEN=e AWS_ROLE_ARN=r AWS_ENDPOINT_URL_S3=e HF_TOKEN=e")}
	for top, variables := range map[string]string{
		"AWS_REGION=s":                     "AWS_REGION=s AWS_ACCESS_KEY_ID=e AWS_SESSION_TOKEN=e AWS_ROLE_ARN=r AWS_ENDPOINT_URL_S3=e HF_TOKEN=e",
		"AWS_ACCESS_KEY_ID=s":              "AWS_ACCESS_KEY_ID=s AWS_ROLE_ARN=r AWS_ENDPOINT_URL_S3=e HF_TOKEN=e",
		"AWS_ENDPOINT_URL=s HF_ENDPOINT=s": "AWS_ENDPOINT_URL=s AWS_ROLE_ARN=r HF_ENDPOINT=s",
	} {
		got := Over(source.Credentials{Vars: parse(top), From: "top"}, env)
		want(t, top, got.Vars, variables)
		if !got.Ambient || got.From != "top" {
			t.Errorf("%s: %+v", top, got)
		}
	}
}

func TestSuits(t *testing.T) {
	secrets := map[string]string{
		"token":   "token=t ca.crt=c namespace=n",
		"s3":      "awsAccessKeyID=i awsSecretAccessKey=k",
		"gcs":     "gcloud-application-credentials.json={}",
		"azure":   "AZURE_STORAGE_ACCESS_KEY=k AZURE_ACCOUNT_NAME=acme",
		"service": "AZ_CLIENT_ID=c AZURE_SERVICE_URL=https://dev.blob.core.windows.net",
		"web":     "https-host=models.test headers={}",
		"hub":     "HF_TOKEN=t",
		"docker":  `.dockerconfigjson={"auths":{"r.test:5000":{},"https://index.docker.io/v1/":{}}}`,
		"rclone":  "RCLONE_CONFIG_MINE_TYPE=s3",
	}
	for uri, suited := range map[string]string{
		"s3://b/m": "s3", "gs://b/m": "gcs", "hf://o/n": "hub", "mine:b/m": "rclone", "mine://b/m": "rclone",
		"https://acme.blob.core.windows.net/c/m": "azure", "https://acme.z7.blob.storage.azure.net/c/m": "azure",
		"https://other.blob.core.windows.net/c/m": "", "https://acme.blob.core.windows.net.test/c/m": "",
		"https://dev.blob.core.windows.net/c/m": "service", "https://Models.test:8443/m": "web", "https://models.test.example/m": "",
		"oci://r.test:5000/m:1": "docker", "oci://team/m:1": "docker", "oci://r.test/m:1": "", "file:///m": "",
	} {
		for name, keys := range secrets {
			if got := Suits(uri, secret(name, parse(keys))); got != (name == suited) {
				t.Errorf("%s and the Secret %s: %t", uri, name, got)
			}
		}
	}
}

func TestRemote(t *testing.T) {
	const around = "AWS_ACCESS_KEY_ID=e AWS_ENDPOINT_URL=http://e"
	for _, c := range []struct {
		uri, options, native, variables string
		ambient                         bool
	}{
		{"s3://b/m", "", "s3://b/m", around, true},
		{"other:b/m", "M_TYPE=s3", "other:b/m", around, true},
		{"m:b/m", "M_TYPE=sftp", "m:b/m", around, true},
		{
			"s3://b/m", "S3_TYPE=s3 S3_ACCESS_KEY_ID=i S3_SECRET_ACCESS_KEY=k S3_ENDPOINT=http://m S3_REGION=r S3_ENV_AUTH=false",
			"s3://b/m", "AWS_ACCESS_KEY_ID=i AWS_SECRET_ACCESS_KEY=k AWS_ENDPOINT_URL=http://m AWS_REGION=r", true,
		},
		{"my-s3:b/m", "MY_S3_TYPE=s3 MY_S3_ACCESS_KEY_ID=i", "s3://b/m", "AWS_ACCESS_KEY_ID=i", true},
		{"m:b/m", "M_TYPE=s3 M_ENDPOINT=m", "s3://b/m", "awsAnonymousCredential=true AWS_ENDPOINT_URL=https://m", true},
		{"m:/b/m", "M_TYPE=s3 M_ENDPOINT=m M_ENV_AUTH=true", "s3://b/m", "AWS_ACCESS_KEY_ID=e AWS_ENDPOINT_URL=https://m", true},
		{"gs:b/m", "", "gs://b/m", around, true},
		{"gs://b/m", "GS_ANONYMOUS=true GS_SERVICE_ACCOUNT_CREDENTIALS={}", "gs://b/m", around, false},
		{"gs://b/m", "GS_SERVICE_ACCOUNT_CREDENTIALS={}", "gs://b/m", around + " " + source.GoogleKeyJSON + "={}", true},
		{"g:b/m", "G_TYPE=gcs G_ENDPOINT=http://g/storage/v1/", "gs://b/m", around + " STORAGE_EMULATOR_HOST=http://g", true},
		{
			"z:c/a b", "Z_TYPE=azureblob Z_ACCOUNT=acme Z_KEY=k", "https://acme.blob.core.windows.net/c/a%20b",
			around + " AZURE_ACCOUNT_NAME=acme AZURE_STORAGE_ACCESS_KEY=k AZURE_SERVICE_URL=https://acme.blob.core.windows.net", true,
		},
		{
			"z:c/m", "Z_TYPE=azureblob Z_SAS_URL=https://acme.blob.core.chinacloudapi.cn/c?sig=s", "https://acme.blob.core.chinacloudapi.cn/c/m",
			around + " AZURE_STORAGE_SAS_TOKEN=sig=s AZURE_SERVICE_URL=https://acme.blob.core.chinacloudapi.cn", true,
		},
	} {
		given := source.Credentials{Vars: parse(around), Ambient: true}
		for option, value := range parse(c.options) {
			given.Vars[remotePrefix+option] = value
		}
		before := maps.Clone(given.Vars)
		native, got := Remote(c.uri, given)
		if native != c.native || got.Ambient != c.ambient || !maps.Equal(given.Vars, before) {
			t.Errorf("%s with %s: %s, %+v; the given variables are %v", c.uri, c.options, native, got, given.Vars)
		}
		if _, err := IsRemote(c.uri, given); (err != nil) != strings.Contains(c.options, "sftp") {
			t.Errorf("%s with %s: %v", c.uri, c.options, err)
		}
		maps.DeleteFunc(got.Vars, func(name, _ string) bool { return strings.HasPrefix(name, remotePrefix) })
		want(t, c.uri+" "+c.options, got.Vars, c.variables)
	}
}

func TestReadSecretAsTheKubeletMountsIt(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "pull")
	if err := errors.Join(
		os.MkdirAll(dir+"/..2030_01_01", 0o755), os.WriteFile(dir+"/..2030_01_01/.dockerconfigjson", []byte("{}"), 0o600),
		os.Symlink("..2030_01_01", dir+"/..data"), os.Symlink("..data/.dockerconfigjson", dir+"/.dockerconfigjson"),
	); err != nil {
		t.Fatal(err)
	}
	if s, err := ReadSecret(dir + "/"); err != nil || s.Name != "pull" || len(s.Data) != 1 || string(s.Data[".dockerconfigjson"]) != "{}" {
		t.Errorf("%+v, %v", s, err)
	}
	if _, err := ReadSecret(dir + "/absent"); err == nil || !strings.Contains(err.Error(), "the Secret absent") {
		t.Errorf("a missing one: %v", err)
	}
}
