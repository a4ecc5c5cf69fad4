package revision

// MayTake reports whether the revision was planned in the knowledge of all that
// another installation has written for the service, whose highest revision is given.
func (r *Revision) MayTake(installation string, highest int) bool {
	return r.TakesFrom == installation && r.Number > highest
}
