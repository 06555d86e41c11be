package index

// RefoldInStepsOf lets a short log take as many updates as a long one does.
func (f *Follower) RefoldInStepsOf(facts uint64) { f.refoldLimit = facts }
