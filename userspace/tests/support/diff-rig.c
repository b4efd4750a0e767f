// SPDX-License-Identifier: GPL-2.0
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "image/chore.h"
#include "image/geometry.h"
#include "image/snapshot.h"
#include "image/sparsify.h"
#include "tests/support/diff-rig.h"

#include <cmocka.h>

struct waiting {
	union {
		struct diff diff;
		struct map_read read;
		struct map_audit audit;
		struct sparsify sparsify;
	};
	struct opener opener;
	struct outcome outcome;
	struct extent_list list;
};

static const struct image_info *find(struct rig *rig, const char *spec)
{
	const struct image_info *info;

	assert_int_equal(catalog_find(rig->catalog, spec, &info, &rig->error),
			 0);
	return info;
}

static void await(struct rig *rig, struct waiting *waiting)
{
	if (rig_wait(rig, &waiting->outcome))
		fail_msg("%s", rig->error.text);
	image_close(&waiting->opener);
}

static bool collect(struct diff *diff, const struct diff_extent *extent)
{
	struct extent_list *list =
		&container_of(diff, struct waiting, diff)->list;
	const size_t count = list->count++;

	assert_true(extent->length);
	if (count) {
		const struct diff_extent *last = &list->items[count - 1];

		assert_true(last->offset + last->length +
				    (last->exists == extent->exists) <=
			    extent->offset);
	}
	if (!(count & (count - 1)))
		list->items = xreallocarray(list->items, 2 * count + 1,
					    sizeof(*extent));
	list->items[count] = *extent;
	return true;
}

static void diff_done(struct diff *diff, int err)
{
	outcome_set(&container_of(diff, struct waiting, diff)->outcome, err);
}

struct extent_list rig_diff(struct rig *rig, const char *to, const char *from,
			    struct diff diff)
{
	struct waiting waiting = { .diff = diff };

	image_hold(find(rig, to), &waiting.opener);
	waiting.diff.to = &waiting.opener;
	waiting.diff.from = from ? find(rig, from) : NULL;
	waiting.diff.end = diff.end ?: UINT64_MAX;
	waiting.diff.visit = collect;
	waiting.diff.done = diff_done;
	waiting.diff.error = &rig->error;
	diff_start(&waiting.diff);
	await(rig, &waiting);
	return waiting.list;
}

static void read_done(struct map_read *read, int err)
{
	outcome_set(&container_of(read, struct waiting, read)->outcome, err);
}

char *rig_map(struct rig *rig, const char *spec)
{
	const struct image_info *info = find(rig, spec);
	const u64 objects = objects_in(&info->layout, info->size);
	struct waiting waiting = {
		.read.end = objects,
		.read.states = xzalloc(objects / MAP_STATES_PER_BYTE + 1),
		.read.done = read_done,
		.read.error = &rig->error,
	};
	char *text = xzalloc(objects + 1);

	image_hold(info, &waiting.opener);
	waiting.read.opener = &waiting.opener;
	map_read_start(&waiting.read);
	await(rig, &waiting);
	for (u64 i = 0; i < objects; i++)
		text[i] = (char)('0' + map_get(waiting.read.states, i));
	free(waiting.read.states);
	return text;
}

static bool audit_goes_on(struct map_audit *audit, u32 percent)
{
	return percent <= 100;
}

static void audit_done(struct map_audit *audit, int err)
{
	outcome_set(&container_of(audit, struct waiting, audit)->outcome, err);
}

u64 rig_audit(struct rig *rig, const char *spec, bool mend)
{
	struct waiting waiting = {
		.audit.mend = mend,
		.audit.proceed = audit_goes_on,
		.audit.done = audit_done,
		.audit.error = &rig->error,
	};

	image_hold(find(rig, spec), &waiting.opener);
	waiting.audit.opener = &waiting.opener;
	map_audit_start(&waiting.audit);
	await(rig, &waiting);
	return waiting.audit.faults;
}

static bool sparsify_goes_on(struct sparsify *sparsify, u32 percent)
{
	return percent <= 100;
}

static void sparsify_done(struct sparsify *sparsify, int err)
{
	outcome_set(&container_of(sparsify, struct waiting, sparsify)->outcome,
		    err);
}

int rig_sparsify(struct rig *rig, const char *spec)
{
	struct waiting waiting = {
		.sparsify.spec = spec,
		.sparsify.sparse_size = BLOCK_BYTES,
		.sparsify.proceed = sparsify_goes_on,
		.sparsify.done = sparsify_done,
		.sparsify.error = &rig->error,
	};

	sparsify_start(&waiting.sparsify, rig->catalog);
	return rig_wait(rig, &waiting.outcome);
}

void rig_discard(struct rig *rig, const char *spec, u64 offset, u64 length)
{
	struct urbd_span_walk walk = { .offset = offset,
				       .end = offset + length };
	struct opener opener = { .kind = OPENER_NBD };
	struct urbd_extent span;

	assert_int_equal(image_open(rig->catalog, spec, &opener, &rig->error),
			 0);
	while (urbd_stripe_span(&image_info(&opener)->layout, &walk, &span))
		assert_int_equal(rig_io(rig, &opener,
					(struct io){ .op = IO_ZERO,
						     .object = span.object,
						     .offset = span.offset,
						     .length = span.length }),
				 0);
	image_close(&opener);
}

int rig_snapshot(struct rig *rig, const char *spec)
{
	struct outcome outcome = { 0 };

	snapshot_create(rig->catalog, spec, 0, &rig->error, outcome_set,
			&outcome);
	return rig_wait(rig, &outcome);
}

int rig_remove_snapshot(struct rig *rig, const char *spec)
{
	struct outcome outcome = { 0 };

	snapshot_remove(rig->catalog, spec, &rig->error, outcome_set, &outcome);
	return rig_wait(rig, &outcome);
}

int rig_rollback(struct rig *rig, const char *spec)
{
	struct outcome outcome = { 0 };

	snapshot_rollback(rig->catalog, spec, &rig->error, outcome_set,
			  &outcome);
	return rig_wait(rig, &outcome);
}

int rig_flatten(struct rig *rig, const char *spec)
{
	struct outcome outcome = { 0 };

	image_flatten(rig->catalog, spec, &rig->error, outcome_set, &outcome);
	return rig_wait(rig, &outcome);
}

int rig_clone(struct rig *rig, const char *parent, const char *spec,
	      const struct image_options *options)
{
	struct outcome outcome = { 0 };

	image_clone(rig->catalog, spec, parent, options, &rig->error,
		    outcome_set, &outcome);
	return rig_wait(rig, &outcome);
}
