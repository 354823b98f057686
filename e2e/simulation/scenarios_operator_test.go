package simulation

import (
	"time"

	"iam-reactor/internal/sandbox/cloud"
)

// operatorScenarios are about an operator's commands.
var operatorScenarios = []scenario{
	{
		name: "somebody else makes a restore that had no answer, and it is undone",
		history: history{
			steps:  []step{{op: revoke, what: "gke"}, {wait: 10 * time.Minute, op: undo}},
			script: []trigger{{call: writeToShop, effect: crashBefore, meanwhile: []step{{op: grant, what: "gke"}}}},
		},
		reaches: "command failed: undo",
	},
	{
		name: "an unanswered restore is undone before the log shows who made it",
		history: history{
			google: cloud.Options{LoggingLag: 10 * time.Minute},
			steps:  []step{{op: revoke, what: "gke"}, {wait: 22 * time.Minute, op: undo}},
			script: []trigger{{call: writeToShop, effect: crashBefore, meanwhile: []step{{op: grant, what: "gke"}}}},
		},
		reaches: "command failed: undo",
	},
	{
		name:    "a repair gives back what an approval waits for",
		history: history{steps: []step{{op: revoke, what: "compute-key"}, {wait: time.Hour, op: repair, what: "key", n: withApprove}}},
		reaches: "reason: returned",
	},
	{
		name: "a repair finds a loss on a key that the first sweep's index was too old for",
		history: history{
			google: cloud.Options{IndexLag: time.Hour}, swept: true,
			beforeInstall: []step{{op: grant, what: "storage-key"}},
			steps:         []step{{wait: time.Minute, op: revoke, what: "storage-key"}, {wait: time.Hour, op: repair, what: "org", n: withApprove}},
		},
		reaches: "repair: grants given back",
	},
	{
		name: "a trusted caller's removal without a delta reaches the log during a repair's preview",
		history: history{
			google:        cloud.Options{LoggingLag: time.Minute, OmitDeltas: true},
			beforeInstall: []step{{op: revoke, what: "apis", by: "trusted"}},
			steps:         []step{{op: repair, what: "shop", n: withApprove | withInferred, span: 10 * time.Minute}},
		},
		reaches: "repair: grants left",
	},
	{
		name: "a repair fails before the log shows the removal",
		history: history{
			google: cloud.Options{LoggingLag: time.Minute},
			steps:  []step{{op: revoke, what: "compute"}, {wait: 5 * time.Second, op: repair, what: "shop", n: withApprove}},
			script: []trigger{{call: writeToShop, effect: denied}},
		},
		reaches: "checked: removal restored",
	},
	{
		name:    "a repair infers the grants of agents in service projects",
		history: history{size: size{ServiceProjects: 3}, steps: []step{{op: repair, what: "org", n: withInferred}}},
		reaches: "repair: inferred grants made",
	},
	{
		name: "a repair puts back a wipe from before the installation, and is cut off once",
		history: history{
			beforeInstall: []step{{op: wipe, what: "shop"}, {op: revoke, what: "pubsub", by: "trusted"}, {op: wipe, what: "key"}},
			steps:         []step{{wait: time.Hour, op: repair, what: "org"}},
			script:        []trigger{{call: writeToShop, effect: crashAfter}},
		},
		reaches: "repair: grants given back",
	},
	{
		name: "a trusted caller removes a grant again while the operator reads the repair's preview",
		history: history{
			beforeInstall: []step{{op: wipe, what: "shop"}},
			steps: []step{
				{wait: time.Hour, op: repair, what: "shop", span: 20 * time.Minute},
				{wait: time.Minute, op: grant, what: "gke"},
				{wait: time.Minute, op: revoke, what: "gke", by: "trusted"},
			},
		},
		reaches: "repair: grants given back",
	},
	{
		name: "a grant that a repair inferred is fought over",
		history: history{extra: []string{"logging-topic"}, steps: []step{
			{op: repair, what: "org", n: withInferred}, {wait: time.Minute, op: reapply, what: "shop", n: 12, span: 20 * time.Second},
		}},
		reaches: "checked: not restored, since the reactor gave up a fight",
	},
	{
		name: "Google's own removal, which only Cloud Asset had, reaches the log during a repair's preview",
		history: history{google: cloud.Options{LoggingLag: time.Minute}, steps: []step{
			{op: wipe, what: "data", by: "google"}, {wait: 30 * time.Second, op: repair, what: "org", n: withApprove, span: 10 * time.Minute},
		}},
		reaches: "repair: grants left",
	},
	{
		name: "a sweep is undone after its account came back and lost the grant",
		history: history{
			beforeInstall: []step{{op: remove, what: "worker"}},
			steps: []step{
				{op: sweepApply},
				{wait: 5 * time.Minute, op: undelete, what: "worker"},
				{wait: 5 * time.Minute, op: revoke, what: "worker-data", by: "trusted"},
				{wait: 5 * time.Minute, op: undo, what: "sweep"},
			},
		},
		reaches: "command: undo",
	},
	{
		name: "a sweep is undone after its regrant was rejected",
		history: history{
			extra:         []string{"deployer-worker"},
			beforeInstall: []step{{op: remove, what: "deployer"}},
			steps: []step{
				{op: sweepApply},
				{wait: 5 * time.Minute, op: undelete, what: "deployer"},
				{wait: 5 * time.Minute, op: reject},
				{wait: 5 * time.Minute, op: undo, what: "sweep"},
			},
		},
		reaches: "reason: rejected",
	},
	{
		name: "a sweep is undone",
		history: history{
			beforeInstall: []step{{op: remove, what: "worker"}},
			steps: []step{
				{op: sweepApply},
				{wait: 5 * time.Minute, op: undo, what: "sweep"},
			},
		},
		reaches: "checked: undo answers the last word",
	},
	{
		name: "with no reactor installed, a repair is undone after a person has made the grant anew",
		history: history{beforeInstall: []step{
			{op: revoke, what: "gke"},
			{wait: 5 * time.Minute, op: repair, what: "shop"},
			{wait: 5 * time.Minute, op: revoke, what: "gke", by: "trusted"},
			{wait: 5 * time.Minute, op: grant, what: "gke", by: "person"},
			{wait: 5 * time.Minute, op: undo},
		}},
		reaches: "command: undo",
	},
	{
		name: "an approval is given after a trusted caller removed the grant again",
		history: history{steps: []step{
			{op: revoke, what: "network"},
			{wait: 5 * time.Minute, op: outage, what: "store", span: 6 * time.Minute},
			{op: grant, what: "network"},
			{op: revoke, what: "network", by: "trusted"},
			{wait: 5 * time.Minute, op: approve},
		}},
		reaches: "command: approve",
	},
	{
		name: "an approval is given",
		history: history{steps: []step{
			{op: revoke, what: "network"},
			{wait: 5 * time.Minute, op: approve},
		}},
		reaches: "checked: approve answers the last word",
	},
	{
		name: "a repair follows a rejection",
		history: history{steps: []step{
			{op: revoke, what: "network"},
			{wait: 5 * time.Minute, op: reject},
			{wait: 5 * time.Minute, op: repair, what: "org", n: withApprove},
		}},
		reaches: "checked: rejected grant stays away",
	},
	{
		name: "a repair follows the loss of the narrow role, and then of Editor",
		history: history{
			extra:         []string{"apis-narrow"},
			beforeInstall: []step{{op: revoke, what: "apis-narrow"}, {wait: time.Hour, op: revoke, what: "apis"}},
			steps:         []step{{wait: time.Hour, op: repair, what: "shop"}},
		},
		reaches: "repair: grants given back",
	},
	{
		name: "a repair without the log follows Google's own removal",
		history: history{
			trustsNobody:  true,
			beforeInstall: []step{{op: revoke, what: "gke", by: "google"}},
			steps:         []step{{wait: time.Hour, op: repair, what: "shop", n: withoutLog}},
		},
		reaches: "repair: diagnosis incomplete",
	},
	{
		name: "a repair begins before the log shows a strip and the namesake that followed",
		history: history{google: cloud.Options{LoggingLag: time.Minute}, steps: []step{
			{op: remove, what: "worker"}, {wait: time.Second, op: create, what: "worker"}, {wait: 30 * time.Second, op: repair, what: "shop", n: withApprove},
		}},
		reaches: "command: repair",
	},
	{
		name: "the removal of an agent whose API is off reaches the log during a repair's preview",
		history: history{google: cloud.Options{IndexLag: time.Hour, LoggingLag: time.Minute}, steps: []step{
			{op: disable, what: "pubsub"}, {wait: time.Second, op: revoke, what: "pubsub"},
			{wait: time.Second, op: repair, what: "data", n: withApprove, span: 5 * time.Minute},
		}},
		reaches: "repair: grants left",
	},
	{
		name: "a repair without the log follows a secret that was made again",
		history: history{steps: []step{
			{op: remake, what: "secret", n: 1}, {wait: time.Hour, op: repair, what: "secret", n: withApprove | withoutLog},
		}},
		reaches: "repair: diagnosis incomplete",
	},
	{
		name: "a repair without the log follows a secret that was made again just after a restore",
		history: history{steps: []step{
			{op: revoke, what: "team-secret"},
			{wait: time.Minute, op: remake, what: "secret", n: 1},
			{wait: 10 * time.Second, op: repair, what: "secret", n: withApprove | withoutLog},
		}},
		reaches: "repair: diagnosis incomplete",
	},
	{
		name: "a repair without the log follows a secret that was made again, before the history shows it",
		history: history{google: cloud.Options{IndexLag: time.Hour}, steps: []step{
			{op: remake, what: "secret", n: 1}, {wait: 10 * time.Minute, op: repair, what: "secret", n: withApprove | withoutLog},
		}},
		reaches: "repair: diagnosis incomplete",
	},
	{
		name: "a repair without the log follows a topic that was wiped, and made again before the history shows it",
		history: history{
			google:        cloud.Options{IndexLag: time.Hour},
			beforeInstall: []step{{op: wipe, what: "topic"}},
			steps: []step{
				{wait: 2 * time.Hour, op: remake, what: "topic", n: 1}, {wait: 10 * time.Minute, op: repair, what: "topic", n: withApprove | withoutLog},
			},
		},
		reaches: "repair: diagnosis incomplete",
	},
	{
		name: "a repair without the log rests on a history that is up to date",
		history: history{
			beforeInstall: []step{{op: wipe, what: "topic"}},
			steps:         []step{{wait: 2 * time.Hour, op: repair, what: "topic", n: withApprove | withoutLog}},
		},
		reaches: "repair: grants given back",
	},
	{
		name: "a deleted account is made again while a repair reads the old one's entries",
		history: history{
			beforeInstall: []step{{op: revoke, what: "batch"}},
			steps: []step{
				{op: remove, what: "worker"}, {wait: 48 * time.Hour, op: repair, what: "org", n: withApprove, span: 3 * time.Minute},
				{wait: 900 * time.Millisecond, op: create, what: "worker"},
			},
		},
		reaches: "command: repair",
	},
	{
		name: "a repair makes up for a restore that a crash cut off, beside a default account's loss",
		history: history{
			steps:  []step{{op: rebind, what: "roles/editor"}, {wait: 20 * time.Second, op: repair, what: "shop"}},
			script: []trigger{{call: writeToShop, effect: crashBefore}},
		},
		reaches: "checked: missing grant has a notice",
	},
	{
		name: "a repair follows a topic that was made again, before the log shows it",
		history: history{google: cloud.Options{LoggingLag: 30 * time.Second}, steps: []step{
			{op: grant, what: "logging-topic"}, {wait: time.Hour, op: remake, what: "topic", n: 1}, {wait: 50 * time.Millisecond, op: repair, what: "org", n: withApprove},
		}},
		reaches: "command: repair",
	},
	{
		name: "an account that was deleted long ago is undeleted while a sweep's strip is on its way",
		history: history{
			beforeInstall: []step{{op: remove, what: "worker"}},
			steps:         []step{{wait: time.Hour, op: sweepApply}, {wait: 430 * time.Millisecond, op: undelete, what: "worker"}},
		},
		reaches: "checked: undeleted account's grant",
	},
	{
		name: "a request is rejected while a repair waits for the log",
		history: history{
			google: cloud.Options{LoggingLag: 110 * time.Second}, extra: []string{"gke-extra"},
			steps: []step{
				{op: revoke, what: "gke-extra"},
				{wait: 10 * time.Minute, op: grant, what: "visitor"}, {wait: 111 * time.Second, op: revoke, what: "visitor"},
				{wait: time.Second, op: repair, what: "shop", n: withApprove}, {wait: 4 * time.Second, op: reject},
			},
		},
		reaches: "checked: rejected grant stays away",
	},
	{
		name: "a request is rejected while its approval waits for the log",
		history: history{
			google: cloud.Options{LoggingLag: 110 * time.Second}, extra: []string{"gke-extra"},
			steps: []step{
				{op: revoke, what: "gke-extra"}, {wait: 10 * time.Minute, op: grant, what: "visitor"},
				{wait: time.Second, op: approve}, {wait: 4 * time.Second, op: reject},
			},
		},
		reaches: "checked: rejected grant stays away",
	},
	{
		name: "a secret is made again during a repair's preview, long after its last logged write",
		history: history{
			google:        cloud.Options{LoggingLag: time.Minute},
			beforeInstall: []step{{op: grant, what: "deployer-secret"}, {wait: time.Second, op: wipe, what: "secret"}},
			steps: []step{
				{wait: 10 * time.Minute, op: repair, what: "org", span: 10 * time.Second}, {op: remake, what: "secret", n: 1},
				{op: grant, what: "deployer-secret"}, {op: revoke, what: "deployer-secret", by: "person"},
			},
		},
		reaches: "repair: grants left",
	},
}
