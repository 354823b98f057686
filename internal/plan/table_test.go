package plan

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"iam-reactor/internal/audit"
	"iam-reactor/internal/decision"
	"iam-reactor/internal/policy"
)

// Each case is a write to the project at noon, and the rule runs a second later unless the case says when.
func TestRestore(t *testing.T) {
	const (
		protectWorker = "protect: [{resource: '*', member: 'serviceAccount:worker@*', grace: 0s}]"
		ann           = "ann@example.com"
	)
	var (
		narrower = grant("roles/compute.instanceGroupManagerServiceAgent", apisEditor.Member)
		extra    = grant("roles/storage.admin", gkeRole.Member)
		hours    = func(n int) (times []time.Duration) {
			for i := n; i > 0; i-- {
				times = append(times, -time.Duration(i)*time.Hour)
			}
			return times
		}
		tenant = func(number int) policy.Grant {
			return grant(gkeNetwork.Role, policy.Member(fmt.Sprintf("serviceAccount:service-%d@container-engine-robot.iam.gserviceaccount.com", number)))
		}
		ownRestore = []audit.Event{entryAt(time.Second, self, nil, grants(workerViewer))}
	)
	for name, c := range map[string]struct {
		config, caller, tool string
		removed, added, live []policy.Grant
		later                []audit.Event
		google               google
		kept                 []policy.Grant
		journal              []decision.Entry
		holds                []decision.Hold
		now                  time.Duration
		want                 []string
	}{
		"a default grant comes back, and a person's does not": {
			removed: grants(gkeRole, annViewer), want: []string{"applied agent_removed +roles/container.serviceAgent"},
		},
		"the reactor's own write": {caller: self, removed: grants(gkeRole), want: []string{"skipped own_write roles/container.serviceAgent"}},
		"Google's own write":      {caller: agentManager, removed: grants(gkeRole), want: []string{"skipped removed_by_google roles/container.serviceAgent"}},
		"an excluded member": {
			config: "exclude: {members: ['*@cloudservices.gserviceaccount.com']}", removed: grants(apisEditor), want: []string{"skipped excluded roles/editor"},
		},
		"a later write decides": {
			removed: grants(apisEditor), later: []audit.Event{entryAt(time.Second, ann, nil, grants(apisEditor))}, want: []string{"skipped superseded roles/editor"},
		},
		"a removal from before an undo": {
			removed: grants(apisEditor), now: time.Hour, want: []string{"skipped undone roles/editor"},
			journal: written(time.Minute, decision.Decision{Action: decision.Undo, Removed: decision.Changes(decision.UndoneByOperator, apisEditor)}),
		},
		"a hold": {removed: grants(apisEditor), holds: holdOn(apisEditor.Member), want: []string{"skipped held roles/editor"}},
		"a hold that has ended": {
			removed: grants(apisEditor), holds: holdOn(apisEditor.Member), now: time.Hour, want: []string{"applied agent_removed +roles/editor"},
		},
		"a trusted caller": {
			config: "restore: {trusted_callers: [" + ann + "]}", caller: ann, removed: grants(apisEditor), want: []string{"skipped trusted_caller roles/editor"},
		},
		"a read that still shows the grant may be stale": {removed: grants(apisEditor), live: grants(apisEditor), want: []string{"watch 2m0s"}},
		"a grant that stays present": {
			removed: grants(apisEditor), live: grants(apisEditor), now: Lag, want: []string{"skipped already_present roles/editor"},
		},
		"the catalogue's replacement": {
			removed: grants(apisEditor), added: grants(narrower), live: grants(narrower), want: []string{"skipped swapped roles/editor"},
		},
		"both roles go, and somebody gives the replacement again": {
			removed: grants(apisEditor, narrower), live: grants(narrower), now: Lag,
			want: []string{"skipped already_present " + string(narrower.Role), "skipped swapped roles/editor"},
		},
		"both roles go, and the replacement is restored first": {
			removed: grants(apisEditor, narrower), live: grants(narrower), journal: restored(grants(narrower), 0),
			want: []string{"applied agent_removed +roles/editor"},
		},
		"both roles go, and somebody gives the replacement while its restore has no answer": {
			removed: grants(apisEditor, narrower), live: grants(narrower), journal: restored(grants(narrower), 0)[:1],
			later: []audit.Event{entryAt(time.Second, pipeline, nil, grants(narrower))},
			want:  []string{"skipped superseded " + string(narrower.Role), "skipped swapped roles/editor"},
		},
		"a protected account's grant only turned into its tombstone, before an undelete": {
			config: protectWorker, removed: grants(workerViewer), added: grants(workerGone), want: []string{"skipped account_gone roles/viewer"},
			google: google{lives: []audit.Event{deleted(-time.Second, worker), undeleted(time.Second, worker)}},
		},
		"an unrelated role for a default one": {
			removed: grants(gkeRole), added: grants(extra), live: grants(extra), want: []string{"pending swapped +roles/container.serviceAgent"},
		},
		"another role for one that people gave": {
			removed: grants(extra), added: grants(gkeNetwork), live: grants(gkeNetwork), want: []string{"skipped swapped roles/storage.admin"},
		},
		"a person removes it again": {
			caller: ann, tool: "google-cloud-sdk gcloud/500", removed: grants(apisEditor), journal: restored(grants(apisEditor), -time.Hour),
			want: []string{"skipped repeated_by_person roles/editor"},
		},
		"a person removes it between two tries of one restore": {
			caller: ann, tool: "google-cloud-sdk gcloud/500", removed: grants(apisEditor), now: time.Hour,
			journal: append(restored(grants(apisEditor), -time.Minute)[:1], written(20*time.Second, restored(grants(apisEditor), -time.Minute)[0].Decision)...),
			want:    []string{"skipped repeated_by_person roles/editor"},
		},
		"a person removes it again after more than a day": {
			caller: ann, tool: "google-cloud-sdk gcloud/500", removed: grants(apisEditor), journal: restored(grants(apisEditor), -25*time.Hour),
			want: []string{"applied agent_removed +roles/editor"},
		},
		"a default account is hardened": {removed: grants(defaultEditor), want: []string{"skipped default_account roles/editor"}},
		"a wipe gives Editor to another": {
			removed: grants(apisEditor, defaultEditor), added: grants(grant(policy.Editor, annViewer.Member)),
			want: []string{"applied agent_removed +roles/editor", "applied agent_removed +roles/editor"},
		},
		"a wipe only takes Editor away": {
			removed: grants(apisEditor, defaultEditor), want: []string{"skipped default_account roles/editor", "applied agent_removed +roles/editor"},
		},
		"the same apply is repaired the same way the second time": {
			removed: grants(apisEditor, defaultEditor), journal: restored(grants(apisEditor, defaultEditor), -time.Hour),
			want: []string{"applied agent_removed +roles/editor", "applied agent_removed +roles/editor"},
		},
		"also if the first repair got no answer": {
			removed: grants(apisEditor, defaultEditor),
			journal: append(restored(grants(defaultEditor), -time.Hour)[:1], decision.Entry{Decision: decision.Decision{
				Action: decision.Restore, Outcome: decision.Skipped, Trigger: TriggerOf(entryAt(-time.Hour, pipeline, nil, nil)),
				Left: decision.Changes(decision.Superseded, defaultEditor),
			}}),
			want: []string{"applied agent_removed +roles/editor", "applied agent_removed +roles/editor"},
		},
		"a wipe demotes the default account": {
			removed: grants(apisEditor, defaultEditor), added: grants(grant("roles/viewer", defaultEditor.Member)),
			want: []string{"pending default_account +roles/editor", "applied agent_removed +roles/editor"},
		},
		"an old entry":                {removed: grants(apisEditor), now: 25 * time.Hour, want: []string{"pending stale +roles/editor"}},
		"a workload identity's grace": {removed: grants(pods), want: []string{"wake 5m0s"}},
		"one approval waits for the longest grace": {
			removed: grants(pods, extra, apisEditor), want: []string{"applied agent_removed +roles/editor", "wake 5m0s"},
		},
		"a workload identity that is still missing": {
			removed: grants(pods), now: 5 * time.Minute, want: []string{"pending workload_identity +roles/iam.workloadIdentityUser"},
		},
		"a sensitive role in a wipe": {
			removed: grants(apisEditor, grant(policy.Owner, gkeRole.Member)), want: []string{"applied agent_removed +roles/editor", "pending sensitive +roles/owner"},
		},
		"a needed grant alone": {removed: grants(gkeNetwork), want: []string{"pending extra_grant +roles/compute.networkUser"}},
		"a host's own agent does not wait for the lookup of a tenant": {
			removed: grants(gkeNetwork, tenantNetwork), google: google{silent: true}, want: []string{"applied agent_removed +roles/compute.networkUser", "needs 8"},
		},
		"some service projects are retired": {
			removed: grants(tenant(8), tenant(9)), kept: grants(tenant(10)), want: slices.Repeat([]string{"pending extra_grant +roles/compute.networkUser"}, 2),
		},
		"only the host's own agent keeps the role": {
			removed: grants(tenant(8), tenant(9)), kept: grants(gkeNetwork), want: slices.Repeat([]string{"applied agent_removed +roles/compute.networkUser"}, 2),
		},
		"the agent's API is off": {removed: grants(gkeRole), google: google{apisOff: true}, want: []string{"skipped api_disabled roles/container.serviceAgent"}},
		"but the write took more": {
			removed: grants(gkeRole, annViewer), google: google{apisOff: true}, want: []string{"applied agent_removed +roles/container.serviceAgent"},
		},
		"Google will not say whether it is": {removed: grants(gkeRole), google: google{denies: true}, want: []string{"applied agent_removed +roles/container.serviceAgent"}},
		"an accepted loss": {
			config: "accept: [{role: roles/editor, reason: meant, until: 2999-01-01}]", removed: grants(apisEditor), want: []string{"skipped accepted roles/editor"},
		},
		"a grant that verify made": {removed: grants(policy.TestGrant("roles/browser", gkeRole.Member, "1")), want: []string{"skipped test_grant roles/browser"}},
		"an address of Google's that the catalogue lacks": {
			removed: grants(grant("roles/viewer", "serviceAccount:new@system.gserviceaccount.com")), want: []string{"pending sensitive +roles/viewer"},
		},
		"a protected account about which Google will not say": {
			config: protectWorker, removed: grants(workerViewer), google: google{denies: true}, want: []string{"pending unconfirmed +roles/viewer"},
		},
		"one that was deleted and undeleted": {
			config: protectWorker, removed: grants(workerViewer), now: time.Minute, want: []string{"applied protected +roles/viewer", "watch 3m0s"},
			google: google{lives: []audit.Event{deleted(time.Second, worker), undeleted(2*time.Second, worker)}},
		},
		"a tenant about which Google cannot be asked waits alone": {
			removed: grants(gkeNetwork, tenantNetwork), google: google{home: &Answer{Failed: true}},
			want: []string{"applied agent_removed +roles/compute.networkUser"},
		},
		"a tenant from outside the scope": {
			removed: grants(gkeNetwork, tenantNetwork), google: google{home: &Answer{Identity: Identity{State: Same}}},
			want: []string{"applied agent_removed +roles/compute.networkUser", "pending sensitive +roles/compute.networkUser"},
		},
		"a protected account is asked about first": {config: protectWorker, removed: grants(workerViewer), google: google{silent: true}, want: []string{"needs " + worker.Email}},
		"a protected account comes back, and is watched": {
			config: protectWorker, removed: grants(workerViewer),
			want: []string{"applied protected +roles/viewer", "watch 2m1s"},
		},
		"a namesake gets nothing": {
			config: protectWorker, removed: grants(workerViewer), google: google{lives: replacedAt(time.Millisecond)},
			want: []string{"skipped account_gone roles/viewer"},
		},
		"a restore that reached a namesake is taken back": {
			config: protectWorker, removed: grants(workerViewer), live: grants(workerViewer), later: ownRestore, journal: restored(grants(workerViewer), 0),
			google: google{lives: replacedAt(time.Millisecond)}, now: time.Minute, want: []string{"applied overtaken -roles/viewer", "watch 1h0m1s"},
		},
		"but not during a hold": {
			config: protectWorker, removed: grants(workerViewer), live: grants(workerViewer), later: ownRestore, journal: restored(grants(workerViewer), 0),
			google: google{lives: replacedAt(time.Millisecond)}, now: time.Minute, holds: holdOn(worker.Member()),
			want: []string{"skipped held roles/viewer", "watch 1h0m1s"},
		},
		"a restore that crossed a removal which stands is taken back": {
			config: "restore: {trusted_callers: [" + ann + "]}", caller: ann, removed: grants(apisEditor), live: grants(apisEditor),
			journal: restored(grants(apisEditor), -time.Second), later: []audit.Event{entryAt(time.Second, self, nil, grants(apisEditor))},
			want: []string{"skipped trusted_caller roles/editor", "applied overtaken -roles/editor"},
		},
		"the reactor grants itself nothing": {
			config: "protect: [{resource: '*'}]", removed: grants(grant("roles/viewer", "serviceAccount:"+self)), want: []string{"skipped own_grant roles/viewer"},
		},
		"a removal that was dealt with": {removed: grants(apisEditor), journal: restored(grants(apisEditor), 0), now: time.Hour},
		"the third removal in a week":   {removed: grants(apisEditor), journal: restored(grants(apisEditor), hours(2)...), want: []string{"applied fight +roles/editor"}},
		"the ninth in a day":            {removed: grants(apisEditor), journal: restored(grants(apisEditor), hours(8)...), want: []string{"applied fight +roles/editor"}},
		"the tenth in a day":            {removed: grants(apisEditor), journal: restored(grants(apisEditor), hours(9)...), want: []string{"pending fight +roles/editor"}},
		"the tenth in a day, of which the first was a namesake's": {
			config: protectWorker, removed: grants(workerViewer), journal: restored(grants(workerViewer), hours(9)...),
			google: google{lives: replacedAt(-510 * time.Minute)}, want: []string{"applied fight +roles/viewer", "watch 2m1s"},
		},
		"observe tells a write from an approval": {
			config: "restore: {mode: observe}", removed: grants(apisEditor, extra),
			want: []string{"observed/applied agent_removed +roles/editor", "observed/pending extra_grant +roles/storage.admin"},
		},
		"approve mode": {config: "restore: {mode: approve}", removed: grants(apisEditor), want: []string{"pending agent_removed +roles/editor"}},
	} {
		t.Run(name, func(t *testing.T) {
			event := entryAt(0, cmp.Or(c.caller, pipeline), c.removed, c.added)
			event.UserAgent = cmp.Or(c.tool, event.UserAgent)
			event.Grants, event.HasPolicy = c.kept, c.kept != nil
			rules := rulesOf(t, c.config)
			facts := Facts{Place: shop, Timeline: timelineOf(append([]audit.Event{event}, c.later...)...), Arrived: noon, Answer: c.google.answer}
			incident, _ := rules.Confirm(event.ID, facts, nil)
			view := View{Policy: policyOf(c.live...), Ledger: ledgerOf(c.journal, c.holds...), Now: at(cmp.Or(c.now, time.Second))}
			wantOutcome(t, rules.Restore(incident, facts, view), c.want)
		})
	}
}
