// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "image/change.h"

static int check(struct change *change)
{
	const struct spec *spec = &change->spec;

	if (change->refusal)
		return change->refusal;
	if (*spec->snap)
		return fail(change->error, -EINVAL,
			    "this command takes an image, not a snapshot");
	if (change->catalog->failure)
		return fail(
			change->error, change->catalog->failure,
			"the catalog could not be written earlier: see 'urbd health', mend the device and restart urbdd");
	return catalog_pool(change->catalog, spec->pool, spec->namespace,
			    &change->pool, change->error);
}

static void take_turn(struct task *task)
{
	struct change *change = container_of(task, struct change, task);
	const int err = check(change);
	struct image *image;

	if (err) {
		change_finish(change, err);
		return;
	}
	image = catalog_peek(change->catalog, &change->spec);
	if (image && image->changing) {
		list_add_tail(&image->queued, &task->link);
		return;
	}
	if (image)
		image->changing = true;
	change->image = image;
	change->start(change);
}

void change_submit(struct catalog *catalog, const char *spec,
		   struct change *change)
{
	change->catalog = catalog;
	change->refusal = spec_parse(spec, NULL, &change->spec, change->error);
	change->task.run = take_turn;
	list_add_tail(&catalog->changes, &change->link);
	sched_defer(catalog->sched, &change->task);
}

struct txn *change_save(struct change *change,
			const struct image_record *record)
{
	struct txn *txn = txn_begin(change->catalog->store);
	struct record_buffer buffer;
	const struct catalog_record saved =
		record_encode_image(record, &buffer);

	txn_put(txn, saved.key, saved.value);
	return txn;
}

static void commit_done(void *arg, int err)
{
	struct change *change = arg;

	if (err == -ENOSPC) {
		fail(change->error, err,
		     "the store has no room for metadata: remove an image, or use 'urbd store grow'");
	} else if (err) {
		change->catalog->failure = err;
		fail(change->error, err,
		     "cannot write the catalog: %s; see 'urbd health'",
		     strerror(-err));
	}
	change->committed(change, err);
}

void change_commit(struct change *change, struct txn *txn,
		   void (*committed)(struct change *change, int err))
{
	change->committed = committed;
	txn_commit(txn, commit_done, change);
}

void change_finish(struct change *change, int err)
{
	struct list *const tasks = &change->catalog->sched->tasks;
	struct list *const first = tasks->next;
	struct image *image = change->image;

	if (image) {
		/* Ahead of the changes that have yet to reach this queue. */
		while (!list_empty(&image->queued))
			list_add_tail(first, list_shift(&image->queued));
		image->changing = false;
		if (image->hidden)
			catalog_erase(image);
	}
	list_del(&change->link);
	change->done(change->arg, err);
	free(change);
}

void changes_abandon(struct catalog *catalog)
{
	struct change *change;

	while ((change = list_pop(&catalog->changes, struct change, link))) {
		task_cancel(&change->task);
		free(change);
	}
}
