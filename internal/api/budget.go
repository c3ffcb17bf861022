package api

// A Budget is a limit that pools share, and who holds it. Its figures are in the budget's own units.
type Budget struct {
	Name string `json:"name"`
	Max  int    `json:"max"`
	// Used and Wanted are the sums over Pools.
	Used   int `json:"used"`
	Wanted int `json:"wanted"`
	// UnknownPools counts the Pools that are Unknown.
	UnknownPools int `json:"unknown_pools"`
	// Unlisted says that discovery still lacks a first listing, so that pools may be missing.
	Unlisted bool `json:"unlisted,omitempty"`
	// Pools has the largest holder first. It is never nil.
	Pools []BudgetHolder `json:"pools"`
}

// A BudgetHolder is one pool's part in a Budget.
type BudgetHolder struct {
	Pool           string `json:"pool"`
	Priority       int    `json:"priority"`
	UnitsPerWorker int    `json:"units_per_worker,omitempty"`
	Used           int    `json:"used"`
	// Wanted is what the pool would use if it had no budgets.
	Wanted int `json:"wanted"`
	// Unknown says that its target has not been read, so it is counted at its max.
	Unknown bool `json:"unknown,omitempty"`
	// Absent says that qscaled is not running the pool, so it is counted at what it last held.
	Absent bool `json:"absent,omitempty"`
}

// Add adds a pool to the budget and to its sums.
func (b *Budget) Add(holder BudgetHolder) {
	b.Pools, b.Used, b.Wanted = append(b.Pools, holder), b.Used+holder.Used, b.Wanted+holder.Wanted
	if holder.Unknown {
		b.UnknownPools++
	}
}
