// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "image/change.h"
#include "image/replica.h"

void *change_new(size_t size, void (*start)(struct change *change),
		 struct error *error, store_done_fn *done, void *arg)
{
	struct change *change = xzalloc(size);

	change->start = start;
	change->error = error ?: &change->own_error;
	change->done = done;
	change->arg = arg;
	list_init(&change->notes);
	return change;
}

int change_check_catalog(const struct change *change)
{
	if (!change->catalog->failure)
		return 0;
	return fail(
		change->error, change->catalog->failure,
		"the catalog could not be written earlier: see 'urbd health', mend the device and restart urbdd");
}

static int check(struct change *change)
{
	struct spec *spec = &change->spec;
	const struct image *image =
		change->by_uuid ?
			roster_find(&change->catalog->by_uuid, change->uuid) :
			NULL;

	if (change->refusal)
		return change->refusal;
	if (change->catalog->failure)
		return change_check_catalog(change);
	if (!*spec->pool || (change->by_uuid && !image))
		return 0;
	if (image) /* It may have been renamed. */
		spec_parse(image->spec, NULL, spec, change->error);
	return catalog_pool(change->catalog, spec->pool, spec->namespace,
			    &change->pool, change->error);
}

static struct image *find_image(const struct change *change)
{
	if (change->by_uuid)
		return roster_find(&change->catalog->by_uuid, change->uuid);
	return change->pool ? catalog_peek(change->catalog, &change->spec) :
			      NULL;
}

static bool take_shared_turn(struct change *change)
{
	struct catalog *catalog = change->catalog;

	catalog->sharer = catalog->sharer ?: change;
	if (catalog->sharer != change)
		list_add_tail(&catalog->sharers, &change->task.link);
	return catalog->sharer == change;
}

static void pass_shared_turn(struct catalog *catalog)
{
	catalog->sharer = list_pop(&catalog->sharers, struct change, task.link);
	if (catalog->sharer)
		sched_defer(catalog->sched, &catalog->sharer->task);
}

static void take_turn(struct task *task)
{
	struct change *change = container_of(task, struct change, task);
	struct image *image;

	if ((change->shared && !take_shared_turn(change)) ||
	    change_held_up(change, NULL, check(change)))
		return;
	image = find_image(change);
	if (image && image->changing) {
		list_add_tail(&image->queued, &task->link);
		return;
	}
	if (image)
		image->changing = true;
	change->image = image;
	change->start(change);
}

void change_submit_plain(struct catalog *catalog, struct change *change)
{
	change->catalog = catalog;
	change->task.run = take_turn;
	list_add_tail(&catalog->changes, &change->link);
	sched_defer(catalog->sched, &change->task);
}

void change_submit_shared(struct catalog *catalog, struct change *change)
{
	change->shared = true;
	change_submit_plain(catalog, change);
}

static void submit(struct catalog *catalog, const char *spec, bool snap,
		   struct change *change)
{
	int err = change->refusal ?:
			  spec_parse(spec, NULL, &change->spec, change->error);

	if (!err && snap && !*change->spec.snap)
		err = fail(
			change->error, -EINVAL,
			"snapshot name was not specified: write IMAGE@SNAPSHOT");
	if (!err && !snap && *change->spec.snap)
		err = fail(change->error, -EINVAL,
			   "this command takes an image, not a snapshot");
	change->refusal = err;
	change_submit_plain(catalog, change);
}

void change_submit(struct catalog *catalog, const char *spec,
		   struct change *change)
{
	submit(catalog, spec, false, change);
}

void change_submit_snap(struct catalog *catalog, const char *spec,
			struct change *change)
{
	submit(catalog, spec, true, change);
}

void change_submit_for(struct image *image, struct change *change)
{
	change->by_uuid = true;
	memcpy(change->uuid, image->head.info.uuid, sizeof(change->uuid));
	change_submit(image->catalog, image->spec, change);
}

void change_take_name(struct change *change, char *name, const char *text,
		      const char *what)
{
	change->refusal =
		change->refusal ?: name_check(text, what, change->error);
	if (!change->refusal)
		memcpy(name, text, strlen(text) + 1);
}

int change_check_image(const struct change *change)
{
	if (change->image && !change->image->doomed)
		return 0;
	no_such_image(&change->spec, change->error);
	return -ENOENT;
}

int change_snapshot(const struct change *change, struct face **face)
{
	int err = change_check_image(change);

	err = err   ?:
		      find_snapshot(change->image, change->spec.snap, face,
				    change->error);
	if (!err && (*face)->view)
		return fail(change->error, -EINVAL, "a view cannot be changed");
	return err;
}

int change_check_unstaged(const struct change *change)
{
	if (image_check_not_replica(&change->image->head.info, change->error))
		return -EROFS;
	if (change->image->pinned)
		return image_check_not_migrating(&change->image->head.info,
						 change->error);
	if (!change->image->stage)
		return 0;
	return fail(change->error, -EBUSY,
		    "an import into '%s' is under way: wait for it to end",
		    change->image->spec);
}

