package planner

import "context"

// findSecrets records the pods' pull Secrets, and copies those of the operator's that pinning may need.
func (p *pinner) findSecrets(ctx context.Context) (err error) {
	if p.draft.PullSecrets, err = p.inputs.PodPullSecrets(ctx, p.draft); err != nil || p.dryRun {
		return err
	}
	return p.inputs.CopySecrets(ctx, p.draft)
}
