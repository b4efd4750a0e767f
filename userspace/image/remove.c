// SPDX-License-Identifier: GPL-2.0
#include "image/change.h"

static void removed(struct change *change, int err)
{
	change->image->hidden = !err;
	change_finish(change, err);
}

static void remove_once_closed(struct task *task)
{
	struct change *change = container_of(task, struct change, task);
	struct image *image = change->image;
	const struct image_record record = image_record(image);
	struct record_buffer buffer;
	struct txn *txn;

	if (!list_empty(&image->openers)) {
		list_add_tail(&image->waiters, &task->link);
		return;
	}
	if (image->volume)
		volume_close(image->volume);
	image->volume = NULL;
	txn = txn_begin(change->catalog->store);
	txn_delete(txn, record_encode_image(&record, &buffer).key);
	txn_drop_layer(txn, image->layer);
	change_commit(change, txn, removed);
}

/* A client that has gone and the daemon's own work are only waited for. */
static int check(struct change *change)
{
	struct opener *opener;
	struct error text;

	if (!change->image)
		return no_such_image(&change->spec, change->error);
	list_for_each_entry(opener, &change->image->openers, link) {
		if (opener->kind != OPENER_DAEMON && !opener_leaving(opener))
			return fail(
				change->error, -EBUSY,
				"image '%s' is in use by %s: %s it first",
				change->image->spec, opener_text(opener, &text),
				opener->kind == OPENER_DEVICE ? "unmap" :
								"disconnect");
	}
	return 0;
}

static void start(struct change *change)
{
	const int err = check(change);

	if (err) {
		change_finish(change, err);
		return;
	}
	change->image->hidden = true;
	change->task.run = remove_once_closed;
	remove_once_closed(&change->task);
}

void image_remove(struct catalog *catalog, const char *spec,
		  struct error *error, store_done_fn *done, void *arg)
{
	struct change *change = xzalloc(sizeof(*change));

	*change = (struct change){
		.start = start, .error = error, .done = done, .arg = arg
	};
	change_submit(catalog, spec, change);
}
