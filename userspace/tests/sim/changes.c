// SPDX-License-Identifier: GPL-2.0
/* Choosing commands, and those on plain images and on the store. */
#include <string.h>

#include "array/stores.h"
#include "image/family.h"
#include "image/geometry.h"
#include "image/stage.h"
#include "tests/sim/world.h"

struct urbd_layout pick_layout(struct rng *rng)
{
	const u32 order = rng_one_in(rng, 3) ? 22 :
					       rng_range(rng, URBD_MIN_ORDER,
							 URBD_MAX_ORDER);

	if (rng_one_in(rng, 2))
		return (struct urbd_layout){ order, 1U << order, 1 };
	return (struct urbd_layout){ order, 1U << rng_range(rng, 9, order),
				     rng_range(rng, 2, 5) };
}

void create_image(struct subject *subject, u64 size)
{
	struct world *world = subject->world;
	const bool ballast = subject == &world->subjects[BALLAST];
	const bool staged =
		!ballast && world->families && rng_one_in(&world->rng, 4);
	struct image_options options;

	subject_reset(subject, staged ? KIND_STAGE : KIND_HEAD, NULL);
	subject->options.layout =
		ballast ? (struct urbd_layout){ 22, 4 * MiB, 1 } :
			  pick_layout(&world->rng);
	/* Many lie just below a power of two, where arithmetic goes wrong. */
	for (u32 i = 0; i < world->spots; i++)
		subject->spots[i] =
			rng_one_in(&world->rng, 4) ?
				(1ULL << rng_range(&world->rng, 16, 42)) -
					2 * BLOCK_BYTES :
				rng_below(&world->rng, size + 1);
	options = subject->options;
	options.size = size;
	change_begin(subject, "create", size, true);
	if (staged)
		stage_create(world->catalog, subject->name,
			     subject->name + strlen(STAGE_PREFIX), NULL,
			     &options, &subject->error, change_done, subject);
	else
		image_clone(world->catalog, subject->name, NULL, &options,
			    &subject->error, change_done, subject);
}

bool remove_image(struct subject *subject)
{
	if (image_next_snapshot(image_info(&subject->opener), true))
		return false;
	subject_close(subject);
	change_begin(subject, "remove", ABSENT, false);
	image_remove(subject->world->catalog, subject->name, &subject->error,
		     change_done, subject);
	return true;
}

static u64 pick_size(struct subject *subject)
{
	struct world *world = subject->world;
	struct rng *rng = &world->rng;
	const u64 near = rng_below(rng, world->habits.spread);
	const u64 old = subject->options.size;
	u64 size = rng_scale(rng, 1ULL << 27) * 64 * KiB + near;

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
	return timeline_snap(&world->timeline, size);
}

static void resize(struct subject *subject)
{
	const u64 size = pick_size(subject);

	if (size == subject->options.size)
		return;
	change_begin(subject, "resize", size, subject->shared);
	image_resize(subject->world->catalog, subject->name, size, true,
		     &subject->error, change_done, subject);
}

static void change_head(struct subject *head)
{
	const u64 choice =
		rng_below(&head->world->rng, head->world->families ? 9 : 5);

	if (choice < 3)
		resize(head);
	else if (choice == 3)
		remove_image(head);
	else if (choice == 4)
		sparsify(head);
	else if (choice < 7)
		flatten(head);
	else
		check_a_diff(head);
}

static void change_subject(struct subject *subject)
{
	struct world *world = subject->world;

	if (!subject_exists(subject)) {
		if (world->families && !rng_one_in(&world->rng, 8))
			derive_something(subject);
		else
			create_image(subject, pick_size(subject));
	} else if (subject->kind == KIND_SNAPSHOT) {
		use_snapshot(subject);
	} else if (subject->kind == KIND_HEAD) {
		change_head(subject);
	} else if (rng_one_in(&world->rng, 3)) {
		resize(subject);
	} else {
		end_stage(subject);
	}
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
	array_grow(world->array, 0, world->growing_to, &world->grow_error,
		   grow_done, world);
}

/* A stage lasts only for one life, so it needs its turn soon. */
static struct subject *pick_subject(struct world *world)
{
	struct subject *subject = NULL;

	for (u32 tries = 0; tries < 6; tries++) {
		subject =
			&world->subjects[rng_below(&world->rng, world->slots)];
		if (subject->kind == KIND_STAGE && subject->open)
			break;
	}
	return subject;
}

void change_something(struct world *world)
{
	struct subject *subject = pick_subject(world);

	if (!world->several && !world->growing_to &&
	    rng_one_in(&world->rng, world->families ? 64 : 16))
		grow_store(world);
	else if (!world->change_failed && subject_at_rest(subject))
		change_subject(subject);
}
