package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// alreadyDeployed reports whether input renders what the deployed revision
// holds, when it is not known what that was rendered from.
func (r *run) alreadyDeployed(ctx context.Context, input bundle.Input) (bool, error) {
	record, err := r.record(ctx, r.state.Op.Revision)
	if err != nil {
		return false, err
	}
	action := safety.Upgrade
	if record.Number == 1 {
		action = safety.Install
	}
	if err := r.refresh(ctx); err != nil {
		return false, err
	}
	env := r.environment(record.Number, action)
	same, err := r.rendersAs(ctx, input, env, record)
	if same || err != nil || action != safety.Install {
		return same, err
	}
	// An install looked up nothing of what it went on to create, such as a
	// password whose checksum it put into a pod template.
	env.Lookup = nil
	return r.rendersAs(ctx, input, env, record)
}

func (r *run) rendersAs(ctx context.Context, input bundle.Input, env bundle.Environment, record *Record) (bool, error) {
	content, err := render(ctx, r.id, input, env)
	if errors.Is(err, ErrInvalid) {
		return false, nil // the render of the upgrade has the say
	} else if err != nil {
		return false, err
	}
	if content.Chart.Name != record.Chart.Name || content.Chart.Version != record.Chart.Version || !sameValues(content.Values, record.Values) {
		return false, nil
	}
	rendered, stored := slices.Clone(content.Manifest), bundle.ParseManifest(record.Manifest)
	for _, hook := range content.Hooks {
		rendered = append(rendered, hook.Document)
	}
	for _, hook := range record.Hooks {
		stored = append(stored, hook.Document)
	}
	return sameObjects(rendered, stored, content.Unstable)
}

func sameValues(a, b map[string]any) bool {
	return len(a)+len(b) == 0 || reflect.DeepEqual(a, b)
}

// sameObjects compares two renders, apart from what differs in every render.
func sameObjects(rendered, stored bundle.Manifest, unstable []bundle.Fields) (bool, error) {
	paths := map[bundle.Key][]string{}
	for _, fields := range unstable {
		paths[fields.Key] = append(paths[fields.Key], fields.Paths...)
	}
	ours, err := stableTexts(rendered, paths)
	if err != nil {
		return false, err
	}
	theirs, err := stableTexts(stored, paths)
	if err != nil {
		return false, mark(ErrUnreadable, err)
	}
	// An object with a random name, such as a test Pod, is known by its kind alone.
	unnamed := map[string]int{}
	for key := range ours {
		if slices.Contains(paths[key], "") {
			unnamed[key.Kind]++
			delete(ours, key)
		}
	}
	for key := range theirs {
		if _, ok := ours[key]; !ok && unnamed[key.Kind] > 0 {
			unnamed[key.Kind]--
			delete(theirs, key)
		}
	}
	return maps.Equal(ours, theirs), nil
}

func stableTexts(docs bundle.Manifest, unstable map[bundle.Key][]string) (map[bundle.Key]string, error) {
	texts := map[bundle.Key]string{}
	for _, doc := range docs {
		objects, err := doc.Objects()
		if err != nil {
			return nil, err
		}
		for _, obj := range objects {
			key := bundle.KeyOf(obj)
			for _, pointer := range unstable[key] {
				blank(obj.Object, pointer)
			}
			text, err := json.Marshal(obj.Object)
			if err != nil {
				return nil, err
			}
			texts[key] += string(text)
		}
	}
	return texts, nil
}
