package cause

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/safehelm/safehelm/internal/risk"
	"github.com/safehelm/safehelm/safety"
)

func TestWhatAsks(t *testing.T) {
	const storage, credential, address = safety.RiskStorage, safety.RiskCredential, safety.RiskAddress
	for _, test := range []struct {
		kind     safety.RiskKind
		path     string
		was, now any
		asks     bool
	}{
		{storage, "/postgresql/enabled", true, false, true},
		{storage, "/disableCache", false, true, true},
		{storage, "/readers/replicaCount", 2.0, int64(0), true},
		{storage, "/persistence/claim/name", "a", "b", true},
		{storage, "/persistence/existingClaim", "data", "", false},
		{storage, "/database/type", "internal", "external", true},
		{storage, "/backend/type", "sqlite-pvc", "memory", true},
		{storage, "/extraVolumes", []any{"a", "b"}, []any{}, true},
		{storage, "/extraVolumes", []any{"a", "b"}, []any{"a"}, false},
		{storage, "/persistence/enabled", true, nil, false},
		{storage, "/sentinel/enabled", false, true, false},
		{storage, "/architecture", "standalone", "replication", false},
		{storage, "/storage/fullnameOverride", "a", "b", false},
		{storage, "/server/name", "a", "b", false},
		{credential, "/smtp/pass", "a", "b", true},
		{credential, "/env/DSN", "lost", "b", true},
		{credential, "/auth/password", "a", "", false},
		{address, "/controller/serviceType", "LoadBalancer", "NodePort", true},
		{address, "/service/loadBalancerIP", "192.0.2.1", "", false},
		{address, "/service/type", "LoadBalancer", "", false},
		{address, "/expose/type", "loadBalancer", "LoadBalancer", false},
		{address, "/expose/type", "loadBalancer", "loadBalancr", false},
		{storage, "/disk/type", "pd-ssd1", "pd-ssd2", true},
		{storage, "/redis/type", "internal", "external", true},
		{storage, "/persistence/existingClaim", "data-a", "data-b", true},
		{storage, "/persistence/existingClaim", "data", "${CLAIM}", false},
		{credential, "/auth/password", "a", " ", false},
		{credential, "/auth/password", "a", "$DB_PASSWORD", false},
		{credential, "/auth/password", "a", "ref+vault://db#password", false},
		{credential, "/auth/password", "a", "<path:db#password>", false},
		{credential, "/auth/password", "a", "********", false},
		{credential, "/auth/password", "a", "$S3_PASSWORD", false},
		{credential, "/auth/password", "a", "#{DbPassword}#", false},
		{credential, "/auth/password", "a", "((db_password))", false},
		{credential, "/auth/password", "a", "__DB_PASSWORD__", false},
		{credential, "/auth/password", "a", "%DB_PASSWORD%", false},
		{credential, "/auth/password", "a", "%x7Kq2%", true},
		{credential, "/auth/password", "a", "$2a$10$hash", true},
		{credential, "/auth/password", "a", "a\n", false},
		{credential, "/auth/password", "a", `"a"`, false},
		{credential, "/auth/password", "a", "YQ==", false},
		{credential, "/auth/password", "0123", int64(83), false},
		{credential, "/auth/password", "no", false, false},
		{credential, "/auth/password", "a", int64(83), true},
		{credential, "/auth/enabled", "false", false, true},
		{address, "/loadBalancer/name", "a", "b", false},
	} {
		e := edit{test.path, slot{test.was, true}, slot{test.now, true}}
		assert.Equal(t, test.asks, e.asks(risk.Loss{ID: risk.ID{Kind: test.kind}, Value: "lost"}), "%+v", test)
	}
}
