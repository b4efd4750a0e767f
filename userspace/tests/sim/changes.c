// SPDX-License-Identifier: GPL-2.0
/* Commands: each is durable once it succeeds, and whole or absent otherwise. */
#include <string.h>

#include "image/features.h"
#include "image/geometry.h"
#include "tests/sim/world.h"

static const struct opener_ops no_ops;

static void take_size(struct subject *subject, u64 size)
{
	if (size == ABSENT)
		model_clear(&subject->model);
	else if (size < subject->options.size)
		model_truncate(&subject->model, &subject->options.layout, size);
	subject->options.size = size;
	subject->next_size = size;
}

static void check_identity(const struct subject *subject)
{
	const struct image_info *info = image_info(&subject->opener);
	const struct image_options *options = &subject->options;

	if (memcmp(info->uuid, options->uuid, sizeof(info->uuid)) != 0 ||
	    memcmp(&info->layout, &options->layout, sizeof(info->layout)) != 0)
		violation(subject->world, "%s is not the image that was made",
			  subject->name);
}

void subject_open(struct subject *subject)
{
	struct world *world = subject->world;
	u64 size = ABSENT;
	int err;

	subject->opener = (struct opener){ .ops = &no_ops, .kind = OPENER_NBD };
	err = image_open(world->catalog, subject->name, &subject->opener,
			 &subject->error);
	if (err && err != -ENOENT)
		violation(world, "%s", subject->error.text);
	subject->open = !err;
	if (subject->open) {
		check_identity(subject);
		size = image_info(&subject->opener)->size;
	}
	if (size != subject->options.size && size != subject->next_size)
		violation(world, "%s has size %lld, and not %lld or %lld",
			  subject->name, (s64)size, (s64)subject->options.size,
			  (s64)subject->next_size);
	take_size(subject, size);
}

void subject_close(struct subject *subject)
{
	if (subject->open)
		image_close(&subject->opener);
	subject->open = false;
}

/* After a failure only the next start tells whether the change happened. */
static void change_done(void *arg, int err)
{
	struct subject *subject = arg;
	struct world *world = subject->world;

	narrate(world, "end of change to %s: %d", subject->name, err);
	world->changes--;
	subject->changing = false;
	if (!err) {
		take_size(subject, subject->next_size);
		if (!subject->open)
			subject_open(subject);
	} else if (err == -ENOSPC && world->full &&
		   subject->options.size == ABSENT) {
		subject->next_size = ABSENT;
	} else if (!writes_may_fail(world)) {
		violation(world, "cannot change %s: %s", subject->name,
			  subject->error.text);
	}
}

static struct urbd_layout pick_layout(struct rng *rng)
{
	const u32 order = rng_one_in(rng, 3) ? 22 :
					       rng_range(rng, URBD_MIN_ORDER,
							 URBD_MAX_ORDER);

	if (rng_one_in(rng, 2))
		return (struct urbd_layout){ order, 1U << order, 1 };
	return (struct urbd_layout){ order, 1U << rng_range(rng, 9, order),
				     rng_range(rng, 2, 5) };
}

static void create(struct subject *subject, u64 size)
{
	struct world *world = subject->world;
	struct image_options options = {
		.size = size,
		.layout = { 22, 4 * MiB, 1 },
		.features = FEATURES_DEFAULT,
	};

	if (subject != &world->subjects[BALLAST])
		options.layout = pick_layout(&world->rng);
	rng_fill(&world->rng, options.uuid, sizeof(options.uuid));
	/* Many lie just below a power of two, where arithmetic goes wrong. */
	for (u32 i = 0; i < world->spots; i++)
		subject->spots[i] =
			rng_one_in(&world->rng, 4) ?
				(1ULL << rng_range(&world->rng, 16, 42)) -
					2 * BLOCK_BYTES :
				rng_below(&world->rng, size + 1);
	subject->damaged = false;
	subject->options = options;
	subject->options.size = ABSENT;
	image_create(world->catalog, subject->name, &options, &subject->error,
		     change_done, subject);
}

void change_subject(struct subject *subject, u64 size)
{
	struct world *world = subject->world;

	narrate(world, "change %s from %lld to %lld", subject->name,
		(s64)subject->options.size, (s64)size);
	if (size == ABSENT) {
		wait_for(world, &subject->in_flight, 0);
		subject_close(subject);
	}
	subject->next_size = size;
	subject->changing = true;
	world->changes++;
	world->totals->changes++;
	if (size == ABSENT)
		image_remove(world->catalog, subject->name, &subject->error,
			     change_done, subject);
	else if (subject->options.size == ABSENT)
		create(subject, size);
	else
		image_resize(world->catalog, subject->name, size, true,
			     &subject->error, change_done, subject);
}

static u64 pick_size(struct subject *subject)
{
	struct world *world = subject->world;
	struct rng *rng = &world->rng;
	const u64 near = rng_below(rng, world->habits.spread);
	const u64 old = subject->options.size;
	u64 size = rng_scale(rng, 1ULL << 27) * 64 * KiB + near;

	if (old != ABSENT && rng_one_in(rng, 4))
		return ABSENT;
	/* Cut through written blocks, and grow back over them. */
	if (old != ABSENT && rng_one_in(rng, 2))
		size = subject->spots[rng_below(rng, world->habits.spots)] +
		       near;
	else if (old != ABSENT)
		size = old + rng_scale(rng, size);
	/* An image that was cut through a damaged block refuses to grow. */
	if (subject->damaged)
		size = ROUND_UP(size,
				object_set_size(&subject->options.layout));
	size = timeline_snap(&world->timeline, size);
	return size == old ? ABSENT : size;
}

static void grow_done(void *arg, int err)
{
	struct world *world = arg;

	if (!err)
		world->store_size = world->growing_to;
	else if (!writes_may_fail(world))
		violation(world, "%s", world->grow_error.text);
	world->growing_to = 0;
	world->changes--;
}

static void grow_store(struct world *world)
{
	const u64 most = world->full ? 2 : 64;

	world->growing_to =
		world->dev->size + rng_scale(&world->rng, most) * MiB;
	narrate(world, "grow the store to %llu", world->growing_to);
	world->changes++;
	store_grow(world->store, world->growing_to, &world->grow_error,
		   grow_done, world);
}

void change_something(struct world *world)
{
	struct subject *subject =
		&world->subjects[rng_below(&world->rng, BALLAST)];

	if (!world->growing_to && rng_one_in(&world->rng, 16))
		grow_store(world);
	else if (!subject->changing &&
		 subject->next_size == subject->options.size)
		change_subject(subject, pick_size(subject));
}
