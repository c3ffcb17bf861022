package api

// A Discovery is how one [[discover]] table stands.
type Discovery struct {
	// Place says where the table looks.
	Place string `json:"place"`
	// Listed is false until a listing has succeeded.
	Listed bool `json:"listed"`
	// Error is why the last listing failed. The pools stay as they were.
	Error string `json:"error,omitempty"`
	// TurnedEmpty says that the listing has suddenly become empty, and that its pools are kept for now.
	TurnedEmpty bool `json:"turned_empty,omitempty"`
	// Pools counts those that run.
	Pools   int       `json:"pools"`
	Refused []Refusal `json:"refused,omitempty"`
}

// Failing reports whether the place's workloads are not known.
func (d Discovery) Failing() bool { return d.Error != "" || d.TurnedEmpty }

// A Refusal is a workload's declaration that cannot be used.
type Refusal struct {
	Pool   string `json:"pool"`
	Reason string `json:"reason"`
	// Running says that the pool goes on with the settings that it had.
	Running bool `json:"running"`
}

// FindRefusal returns the refusal of a pool's declaration, if there is one.
func FindRefusal(places []Discovery, pool string) (Refusal, bool) {
	for _, place := range places {
		for _, refusal := range place.Refused {
			if refusal.Pool == pool {
				return refusal, true
			}
		}
	}
	return Refusal{}, false
}
