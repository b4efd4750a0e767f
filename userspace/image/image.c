// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "image/geometry.h"
#include "image/private.h"
#include "image/proxy.h"
#include "image/replica.h"

void image_open_info(const struct image_info *info, struct opener *opener)
{
	struct face *face = face_of(info);

	image_configure(face->image);
	opener->face = face;
	opener->layout = info->layout;
	opener->image = face->image;
	opener->read_only |=
		face->snap || proxy_is_snapshot(info) || image_is_replica(info);
	list_add_tail(&face->openers, &opener->link);
}

int image_open(struct catalog *catalog, const char *spec, struct opener *opener,
	       struct error *error)
{
	struct face *face;
	const int err = catalog_lookup(catalog, spec, &face, error);

	if (!err)
		image_open_info(&face->info, opener);
	return err;
}

int image_open_uuid(struct catalog *catalog, const u8 store_uuid[16],
		    const u8 uuid[16], struct opener *opener,
		    struct error *error)
{
	const struct image *image = roster_find(&catalog->by_uuid, uuid);
	const struct image_info *info =
		image && !image->hidden && !image->doomed ? &image->head.info :
							    NULL;

	if (memcmp(store_uuid, catalog->store_uuid, 16) != 0)
		return fail(error, -EXDEV, "the image is in another store");
	while (info && (info->removed || memcmp(info->uuid, uuid, 16) != 0))
		info = image_next_snapshot(info, true);
	if (!info)
		return fail(error, -ENOENT, "the image no longer exists");
	image_open_info(info, opener);
	return 0;
}

/* Snapshots may be many and their stacks deep, so they keep no volume. */
static void snapshot_closed(struct task *task)
{
	struct face *face = container_of(task, struct face, closed);

	if (list_empty(&face->openers)) {
		face_close_volume(face);
		layer_review(face->layer);
	}
}

void image_close(struct opener *opener)
{
	struct face *face = opener->face;

	list_del(&opener->link);
	opener->image = NULL;
	opener->face = NULL;
	lock_leave(face->image, opener);
	image_wake_waiters(face->image);
	if (face->snap) {
		face->closed.run = snapshot_closed;
		sched_defer(face->image->catalog->sched, &face->closed);
	}
	volumes_review(face->image->catalog);
}

const struct image_info *image_info(const struct opener *opener)
{
	return &opener->face->info;
}

void face_drain(struct face *face, struct task *task)
{
	assert(!face->drained && !face->in_flight[!face->epoch]);
	if (face->in_flight[face->epoch])
		face->drained = task;
	else
		sched_defer(face->image->catalog->sched, task);
	face->epoch ^= 1;
}

void image_pause(struct image *image, struct task *task)
{
	image->head.paused = true;
	face_drain(&image->head, task);
}

void image_resume(struct image *image)
{
	struct task *task;

	image->head.paused = false;
	while ((task = list_pop(&image->parked, struct task, link)))
		sched_defer(image->catalog->sched, task);
}

static bool within_image(const struct opener *opener, const struct io *io)
{
	const struct urbd_layout *layout = &opener->layout;
	const struct face *face = opener->face;
	const u64 size = face->info.size;
	u64 end, last;

	if (!io->length || io->length > URBD_MAX_IMAGE_SIZE ||
	    io->offset >= object_size(layout) ||
	    io->object > URBD_MAX_IMAGE_SIZE)
		return false;
	end = io->offset + io->length - 1;
	last = io->object + (end >> layout->order);
	if (last < face->whole_objects &&
	    same_layout(layout, &face->info.layout))
		return true;
	if (last > io->object &&
	    object_bytes(layout, size, last - 1) < object_size(layout))
		return false;
	return end % object_size(layout) < object_bytes(layout, size, last);
}

