package registry_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/config"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
)

// cloud stands in for a cloud's registry and for the services that lead from a pod's identity to its login.
type cloud struct {
	*rt.Registry
	name string

	mu sync.Mutex
	cloudState
}

type cloudState struct {
	// issued counts the logins given out, of which those up to revoked no longer work.
	issued, revoked int
	life            time.Duration
	// failWith is the status of every call for a login, if it is set.
	failWith int
	public   bool

	// These are ECR's.
	repositories    map[string]bool
	apiCalls        int
	mayNotCreate    bool
	hangsUpIfAbsent bool
}

var cloudUsers = map[string]string{"ecr": "AWS", "google": "oauth2accesstoken", "acr": "00000000-0000-0000-0000-000000000000"}

// startCloud also gives the test the environment of a pod with a workload identity there, and no other.
func startCloud(t *testing.T, name string) *cloud {
	c := &cloud{Registry: rt.Start(t), name: name, cloudState: cloudState{life: time.Hour, repositories: map[string]bool{}}}
	services := httptest.NewServer(http.HandlerFunc(c.serveServices))
	t.Cleanup(services.Close)
	c.Intercept(c.serveRegistry)
	for _, entry := range os.Environ() {
		if name := regexp.MustCompile(`^(AWS|AZURE|AZ|GOOGLE|CLOUDSDK)_\w+`).FindString(entry); name != "" {
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	token := writeFile(t, filepath.Join(home, "token"), "pod-token")
	for name, value := range map[string]string{
		"HOME": home, "DOCKER_CONFIG": home,
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL_ECR": services.URL, "AWS_ENDPOINT_URL_STS": services.URL,
		"AWS_REGION": "eu-west-1", "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/pod", "AWS_WEB_IDENTITY_TOKEN_FILE": token,
		"GCE_METADATA_HOST":    services.Listener.Addr().String(),
		"AZURE_AUTHORITY_HOST": services.URL, "AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "pod", "AZURE_FEDERATED_TOKEN_FILE": token,
	} {
		t.Setenv(name, value)
	}
	return c
}

func (c *cloud) settings() config.Registry {
	return config.Registry{Address: c.Config.Address, PlainHTTP: true, Identity: c.name}
}

func (c *cloud) change(change func(*cloudState)) cloudState {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.cloudState)
	return c.cloudState
}

func (c *cloud) state() cloudState { return c.change(func(*cloudState) {}) }

// issue makes a password in the form of a JWT, whose signature is its number.
func (c *cloud) issue(w http.ResponseWriter, answer func(password string, expires time.Time)) {
	if c.failWith != 0 {
		w.WriteHeader(c.failWith)
		return
	}
	c.issued++
	expires := time.Now().Add(c.life)
	answer(fmt.Sprintf("jwt.%s.%d", base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, expires.Unix())), c.issued), expires)
}

func (c *cloud) serveServices(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, action, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	switch {
	case action != "" && regexp.MustCompile(`Credential=POD/\d+/eu-west-1/ecr/`).MatchString(r.Header.Get("Authorization")):
		c.serveECR(w, r, action)
	case r.FormValue("WebIdentityToken") == "pod-token":
		fmt.Fprint(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>POD</AccessKeyId>
			<SecretAccessKey>key</SecretAccessKey><SessionToken>session</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>
			</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)
	case r.Header.Get("Metadata-Flavor") == "Google":
		c.issue(w, func(password string, _ time.Time) {
			fmt.Fprintf(w, `{"access_token": %q, "expires_in": %d}`, password, int(c.life.Seconds()))
		})
	case r.FormValue("client_assertion") == "pod-token" && r.FormValue("scope") == "https://containerregistry.azure.net/.default":
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token": "entra-token", "expires_in": 3600}`)
	default:
		w.WriteHeader(http.StatusForbidden)
	}
}

func (c *cloud) serveECR(w http.ResponseWriter, r *http.Request, action string) {
	var in struct {
		RepositoryName  string
		RepositoryNames []string
	}
	_ = json.NewDecoder(r.Body).Decode(&in)
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	refuse := func(code string) { http.Error(w, `{"__type": "`+code+`"}`, http.StatusBadRequest) }
	if action == "GetAuthorizationToken" {
		c.issue(w, func(password string, expires time.Time) {
			fmt.Fprintf(w, `{"authorizationData": [{"authorizationToken": %q, "expiresAt": %d}]}`, base64.StdEncoding.EncodeToString([]byte("AWS:"+password)), expires.Unix())
		})
		return
	}
	c.apiCalls++
	switch {
	case action == "DescribeRepositories" && c.repositories[in.RepositoryNames[0]]:
		fmt.Fprint(w, "{}")
	case action == "DescribeRepositories":
		refuse("RepositoryNotFoundException")
	case c.mayNotCreate:
		refuse("AccessDeniedException")
	case c.repositories[in.RepositoryName]:
		refuse("RepositoryAlreadyExistsException")
	default:
		c.repositories[in.RepositoryName] = true
		fmt.Fprint(w, "{}")
	}
}

var repositoryInPath = regexp.MustCompile(`^/v2/(.+)/(blobs|manifests)/`)

func (c *cloud) serveRegistry(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if c.admit(w, r) {
		c.Public(w, r, next)
	}
}

func (c *cloud) admit(w http.ResponseWriter, r *http.Request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	user, password, _ := r.BasicAuth()
	var number int
	_, _ = fmt.Sscan(password[strings.LastIndex(password, ".")+1:], &number)
	repository := repositoryInPath.FindStringSubmatch(r.URL.Path)
	switch {
	case r.URL.Path == "/oauth2/exchange" && r.FormValue("grant_type") == "access_token" &&
		r.FormValue("access_token") == "entra-token" && r.FormValue("service") == r.Host:
		c.issue(w, func(password string, _ time.Time) { fmt.Fprintf(w, `{"refresh_token": %q}`, password) })
	case !c.public && (user != cloudUsers[c.name] || number <= c.revoked):
		w.Header().Set("WWW-Authenticate", `Basic realm="cloud"`)
		w.WriteHeader(http.StatusUnauthorized)
	case c.name != "ecr" || repository == nil || c.repositories[repository[1]]:
		return true
	case c.hangsUpIfAbsent && r.Method == http.MethodPost:
		panic(http.ErrAbortHandler)
	default:
		http.Error(w, `{"errors": [{"code": "NAME_UNKNOWN"}]}`, http.StatusNotFound)
	}
	return false
}
