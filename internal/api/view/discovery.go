package view

import (
	"strings"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
)

// MostRefusalsShown keeps the notices from burying the pools.
const MostRefusalsShown = 10

// DiscoveryNotices says which places cannot be listed or declare nothing, and gives the reasons for up to so many refusals.
func DiscoveryNotices(places []api.Discovery, mostRefusals int) (notices []Notice) {
	var refusals []string
	for _, place := range places {
		switch {
		case place.Error != "" && place.Listed:
			notices = append(notices, Notice{Warning, "Discovery failing", "Cannot list " + place.Place + ", so its pools stay as they were: " + place.Error})
		case place.Error != "":
			notices = append(notices, Notice{Alerting, "Discovery failing", "Cannot list " + place.Place + ", so none of its workloads is scaled: " + place.Error})
		case !place.Listed:
			notices = append(notices, Notice{Held, "Discovering", "The first listing of " + place.Place + " has not ended, so none of its workloads is scaled yet."})
		case place.TurnedEmpty:
			notices = append(notices, Notice{Warning, "Discovery finds nothing", "The listing of " + place.Place + " has suddenly become empty. Its pools are kept until it has stayed so for five minutes."})
		case place.Pools == 0 && len(place.Refused) == 0:
			notices = append(notices, Notice{Held, "Nothing discovered", "No workload declares a pool in " + place.Place + "."})
		}
		for _, refusal := range place.Refused {
			outcome := " is not used: "
			if refusal.Running {
				outcome = " keeps its old settings: "
			}
			refusals = append(refusals, Clean(refusal.Pool+outcome+refusal.Reason))
		}
	}
	if more := len(refusals) - mostRefusals; more > 0 {
		refusals = append(refusals[:mostRefusals], "`qscaled check` shows "+prose.Count(more)+" more.")
	}
	if len(refusals) > 0 {
		notices = append(notices, Notice{Warning, "Declaration refused", strings.Join(refusals, "\n")})
	}
	return notices
}
