// SPDX-License-Identifier: GPL-2.0
/*
 * A shrink takes effect with one commit, of the new size and a trim mark. The
 * mark is cleared only once the tail is durably zero, and an image with a mark
 * never grows. So old bytes cannot come back, wherever a crash falls.
 */
#include <string.h>

#include "base/text.h"
#include "image/change.h"
#include "image/geometry.h"
#include "image/resize.h"

enum resize_state {
	RESIZE_PLAN, /* decide what is left to do */
	RESIZE_ANNOUNCE, /* the new size is committed */
	RESIZE_ZERO, /* no request for the tail is in flight any more */
	RESIZE_UNMARK, /* the zeros are flushed */
};

struct resize {
	struct change change;
	enum resize_state state;
	u64 size;
	bool allow_shrink, allow_same;
	struct image_record saving;
	u64 object; /* the next to zero */
	struct io io;
	int zero_err;
};

static void advance(struct resize *resize);

static void go_on(struct task *task)
{
	advance(container_of(task, struct resize, change.task));
}

static void saved(struct change *change, int err)
{
	struct resize *resize = container_of(change, struct resize, change);

	if (err) {
		change_finish(change, err);
		return;
	}
	face_set_size(&change->image->head, resize->saving.options.size);
	change->image->untrimmed = resize->saving.untrimmed;
	change->image->head.info.overlap = resize->saving.overlap;
	advance(resize);
}

static void save(struct resize *resize, u64 size, u64 untrimmed,
		 enum resize_state next)
{
	struct change *change = &resize->change;

	resize->saving = image_record(change->image);
	resize->saving.options.size = size;
	resize->saving.untrimmed = untrimmed;
	resize->saving.overlap = MIN(resize->saving.overlap, size);
	resize->state = next;
	change_commit(change, change_save(change, &resize->saving), saved);
}

/* One bad block must not keep the rest of the tail allocated. */
static void zeroed(struct io *io, int err)
{
	struct resize *resize = container_of(io, struct resize, io);

	resize->zero_err = resize->zero_err ?: err;
	resize->change.image->trim_err = resize->zero_err;
	advance(resize);
}

static void unmark(struct resize *resize)
{
	struct change *change = &resize->change;
	const struct image *image = change->image;

	if (!resize->zero_err) {
		save(resize, image->head.info.size, 0, RESIZE_PLAN);
		return;
	}
	fail(change->error, resize->zero_err,
	     "image '%s' has %s, but cannot grow until what lay beyond is cleared, and that failed: %s. If 'urbd scrub' finds damage at its end, shrink it to below that",
	     image->spec, size_text(image->head.info.size).text,
	     strerror(-resize->zero_err));
	change_finish(change, resize->zero_err);
}

/* The ends of the objects that stay, then all the others at once; a flush. */
static void zero_next(struct resize *resize)
{
	struct image *image = resize->change.image;
	const struct urbd_layout *layout = &image->head.info.storage;
	const u64 end = objects_in(layout, image->untrimmed);
	struct io *io = &resize->io;
	u64 kept;

	while ((kept = object_bytes(layout, image->head.info.size,
				    resize->object)) == object_size(layout))
		resize->object++;
	if (resize->object < end) {
		const u64 objects = kept ? 1 : end - resize->object;

		image_configure(image);
		*io = (struct io){
			.op = IO_ZERO,
			.csum_type = image->csum_type,
			.object = resize->object,
			.offset = kept,
			.length = (objects << layout->order) - kept,
		};
		resize->object += objects;
	} else {
		*io = (struct io){ .op = IO_FLUSH };
		resize->state = RESIZE_UNMARK;
	}
	io->done = zeroed;
	array_submit(face_volume(&image->head), io);
}

static void plan(struct resize *resize)
{
	struct image *image = resize->change.image;
	const u64 size = image->head.info.size;

	if (resize->size < size) {
		save(resize, resize->size, MAX(size, image->untrimmed),
		     RESIZE_ANNOUNCE);
	} else if (image->untrimmed) {
		resize->state = RESIZE_ZERO;
		resize->object =
			objects_in_whole_sets(&image->head.info.storage, size);
		face_drain(&image->head, &resize->change.task);
	} else if (resize->size > size) {
		save(resize, resize->size, 0, RESIZE_ANNOUNCE);
	} else {
		change_finish(&resize->change, 0);
	}
}

static void advance(struct resize *resize)
{
	switch (resize->state) {
	case RESIZE_PLAN:
		plan(resize);
		break;
	case RESIZE_ANNOUNCE:
		resize->state = RESIZE_PLAN;
		change_announce(&resize->change);
		break;
	case RESIZE_ZERO:
		zero_next(resize);
		break;
	case RESIZE_UNMARK:
		unmark(resize);
		break;
	}
}

static int check(const struct resize *resize)
{
	const struct change *change = &resize->change;
	const int err =
		change_check_image(change) ?: change_check_unstaged(change);
	struct image_options options;

	if (err)
		return err;
	options = image_record(change->image).options;
	if (resize->size == options.size && !resize->allow_same)
		return fail(change->error, -EINVAL,
			    "the new size is equal to the original size");
	if (resize->size < options.size && !resize->allow_shrink)
		return fail(
			change->error, -EINVAL,
			"shrinking '%s' from %s to %s destroys what lies beyond: pass --allow-shrink",
			change->image->spec, size_text(options.size).text,
			size_text(resize->size).text);
	options.size = resize->size;
	return image_options_check(&options, change->error);
}

static void begin(struct change *change, int err)
{
	if (err)
		change_finish(change, err);
	else
		advance(container_of(change, struct resize, change));
}

static void reserve(struct change *change, int err)
{
	thick_ask(change, container_of(change, struct resize, change)->size,
		  false, begin);
}

static void start(struct change *change)
{
	struct resize *resize = container_of(change, struct resize, change);
	const int err = check(resize);

	change->task.run = go_on;
	if (err || resize->size <= change->image->head.info.size)
		begin(change, err);
	else
		thick_await_room(change, resize->size, reserve);
}

void image_resize(struct catalog *catalog, const char *spec, u64 size,
		  bool allow_shrink, struct error *error, store_done_fn *done,
		  void *arg)
{
	struct resize *resize =
		change_new(sizeof(*resize), start, error, done, arg);

	resize->size = size;
	resize->allow_shrink = allow_shrink;
	change_submit(catalog, spec, &resize->change);
}

static void resize_unasked(struct image *image, u64 size, bool allow_shrink)
{
	struct resize *resize =
		change_new(sizeof(*resize), start, NULL, NULL, NULL);

	resize->size = size;
	resize->allow_shrink = allow_shrink;
	resize->allow_same = true;
	change_submit_for(image, &resize->change);
}

void image_match_size(struct image *image, u64 size)
{
	resize_unasked(image, size, true);
}

void image_resume_shrink(struct image *image)
{
	resize_unasked(image, image->head.info.size, false);
}