static bool well_formed(const struct opener *opener, const struct io *io)
{
	switch (io->op) {
	case IO_READ:
	case IO_WRITE:
		return io->length <= IO_MAX_BYTES &&
		       io->offset + io->length <=
			       object_size(&opener->layout) &&
		       within_image(opener, io);
	case IO_ZERO:
	case IO_EXTENT:
		return within_image(opener, io);
	case IO_FLUSH:
		return true;
	default:
		return false;
	}
}

void image_io_end(struct image_io *io, int err)
{
	struct face *face = io->opener->face;

	watch_end(io, err);
	if (!--face->in_flight[io->epoch] && io->epoch != face->epoch) {
		sched_defer(face->image->catalog->sched, face->drained);
		face->drained = NULL;
	}
	io->done(io, err);
}

static void store_done(struct io *request, int err)
{
	image_io_end(container_of(request, struct image_io, io), err);
}

static void issue(struct face *face, struct image_io *io, bool translated)
{
	io->epoch = face->epoch;
	face->in_flight[io->epoch]++;
	io->io.done = store_done;
	if (translated)
		translate_submit(io);
	else
		face_submit(face, &io->io);
}

static void park(struct image_io *io, void (*retry)(struct task *task))
{
	io_enter(&io->io, STAGE_PAUSE);
	io->task = (struct task){ .run = retry };
	list_add_tail(&io->opener->image->parked, &io->task.link);
}

static void reread(struct task *task)
{
	struct image_io *io = container_of(task, struct image_io, task);

	image_read_stored(io->opener, io);
}

void image_read_stored(struct opener *opener, struct image_io *io)
{
	io->opener = opener;
	if (opener->face->paused)
		park(io, reread);
	else
		issue(opener->face, io, false);
}

static void deliver_refusal(struct task *task)
{
	struct image_io *io = container_of(task, struct image_io, task);

	watch_end(io, io->err);
	io->done(io, io->err);
}

static void resubmit(struct task *task);

/* Gives -EAGAIN if the request has been put off. */
static int admit(struct opener *opener, struct image_io *io)
{
	int err;

	if (opener->face->paused) {
		park(io, resubmit);
		return -EAGAIN;
	}
	if (!well_formed(opener, &io->io))
		return -EINVAL;
	if (io->io.op != IO_WRITE && io->io.op != IO_ZERO)
		return 0;
	if (opener->read_only)
		return -EROFS;
	if (opener->image->writes_held) {
		park(io, resubmit);
		return -EAGAIN;
	}
	if (opener->image->holder == opener)
		return 0;
	io->task = (struct task){ .run = resubmit };
	io_enter(&io->io, STAGE_LOCK);
	err = lock_take(opener, &io->task);
	return err == -EBUSY ? -EPERM : err;
}

static void note_use(const struct opener *opener, enum io_op op)
{
	const bool write = op == IO_WRITE || op == IO_ZERO;

	if (!opener->image->times.fresh[write] && (write || op == IO_READ) &&
	    opener->kind != OPENER_DAEMON)
		image_touch(opener->image, write);
}

static void start(struct image_io *io)
{
	struct opener *opener = io->opener;
	struct face *face = opener->face;

	io->err = admit(opener, io);
	if (!io->err) {
		note_use(opener, io->io.op);
		issue(face, io,
		      io->io.op != IO_FLUSH &&
			      !same_layout(&opener->layout,
					   &face->info.storage));
	} else if (io->err != -EAGAIN) {
		io->task = (struct task){ .run = deliver_refusal };
		sched_defer(face->image->catalog->sched, &io->task);
	}
}

static void resubmit(struct task *task)
{
	start(container_of(task, struct image_io, task));
}

/* What waits for a limit is not in flight, so it holds up no snapshot. */
void image_submit(struct opener *opener, struct image_io *io)
{
	struct image *image = opener->image;

	io->opener = opener;
	watch_begin(io);
	if (io->io.op == IO_READ && opener->kind != OPENER_DAEMON)
		upkeep_note_read(io);
	if (!image->traffic.throttle || !traffic_hold(image, io, resubmit))
		start(io);
}
