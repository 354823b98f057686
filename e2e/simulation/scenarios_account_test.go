package simulation

import (
	"slices"
	"time"

	"iam-reactor/internal/sandbox/cloud"
)

// accountScenarios are about accounts that are deleted, undeleted and made again.
var accountScenarios = []scenario{
	{
		name: "a regrant lands on a namesake, which is deleted during a pause and undeleted later",
		history: history{
			steps: []step{
				{op: remove, what: "worker"},
				{wait: time.Hour, op: undelete, what: "worker"},
				{wait: 5 * time.Minute, op: remove, what: "worker"},
				{wait: 3 * time.Hour, op: undelete, what: "worker"},
			},
			script: []trigger{{call: writeToData, skip: 1, meanwhile: recreateWorker, beforeReply: []step{{op: pause, span: time.Hour}}}},
		},
		reaches: "reason: unconfirmed",
	},
	{
		name: "a namesake loses a protected grant before the original is undeleted",
		history: history{steps: []step{
			{op: remove, what: "worker"},
			{wait: time.Minute, op: create, what: "worker"},
			{op: grant, what: "invoker"},
			{wait: 5 * time.Minute, op: revoke, what: "invoker", by: "trusted"},
			{wait: time.Minute, op: remove, what: "worker"},
			{op: undelete, what: "worker", n: 1},
		}},
		reaches: "checked: undeleted account's grant",
	},
	{
		name: "a stale read shows the namesake's grant after an undelete",
		history: history{faultRates: faultRates{Stale: 100}, steps: []step{
			{op: remove, what: "worker"},
			{wait: time.Minute, op: create, what: "worker"},
			{wait: time.Minute, op: grant, what: "worker-data"},
			{wait: time.Hour, op: remove, what: "worker"},
			{wait: 2 * time.Second, op: undelete, what: "worker", n: 1},
		}},
		reaches: "checked: undeleted account's grant",
	},
	{
		name: "a protected grant is restored onto a namesake",
		history: history{
			steps:  []step{{op: revoke, what: "invoker"}},
			script: []trigger{{call: writeToShop, meanwhile: recreateWorker}},
		},
		reaches: namesakeInFlight.counter(),
	},
	{
		name: "a regrant lands on a namesake",
		history: history{
			steps:  []step{{op: remove, what: "worker"}, {wait: time.Hour, op: undelete, what: "worker"}},
			script: []trigger{{call: writeToData, skip: 1, meanwhile: recreateWorker}},
		},
		reaches: "grants taken back",
	},
	{
		name: "a namesake gets and loses a grant before the original is undeleted",
		history: history{steps: []step{
			{op: remove, what: "worker"},
			{wait: 2 * time.Minute, op: create, what: "worker"},
			{op: grant, what: "worker-data"},
			{wait: time.Second, op: revoke, what: "worker-data"},
			{wait: time.Minute, op: remove, what: "worker"},
			{op: undelete, what: "worker", n: 1},
		}},
		reaches: "checked: undeleted account's grant",
	},
	{
		name: "an account that was undeleted loses a protected grant",
		history: history{steps: []step{
			{op: remove, what: "worker"},
			{wait: time.Minute, op: undelete, what: "worker"},
			{wait: time.Hour, op: revoke, what: "checkout"},
		}},
		reaches: "checked: removal restored",
	},
	{
		name: "a tombstone is written back seven times",
		history: history{steps: []step{
			{op: remove, what: "worker"},
			{wait: 72 * time.Hour, op: reapply, what: "data", n: 7, span: time.Minute},
		}},
		reaches: "reason: written_back",
	},
	{
		name: "Cloud Asset still shows the policy of an account's namesake",
		history: history{
			google: cloud.Options{IndexLag: 30 * time.Hour, OmitDeltas: true},
			steps:  slices.Concat(recreateWorker, []step{{wait: time.Second, op: grant, what: "deployer-worker"}}),
		},
		reaches: "reason: resource_recreated",
	},
	{
		name: "an account is deleted again between its regrant's approval and the notice",
		history: history{
			extra:  []string{"deployer-worker"},
			steps:  []step{{op: remove, what: "deployer"}, {wait: time.Minute, op: undelete, what: "deployer"}},
			script: []trigger{{call: "Query journal event:", skip: 1, effect: crashBefore, meanwhile: []step{{op: remove, what: "deployer"}}}},
		},
		reaches: "notice: incident",
	},
	{
		name: "an account with grants on 120 topics is deleted and undeleted",
		history: history{size: size{Topics: 120}, steps: []step{
			{op: remove, what: "worker"}, {wait: 2 * time.Second, op: undelete, what: "worker"},
		}},
		reaches: "checked: undeleted account's grant",
	},
	{
		name: "an account is deleted just after the grant that an approval waits for is back on it",
		history: history{
			steps:  []step{{op: revoke, what: "batch"}, {wait: 10 * time.Minute, op: grant, what: "batch"}},
			script: []trigger{{call: "GetIamPolicy projects/data/serviceAccounts/", skip: 2, meanwhile: []step{{op: remove, what: "worker"}}}},
		},
		reaches: triggersFired,
	},
	{
		name: "a regrant is never sent, and a namesake is given the same grant",
		history: history{
			steps: []step{{op: remove, what: "worker"}, {wait: time.Hour, op: undelete, what: "worker"}},
			script: []trigger{{
				call: writeToData, skip: 1, effect: crashBefore, meanwhile: slices.Concat(recreateWorker, []step{{op: grant, what: "worker-data"}}),
			}},
		},
		reaches: triggersFired,
	},
	{
		name: "a protected grant is restored, and a later namesake is given the same",
		history: history{google: cloud.Options{LoggingLag: 90 * time.Second}, steps: []step{
			{op: revoke, what: "invoker"},
			{wait: 4 * time.Minute, op: remove, what: "worker"},
			{wait: time.Minute, op: create, what: "worker"},
			{wait: 9 * time.Minute, op: grant, what: "invoker"},
		}},
		reaches: "reason: protected",
	},
	{
		name: "a forged deletion and a false 404 meet a regrant that reads as a tombstone",
		history: history{
			google: cloud.Options{TombstoneLag: 40 * time.Second}, faultRates: faultRates{FalseDenial: 25}, seed: 10193431,
			steps: []step{
				{wait: 420 * time.Millisecond, op: remove, what: "worker"},
				{wait: 122333 * time.Millisecond, op: undelete, what: "worker"},
				{wait: 3279 * time.Millisecond, op: forge, what: "deletion", n: 91},
			},
		},
		reaches: "checked: undeleted account's grant",
	},
	{
		name: "a regrant's approval is on an account that is deleted before the notice",
		history: history{
			extra: []string{"deployer-worker"},
			steps: []step{{op: remove, what: "deployer"}, {wait: time.Minute, op: undelete, what: "deployer"}},
			script: []trigger{
				{call: "Query journal event:", effect: crashBefore, meanwhile: []step{{wait: time.Second, op: remove, what: "worker"}}},
				{call: "Query journal event:", skip: 1, effect: unavailable},
			},
		},
		reaches: "notice: incident",
	},
	{
		name: "an old policy is written over a namesake's protected grant",
		history: history{steps: slices.Concat(recreateWorker, []step{
			{wait: time.Minute, op: grant, what: "invoker"}, {wait: time.Minute, op: reapply, what: "shop"},
		})},
		reaches: "checked: removal restored",
	},
	{
		name: "a false 404 comes just before a write to the account",
		history: history{
			seed: 1798712428351, replicas: 2, faultRates: faultRates{Crash: 1, FalseDenial: 25},
			steps: []step{
				{wait: 298 * time.Millisecond, op: remove, what: "worker"},
				{wait: 591 * time.Millisecond, op: revoke, what: "network", by: "person"},
				{wait: 108 * time.Millisecond, op: undelete, what: "worker"},
				{wait: 251 * time.Millisecond, op: revoke, what: "batch", by: "person"},
			},
		},
		reaches: "checked: removal stands or waits",
	},
	{
		name: "a write to an account is made while a false 404 for it is on its way",
		history: history{
			steps: []step{{op: revoke, what: "batch"}},
			script: []trigger{{
				call: "GetServiceAccount projects/data/", effect: notFound,
				beforeReply: []step{{op: revoke, what: "checkout"}, {wait: time.Second, op: grant, what: "visitor"}},
			}},
		},
		reaches: "checked: removal restored",
	},
	{
		name: "a tombstone is kept, and then written back, after the first day",
		history: history{google: cloud.Options{OmitDeltas: true}, steps: []step{
			{wait: 51 * time.Hour, op: reapply, what: "shop", n: 12, span: 20 * time.Second},
		}},
		reaches: "checked: tombstone left with a reason",
	},
	{
		name: "a deleted account's own policy is denied",
		history: history{google: cloud.Options{DeletedAccountIsDenied: true}, extra: []string{"deployer-worker"}, steps: []step{
			{op: revoke, what: "checkout"},
			{wait: time.Second, op: remove, what: "deployer"},
			{op: remove, what: "worker"},
		}},
		reaches: "reason: resource_gone",
	},
	{
		name: "a strip's entry is edited, and the account is undeleted",
		history: history{steps: []step{
			{op: remove, what: "worker"},
			{wait: 5 * time.Minute, op: editStrip},
			{wait: 5 * time.Minute, op: undelete, what: "worker"},
		}},
		reaches: "forged records",
	},
	{
		name: "a made-up strip names a grant that was revoked",
		history: history{steps: []step{
			{op: revoke, what: "worker-data", by: "trusted"},
			{wait: 5 * time.Minute, op: remove, what: "worker"},
			{wait: 5 * time.Minute, op: forgeStrip, what: "worker-data"},
			{wait: 5 * time.Minute, op: undelete, what: "worker"},
		}},
		reaches: "forged records",
	},
	{
		name: "a bucket is made again between a strip and the undelete",
		history: history{extra: []string{"worker-bucket"}, steps: []step{
			{op: remove, what: "worker"},
			{wait: 5 * time.Minute, op: remake, what: "bucket"},
			{wait: 5 * time.Minute, op: undelete, what: "worker"},
		}},
		reaches: "reason: resource_recreated",
	},
	{
		name:    "a regrant lands on a namesake, and a pause lasts two hours",
		history: regrantOntoNamesake(step{op: pause, span: 2 * time.Hour}),
		reaches: "grants taken back",
	},
	{
		name:    "a regrant lands on a namesake, and a hold lasts two hours",
		history: regrantOntoNamesake(step{op: hold, what: "data", span: 2 * time.Hour}),
		reaches: "grants taken back",
	},
	{
		name:    "a regrant lands on a namesake, and an outage of Google lasts two hours",
		history: regrantOntoNamesake(step{op: outage, what: "google", span: 2 * time.Hour}),
		reaches: "grants taken back",
	},
	{
		name:    "a regrant lands on a namesake, and an outage of the store lasts two hours",
		history: regrantOntoNamesake(step{op: outage, what: "store", span: 2 * time.Hour}),
		reaches: "grants taken back",
	},
	{
		name: "a strip on a topic comes after a namesake was made",
		history: history{seed: 3101, faultRates: faultRates{Delay: 20}, extra: []string{"worker-topic"}, steps: []step{
			{wait: 13536 * time.Millisecond, op: remove, what: "worker"},
			{wait: 5890 * time.Millisecond, op: create, what: "worker"},
			{wait: time.Hour, op: remove, what: "worker"},
			{wait: time.Minute, op: undelete, what: "worker", n: 1},
		}},
		reaches: "checked: undeleted account's grant",
	},
	{
		name: "an account is undeleted a second time while its second strip has no answer",
		history: history{
			steps: []step{
				{op: remove, what: "worker"}, {wait: 10 * time.Second, op: undelete, what: "worker"},
				{wait: 10 * time.Second, op: remove, what: "worker"}, {wait: 10 * time.Second, op: undelete, what: "worker"},
			},
			script: []trigger{{call: writeToData, skip: 2, effect: lostAnswer}},
		},
		reaches: "checked: undeleted account's grant",
	},
	{
		name: "a regrant lands on a namesake, which is deleted before the take-back, and the original is undeleted",
		history: history{
			steps: []step{
				{op: remove, what: "worker"}, {wait: time.Hour, op: undelete, what: "worker"},
				{wait: 4 * time.Minute, op: remove, what: "worker"}, {wait: time.Second, op: undelete, what: "worker", n: 1},
			},
			script: []trigger{{call: writeToData, skip: 1, meanwhile: recreateWorker, beforeReply: []step{{op: pause, span: 10 * time.Minute}}}},
		},
		reaches: "checked: undeleted account's grant",
	},
	{
		name: "an undeleted account's policy loses a grant while Cloud Asset still has the account as deleted",
		history: history{google: cloud.Options{IndexLag: 10 * time.Minute, OmitDeltas: true}, steps: []step{
			{op: remove, what: "worker"}, {wait: time.Hour, op: undelete, what: "worker"}, {wait: time.Second, op: revoke, what: "batch"},
		}},
		reaches: "checked: removal stands or waits",
	},
	{
		name: "a regrant lands on a namesake, on a bucket whose entries show no change",
		history: history{
			google: cloud.Options{OmitDeltas: true}, extra: []string{"worker-bucket"},
			steps:  []step{{op: remove, what: "worker"}, {wait: time.Hour, op: undelete, what: "worker"}},
			script: []trigger{{call: "SetIamPolicy bucket", skip: 1, meanwhile: recreateWorker}},
		},
		reaches: "grants taken back",
	},
	{
		name: "a namesake is given the grant while an earlier undelete is still followed up",
		history: history{steps: []step{
			{op: remove, what: "deployer"}, {wait: 2 * time.Minute, op: undelete, what: "deployer"}, {wait: 5 * time.Minute, op: remove, what: "deployer"},
			{wait: time.Minute, op: create, what: "deployer"}, {wait: time.Minute, op: grant, what: "deployer-shop"},
			{wait: 20 * time.Minute, op: remove, what: "deployer"}, {wait: 5 * time.Minute, op: undelete, what: "deployer", n: 1},
		}},
		reaches: "checked: undeleted account's grant",
	},
	{
		name: "a regrant on a topic lands on a namesake, which is stripped after the original is undeleted",
		history: history{
			extra: []string{"worker-topic"},
			steps: []step{
				{op: remove, what: "worker"}, {wait: time.Hour, op: undelete, what: "worker"},
				{wait: 4 * time.Minute, op: remove, what: "worker"}, {wait: time.Minute, op: undelete, what: "worker", n: 1},
			},
			script: []trigger{{call: "SetIamPolicy topic", skip: 1, meanwhile: recreateWorker, beforeReply: []step{{op: pause, span: 10 * time.Minute}}}},
		},
		reaches: "checked: undeleted account's grant",
	},
	{
		name: "a regrant lands on a namesake, which is deleted before the store hears of the write and undeleted later",
		history: history{
			steps: []step{
				{op: remove, what: "worker"}, {wait: time.Hour, op: undelete, what: "worker"},
				{wait: 2 * time.Minute, op: remove, what: "worker"}, {wait: time.Hour, op: undelete, what: "worker"},
			},
			script: []trigger{{call: writeToData, skip: 1, meanwhile: recreateWorker, beforeReply: []step{{op: outage, what: "store", span: 6 * time.Minute}}}},
		},
		reaches: "reason: unconfirmed",
	},
	{
		name: "a regrant is credited with a person's grant to a namesake, and the original is undeleted again",
		history: history{
			steps: []step{
				{op: remove, what: "worker"}, {wait: time.Hour, op: undelete, what: "worker"},
				{wait: 10 * time.Minute, op: remove, what: "worker"}, {wait: 3 * time.Minute, op: undelete, what: "worker", n: 1},
			},
			script: []trigger{{
				call: writeToData, skip: 1, effect: crashBefore, meanwhile: slices.Concat(recreateWorker, []step{{op: grant, what: "worker-data"}}),
			}},
		},
		reaches: "checked: undeleted account's grant",
	},
}

// regrantOntoNamesake replaces the worker while its regrant is on its way. The step happens before Google's answer is back.
func regrantOntoNamesake(then step) history {
	return history{
		steps:  []step{{op: remove, what: "worker"}, {wait: time.Hour, op: undelete, what: "worker"}},
		script: []trigger{{call: writeToData, skip: 1, meanwhile: recreateWorker, beforeReply: []step{then}}},
	}
}
