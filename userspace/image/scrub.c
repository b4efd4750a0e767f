// SPDX-License-Identifier: GPL-2.0
/*
 * The image is open only while a step's request is in flight, so it may shrink
 * or vanish between steps.
 */
#include <stdlib.h>
#include <string.h>

#include "image/geometry.h"
#include "image/private.h"
#include "image/scrub.h"

/* How far the pace may make up for slow steps. */
#define MAX_CREDIT (10 * MSEC)

static void turn_to(struct scrub *scrub, const struct image *image)
{
	free(scrub->spec);
	scrub->spec = image ? xstrdup(image->spec) : NULL;
	if (image)
		memcpy(scrub->uuid, image->info.uuid, sizeof(scrub->uuid));
	scrub->position = 0;
	scrub->data_end = 0;
	scrub->suspect_end = 0;
}

static const struct image *image_after(struct scrub *scrub, const char *spec)
{
	const struct roster *roster = &scrub->catalog->by_spec;
	const size_t next = roster_after(roster, spec);

	return scrub->all && next < roster->count ? roster->items[next] : NULL;
}

/* Each step starts from a timer, so that other work gets its turn. */
static void rest(struct scrub *scrub, u64 bytes)
{
	struct catalog *catalog = scrub->catalog;
	const u64 now = sched_now(catalog->sched);
	const u64 due = MAX(catalog->scrub_due, now - MIN(now, MAX_CREDIT)) +
			bytes * SEC / scrub->rate;

	catalog->scrub_due = due;
	sched_timer(catalog->sched, &scrub->timer, due > now ? due - now : 1);
}

static void next_image(struct scrub *scrub)
{
	turn_to(scrub, image_after(scrub, scrub->spec));
	rest(scrub, 0);
}

static void report_range(struct scrub *scrub, const struct urbd_layout *layout,
			 u64 length)
{
	const struct io *io = &scrub->io.io;
	const u32 unit = urbd_stripe_unit(layout);
	u64 offset = io->offset;

	do {
		const struct scrub_fault fault = {
			.spec = scrub->spec,
			.offset =
				urbd_stripe_offset(layout, io->object, offset),
			.length = MIN(length, unit - offset % unit),
		};

		scrub->fault(scrub, &fault);
		offset += fault.length;
		length -= fault.length;
	} while (length);
}

static void step_done(struct image_io *request, int err)
{
	struct scrub *scrub = container_of(request, struct scrub, io);
	const struct urbd_layout layout = image_info(&scrub->opener)->layout;
	const struct io *io = &request->io;

	image_close(&scrub->opener);
	if (io->op == IO_EXTENT && err) {
		report_range(scrub, &layout, 0);
		next_image(scrub);
		return;
	}
	if (io->op == IO_EXTENT && io->run.hole) {
		scrub->position += io->run.length;
	} else if (io->op == IO_EXTENT) {
		scrub->data_end = scrub->position + io->run.length;
	} else if (err && io->length > BLOCK_BYTES) {
		scrub->suspect_end = scrub->position + io->length;
	} else {
		if (err)
			report_range(scrub, &layout, io->length);
		scrub->position += io->length;
		scrub->bytes += io->length;
	}
	rest(scrub, io->op == IO_READ ? io->length : 0);
}

/* Sets up the next request, or gives false at the image's end. */
static bool aim(struct scrub *scrub, const struct image *image)
{
	const struct urbd_layout *layout = &image->info.layout;
	u64 object = scrub->position >> layout->order;
	u64 offset = scrub->position % object_size(layout);
	u64 bytes = object_bytes(layout, image->info.size, object);
	struct io *io = &scrub->io.io;

	if (offset >= bytes) {
		offset = 0;
		bytes = object_bytes(layout, image->info.size, ++object);
		scrub->position = object << layout->order;
	}
	*io = (struct io){
		.op = scrub->position < scrub->data_end ? IO_READ : IO_EXTENT,
		.object = object,
		.offset = offset,
		.length = bytes - offset,
		.buf = scrub->buffer,
	};
	if (scrub->position < scrub->suspect_end)
		io->length = MIN(io->length, BLOCK_BYTES);
	else if (io->op == IO_READ)
		io->length = MIN(MIN(io->length, IO_MAX_BYTES),
				 scrub->data_end - scrub->position);
	else if (object < image->whole_objects)
		io->length = (image->whole_objects << layout->order) -
			     scrub->position;
	return bytes;
}

static void estimate(struct scrub *scrub, const struct image *image)
{
	const struct roster *roster = &scrub->catalog->by_spec;
	const struct urbd_layout *layout = &image->info.layout;
	const u64 end = objects_in(layout, image->info.size) << layout->order;
	double done = (double)scrub->position / (double)end;

	if (scrub->all)
		done = (done +
			(double)(roster_after(roster, image->spec) - 1)) /
		       (double)roster->count;
	scrub->percent = (u32)(100 * done);
}

static void step(struct timer *timer)
{
	struct scrub *scrub = container_of(timer, struct scrub, timer);
	struct catalog *catalog = scrub->catalog;
	struct error error;

	if (!scrub->spec || !scrub->proceed(scrub)) {
		const int err = scrub->spec ? -ECANCELED : 0;

		free(scrub->spec);
		free(scrub->buffer);
		scrub->done(scrub, err);
	} else if (image_open_uuid(catalog, catalog->store_uuid, scrub->uuid,
				   &scrub->opener, &error)) {
		next_image(scrub);
	} else if (aim(scrub, scrub->opener.image)) {
		estimate(scrub, scrub->opener.image);
		image_submit(&scrub->opener, &scrub->io);
	} else {
		image_close(&scrub->opener);
		scrub->images++;
		next_image(scrub);
	}
}

int scrub_start(struct scrub *scrub, struct catalog *catalog, const char *spec,
		struct error *error)
{
	struct image *image = NULL;
	const int err = spec ? catalog_lookup(catalog, spec, &image, error) : 0;

	if (err)
		return err;
	scrub->catalog = catalog;
	scrub->all = !spec;
	scrub->timer.fire = step;
	scrub->opener.kind = OPENER_DAEMON;
	scrub->opener.read_only = true;
	scrub->io.done = step_done;
	scrub->buffer = xalloc_blocks(IO_MAX_BYTES / BLOCK_BYTES);
	turn_to(scrub, image ?: image_after(scrub, ""));
	rest(scrub, 0);
	return 0;
}
