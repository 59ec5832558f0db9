//go:build deps

// Package deps keeps dependencies in go.mod until the packages that use them exist.
package deps

import (
	_ "github.com/distribution/distribution/v3/registry/handlers"
	_ "github.com/distribution/distribution/v3/registry/storage/driver/inmemory"
	_ "github.com/distribution/distribution/v3/registry/auth/htpasswd"
	_ "github.com/evanphx/json-patch/v5"
	_ "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	_ "github.com/santhosh-tekuri/jsonschema/v5"
	_ "github.com/spf13/cobra"
	_ "github.com/stretchr/testify/assert"
	_ "github.com/stretchr/testify/require"
	_ "go.yaml.in/yaml/v3"
	_ "helm.sh/helm/v3/pkg/action"
	_ "helm.sh/helm/v3/pkg/engine"
	_ "k8s.io/client-go/util/csaupgrade"
	_ "k8s.io/client-go/applyconfigurations"
	_ "k8s.io/apimachinery/pkg/util/managedfields"
)
