package plan

import (
	"testing"
	"time"

	"iam-reactor/internal/audit"
	"iam-reactor/internal/decision"
	"iam-reactor/internal/policy"
)

// Each case repairs at noon: first with no flag, and then with --approve and --inferred.
func TestRepair(t *testing.T) {
	var (
		extra    = grant("roles/storage.admin", gkeRole.Member)
		narrow   = grant("roles/compute.instanceGroupManagerServiceAgent", apisEditor.Member)
		swap     = entryAt(-time.Minute, pipeline, grants(extra), grants(gkeNetwork))
		repaired = func(g policy.Grant) []string { return []string{"applied repaired +" + string(g.Role)} }
		logged   = func(g policy.Grant, when time.Duration, caller string) Loss {
			return Loss{Grant: g, HeldAt: at(when), Removal: entryAt(when, caller, grants(g), nil)}
		}
		lossOf = func(g policy.Grant) []Loss { return []Loss{logged(g, -90*day, pipeline)} }
	)
	for name, c := range map[string]struct {
		losses       []Loss
		later        []audit.Event
		google       google
		journal      []decision.Entry
		ledger       decision.Ledger
		plain, asked []string
	}{
		"a default grant, however old its loss": {losses: lossOf(gkeRole), plain: repaired(gkeRole), asked: repaired(gkeRole)},
		"a grant that would wait for approval":  {losses: lossOf(extra), asked: repaired(extra)},
		"a loss whose caller is not known":      {losses: []Loss{{Grant: gkeRole, HeldAt: at(-day)}}, asked: repaired(gkeRole)},
		"an inferred default grant":             {losses: []Loss{{Grant: gkeRole}}, asked: repaired(gkeRole)},
		"an inferred grant of any other role":   {losses: []Loss{{Grant: extra}}},
		"a removal that stands":                 {losses: []Loss{logged(gkeRole, -day, agentManager)}},
		"an agent whose API is off":             {losses: lossOf(gkeRole), google: google{apisOff: true}},
		"the narrow role was lost before Editor": {
			losses: []Loss{logged(apisEditor, -time.Hour, pipeline), logged(narrow, -day, pipeline)}, plain: repaired(narrow), asked: repaired(narrow),
		},
		"and after it": {
			losses: []Loss{logged(apisEditor, -day, pipeline), logged(narrow, -time.Hour, pipeline)}, plain: repaired(narrow), asked: repaired(narrow),
		},
		"Google took the narrow role first": {
			losses: []Loss{logged(apisEditor, -time.Hour, pipeline), logged(narrow, -day, agentManager)}, plain: repaired(apisEditor), asked: repaired(apisEditor),
		},
		"a removal that reached the log after the diagnosis": {losses: []Loss{{Grant: extra, HeldAt: at(-time.Hour)}}, later: []audit.Event{swap}},
		"a reactor has just found that a trusted caller removed it": {
			losses: []Loss{{Grant: gkeRole, HeldAt: at(-time.Hour)}},
			ledger: ledgerOf([]decision.Entry{{Decision: decision.Decision{
				Action: decision.Restore, Outcome: decision.Skipped, Trigger: TriggerOf(swap), Left: decision.Changes(decision.TrustedCaller, gkeRole),
			}}}),
		},
		"an operator rejected its restore": {
			losses: lossOf(extra),
			journal: []decision.Entry{{Decision: decision.Decision{
				Action: decision.Restore, Outcome: decision.Skipped, Reason: decision.Rejected, Trigger: TriggerOf(lossOf(extra)[0].Removal), Left: decision.Changes("", extra),
			}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			facts, view := Facts{Place: shop, Timeline: timelineOf(c.later...), Journal: c.journal, Answer: c.google.answer}, View{Ledger: c.ledger, Now: noon}
			wantOutcome(t, rulesOf(t, "").Repair(c.losses, view.Now, RepairOrder{}, facts, view), c.plain)
			wantOutcome(t, rulesOf(t, "").Repair(c.losses, view.Now, RepairOrder{Approve: true, Inferred: true}, facts, view), c.asked)
		})
	}
}
