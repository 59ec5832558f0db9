package source

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"oras.land/oras-go/v2/registry/remote/auth"
)

// DockerConfig takes logins from the .dockerconfigjson of an image pull Secret.
// As for the kubelet, an entry may have a path or a wildcard ("*.example.com"),
// and the most specific wins. Credential helpers are not run.
//
// Data that cannot be read fails the first load that needs a server.
func DockerConfig(data []byte) Credentials {
	var config struct {
		Auths map[string]dockerLogin `json:"auths"`
	}
	// The decoder's message can quote the secret.
	invalid := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &config) != nil || config.Auths == nil
	return Credentials{func(_ context.Context, server *url.URL, _ bool) (identity, error) {
		if invalid {
			return identity{}, errors.New(`the Docker configuration is not a JSON object with logins under "auths"`)
		}
		best, most := "", 0
		for _, name := range slices.Sorted(maps.Keys(config.Auths)) {
			if n := specificity(name, server); n > most && config.Auths[name] != (dockerLogin{}) {
				best, most = name, n
			}
		}
		if most == 0 {
			return identity{}, nil
		}
		login, ok := config.Auths[best].decode()
		if !ok {
			return identity{}, fmt.Errorf(`in the Docker configuration, "auth" for %s is not user:password in base64`, server.Host)
		}
		return identity{login: login}, nil
	}}
}

type dockerLogin struct {
	Username, Password, Auth     string
	IdentityToken, RegistryToken string
}

func (d dockerLogin) decode() (auth.Credential, bool) {
	login := auth.Credential{Username: d.Username, Password: d.Password, RefreshToken: d.IdentityToken, AccessToken: d.RegistryToken}
	if d.Auth == "" {
		return login, true
	}
	pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(d.Auth, "=\r\n"))
	var ok bool
	login.Username, login.Password, ok = strings.Cut(string(pair), ":")
	return login, ok && err == nil
}

// specificity is zero if the entry called name is not for server, and otherwise
// higher for a longer path, then for a host without a wildcard.
func specificity(name string, server *url.URL) int {
	if _, rest, ok := strings.Cut(name, "://"); ok {
		name = rest
	}
	host, prefix, _ := strings.Cut(name, "/")
	prefix = path.Clean("/"+prefix) + "/"
	if strings.HasPrefix(prefix, "/v1/") || strings.HasPrefix(prefix, "/v2/") {
		prefix = prefix[len("/v1"):] // the API's version, as `docker login` once wrote it
	}
	prefix = strings.TrimRight(prefix, "/") + "/"
	if !strings.HasPrefix(path.Clean("/"+server.Path)+"/", prefix) {
		return 0
	}
	want, have := dockerHost(host), dockerHost(server.Host)
	if want == have {
		return 2*len(prefix) + 1
	}
	// With "/" between the labels, a wildcard stays within one, and off the port.
	labels := strings.NewReplacer(".", "/", ":", "/:")
	if ok, _ := path.Match(labels.Replace(want), labels.Replace(have)); ok && strings.Contains(want, "*") {
		return 2 * len(prefix)
	}
	return 0
}

// dockerHost gives one spelling to a host that has several.
func dockerHost(host string) string {
	host = strings.TrimSuffix(strings.ToLower(host), ":443")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		return "docker.io"
	}
	return host
}
