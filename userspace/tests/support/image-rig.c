// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>

#include "array/private.h"
#include "image/features.h"
#include "remote/remote.h"
#include "tests/support/image-rig.h"

static void insist(const struct rig *rig, bool condition)
{
	if (!condition) {
		fprintf(stderr, "the rig broke down: %s\n", rig->error.text);
		abort();
	}
}

void outcome_set(void *outcome, int err)
{
	*(struct outcome *)outcome = (struct outcome){ true, err };
}

int rig_wait(struct rig *rig, const struct outcome *outcome)
{
	return sim_run_until(&rig->sim, &outcome->done) ? outcome->err :
							  -ETIMEDOUT;
}

int rig_open(struct rig *rig, const char *const *paths, size_t count)
{
	const int err = array_open(&rig->host.host, paths, count, &rig->array,
				   &rig->error);

	if (err)
		return err;
	rig->store =
		rig->array->members[0] ? rig->array->members[0]->store : NULL;
	insist(rig, !catalog_open(rig->array, &rig->sim.sched, &rig->catalog,
				  &rig->error));
	return 0;
}

static void open_all(struct rig *rig)
{
	insist(rig, !rig_open(rig, sim_paths, 1));
}

void rig_close(struct rig *rig)
{
	struct error error;

	while (!catalog_idle(rig->catalog))
		insist(rig, sim_step(&rig->sim));
	catalog_close(rig->catalog);
	while (remotes_alive())
		insist(rig, sim_step(&rig->sim));
	array_close(rig->array, &error);
}

/* Crashes and damage are the point, so what the store logs of them is noise. */
static void ignore_line(enum report_level level, const char *line)
{
}

struct rig *rig_new(u64 seed)
{
	struct rig *rig = xzalloc(sizeof(*rig));

	report_to(ignore_line);
	sim_init(&rig->sim, seed);
	rig->dev = sim_dev_new(&rig->sim, 256 * MiB);
	sim_host_init(&rig->host, &rig->sim, rig->dev, 8 * MiB);
	insist(rig, !catalog_format(rig->dev, rig->dev->size, &rig->error));
	open_all(rig);
	return rig;
}

void rig_free(struct rig *rig)
{
	rig_close(rig);
	rig->dev->ops->close(rig->dev);
	free(rig);
}

void rig_crash(struct rig *rig, enum sim_crash crash)
{
	sim_dev_freeze(rig->dev);
	rig_close(rig);
	sim_dev_restart(rig->dev, crash);
	open_all(rig);
}

const struct image_info *rig_find(const struct rig *rig, const char *spec)
{
	const struct image_info *info;
	struct error error;

	return catalog_find(rig->catalog, spec, &info, &error) ? NULL : info;
}

struct image_options rig_options(struct rig *rig, u64 size)
{
	struct image_options options = {
		.size = size,
		.layout = { 22, 4 * MiB, 1 },
		.features = FEATURES_DEFAULT,
	};

	rng_fill(&rig->sim.rng, options.uuid, sizeof(options.uuid));
	return options;
}

int rig_create(struct rig *rig, const char *spec,
	       const struct image_options *options)
{
	struct outcome outcome = { 0 };

	image_clone(rig->catalog, spec, NULL, options, &rig->error, outcome_set,
		    &outcome);
	return rig_wait(rig, &outcome);
}

int rig_resize(struct rig *rig, const char *spec, u64 size)
{
	struct outcome outcome = { 0 };

	image_resize(rig->catalog, spec, size, true, &rig->error, outcome_set,
		     &outcome);
	return rig_wait(rig, &outcome);
}

int rig_remove(struct rig *rig, const char *spec)
{
	struct outcome outcome = { 0 };

	image_remove(rig->catalog, spec, &rig->error, outcome_set, &outcome);
	return rig_wait(rig, &outcome);
}

static void io_done(struct image_io *io, int err)
{
	outcome_set(&container_of(io, struct rig_io, io)->outcome, err);
}

void rig_submit(struct opener *opener, struct rig_io *request, struct io io)
{
	*request = (struct rig_io){ .io = { .io = io, .done = io_done } };
	image_submit(opener, &request->io);
}

int rig_io(struct rig *rig, struct opener *opener, struct io io)
{
	struct rig_io request;

	rig_submit(opener, &request, io);
	insist(rig, sim_run_until(&rig->sim, &request.outcome.done));
	return request.outcome.err;
}

int rig_transfer(struct rig *rig, const char *spec, enum io_op op, u64 offset,
		 u64 length, void *buf)
{
	struct opener opener = { .kind = OPENER_NBD };
	int err = image_open(rig->catalog, spec, &opener, &rig->error);

	if (err)
		return err;
	for (u64 done = 0; done < length && !err;) {
		const struct urbd_extent piece = urbd_stripe_piece(
			&image_info(&opener)->layout, offset + done,
			MIN(length - done, IO_MAX_BYTES));

		done += piece.length;
		err = rig_io(
			rig, &opener,
			(struct io){ .op = op,
				     .object = piece.object,
				     .offset = piece.offset,
				     .length = piece.length,
				     .buf = (u8 *)buf + done - piece.length });
	}
	if (!err && op == IO_WRITE)
		err = rig_io(rig, &opener, (struct io){ .op = IO_FLUSH });
	image_close(&opener);
	return err;
}
