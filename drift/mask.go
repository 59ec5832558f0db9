package drift

import "github.com/safehelm/safehelm/internal/redact"

// secrecy says how much of a value may be shown. In a Secret, only the fields
// known to be safe are shown, so that a misspelt or misplaced field is hidden too.
type secrecy uint8

const (
	public secrecy = iota
	secretRoot
	secretMetadata
	keysOnly // a map's keys may be shown
	hidden
)

func (s secrecy) enter(m map[string]any) secrecy {
	if s == public && redact.EmbedsSecret(m) {
		return secretRoot
	}
	return s
}

func (s secrecy) member(name string) secrecy {
	switch s {
	case public:
		return public
	case secretRoot:
		switch name {
		case "apiVersion", "kind", "type", "immutable":
			return public
		case "metadata":
			return secretMetadata
		}
		return keysOnly
	case secretMetadata:
		switch name {
		case "name", "namespace", "labels", "finalizers", "ownerReferences":
			return public
		}
		return keysOnly // annotations too: several tools keep a copy of the Secret there
	default:
		return hidden
	}
}

func (s secrecy) element() secrecy {
	if s == public {
		return public
	}
	return hidden
}

// show returns a copy of v that is safe to print. It sets masked if it hid anything.
func (s secrecy) show(v any, masked *bool) any {
	switch v := canonical(v).(type) {
	case absent:
		return nil
	case map[string]any:
		if s = s.enter(v); s == hidden {
			break
		}
		out := make(map[string]any, len(v))
		for name, member := range v {
			out[name] = s.member(name).show(member, masked)
		}
		return out
	case []any:
		if s != public {
			break
		}
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = s.show(item, masked)
		}
		return out
	default:
		if s == public {
			return v
		}
	}
	*masked = true
	return redact.Mask
}
