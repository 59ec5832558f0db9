package deploy

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/envelope"
)

// The files of a format together have every one of its fields set. They are
// never edited: a build that cannot open one whole has broken what its users
// have stored. A new field needs a new file.
func TestEveryFieldOfVersion1IsKept(t *testing.T) {
	for name, open := range map[string]func([]byte) (any, error){
		"state": func(data []byte) (any, error) {
			return state.Decode(envelope.Format{Kind: "state", Version: 1}.Wrap(data))
		},
		"settings": func(data []byte) (o any, err error) { o = new(callOptions); return o, json.Unmarshal(data, o) },
		"report":   func(data []byte) (r any, err error) { r = new(Report); return r, json.Unmarshal(data, r) },
	} {
		t.Run(name, func(t *testing.T) {
			files, err := filepath.Glob("testdata/v1/" + name + "*.json")
			require.NoError(t, err)
			require.NotEmpty(t, files)
			set := map[string]bool{}
			for _, file := range files {
				stored, err := os.ReadFile(file)
				require.NoError(t, err)
				opened, err := open(stored)
				require.NoError(t, err)
				again, err := json.Marshal(opened)
				require.NoError(t, err)
				require.JSONEq(t, string(stored), string(again), file)
				noteFields(reflect.ValueOf(opened), set)
			}
			maps.DeleteFunc(set, func(_ string, isSet bool) bool { return isSet })
			require.Empty(t, slices.Sorted(maps.Keys(set)), "no file has these fields")
		})
	}
}

// noteFields adds each stored field of our own types within v to set, as true if it has a value.
func noteFields(v reflect.Value, set map[string]bool) {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		noteFields(v.Elem(), set)
	case kind == reflect.Slice, kind == reflect.Map:
		for _, item := range v.Seq2() {
			noteFields(item, set)
		}
	case kind == reflect.Struct && strings.Contains(v.Type().PkgPath(), "safehelm"):
		for field, value := range v.Fields() {
			if name := v.Type().String() + "." + field.Name; field.IsExported() && field.Tag.Get("json") != "-" {
				set[name] = set[name] || !value.IsZero()
				noteFields(value, set)
			}
		}
	}
}

func TestANewerStateIsUnreadable(t *testing.T) {
	_, err := state.Decode(envelope.Format{Kind: "state", Version: 2}.Wrap([]byte("{}")))
	require.ErrorIs(t, err, ErrUnreadable)
	require.ErrorContains(t, err, "version")
}
