// SPDX-License-Identifier: GPL-2.0
/* Commits to the catalog: those that wait go to all stores as one. */
#include <stdlib.h>
#include <string.h>

#include "array/private.h"

#define BATCH_COMMITS 64
#define WITNESS_DELAY (60 * SEC)

struct commit {
	struct list link;
	struct txn *txn;
	bool alone;
	store_done_fn *done;
	void *arg;
};

static struct commit *commit_new(struct txn *txn, store_done_fn *done,
				 void *arg)
{
	struct commit *commit = xzalloc(sizeof(*commit));

	commit->txn = txn;
	commit->done = done;
	commit->arg = arg;
	return commit;
}

static void commit_end(struct array *array, struct commit *commit, int err)
{
	const struct txn_step *step;

	list_for_each_entry(step, &commit->txn->steps, link) {
		if (!err && step->kind == TXN_DROP && array->ledger.joined)
			layer_set_add(&array->sweeper.doomed, step->layer);
	}
	if (commit->done)
		commit->done(commit->arg, err);
	txn_free(commit->txn);
	free(commit);
}

static void finish(struct array *array, int err)
{
	struct ledger *ledger = &array->ledger;
	struct commit *commit;

	while (!list_empty(&ledger->saving)) {
		struct list *link = list_shift(&ledger->saving);

		if (err)
			list_add_tail(&ledger->fresh, link);
	}
	while ((commit = list_pop(&array->ledger.running, struct commit, link)))
		commit_end(array, commit, err);
	if (!err)
		sweep_soon(array); /* rule 3 */
	sched_defer(array->sched, &array->ledger.start);
}

static void leave_behind(struct array *array, u64 stores)
{
	for_each_store(id, stores & array_present(array)) {
		array->members[id]->behind = true;
		report(REPORT_ERROR, "cannot write the catalog to %s",
		       array->members[id]->path);
	}
}

static void send_round(struct array *array, struct txn *txn,
		       void (*done)(struct round *round))
{
	struct ledger *ledger = &array->ledger;

	for_each_store(id, array_present(array))
		array->roll.stores[id].mileage =
			mileage_of(member_stats(array->members[id]));
	if (array->joined)
		put_roll(txn, &array->roll);
	ledger->stores = array->joined ? array_healthy(array) : store_bit(0);
	ledger->round.data = txn;
	ledger->round.done = done;
	round_start(&ledger->round, array, ledger->stores, trip_commit);
}

static void pinned(struct round *round)
{
	struct array *array = container_of(round, struct array, ledger.round);
	const struct ledger *ledger = &array->ledger;

	txn_free(round->data);
	leave_behind(array, round->failed);
	finish(array, round->failed == ledger->stores ? -EIO : ledger->err);
}

static void pin(struct array *array, int err)
{
	array->ledger.err = err;
	array->roll.term += !array->roll.pinned;
	array->roll.pinned = true;
	send_round(array, txn_begin(), pinned);
}

void ledger_pin(struct array *array, store_done_fn *done, void *arg)
{
	list_add_tail(&array->ledger.running,
		      &commit_new(txn_begin(), done, arg)->link);
	pin(array, 0);
}

/* If the stores disagree, those that still work decide, by rule 2. */
static void committed(struct round *round)
{
	struct array *array = container_of(round, struct array, ledger.round);
	const bool saved = round->failed != array->ledger.stores;
	const u64 behind =
		round->failed & (saved ? ALL_STORES : ~round->refused);

	txn_free(round->data);
	if (!array->ledger.joined) {
		finish(array, round->err);
		return;
	}
	if (!saved) {
		array->roll.sequence--;
		array->roll.seals = array->ledger.seals;
		array->roll.pinned = array->ledger.was_pinned;
	}
	leave_behind(array, behind);
	if (behind)
		pin(array, saved ? 0 : -ENOSPC);
	else
		finish(array, round->err);
}

static int refusal(struct array *array, const struct txn *txn)
{
	if (array_degraded(array))
		return array_healthy(array) ? -EROFS : -EIO;
	for_each_store(id, txn->grows ? array_healthy(array) : 0) {
		if (member_stats(array->members[id])->metadata_full)
			return -ENOSPC;
	}
	return 0;
}

static void gather(struct array *array)
{
	struct ledger *ledger = &array->ledger;
	struct commit *commit;
	u32 count = 0;

	while (count < BATCH_COMMITS &&
	       (commit = list_first(&ledger->waiting, struct commit, link))) {
		const int err = refusal(array, commit->txn);

		if (commit->alone && count)
			break;
		list_del(&commit->link);
		if (err) {
			commit_end(array, commit, err);
			continue;
		}
		list_add_tail(&ledger->running, &commit->link);
		count += commit->alone ? BATCH_COMMITS : 1;
	}
}

