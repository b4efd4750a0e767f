// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "image/geometry.h"
#include "image/private.h"

struct image_record image_record(const struct image *image)
{
	struct image_record record = {
		.options.size = image->info.size,
		.options.layout = image->info.layout,
		.options.features = image->info.features,
		.options.created = image->info.created,
		.pool = image->pool,
		.layer = image->layer,
		.untrimmed = image->untrimmed,
		.name = image->info.name,
	};

	memcpy(record.options.uuid, image->info.uuid, 16);
	return record;
}

void image_set_size(struct image *image, u64 size)
{
	image->info.size = size;
	image->whole_objects = objects_in_whole_sets(&image->info.layout, size);
}

struct volume *image_volume(struct image *image)
{
	if (!image->volume)
		image->volume =
			volume_open(image->catalog->store,
				    image->info.layout.order, &image->layer, 1);
	return image->volume;
}

static void attach(struct image *image, struct opener *opener)
{
	image_volume(image);
	opener->image = image;
	list_add_tail(&image->openers, &opener->link);
}

int image_open(struct catalog *catalog, const char *spec, struct opener *opener,
	       struct error *error)
{
	struct image *image;
	const int err = catalog_lookup(catalog, spec, &image, error);

	if (!err)
		attach(image, opener);
	return err;
}

int image_open_uuid(struct catalog *catalog, const u8 store_uuid[16],
		    const u8 uuid[16], struct opener *opener,
		    struct error *error)
{
	struct image *image = roster_find(&catalog->by_uuid, uuid);

	if (memcmp(store_uuid, catalog->store_uuid, 16) != 0)
		return fail(error, -EXDEV, "the image is in another store");
	if (!image || image->hidden)
		return fail(error, -ENOENT, "the image no longer exists");
	attach(image, opener);
	return 0;
}

void image_close(struct opener *opener)
{
	struct image *image = opener->image;
	struct task *task;

	list_del(&opener->link);
	opener->image = NULL;
	lock_leave(image, opener);
	while ((task = list_pop(&image->waiters, struct task, link)))
		sched_defer(image->catalog->sched, task);
}

const struct image_info *image_info(const struct opener *opener)
{
	return &opener->image->info;
}

void image_drain(struct image *image, struct task *task)
{
	assert(!image->drained && !image->in_flight[!image->epoch]);
	if (image->in_flight[image->epoch])
		image->drained = task;
	else
		sched_defer(image->catalog->sched, task);
	image->epoch ^= 1;
}

static bool within_image(const struct image *image, const struct io *io)
{
	const struct urbd_layout *layout = &image->info.layout;
	const u64 size = image->info.size;
	u64 end, last;

	if (!io->length || io->length > URBD_MAX_IMAGE_SIZE ||
	    io->offset >= object_size(layout) ||
	    io->object > URBD_MAX_IMAGE_SIZE)
		return false;
	end = io->offset + io->length - 1;
	last = io->object + (end >> layout->order);
	if (last < image->whole_objects)
		return true;
	if (last > io->object &&
	    object_bytes(layout, size, last - 1) < object_size(layout))
		return false;
	return end % object_size(layout) < object_bytes(layout, size, last);
}

static bool well_formed(const struct image *image, const struct io *io)
{
	switch (io->op) {
	case IO_READ:
	case IO_WRITE:
		return io->length <= IO_MAX_BYTES &&
		       io->offset + io->length <=
			       object_size(&image->info.layout) &&
		       within_image(image, io);
	case IO_ZERO:
	case IO_EXTENT:
		return within_image(image, io);
	case IO_FLUSH:
		return true;
	default:
		return false;
	}
}

static void store_done(struct io *request, int err)
{
	struct image_io *io = container_of(request, struct image_io, io);
	struct image *image = io->opener->image;

	if (!--image->in_flight[io->epoch] && io->epoch != image->epoch) {
		sched_defer(image->catalog->sched, image->drained);
		image->drained = NULL;
	}
	io->done(io, err);
}

static void deliver_refusal(struct task *task)
{
	struct image_io *io = container_of(task, struct image_io, task);

	io->done(io, io->err);
}

static void resubmit(struct task *task)
{
	struct image_io *io = container_of(task, struct image_io, task);

	image_submit(io->opener, io);
}

/* Gives -EAGAIN if the request has been put off. */
static int admit(struct opener *opener, struct image_io *io)
{
	int err;

	if (!well_formed(opener->image, &io->io))
		return -EINVAL;
	if (io->io.op != IO_WRITE && io->io.op != IO_ZERO)
		return 0;
	if (opener->read_only)
		return -EROFS;
	if (opener->image->holder == opener)
		return 0;
	io->task = (struct task){ .run = resubmit };
	err = lock_take(opener, &io->task);
	return err == -EBUSY ? -EPERM : err;
}

void image_submit(struct opener *opener, struct image_io *io)
{
	struct image *image = opener->image;

	io->opener = opener;
	io->err = admit(opener, io);
	if (!io->err) {
		io->epoch = image->epoch;
		image->in_flight[io->epoch]++;
		io->io.done = store_done;
		volume_submit(image->volume, &io->io);
	} else if (io->err != -EAGAIN) {
		io->task = (struct task){ .run = deliver_refusal };
		sched_defer(image->catalog->sched, &io->task);
	}
}
