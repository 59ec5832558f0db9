package deploy_test

import (
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/safety"
)

func TestNoReportKeepsAListFromBeingDecoded(t *testing.T) {
	type status struct {
		Report deploy.Report `json:"report"`
		Seen   int           `json:"seen"`
	}
	zero, err := json.Marshal(status{Seen: 1})
	require.NoError(t, err)
	var list []status
	require.NoError(t, json.Unmarshal([]byte(`[`+string(zero)+`, {"report": null, "seen": 2}, {"report": {"reportVersion": 2, "more": []}, "seen": 3}]`), &list))
	require.Equal(t, []status{{Seen: 1}, {Seen: 2}, {Report: deploy.Report{Version: 2}, Seen: 3}}, list)
	for _, item := range list {
		require.ErrorIs(t, item.Report.Validate(), deploy.ErrInvalid)
	}
}

func TestReportDeepCopy(t *testing.T) {
	data, err := os.ReadFile("testdata/v1/report.json")
	require.NoError(t, err)
	var report deploy.Report
	require.NoError(t, json.Unmarshal(data, &report))
	report.Unavailable = []string{"metrics.k8s.io"}
	report.Risks = []safety.Risk{{Causes: []safety.Cause{{Path: "/a"}}}}
	copied := report.DeepCopy()
	require.NotSame(t, &report.Risks[0].Causes[0], &copied.Risks[0].Causes[0])
	require.Equal(t, &report, copied)
	for field, value := range reflect.ValueOf(report).Fields() {
		if kind := value.Kind(); kind != reflect.String && !value.CanInt() {
			require.NotEqual(t, value.Pointer(), reflect.ValueOf(*copied).FieldByIndex(field.Index).Pointer(), "%s is shared or unset", field.Name)
		}
	}
	require.Equal(t, new(deploy.Report), new(deploy.Report).DeepCopy())
	require.Nil(t, (*deploy.Report)(nil).DeepCopy())
}
