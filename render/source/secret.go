package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/values"
)

// A SecretRef names a Secret with the credentials for a chart's server. It may
// have any of these keys, which are the keys of Kubernetes' own Secret types:
//
//	username, password   a login
//	token                a bearer token
//	.dockerconfigjson    logins, as in an image pull Secret
//	tls.crt, tls.key     a client certificate
//	ca.crt               certificates to trust
type SecretRef struct {
	Reader          values.Reader
	Namespace, Name string
}

// withSecret returns the options with the content of their Secret. Credentials
// that are given directly come first.
func (o Options) withSecret(ctx context.Context) (Options, error) {
	if o.Secret.Name == "" {
		return o, nil
	}
	data, err := o.Secret.read(ctx)
	if err != nil {
		return o, fmt.Errorf("reading credentials from Secret %s: %w", printable.Line(o.Secret.Namespace+"/"+o.Secret.Name), err)
	}
	all := []Credentials{o.Credentials}
	if username, ok := data["username"]; ok {
		// A Secret that was made from a file often ends in a line break.
		all = append(all, Basic(strings.TrimRight(string(username), "\r\n"), strings.TrimRight(string(data["password"]), "\r\n")))
	}
	if token, ok := data["token"]; ok {
		all = append(all, Token(string(token)))
	}
	if config, ok := data[".dockerconfigjson"]; ok {
		all = append(all, DockerConfig(config))
	}
	if certificate, ok := data["tls.crt"]; ok {
		all = append(all, Certificate(certificate, data["tls.key"]))
	}
	if ca := data["ca.crt"]; len(ca) > 0 {
		o.CA = slices.Concat(o.CA, []byte("\n"), ca)
	} else if len(all) == 1 {
		return o, fmt.Errorf("the Secret %s has none of the keys username, token, .dockerconfigjson, tls.crt and ca.crt", printable.Line(o.Secret.Name))
	}
	o.Credentials = Join(all...)
	return o, nil
}

func (r SecretRef) read(ctx context.Context) (map[string][]byte, error) {
	if r.Reader == nil {
		return nil, invalid.Errorf("there is no Reader")
	}
	obj, err := r.Reader.Get(ctx, values.Ref{Kind: "Secret", Namespace: r.Namespace, Name: r.Name})
	if err != nil {
		return nil, err
	}
	var secret struct {
		Data map[string][]byte `json:"data"`
	}
	text, err := json.Marshal(obj)
	if err != nil || json.Unmarshal(text, &secret) != nil {
		return nil, errors.New("the Reader returned no Secret") // the cause could quote its content
	}
	return secret.Data, nil
}
