package claim_test

import (
	"testing"

	"github.com/qscaled/qscaled/internal/adapter/claim"
)

func TestAConflictLastsUntilOneTargetIsReleased(t *testing.T) {
	var registry claim.Registry
	first, successor, alias, other := registry.New("a"), registry.New("a"), registry.New("b"), registry.New("c")
	stake := func(c *claim.Claim, workers string, conflicts bool) {
		t.Helper()
		if err := c.Stake(workers); (err != nil) != conflicts {
			t.Errorf("staking %q: got %v, want a conflict: %t", workers, err, conflicts)
		}
	}
	stake(alias, "", false)
	stake(other, "", false)
	stake(first, "v1", false)
	stake(successor, "v1", false)
	first.Release()
	stake(other, "elsewhere", false)
	stake(alias, "v1", true)
	// A deploy renames the workers, and one pool sees that first.
	stake(successor, "v2", true)
	alias.Release()
	stake(successor, "v2", false)
}

func TestAYieldingClaimFailsAlone(t *testing.T) {
	var registry claim.Registry
	inFile, discovered := registry.New("a"), registry.New("b")
	discovered.Yield()
	_ = discovered.Stake("v1")
	for range 2 {
		if won, lost := inFile.Stake("v1"), discovered.Stake("v1"); won != nil || lost == nil {
			t.Fatal(won, lost)
		}
	}
	inFile.Release()
	if err := discovered.Stake("v1"); err != nil {
		t.Error(err)
	}
}
