package bundle

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
)

// maxNameLength is Helm's limit, which leaves charts ten characters of a label.
const maxNameLength = 53

// ValidateName checks a release's name and namespace by Helm's rules.
func ValidateName(name, namespace string) error {
	switch {
	case len(name) > maxNameLength:
		return fmt.Errorf("release name %.80q has %d characters; the limit is %d", name, len(name), maxNameLength)
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		return fmt.Errorf("release name %q must be lower-case letters, digits, '-' and '.', and start and end with a letter or digit", name)
	case len(validation.IsDNS1123Label(namespace)) > 0:
		return fmt.Errorf("namespace %.80q must be 1 to 63 lower-case letters, digits and '-', and start and end with a letter or digit", namespace)
	}
	return nil
}
