package drift

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// enlargedClaim returns the size of a claim that someone else has enlarged. A claim
// cannot shrink, so sending the desired size would fail every upgrade.
func enlargedClaim(desired, live *unstructured.Unstructured, o owners) paths {
	size := []string{"spec", "resources", "requests", "storage"}
	for _, name := range size {
		o = o.member(name)
	}
	want, wantErr := resource.ParseQuantity(fmt.Sprint(dig(desired.Object, size...)))
	found, foundErr := resource.ParseQuantity(text(live.Object, size...))
	if wantErr != nil || foundErr != nil || found.Cmp(want) <= 0 || o.otherManager() == "" {
		return nil
	}
	return paths{literal(size...)}
}

// injectedPullSecrets returns those that OpenShift appends to every service
// account. The list has one owner as a whole, so only an entry's name
// distinguishes it from one that the chart has dropped.
func injectedPullSecrets(live *unstructured.Unstructured) (ps paths) {
	found, _ := live.Object["imagePullSecrets"].([]any)
	for _, secret := range found {
		if name := text(secret, "name"); strings.Contains(name, "-dockercfg-") {
			p := literal("imagePullSecrets", "")
			p[1].where = map[string]string{"name": name}
			ps = append(ps, p)
		}
	}
	return ps
}