static void start_again(struct task *task)
{
	struct change *change = container_of(task, struct change, task);

	change->start(change);
}

/* What a change waits for may need a commit, and none will come now. */
void catalog_fail(struct catalog *catalog, int err)
{
	struct change *change;

	catalog->failure = err;
	list_for_each_entry(change, &catalog->changes, link) {
		if (change->task.run != start_again ||
		    !list_linked(&change->task.link))
			continue;
		task_cancel(&change->task);
		sched_defer(catalog->sched, &change->task);
	}
}

bool change_held_up(struct change *change, struct image *image, int err)
{
	if (err == -EAGAIN && image)
		err = change_check_catalog(change) ?: err;
	if (err == -EAGAIN && image) {
		change->task.run = start_again;
		list_add_tail(&image->waiters, &change->task.link);
	} else if (err) {
		change_finish(change, err);
	}
	return err;
}

void put_image(struct txn *txn, const struct image_record *record)
{
	struct record_buffer buffer;
	const struct catalog_record saved =
		record_encode_image(record, &buffer);

	txn_put(txn, saved.key, saved.value);
}

void put_layer(struct txn *txn, const struct layer_record *record)
{
	struct record_buffer buffer;
	const struct catalog_record saved =
		record_encode_layer(record, &buffer);

	txn_put(txn, saved.key, saved.value);
}

void delete_image(struct change *change, struct txn *txn,
		  const struct image *image)
{
	const struct image_record record = image_record(image);
	struct record_buffer buffer;

	txn_delete(txn, record_encode_image(&record, &buffer).key);
	change_clear_notes(change, txn, image_shelf(record.options.uuid, 0));
}

void delete_layer(struct txn *txn, const struct layer *layer)
{
	const struct layer_record record = layer_record(layer);
	struct record_buffer buffer;

	txn_delete(txn, record_encode_layer(&record, &buffer).key);
}

struct txn *change_save(struct change *change,
			const struct image_record *record)
{
	struct txn *txn = txn_begin();

	put_image(txn, record);
	return txn;
}

static void commit_done(void *arg, int err)
{
	struct change *change = arg;

	if (err == -ENOSPC) {
		fail(change->error, err,
		     "the store has no room for metadata: remove an image, or use 'urbd store grow'");
	} else if (err == -EROFS) {
		array_explain_refusal(change->catalog->array, change->error);
	} else if (err) {
		catalog_fail(change->catalog, err);
		fail(change->error, err,
		     "cannot write the catalog: %s; see 'urbd health'",
		     strerror(-err));
	}
	change_end_notes(change, !err);
	change->committed(change, err);
}

void change_commit(struct change *change, struct txn *txn,
		   void (*committed)(struct change *change, int err))
{
	change->committed = committed;
	array_commit(change->catalog->array, txn, commit_done, change);
}

static void answered(void *arg)
{
	struct change *change = arg;

	if (!--change->unanswered)
		sched_defer(change->catalog->sched, &change->task);
}

static void announce_to(struct change *change, struct face *face)
{
	struct opener *opener, *next;

	list_for_each_entry_safe(opener, next, &face->openers, link) {
		if (opener->ops && opener->ops->resized) {
			change->unanswered++;
			opener->ops->resized(opener, answered, change);
		}
	}
}

void change_announce(struct change *change)
{
	struct face *face;

	change->unanswered = 1;
	announce_to(change, &change->image->head);
	list_for_each_entry(face, &change->image->snapshots, link)
		announce_to(change, face);
	answered(change);
}

static void announced(struct task *task)
{
	change_finish(container_of(task, struct change, task), 0);
}

void change_finish_announced(struct change *change)
{
	change->task.run = announced;
	change_announce(change);
}

void image_release(struct image *image)
{
	struct list *const first = image->catalog->sched->tasks.next;

	/* Ahead of the changes that have yet to reach this queue. */
	while (!list_empty(&image->queued))
		list_add_tail(first, list_shift(&image->queued));
	image->changing = false;
	thick_follow(image);
	if (image->hidden)
		catalog_erase(image);
}

void change_finish(struct change *change, int err)
{
	if (change->image)
		image_release(change->image);
	if (change->catalog->sharer == change)
		pass_shared_turn(change->catalog);
	list_del(&change->link);
	if (err && change->error == &change->own_error)
		report(REPORT_WARNING, "%s", change->error->text);
	if (change->done)
		change->done(change->arg, err);
	free(change);
}

void changes_abandon(struct catalog *catalog)
{
	struct change *change;

	while ((change = list_pop(&catalog->changes, struct change, link))) {
		task_cancel(&change->task);
		change_end_notes(change, false);
		free(change);
	}
}
