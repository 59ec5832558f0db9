package bundle

import (
	"fmt"
	"strconv"
	"strings"
)

// A HookEvent is a point in a release's life at which hooks run.
type HookEvent string

// Helm's hook events.
const (
	PreInstall   HookEvent = "pre-install"
	PostInstall  HookEvent = "post-install"
	PreUpgrade   HookEvent = "pre-upgrade"
	PostUpgrade  HookEvent = "post-upgrade"
	PreRollback  HookEvent = "pre-rollback"
	PostRollback HookEvent = "post-rollback"
	PreDelete    HookEvent = "pre-delete"
	PostDelete   HookEvent = "post-delete"
	Test         HookEvent = "test"
)

// A HookPolicy says when a hook is deleted, or when its logs are wanted.
type HookPolicy string

// Helm's hook policies.
const (
	BeforeHookCreation HookPolicy = "before-hook-creation"
	HookSucceeded      HookPolicy = "hook-succeeded"
	HookFailed         HookPolicy = "hook-failed"
)

// A Hook is a document that runs at events instead of belonging to the release.
type Hook struct {
	Document
	Kind           string       `json:"kind"`
	Name           string       `json:"name,omitempty"` // empty with generateName
	Events         []HookEvent  `json:"events"`
	Weight         int          `json:"weight,omitempty"`
	DeletePolicies []HookPolicy `json:"deletePolicies,omitempty"`
	LogPolicies    []HookPolicy `json:"logPolicies,omitempty"`
}

const hookAnnotation = "helm.sh/hook"

// NewHook returns doc, which holds an object of the given kind, name and
// annotations, as the hook that Helm's annotations describe. An event that Helm
// does not know is an error.
func NewHook(doc Document, kind, name string, annotations map[string]string) (Hook, error) {
	h := Hook{Document: doc, Kind: kind, Name: name}
	for item := range strings.SplitSeq(annotations[hookAnnotation], ",") {
		switch event := HookEvent(strings.ToLower(strings.TrimSpace(item))); event {
		case PreInstall, PostInstall, PreUpgrade, PostUpgrade, PreRollback, PostRollback, PreDelete, PostDelete, Test:
			h.Events = append(h.Events, event)
		case "test-success": // Helm 2's name
			h.Events = append(h.Events, Test)
		default:
			return Hook{}, fmt.Errorf("unknown hook event %.80q", event)
		}
	}
	h.Weight, _ = strconv.Atoi(annotations["helm.sh/hook-weight"]) // Helm reads a bad weight as 0
	h.DeletePolicies = policies(annotations["helm.sh/hook-delete-policy"])
	h.LogPolicies = policies(annotations["helm.sh/hook-output-log-policy"])
	return h, nil
}

func policies(list string) []HookPolicy {
	var items []HookPolicy
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.ToLower(strings.TrimSpace(item)); item != "" {
			items = append(items, HookPolicy(item))
		}
	}
	return items
}
