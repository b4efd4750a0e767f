// SPDX-License-Identifier: GPL-2.0
/* Snapshots, and the commands that build on layers. */
#include <string.h>

#include "image/family.h"
#include "image/snapshot.h"
#include "image/stage.h"
#include "tests/sim/world.h"

static void copy_contents(struct subject *to, const struct subject *from,
			  u64 time)
{
	model_copy(&to->next, &to->options.layout, &from->model,
		   &from->options.layout, time);
}

static void derive(struct subject *subject, enum kind kind,
		   struct subject *from)
{
	subject_reset(subject, kind, kind == KIND_HEAD ? NULL : from);
	subject->options.layout = from->options.layout;
	memcpy(subject->spots, from->spots, sizeof(subject->spots));
	subject->shared = from->shared = true;
}

static void snapshot_taken(void *arg, int err)
{
	struct subject *snapshot = arg;

	copy_contents(snapshot, snapshot->owner, snapshot->cut.began);
	snapshot->next.frozen = true;
	snapshot->next.earliest = snapshot->cut.began;
	snapshot->next.latest = snapshot->world->timeline.clock;
	model_end(&snapshot->cut, err ? MODEL_FAILED : MODEL_DONE);
	change_done(snapshot, err);
	/* Before a write that is still in flight can land in it. */
	if (!err)
		read_unknown(snapshot);
}

/* Requests go on meanwhile. To the model it is a flush with a memory. */
static void take_snapshot(struct subject *snapshot, struct subject *head)
{
	struct world *world = head->world;

	derive(snapshot, KIND_SNAPSHOT, head);
	snapshot->cut =
		(struct model_op){ .model = &head->model, .op = IO_FLUSH };
	model_begin(&snapshot->cut, NULL);
	change_begin(snapshot, "take", head->options.size, true);
	world->totals->snapshots++;
	snapshot_create(world->catalog, snapshot->name, 0, &snapshot->error,
			snapshot_taken, snapshot);
}

static bool keeps_blocks_whole(struct urbd_layout layout)
{
	return urbd_stripe_unit(&layout) >= BLOCK_BYTES;
}

static void make_clone(struct subject *head, struct subject *snapshot)
{
	struct world *world = head->world;
	const struct urbd_layout layout = pick_layout(&world->rng);
	struct image_options options;

	derive(head, KIND_HEAD, snapshot);
	if (keeps_blocks_whole(layout) &&
	    keeps_blocks_whole(snapshot->options.layout))
		head->options.layout = layout;
	copy_contents(head, snapshot, STILL);
	options = head->options;
	options.size = snapshot->options.size;
	head->source = snapshot;
	change_begin(head, "clone", options.size, true);
	world->totals->clones++;
	image_clone(world->catalog, head->name, snapshot->name, &options,
		    &head->error, change_done, head);
}

static void stage_on(struct subject *stage, struct subject *target)
{
	struct world *world = target->world;

	subject_close(target);
	subject_open(target);
	derive(stage, KIND_STAGE, target);
	copy_contents(stage, target, STILL);
	change_begin(stage, "stage", target->options.size, true);
	stage_create_on(world->catalog, stage->name, target->name,
			stage->options.uuid, &stage->error, change_done, stage);
}

void derive_something(struct subject *unused)
{
	struct world *world = unused->world;
	const u64 first = rng_below(&world->rng, world->slots);

	for (u32 i = 0; i < world->slots; i++) {
		struct subject *from =
			&world->subjects[(first + i) % world->slots];

		if (!from->open || from->kind == KIND_STAGE ||
		    !subject_at_rest(from) ||
		    (from->kind == KIND_SNAPSHOT && rng_one_in(&world->rng, 2)))
			continue;
		if (from->kind == KIND_SNAPSHOT)
			make_clone(unused, from);
		else if (rng_one_in(&world->rng, 6))
			stage_on(unused, from);
		else
			take_snapshot(unused, from);
		return;
	}
}

void remove_snapshot(struct subject *snapshot)
{
	subject_close(snapshot);
	change_begin(snapshot, "remove", ABSENT, false);
	snapshot_remove(snapshot->world->catalog, snapshot->name,
			&snapshot->error, change_done, snapshot);
}

