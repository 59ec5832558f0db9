package source

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func mustParse(t *testing.T, text string) *url.URL {
	u, err := url.Parse(text)
	require.NoError(t, err)
	return u
}

// Loopback servers differ only by port, so the other cases are put to the rule itself.
func TestRedirectRule(t *testing.T) {
	for to, kept := range map[string]bool{
		"https://charts.example/b":     true,
		"https://CHARTS.example:443/b": true,
		"https://cdn.charts.example/b": false,
		"https://charts.example:8443":  false,
		"http://charts.example/b":      false,
		"http://charts.example:443/b":  false,
		"https://other.example/b":      false,
	} {
		req := &http.Request{URL: mustParse(t, to), Header: http.Header{"Authorization": {"x"}}}
		require.NoError(t, checkRedirect(req, []*http.Request{{URL: mustParse(t, "https://charts.example/a")}}))
		assert.Equal(t, kept, req.Header.Get("Authorization") != "", to)
	}
}

func TestDockerConfigMatching(t *testing.T) {
	credentials := DockerConfig([]byte("\ufeff" + `{"credsStore": "desktop", "auths": {
		"https://index.docker.io/v1/": {"username": "hub"},
		"registry.example":            {"username": "host"},
		"registry.example/team":       {"username": "team"},
		"registry.example/helper":     {},
		"registry.example:5000":       {"username": "port"},
		"https://old.example/v2/":     {"auth": "b2xkOnA6dw=="},
		"*.cloud.example":             {"username": "wildcard"},
		"eu.cloud.example":            {"username": "eu"},
		"[::1]:5000":                  {"username": "six"}
	}}`))
	for server, want := range map[string]string{
		"docker.io/library/web":          "hub",
		"registry.example/web":           "host",
		"Registry.Example:443":           "host",
		"registry.example/team/web":      "team",
		"registry.example/teammate/web":  "host",
		"registry.example/team/../web":   "host",
		"registry.example/helper/web":    "host",
		"registry.example:5000/web":      "port",
		"registry.example:5001/web":      "",
		"registry.example.other.example": "",
		"old.example/web":                "old",
		"us.cloud.example/web":           "wildcard",
		"eu.cloud.example/web":           "eu",
		"a.b.cloud.example/web":          "",
		"us.cloud.example:5000/web":      "",
		"cloud.example/web":              "",
		"[::1]:5000/web":                 "six",
	} {
		id, err := credentials.identity(t.Context(), mustParse(t, "https://"+server), false)
		require.NoError(t, err)
		assert.Equal(t, want, id.login.Username, server)
	}
}
