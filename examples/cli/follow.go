package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/safety"
)

// follow calls begin until that succeeds, and then sees the revision through
// from what is stored. If each poll stated the input again, two commands that
// wait on one release would supersede each other for ever.
func follow(id deploy.ID, begin step) step {
	var begun *deploy.Result
	return func(ctx context.Context, d *deploy.Deployer) (deploy.Result, error) {
		if begun == nil {
			result, err := begin(ctx, d)
			if err == nil {
				begun = &result
			}
			return result, err
		}
		result, err := d.Maintain(ctx, id)
		if overtaken(*begun, result) {
			result.RequeueAfter = 0
			err = &deploy.Error{Release: id, Err: fmt.Errorf("revision %d was overtaken by another writer's %s",
				begun.Revision, strings.ToLower(string(result.Action)))}
			result.Message = err.Error()
		}
		return result, err
	}
}

func overtaken(begun, now deploy.Result) bool {
	switch {
	case now.Action == "", now.Action == begun.Action && now.Revision == begun.Revision:
		return false
	case now.Action == safety.Rollback && now.Revision == begun.Revision+1:
		return now.Phase == safety.Deployed // --rollback-on-failure ends in another phase
	}
	return true
}
