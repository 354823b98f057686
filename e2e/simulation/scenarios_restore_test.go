package simulation

import (
	"time"

	"iam-reactor/internal/sandbox/cloud"
)

// restoreScenarios are about removed grants.
var restoreScenarios = []scenario{
	{
		name: "a restore lands unanswered, and is sent again to a resource that was made again meanwhile",
		history: history{
			google: cloud.Options{LoggingLag: time.Minute}, extra: []string{"logging-topic"}, swept: true,
			steps:  []step{{op: wipe, what: "topic"}},
			script: []trigger{{call: "SetIamPolicy topic", effect: crashAfter, beforeReply: []step{{wait: 15 * time.Second, op: remake, what: "topic", n: 1}}}},
		},
		reaches: "grants taken back",
	},
	{
		name: "a pipeline repeats a wipe that the restore for somebody else's repaired",
		history: history{
			google: cloud.Options{LoggingLag: time.Minute},
			steps:  []step{{op: wipe, what: "shop", by: "person"}, {wait: time.Hour, op: rebind, what: "roles/editor"}},
			script: []trigger{{call: writeToShop, effect: lostAnswer, beforeReply: []step{{op: wipe, what: "shop"}}}},
		},
		reaches: "checked: removal restored",
	},
	{
		name:    "a person removes a grant again while its restore is on its way",
		history: removalCrossesRestore(),
		reaches: "reason: overtaken",
	},
	{
		name: "a grant that reached a new secret is revoked and granted again, just before its take-back",
		history: history{google: cloud.Options{LoggingLag: time.Minute}, steps: []step{
			{op: revoke, what: "team-secret"}, {wait: 70 * time.Second, op: remake, what: "secret"},
			{wait: 170 * time.Second, op: revoke, what: "team-secret", by: "trusted"}, {wait: 25 * time.Second, op: reapply, what: "secret"},
		}},
		reaches: "tolerated: a resource was made again while a grant was on its way",
	},
	{
		name: "a grant on a topic is made and removed, and the topic goes before its policy is read",
		history: history{
			swept:  true,
			steps:  []step{{op: grant, what: "logging-topic"}},
			script: []trigger{{call: "GetIamPolicy topic", meanwhile: []step{{op: revoke, what: "logging-topic"}, {wait: 5 * time.Second, op: destroy, what: "topic"}}}},
		},
		reaches: "reason: resource_gone",
	},
	{
		name: "a restore that got no answer is sent again, and reaches a topic that was made again",
		history: history{
			google: cloud.Options{LoggingLag: 45 * time.Second},
			steps:  []step{{op: wipe, what: "topic"}},
			script: []trigger{{call: "SetIamPolicy topic", effect: crashAfter, beforeReply: []step{{wait: 20 * time.Second, op: remake, what: "topic"}}}},
		},
		reaches: "grants taken back",
	},
	{
		name: "a person removes a grant that was restored only on an earlier secret of that name",
		history: history{steps: []step{
			{op: revoke, what: "team-secret"}, {wait: time.Hour, op: remake, what: "secret", n: 1},
			{wait: time.Hour, op: grant, what: "team-secret"}, {wait: time.Hour, op: revoke, what: "team-secret", by: "person"},
		}},
		reaches: "checked: removal restored",
	},
	{
		name: "a grant is back and its secret is made again, and the log shows neither when a restore is sent",
		history: history{google: cloud.Options{LoggingLag: time.Minute}, steps: []step{
			{op: revoke, what: "team-secret"}, {wait: 50 * time.Second, op: grant, what: "team-secret"}, {wait: time.Second, op: remake, what: "secret"},
		}},
		reaches: "grants taken back",
	},
	{
		name: "a restore overtakes a trusted caller's removal",
		history: history{
			google: cloud.Options{LoggingLag: time.Minute},
			steps: []step{
				{op: revoke, what: "gke"},
				{wait: 50 * time.Second, op: grant, what: "gke"},
				{wait: time.Second, op: revoke, what: "gke", by: "trusted"},
			},
		},
		reaches: "reason: overtaken",
	},
	{
		name: "the ninth restore of a fight has no answer",
		history: history{
			steps:  []step{{op: fight, what: "compute", n: 12, span: 10 * time.Second}},
			script: []trigger{{call: writeToShop, skip: 8, effect: lostAnswer}},
		},
		reaches: "checked: not restored, since the reactor gave up a fight",
	},
	{
		name: "a trusted caller removes a grant, and a hold follows",
		history: history{steps: []step{
			{op: hold, what: "shop", span: time.Second},
			{wait: time.Minute, op: revoke, what: "gke", by: "trusted"},
			{wait: time.Minute, op: hold, what: "shop", span: time.Minute},
		}},
		reaches: "reason: trusted_caller",
	},
	{
		name: "a denied restore is replayed, asks for an approval, and is refused a grant",
		history: history{
			extra: []string{"gke-extra"}, refused: "compute", steps: []step{{op: wipe, what: "shop"}},
			script: []trigger{{call: "GetIamPolicy projects/shop", effect: denied}},
		},
		reaches: "checked: not restored, since Google refused it",
	},
	{
		name: "the log is denied for a write whose message has no delta",
		history: history{
			steps:  []step{{op: wipe, what: "topic"}},
			script: []trigger{{call: "ListLogEntries", effect: denied}},
		},
		reaches: "reason: unconfirmed",
	},
	{
		name: "stale reads hide a removal from the inventory, and then the grant returns",
		history: history{swept: true, faultRates: faultRates{Stale: 100}, steps: []step{
			{wait: 5 * time.Minute, op: wipe, what: "key"}, {wait: 5 * time.Minute, op: grant, what: "compute-key"},
		}},
		reaches: "reason: returned",
	},
	{
		name: "a grant on a key is removed before it reaches the inventory",
		history: history{swept: true, steps: []step{
			{wait: 5 * time.Minute, op: grant, what: "storage-key"}, {wait: 10 * time.Millisecond, op: revoke, what: "storage-key"},
		}},
		reaches: "checked: missing grant has a notice",
	},
	{
		name: "a stale read shows the other grants as present after one was refused",
		history: history{
			refused: "compute", steps: []step{{op: wipe, what: "shop"}},
			script: []trigger{{call: "GetIamPolicy projects/shop", skip: 3, effect: stale}},
		},
		reaches: "fault: stale read",
	},
	{
		name: "a restore's answer comes after another replica has given it up",
		history: history{
			replicas: 3,
			steps:    []step{{op: revoke, what: "gke"}},
			script:   []trigger{{call: writeToShop, beforeReply: []step{{op: revoke, what: "gke"}, {wait: 5 * time.Second, op: grant, what: "visitor"}}}},
		},
		reaches: "outcome: failed",
	},
	{
		name: "a grant returns while its approval is being stored",
		history: history{
			steps:  []step{{op: revoke, what: "network-legacy"}},
			script: []trigger{{call: "Commit ledgers/", meanwhile: []step{{op: grant, what: "network-legacy"}, {wait: 2 * time.Second, op: grant, what: "visitor"}}}},
		},
		reaches: "hourly jobs run",
	},
	{
		name: "a wipe that leaves a default account without Editor cannot be read",
		history: history{
			extra: []string{"apis-narrow"}, steps: []step{{op: rebind, what: "roles/editor"}},
			script: []trigger{{call: "GetIamPolicy projects/shop", effect: denied}},
		},
		reaches: "checked: missing grant has a notice",
	},
	{
		name: "a restore that is refused in part brings back what an approval waits for",
		history: history{refused: "compute", google: cloud.Options{LoggingLag: 4 * time.Second}, steps: []step{
			{op: rebind, what: "roles/editor", n: 2}, {wait: 500 * time.Millisecond, op: grant, what: "default-account"},
			{wait: 500 * time.Millisecond, op: wipe, what: "shop"},
		}},
		reaches: "reason: returned",
	},
	{
		name: "a refused grant seems present while earlier tries have no answer",
		history: history{
			refused: "compute", steps: []step{{op: revoke, what: "compute"}},
			script: []trigger{{call: writeToShop, effect: unavailable}, {call: "GetIamPolicy projects/shop", skip: 3, effect: stale}},
		},
		reaches: "checked: not restored, since Google refused it",
	},
	{
		name:    "two messages cannot be decoded",
		history: history{steps: []step{{op: forge, what: "garbage"}}},
		reaches: "dead letter: undecodable",
	},
	{
		name:    "a host project is wiped twelve times, with 300 service projects",
		history: history{size: size{ServiceProjects: 300}, steps: []step{{op: wipe, what: "data", n: 12, span: 2 * time.Minute}}},
		reaches: "checked: not restored, since the reactor gave up a fight",
	},
	{
		name: "a grant that an approval waits for comes back, and the first read is denied",
		history: history{
			steps:  []step{{op: rebind, what: "roles/editor", n: 2}, {wait: time.Hour, op: grant, what: "default-account"}},
			script: []trigger{{call: "GetIamPolicy projects/shop", skip: 1, effect: denied}},
		},
		reaches: triggersFired,
	},
	{
		name: "Cloud Asset's history is down when a protected grant is swapped",
		history: history{
			extra: []string{"deployer-secret"}, swept: true, steps: []step{{op: swap, what: "deployer-secret"}},
			script: []trigger{{call: "BatchGetAssetsHistory", effect: unavailable}},
		},
		reaches: "checked: removal stands or waits",
	},
	{
		name: "a grant on a topic comes and goes, and an earlier removal's restore hides that",
		history: history{google: cloud.Options{LoggingLag: 85 * time.Second}, swept: true, steps: []step{
			{wait: 3 * time.Minute, op: wipe, what: "topic"},
			{wait: 155 * time.Second, op: grant, what: "storage-topic"},
			{wait: 50 * time.Millisecond, op: revoke, what: "storage-topic", by: "trusted"},
		}},
		reaches: "reason: overtaken",
	},
	{
		name:    "Google removes the grants of 150 service projects at once",
		history: history{size: size{ServiceProjects: 150}, steps: []step{{op: wipe, what: "data", by: "google"}}},
		reaches: "reason: removed_by_google",
	},
	{
		name: "a replay is refused one grant, and cannot ask about another",
		history: history{
			refused: "compute", steps: []step{{op: wipe, what: "shop"}},
			script: []trigger{{call: "GetIamPolicy projects/shop", effect: denied}, {call: "GetServiceAccount", effect: unavailable}},
		},
		reaches: "checked: not restored, since Google refused it",
	},
	{
		name:    "two of four service projects are retired",
		history: history{size: size{ServiceProjects: 2}, steps: []step{{op: retire, n: 2}}},
		reaches: "reason: extra_grant",
	},
	{
		name:    "all four service projects lose the network",
		history: history{size: size{ServiceProjects: 2}, steps: []step{{op: retire, n: 4}}},
		reaches: "checked: removal restored",
	},
	{
		name:    "an API is switched off, and its agent is removed",
		history: history{steps: []step{{op: disable, what: "gke"}, {wait: time.Second, op: revoke, what: "gke"}}},
		reaches: "reason: api_disabled",
	},
	{
		name:    "a wipe takes an agent whose API is off, among others",
		history: history{steps: []step{{op: disable, what: "gke"}, {wait: time.Second, op: wipe, what: "shop"}}},
		reaches: "checked: removal restored",
	},
	{
		name: "a made-up inventory has a protected grant",
		history: history{swept: true, steps: []step{
			{wait: 5 * time.Minute, op: forgeHolding, what: "secret"},
			{wait: 5 * time.Minute, op: revoke, what: "team-secret"},
		}},
		reaches: "forged records",
	},
	{
		name: "a key loses a grant that the index did not show to the first sweep",
		history: history{
			google: cloud.Options{IndexLag: 2 * time.Hour}, swept: true,
			beforeInstall: []step{{op: grant, what: "storage-key"}},
			steps:         []step{{wait: time.Hour, op: revoke, what: "storage-key"}},
		},
		reaches: "checked: missing grant has a notice",
	},
	{
		name:    "a topic is wiped, and each search of the log covers one day",
		history: history{google: cloud.Options{LogSearchSpan: 24 * time.Hour}, steps: []step{{op: wipe, what: "topic"}}},
		reaches: "checked: removal restored",
	},
	{
		name: "a topic is wiped and made again during a pause",
		history: history{steps: []step{
			{op: pause, span: 20 * time.Minute},
			{wait: 5 * time.Minute, op: wipe, what: "topic"},
			{wait: 5 * time.Minute, op: remake, what: "topic", n: 1},
		}},
		reaches: "reason: resource_recreated",
	},
	{
		name: "a topic is wiped, and gets a subscription before the reactor looks",
		history: history{steps: []step{
			{op: pause, span: time.Minute}, {wait: 10 * time.Second, op: wipe, what: "topic"}, {op: subscribe}, {op: failToDelete, what: "topic"},
		}},
		reaches: "checked: removal restored",
	},
	{
		name:    "a dataset's patch takes an agent's grant",
		history: history{extra: []string{"gke-dataset"}, steps: []step{{op: revoke, what: "gke-dataset"}}},
		reaches: "checked: missing grant has a notice",
	},
	{
		name: "five removals in a day are each logged in two projects",
		history: history{routesLogs: true, steps: []step{
			{op: fight, what: "gke", n: 5, span: time.Minute}, {wait: time.Minute, op: wipe, what: "shop"}, {op: wipe, what: "data"},
		}},
		reaches: "checked: removal restored",
	},
	{
		name:    "a wipe takes a protected grant whose loss is accepted",
		history: history{extra: []string{"accepted-secret"}, steps: []step{{op: wipe, what: "secret"}, {wait: time.Hour, op: repair, what: "secret", n: withApprove}}},
		reaches: "reason: accepted",
	},
	{
		name: "a key loses a grant that was made just before the installation, under a slow log",
		history: history{
			google: cloud.Options{IndexLag: 2 * time.Hour, LoggingLag: 8 * time.Minute}, swept: true,
			beforeInstall: []step{{op: grant, what: "storage-key"}},
			steps:         []step{{wait: 10 * time.Minute, op: revoke, what: "storage-key"}},
		},
		reaches: "checked: missing grant has a notice",
	},
	{
		name:    "Service Usage fails just when a restore turns out to have crossed a person's removal",
		history: removalCrossesRestore(trigger{call: "GET /v1/projects/shop/services/container", skip: 6, effect: throttled}),
		reaches: "reason: overtaken",
	},
}

// removalCrossesRestore has a person remove a grant again, too late for the log to show that before its second restore.
func removalCrossesRestore(script ...trigger) history {
	return history{
		google: cloud.Options{LoggingLag: 30 * time.Second},
		steps: []step{
			{op: revoke, what: "gke"},
			{wait: 10 * time.Minute, op: revoke, what: "gke"},
			{wait: 20 * time.Second, op: grant, what: "gke"},
			{wait: 5 * time.Second, op: revoke, what: "gke", by: "person"},
		},
		script: script,
	}
}
