package cloud

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/source/azure"
	"github.com/slipway-ml/slipway/internal/source/bucket"
)

const (
	acrScope = "https://containerregistry.azure.net/.default"
	// acrUser tells ACR that the password is a refresh token.
	acrUser = "00000000-0000-0000-0000-000000000000"
)

var (
	acrHost   = regexp.MustCompile(`^[a-z0-9-]+\.azurecr\.(io|cn|us)$`)
	acrClouds = map[string]string{".cn": "core.chinacloudapi.cn", ".us": "core.usgovcloudapi.net"}
)

// acrLogin trades a token of Microsoft Entra ID for one of the registry's own.
func acrLogin(ctx context.Context, a Access) (grant, error) {
	token, err := azure.Token(a.Transport, a.Credentials, acrClouds[path.Ext(a.Host)], acrScope)
	if err != nil {
		return grant{}, err
	}
	if token == nil {
		return grant{}, noIdentity("give its ServiceAccount a workload identity, and its pod the label azure.workload.identity/use")
	}
	entra, _, err := token.Fetch(ctx)
	if err != nil {
		return grant{}, err
	}
	refresh, err := acrExchange(ctx, a, entra)
	if err != nil {
		return grant{}, bucket.ExplainToken("the registry's token exchange", err, "check that AZURE_CLIENT_ID has the role AcrPush or AcrPull")
	}
	return grant{acrUser, refresh, expiryOf(refresh)}, nil
}

func acrExchange(ctx context.Context, a Access, entra string) (string, error) {
	form := url.Values{"grant_type": {"access_token"}, "service": {a.Host}, "access_token": {entra}}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+a.Host+"/oauth2/exchange", strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := bucket.Client(a.Registry).Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", &bucket.Answer{Status: resp.StatusCode, Header: resp.Header}
	}
	var answer struct {
		Token string `json:"refresh_token"`
	}
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&answer) != nil || answer.Token == "" {
		return "", errors.New("no refresh token")
	}
	return answer.Token, nil
}

// expiryOf reads a JWT's claim, since the answer states no expiry. Without one it assumes an hour.
func expiryOf(jwt string) time.Time {
	var claims struct {
		Expires int64 `json:"exp"`
	}
	if parts := strings.Split(jwt, "."); len(parts) == 3 {
		if data, err := base64.RawURLEncoding.DecodeString(parts[1]); err == nil && json.Unmarshal(data, &claims) == nil && claims.Expires > 0 {
			return time.Unix(claims.Expires, 0)
		}
	}
	return time.Now().Add(time.Hour)
}
