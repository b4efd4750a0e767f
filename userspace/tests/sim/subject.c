// SPDX-License-Identifier: GPL-2.0
/* Commands: each is durable once it succeeds, and whole or absent otherwise. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/family.h"
#include "image/features.h"
#include "tests/sim/world.h"

static const struct opener_ops no_ops;

void subject_reset(struct subject *subject, enum kind kind,
		   struct subject *owner)
{
	struct world *world = subject->world;
	char name[2 * sizeof(subject->name)];

	subject->kind = kind;
	subject->owner = owner;
	subject->number = ++world->numbers;
	subject->shared = false;
	subject->damaged = false;
	subject->options =
		(struct image_options){ .size = ABSENT,
					.features = FEATURES_DEFAULT };
	rng_fill(&world->rng, subject->options.uuid,
		 sizeof(subject->options.uuid));
	if (kind == KIND_SNAPSHOT)
		snprintf(name, sizeof(name), "%s@s%u", owner->name,
			 subject->number);
	else
		snprintf(name, sizeof(name), "%si%u",
			 kind == KIND_STAGE ? STAGE_PREFIX : "",
			 subject->number);
	memcpy(subject->name, name, strlen(name) + 1);
}

bool subject_exists(const struct subject *subject)
{
	return subject->options.size != ABSENT || subject->next_size != ABSENT;
}

struct subject *subject_stage(const struct subject *target)
{
	struct world *world = target->world;

	for (u32 i = 0; i < world->slots; i++) {
		struct subject *stage = &world->subjects[i];

		if (stage->kind == KIND_STAGE && stage->owner == target &&
		    subject_exists(stage))
			return stage;
	}
	return NULL;
}

bool subject_at_rest(const struct subject *subject)
{
	const struct world *world = subject->world;
	const struct subject *head =
		subject->kind == KIND_SNAPSHOT ? subject->owner : subject;

	if (subject->changing || subject->users)
		return false;
	if (!subject_exists(subject))
		return true;
	for (u32 i = 0; i < world->slots; i++) {
		if (world->subjects[i].owner == head &&
		    world->subjects[i].changing)
			return false;
	}
	return !head->changing && !subject_stage(head);
}

static void check_identity(const struct subject *subject,
			   const struct image_info *info)
{
	const struct image_options *options = &subject->options;

	if (memcmp(&info->layout, &options->layout, sizeof(info->layout)) !=
		    0 ||
	    (!subject->owner &&
	     memcmp(info->uuid, options->uuid, sizeof(info->uuid)) != 0))
		violation(subject->world, "%s is not the image that was made",
			  subject->name);
}

static u64 top_layer(const struct image_info *info)
{
	const struct image_stack stack = image_stack(info);
	const u64 top = stack.layers[0];

	free(stack.layers);
	return top;
}

static void check_end_snapshot(struct subject *head, bool replaced)
{
	const struct image_info *info;
	struct error error;
	const bool taken = !catalog_find(head->world->catalog,
					 head->end_snapshot, &info, &error);

	if (taken != replaced)
		violation(head->world, "half of the commit of %s is there",
			  head->end_snapshot);
	head->end_snapshot = NULL;
}

/* Makes the model follow the catalog. Gives whether the change is there. */
static bool resolve(struct subject *subject)
{
	const struct image_info *info =
		subject->open ? image_info(&subject->opener) : NULL;
	const u64 size = info ? info->size : ABSENT,
		  old = subject->options.size;
	const u64 top = info ? top_layer(info) : 0;
	const bool happened = subject->replacing ? top != subject->top :
						   size == subject->next_size;

	if (size != (happened ? subject->next_size : old))
		violation(subject->world, "%s has size %lld, and had %lld",
			  subject->name, (s64)size, (s64)old);
	if (info)
		check_identity(subject, info);
	if (subject->end_snapshot)
		check_end_snapshot(subject, happened);
	if (!info || (happened && (subject->replacing || old == ABSENT))) {
		const struct model before = subject->model;

		subject->model = subject->next;
		subject->next = before;
	} else if (size < old) {
		model_truncate(&subject->model, &subject->options.layout, size);
	}
	model_clear(&subject->next);
	if (!info)
		model_clear(&subject->model);
	subject->options.size = subject->next_size = size;
	subject->replacing = false;
	return happened;
}

static void try_open(struct subject *subject)
{
	int err;

	if (subject->open)
		return;
	subject->opener = (struct opener){ .ops = &no_ops, .kind = OPENER_NBD };
	err = image_open(subject->world->catalog, subject->name,
			 &subject->opener, &subject->error);
	if (err && err != -ENOENT)
		violation(subject->world, "%s", subject->error.text);
	subject->open = !err;
}

void subject_open(struct subject *subject)
{
	try_open(subject);
	resolve(subject);
}

void subject_close(struct subject *subject)
{
	wait_for(subject->world, &subject->in_flight, 0);
	if (subject->open)
		image_close(&subject->opener);
	subject->open = false;
}

void subject_expect_replacement(struct subject *head)
{
	head->top = top_layer(image_info(&head->opener));
	head->replacing = true;
}

void change_begin(struct subject *subject, const char *what, u64 size,
		  bool may_lack_space)
{
	struct world *world = subject->world;

	narrate(world, "%s %s (%s), size %lld", what, subject->name,
		subject->source ? subject->source->name : "-", (s64)size);
	if (subject->source)
		subject->source->users++;
	subject->next_size = size;
	subject->may_lack_space = may_lack_space && world->full;
	subject->changing = true;
	world->changes++;
	world->totals->changes++;
}

void change_done(void *arg, int err)
{
	struct subject *subject = arg;
	struct world *world = subject->world;

	narrate(world, "end of change to %s: %d", subject->name, err);
	world->changes--;
	subject->changing = false;
	if (subject->source)
		subject->source->users--;
	subject->source = NULL;
	if (!err) {
		try_open(subject);
		if (!resolve(subject))
			violation(world, "the change to %s had no effect",
				  subject->name);
	} else if (writes_may_fail(world) ||
		   (err == -ENOSPC && subject->may_lack_space)) {
		world->change_failed = true;
	} else {
		violation(world, "cannot change %s: %s", subject->name,
			  subject->error.text);
	}
}