static void roll_back(struct subject *snapshot)
{
	struct subject *head = snapshot->owner;

	subject_expect_replacement(head);
	subject_close(head);
	copy_contents(head, snapshot, STILL);
	head->source = snapshot;
	change_begin(head, "roll back", snapshot->options.size, true);
	head->world->totals->rollbacks++;
	snapshot_rollback(head->world->catalog, snapshot->name, &head->error,
			  change_done, head);
}

void use_snapshot(struct subject *snapshot)
{
	const u64 choice = rng_below(&snapshot->world->rng, 6);

	if (choice < 3)
		remove_snapshot(snapshot);
	else if (choice == 3)
		roll_back(snapshot);
	else
		check_a_diff(snapshot);
}

static void forget_stage(struct subject *stage)
{
	model_clear(&stage->model);
	stage->options.size = stage->next_size = ABSENT;
}

static void committed_with_snapshot(void *arg, int err)
{
	struct subject *snapshot = arg;

	snapshot->error = snapshot->owner->error;
	change_done(snapshot->owner, err);
	change_done(snapshot, err);
}

/* The stage is forgotten by now, so its subject becomes the snapshot. */
static void commit_with_snapshot(struct subject *snapshot, const char *spec)
{
	struct subject *image = snapshot->owner;
	struct world *world = image->world;

	derive(snapshot, KIND_SNAPSHOT, image);
	model_copy(&snapshot->next, &image->options.layout, &image->next,
		   &image->options.layout, STILL);
	change_begin(snapshot, "end with", image->next_size, true);
	image->end_snapshot = snapshot->name;
	world->totals->end_snapshots++;
	stage_commit(world->catalog, spec, strchr(snapshot->name, '@') + 1,
		     false, 0, &image->error, committed_with_snapshot,
		     snapshot);
}

static void commit_stage(struct subject *stage)
{
	struct subject *image = stage->owner ?: stage;
	const u64 size = stage->options.size;
	char spec[sizeof(stage->name)];

	memcpy(spec, stage->name, sizeof(spec));
	wait_for(stage->world, &image->in_flight, 0);
	copy_contents(image, stage, STILL);
	forget_stage(stage);
	if (image == stage) {
		image->kind = KIND_HEAD;
		memcpy(image->name, spec + strlen(STAGE_PREFIX),
		       sizeof(spec) - strlen(STAGE_PREFIX));
	} else {
		subject_expect_replacement(image);
	}
	change_begin(image, "commit", size, true);
	image->world->totals->stage_commits++;
	if (image != stage && rng_one_in(&image->world->rng, 2))
		commit_with_snapshot(stage, spec);
	else
		stage_commit(image->world->catalog, spec, NULL, false, 0,
			     &image->error, change_done, image);
}

void end_stage(struct subject *stage)
{
	subject_close(stage);
	if (!rng_one_in(&stage->world->rng, 4)) {
		commit_stage(stage);
		return;
	}
	narrate(stage->world, "drop %s", stage->name);
	stage_drop(stage->world->catalog, stage->name);
	finish_changes(stage->world);
	forget_stage(stage);
}

/* The work goes on in the background, through other changes and crashes. */
void flatten(struct subject *head)
{
	const struct image_info *info = image_info(&head->opener);
	u32 percent;

	if (!image_parent(info) ||
	    image_flatten_state(info, &percent) == -EINPROGRESS)
		return;
	change_begin(head, "flatten", head->options.size, true);
	head->world->totals->flattens++;
	image_flatten(head->world->catalog, head->name, &head->error,
		      change_done, head);
}

static bool proceed(struct sparsify *work, u32 percent)
{
	return true;
}

static void sparsified(struct sparsify *work, int err)
{
	change_done(container_of(work, struct subject, sparsify), err);
}

void sparsify(struct subject *head)
{
	head->sparsify = (struct sparsify){
		.spec = head->name,
		.sparse_size = BLOCK_BYTES,
		.proceed = proceed,
		.done = sparsified,
		.error = &head->error,
	};
	change_begin(head, "sparsify", head->options.size, head->shared);
	sparsify_start(&head->sparsify, head->world->catalog);
}
