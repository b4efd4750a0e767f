// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "store/check_pass.h"
#include "store/fold.h"
#include "store/recover.h"
#include "store/replay.h"
#include "store/side.h"
#include "store/used.h"

#define CHECK_MEMORY (32 * MiB)
#define LOG_PAGES_EXPECTED 65536

/* No span has this key, so a store does not start while it is in the list. */
static const struct slice relisting_key = { "!", 1 };

static void inspected(void *arg, const struct kv_inspection *step)
{
	struct pass *pass = arg;

	if (step->err && !step->name)
		pass_fault(
			pass, CHECK_TABLE_COPY,
			"one copy of the file table is damaged, or was torn by a crash");
	else if (step->err)
		pass_fault(pass, CHECK_FILE, "RocksDB's file %s %s", step->name,
			   unreadable_text(step->err));
	pass_progress(pass, 0, step->done, step->total);
}

static int open_database(struct pass *pass, struct error *error)
{
	const struct check *check = pass->check;
	struct kv_config config = state_kv_config(CHECK_MEMORY, true);

	config.read_only = !pass->survey;
	config.mending = pass->survey;
	return kv_open(check->dev, &check->super, &config, &pass->kv, error);
}

static int note_dropped(void *arg, u64 id)
{
	struct pass *pass = arg;
	const struct check_layer *layer = pass_layer(pass, id);

	runs_add(&pass->dropped, id, 1);
	if (!layer)
		return 0;
	pass_fault(pass, CHECK_LIVE_DROPPED,
		   "image '%s' is marked for its space to be reclaimed",
		   layer->name);
	if (pass->survey)
		state_delete_dropped(pass->batch, id);
	return 0;
}

static int apply(void *arg, const struct record *record)
{
	struct pass *pass = arg;

	return recover_record(&pass->taken, &pass->log, record);
}

static void check_log(struct pass *pass)
{
	const struct check *check = pass->check;
	struct replay replay = {
		.dev = check->dev,
		.super = &check->super,
		.position = pass->position,
		.apply = apply,
		.arg = pass,
	};
	struct error why;
	const int err = log_replay(&replay, &why);

	if (err && !pass->log.active->count) {
		replay.position = pass->position;
		replay.salvage = true;
		log_replay(&replay, &why);
	}
	pass->position = replay.position;
	if (!err)
		return;
	pass_fault(pass, CHECK_LOG,
		   "the log %s, and completed writes may follow the fault",
		   unreadable_text(err));
	/* The blocks of those writes are not known, and must stay untouched. */
	if (!check->options->repair || !check->options->drop_log_tail)
		pass->blind = true;
}

static int note_listed(void *arg, u64 addr, u64 bits)
{
	struct pass *pass = arg;

	if (addr >= pass->taken.blocks)
		return -EUCLEAN;
	pass->unmatched[addr / 64] = bits;
	pass->listed += __builtin_popcountll(bits);
	return 0;
}

static void load_free_list(struct pass *pass)
{
	int err;

	pass->unmatched = xzalloc(pass->taken.blocks / 8);
	err = used_scan(pass->kv, note_listed, pass);
	if (!err)
		return;
	pass_fault(pass, CHECK_FREE_LIST, "the free list %s",
		   unreadable_text(err));
	free(pass->unmatched);
	pass->unmatched = NULL;
}

static void compare_free_list(struct pass *pass)
{
	u64 wrong = 0, leaked;

	if (!pass->unmatched || pass->faults[CHECK_LOST])
		return;
	for (u64 i = 0; i < pass->taken.blocks / 64; i++)
		wrong += __builtin_popcountll(pass->unmatched[i]);
	leaked = (wrong + pass->listed - pass->indexed) / 2;
	if (wrong)
		pass_fault(
			pass, CHECK_FREE_LIST,
			"the free list is wrong: it offers %llu blocks that hold data, and withholds %llu that hold none",
			wrong - leaked, leaked);
}

/* All but the index, which is checked against these. */
static void read_state(struct pass *pass)
{
	int err = state_scan_dropped(pass->kv, note_dropped, pass);

	if (err)
		pass_lost(pass, "the list of dropped layers", err);
	err = recover_layout(&pass->taken, &pass->check->super, pass->kv);
	if (err)
		pass_lost(pass, "the list of RocksDB's chunks", err);
	err = state_read_position(pass->kv, &pass->position);
	if (err)
		pass_lost(pass, "the checkpoint", err);
	else
		check_log(pass);
}

static void pass_init(struct pass *pass, struct check *check, u64 *faults)
{
	*pass = (struct pass){ .check = check, .quiet = check->passes_done };
	pass->faults = memset(faults, 0, CHECK_KINDS * sizeof(*faults));
	index_init(&pass->log, NULL, NULL, LOG_PAGES_EXPECTED, 1);
}

/* Keeps what a later pass needs of it. */
static void pass_end(struct pass *pass)
{
	if (pass->batch)
		kv_batch_free(pass->batch);
	if (pass->kv)
		kv_close(pass->kv);
	index_destroy(&pass->log);
	runs_destroy(&pass->dropped);
	runs_destroy(&pass->relisted);
	free(pass->unmatched);
	pass->check->passes_done++;
}