static struct txn *combine(struct ledger *ledger)
{
	struct txn *txn = txn_begin();
	const struct txn_step *step;
	const struct placement *placement;
	const struct commit *commit;

	list_take(&ledger->saving, &ledger->fresh);
	list_for_each_entry(placement, &ledger->saving, fresh)
		put_spread(txn, placement->id, &placement->spread);
	list_for_each_entry(commit, &ledger->running, link) {
		list_for_each_entry(step, &commit->txn->steps, link) {
			if (step->kind == TXN_DROP && ledger->joined)
				put_drop(txn, step->layer);
			else
				txn_add(txn, step);
		}
	}
	return txn;
}

static void witnessed(struct round *round)
{
	txn_free(round->data);
	finish(container_of(round, struct array, ledger.round), 0);
}

/* It is no commit, so the stores are in step whichever of them get it. */
static void send_mileages(struct array *array)
{
	list_add_tail(&array->ledger.running,
		      &commit_new(txn_begin(), NULL, NULL)->link);
	send_round(array, txn_begin(), witnessed);
}

static void seal(struct seals *seals)
{
	seals->previous = seals->last;
	arc4random_buf(&seals->last, sizeof(seals->last));
	seals->last |= 1;
}

static void start(struct task *task)
{
	struct array *array = container_of(task, struct array, ledger.start);
	struct ledger *ledger = &array->ledger;
	const bool witnessing = ledger->witnessing;

	if (ledger->paused || !list_empty(&ledger->running)) /* rule 1 */
		return;
	ledger->witnessing = false;
	gather(array);
	if (list_empty(&ledger->running)) {
		/* While stores change, the roll is ahead of its commit. */
		if (witnessing && !array->changing)
			send_mileages(array);
		return;
	}
	ledger->joined = array->joined;
	ledger->was_pinned = array->roll.pinned;
	ledger->seals = array->roll.seals;
	if (array->joined) {
		array->roll.sequence++;
		seal(&array->roll.seals); /* rule 6 */
	}
	array->roll.pinned = false;
	send_round(array, combine(ledger), committed);
}

void array_commit(struct array *array, struct txn *txn, store_done_fn *done,
		  void *arg)
{
	list_add_tail(&array->ledger.waiting,
		      &commit_new(txn, done, arg)->link);
	sched_defer(array->sched, &array->ledger.start);
}

void ledger_save_roll(struct array *array, store_done_fn *done, void *arg)
{
	struct commit *commit = commit_new(txn_begin(), done, arg);

	commit->alone = true;
	list_add_tail(array->ledger.waiting.next, &commit->link);
	sched_defer(array->sched, &array->ledger.start);
}

void ledger_resume(struct array *array)
{
	array->ledger.paused = false;
	sched_defer(array->sched, &array->ledger.start);
}

static void settled(void *arg, int err)
{
	struct array *array = arg;

	array->ledger.witnessing = true;
	sched_defer(array->sched, &array->ledger.start);
}

static void witness_due(struct timer *timer)
{
	struct array *array = container_of(timer, struct array, ledger.witness);

	array_settle(array, false, settled, array);
}

void ledger_witness_soon(struct array *array)
{
	if (!timer_is_set(&array->ledger.witness))
		sched_timer(array->sched, &array->ledger.witness,
			    WITNESS_DELAY);
}

void ledger_witness(struct array *array)
{
	if (!timer_is_set(&array->ledger.witness))
		return;
	timer_cancel(&array->ledger.witness);
	witness_due(&array->ledger.witness);
}

bool ledger_idle(const struct array *array)
{
	return !array->ledger.witnessing &&
	       list_empty(&array->ledger.waiting) &&
	       list_empty(&array->ledger.running);
}

void ledger_init(struct array *array)
{
	list_init(&array->ledger.waiting);
	list_init(&array->ledger.running);
	list_init(&array->ledger.fresh);
	list_init(&array->ledger.saving);
	array->ledger.start.run = start;
	array->ledger.witness.fire = witness_due;
}

struct reader {
	int (*visit)(void *arg, struct slice key, struct slice value);
	void *arg;
};

static int pass_on(void *arg, struct slice key, struct slice value)
{
	const struct reader *reader = arg;

	return is_array_key(key) ? 0 : reader->visit(reader->arg, key, value);
}

int array_read_catalog(struct array *array,
		       int (*visit)(void *arg, struct slice key,
				    struct slice value),
		       void *arg)
{
	struct reader reader = { visit, arg };

	return store_read_catalog(array->source, pass_on, &reader);
}
