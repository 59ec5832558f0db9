package deploy

import (
	"strconv"
	"strings"
)

// blank sets the value at a JSON Pointer to null, if there is one.
func blank(root any, pointer string) {
	at := strings.LastIndexByte(pointer, '/')
	if at < 0 {
		return
	}
	last := unescape(pointer[at+1:])
	switch parent, _ := lookUp(root, pointer[:at]); parent := parent.(type) {
	case map[string]any:
		parent[last] = nil
	case []any:
		if i, err := strconv.Atoi(last); err == nil && i >= 0 && i < len(parent) {
			parent[i] = nil
		}
	}
}

// lookUp returns the value at a JSON Pointer.
func lookUp(value any, pointer string) (_ any, found bool) {
	for _, segment := range strings.Split(pointer, "/")[1:] {
		switch parent := value.(type) {
		case map[string]any:
			value, found = parent[unescape(segment)]
		case []any:
			i, err := strconv.Atoi(segment)
			if found = err == nil && i >= 0 && i < len(parent); found {
				value = parent[i]
			}
		default:
			found = false
		}
		if !found {
			return nil, false
		}
	}
	return value, true
}

func unescape(segment string) string {
	return strings.ReplaceAll(strings.ReplaceAll(segment, "~1", "/"), "~0", "~")
}