static int survey(struct pass *pass, struct error *error)
{
	struct check *check = pass->check;
	bool degraded;
	int err;

	sides_close(&check->super);
	err = sides_open(check->dev, &check->super, &degraded, error);
	if (err && err != -EUCLEAN)
		return err;
	if (!err && degraded)
		pass_fault(pass, CHECK_SUPER_COPY,
			   "one copy of the superblock is damaged or outdated");
	err = err   ?:
		      kv_inspect(check->dev, &check->super, inspected, pass,
				 error);
	err = err ?: open_database(pass, error);
	if (err) {
		pass->blind = true;
		pass_fault(pass, CHECK_LOST, "%s", error->text);
		return 0;
	}
	if (check->passes_done)
		pass->faults[CHECK_CATALOG] = check->catalog_faults;
	else
		err = pass_read_catalog(pass, error);
	if (err)
		return err;
	read_state(pass);
	load_free_list(pass);
	check_index(pass);
	compare_free_list(pass);
	return 0;
}

/* Saves what the log holds up to its fault, and leaves the rest behind. */
static int cut_log(struct pass *pass)
{
	struct runs freed = { 0 };
	int err;

	pass->position.epoch++;
	err = fold_changes(pass->kv, pass->log.active, pass->position, &freed,
			   &(struct pledge_list){ 0 });
	runs_destroy(&freed);
	return err;
}

static int mend_database(struct pass *pass)
{
	const u64 *found = pass->survey->faults;
	int err = 0;

	pass->batch = kv_batch_new(pass->kv);
	read_state(pass);
	/* A fault that only this pass meets is the device's. */
	if (pass->blind || pass->faults[CHECK_LOG] != found[CHECK_LOG])
		return -EIO;
	pass->listed = pass->survey->indexed;
	pass->relists = found[CHECK_FREE_LIST] || found[CHECK_ADDRESS] ||
			(found[CHECK_UNREACHABLE] &&
			 pass->check->options->drop_unreachable);
	if (pass->relists)
		err = kv_reset(pass->kv, KV_USED, relisting_key);
	err = err ?: check_index(pass);
	if (pass->relists)
		kv_delete(pass->batch, KV_USED, relisting_key);
	err = err ?: pass_commit(pass);
	/* With every record readable, only what RocksDB derives is damaged. */
	if (!err && found[CHECK_FILE] && !found[CHECK_CATALOG])
		err = kv_rewrite(pass->kv);
	return !err && found[CHECK_LOG] ? cut_log(pass) : err;
}

/* Opening the database mends the file table. */
static int mend(struct pass *pass, struct error *error)
{
	const struct pass *first = pass->survey;
	struct check *check = pass->check;
	int err = sides_stamp(check->dev, &check->super,
			      first->faults[CHECK_SUPER_COPY]);

	if (!err && !first->blind) {
		err = open_database(pass, error);
		if (err)
			return err == -EUCLEAN ? -EIO : err;
		err = mend_database(pass);
	}
	if (err)
		return fail(error, err == -EUCLEAN ? -EIO : err,
			    "cannot repair %s: %s; no more is lost than before",
			    check->dev->name, strerror(-err));
	return 0;
}

static int repair(struct check *check, struct pass *first, u64 *left,
		  struct error *error)
{
	u64 again[CHECK_KINDS];
	struct pass pass;
	int err;

	pass_init(&pass, check, again);
	pass.survey = first;
	err = mend(&pass, error);
	pass_end(&pass);
	alloc_destroy(&pass.taken);
	if (err)
		return err;

	pass_init(&pass, check, left);
	err = survey(&pass, error);
	pass_end(&pass);
	alloc_destroy(&pass.taken);
	return err;
}

static u64 total(const u64 *faults)
{
	u64 sum = 0;

	for (u32 kind = 0; kind < CHECK_KINDS; kind++)
		sum += faults[kind];
	return sum;
}

static const char *advice(const u64 *left, bool repaired)
{
	if (left[CHECK_LOST] || left[CHECK_CATALOG])
		return "what is damaged cannot be derived: if urbdd starts, copy off what it can read; restore the rest from a backup";
	if (left[CHECK_LOG])
		return "copy the store, then use --repair --drop-log-tail, which loses the latest writes";
	if (left[CHECK_UNREACHABLE] == total(left))
		return "they only take up space, which --repair --drop-unreachable frees";
	return repaired ? "the repair did not hold: check the device" :
			  "use --repair, which loses no data";
}

int store_check(struct dev *dev, struct check_catalog *catalog,
		const struct check_options *options,
		struct check_result *result, struct error *error)
{
	struct check check = {
		.dev = dev,
		.options = options,
		.catalog = catalog,
		.passes = options->repair ? 3 : 1,
	};
	struct pass first;
	u64 left;
	int err;

	catalog->store_uuid = check.super.uuid;
	pass_init(&first, &check, result->found);
	err = survey(&first, error);
	pass_end(&first);
	result->blocks = first.indexed;
	memcpy(result->left, result->found, sizeof(result->left));
	if (!err && options->repair && total(result->found))
		err = repair(&check, &first, result->left, error);
	alloc_destroy(&first.taken);
	sides_close(&check.super);
	if (err)
		return err;
	check.passes_done = check.passes - 1;
	pass_progress(&first, 1, 1, 1);
	left = total(result->left);
	if (!left)
		return 0;
	return fail(error, -EUCLEAN, "%s has %llu %s; %s", dev->name, left,
		    left == 1 ? "fault" : "faults",
		    advice(result->left, options->repair));
}
