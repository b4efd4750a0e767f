// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/draft.h"
#include "cli/drift.h"
#include "cli/image.h"
#include "cli/infile.h"
#include "cli/metadata.h"
#include "cli/operands.h"
#include "cli/output.h"
#include "cli/transfer.h"
#include "image/features.h"
#include "image/note.h"
#include "image/spec.h"
#include "stream/parser.h"

/* The size of an image from a pipe doubles from here, and is cut at the end. */
#define FIRST_GUESS GiB
/* Bits that only tell of Ceph's own bookkeeping: operations and later. */
#define FEATURES_INTERNAL (~0ULL << 8)

struct import {
	const struct args *args;
	struct error *error;
	struct progress progress;
	char *spec;
	struct infile in;
	struct parser parser;
	struct draft draft;
	struct drift drift;
	json_object *metadata;
	u64 metadata_bytes;
};

/* From a pipe, only the place in the image tells how far a diff has come. */
static void count(struct import *import, u64 offset, u64 size)
{
	const struct infile *in = &import->in;
	const u64 done = in->sized ? in->position : offset;
	const u64 all = in->sized ? in->size : size;

	if (done < all)
		progress_set(&import->progress,
			     (u32)(100 * (double)done / (double)all));
}

/* Copies up to @len bytes to where they lie in the input. Gives how many. */
static s64 copy_chunk(struct import *import, size_t len)
{
	struct stream_source *source = &import->in.source;
	struct draft *draft = &import->draft;
	const u64 offset = import->in.position;
	u8 *buffer;
	int err = pump_reserve(draft->pump, len, &buffer);
	const s64 got = err ?: source->read(source, buffer, len, import->error);

	if (got <= 0)
		return got;
	count(import, 0, 0);
	if (import->in.position > draft->size)
		err = draft_resize(draft, 2 * draft->size);
	err = err ?: draft_write(draft, offset, got, buffer);
	return err ?: got;
}

static int copy_pipe(struct import *import)
{
	s64 got;

	do
		got = copy_chunk(import, PUMP_CHUNK);
	while (got == PUMP_CHUNK);
	return got < 0 ? (int)got :
			 draft_resize(&import->draft, import->in.position);
}

static int copy_up_to(struct import *import, u64 end)
{
	const struct infile *in = &import->in;
	s64 got = 1;

	while (got > 0 && in->position < end)
		got = copy_chunk(import,
				 MIN(end - in->position,
				     PUMP_CHUNK - in->position % PUMP_CHUNK));
	if (got)
		return (int)MIN(got, 0);
	return fail(import->error, -EIO,
		    "%s stops after %llu of its %llu bytes", in->source.name,
		    in->position, in->size);
}

static int copy_file(struct import *import)
{
	struct infile *in = &import->in;
	int err = 0;

	while (!err && in->position < in->size) {
		u64 end;

		err = infile_skip_hole(in, &end, import->error);
		err = err ?: copy_up_to(import, end);
	}
	return err ?: infile_check_unchanged(in, import->error);
}

/* rbd would make a useless image of the stream's own bytes. */
static int refuse_stream(struct import *import)
{
	struct slice start;
	const int err = infile_peek(&import->in, &start, import->error);
	const char *what = stream_recognise(start);

	if (err || !what)
		return err;
	return fail(
		import->error, -EINVAL,
		"%s is %s, or give --export-format 1 to take its bytes as they are",
		import->in.source.name, what);
}

static int import_bytes(struct import *import, bool chosen)
{
	struct shape shape = { 0 };
	int err = default_shape(import->args, import->spec, &shape,
				import->error);

	err = err ?: args_shape(import->args, &shape, import->error);
	if (!err && !chosen)
		err = refuse_stream(import);
	shape.size = import->in.sized ? import->in.size : FIRST_GUESS;
	import->draft.blank = true;
	err = err ?: draft_create(&import->draft, import->spec, &shape, NULL);
	return err ?: import->in.sized ? copy_file(import) : copy_pipe(import);
}

static int apply_extent(struct import *import, struct stream_extent extent)
{
	struct draft *draft = &import->draft;
	const u64 end = extent.offset + extent.length;
	int err = 0;

	drift_cover(&import->drift, &extent);
	if (extent.zeros)
		return draft_write(draft, extent.offset, extent.length, NULL);
	for (u64 at = extent.offset, len; at < end && !err; at += len) {
		u8 *buffer;

		len = MIN(end - at, PUMP_CHUNK - at % PUMP_CHUNK);
		count(import, at, import->drift.diff ? draft->size : 0);
		err = pump_reserve(draft->pump, len, &buffer);
		err = err ?: parse_data(&import->parser, buffer, len);
		err = err ?: draft_write(draft, at, len, buffer);
	}
	return err;
}

static int apply_extents(struct import *import)
{
	int err = draft_resize(&import->draft, import->parser.diff.size);

	while (!err) {
		struct stream_extent extent;
		const int found = parse_extent(&import->parser, &extent);

		if (found <= 0)
			return found;
		err = apply_extent(import, extent);
	}
	return err;
}

static int start_diff(struct import *import)
{
	const char *to = import->parser.diff.to;
	const int err = parse_diff(&import->parser);

	return err || !*to ? err :
			     name_check(to, "end snapshot", import->error);
}

static void keep_metadata(void *arg, struct slice key, struct slice value)
{
	struct import *import = arg;

	metadata_gather(import->metadata, &import->metadata_bytes, key, value);
}

/* No feature changes what an image holds. */
static u64 usable_features(u64 features)
{
	const u64 lacking =
		features & ~(FEATURES_SUPPORTED | FEATURES_INTERNAL);

	for (u32 bit = 0; feature_name(bit); bit++) {
		if (lacking & 1ULL << bit)
			report(REPORT_WARNING,
			       "the feature '%s' is not supported, and is left out",
			       feature_name(bit));
	}
	return features & FEATURES_SUPPORTED;
}

static int read_shape(struct import *import, struct shape *shape, u64 *diffs)
{
	int err =
		default_shape(import->args, import->spec, shape, import->error);
	struct image_header header = { .order = shape->order,
				       .features = shape->features };

	err = err   ?:
		      parse_image(&import->parser, &header, keep_metadata,
				  import);
	if (err)
		return err;
	if (import->metadata_bytes > NOTES_MAX_BYTES)
		return fail(import->error, -EDQUOT,
			    "%s has more than %s of metadata",
			    import->in.source.name,
			    size_text(NOTES_MAX_BYTES).text);
	if (header.order < URBD_MIN_ORDER || header.order > URBD_MAX_ORDER)
		return fail(import->error, -EBADMSG,
			    "%s is damaged: the order %llu is out of range",
			    import->in.source.name, header.order);
	*shape = (struct shape){
		.order = header.order,
		.stripe_unit = header.stripe_unit ?: 1ULL << header.order,
		.stripe_count = header.stripe_count ?: 1,
		.features = usable_features(header.features),
	};
	*diffs = header.diffs;
	return args_shape(import->args, shape, import->error);
}

static int import_history(struct import *import)
{
	const struct diff_header *diff = &import->parser.diff;
	struct shape shape = { 0 };
	u64 diffs = 0;
	int err;

	import->metadata = json_object_new_object();
	err = read_shape(import, &shape, &diffs);
	err = err ?: draft_create(&import->draft, import->spec, &shape, NULL);
	for (; diffs && !err; diffs--) {
		err = start_diff(import) ?: apply_extents(import);
		if (!err && *diff->to)
			err = draft_snapshot(&import->draft, diff->to,
					     diff->protected);
	}
	err = err ?: parse_end(&import->parser);
	err = err ?: metadata_carry(&import->draft, import->metadata);
	json_object_put(import->metadata);
	return err;
}

static void prepare(struct import *import, const struct args *args,
		    const char *what, struct error *error)
{
	*import = (struct import){
		.args = args,
		.error = error,
		.progress = new_progress(args, what),
		.parser = { .source = &import->in.source, .error = error },
		.draft.error = error,
	};
}

int run_import(const struct args *args, struct error *error)
{
	struct operands operands = { args, error, 0 };
	struct import import;
	const char *path;
	u64 format;
	int err = take_path(&operands, "path", "path", &path);

	if (err)
		return err;
	prepare(&import, args, "Importing image", error);
	err = take_dest_spec(&operands,
			     strcmp(path, "-") ? basename(path) : NULL,
			     &import.spec);
	err = err ?: take_no_more(&operands);
	err = err ?: args_export_format(args, &format, error);
	err = err ?: args_sparse_size(args, &import.draft.sparse_size, error);
	err = err ?: infile_open(&import.in, path, error);
	if (!err) {
		err = format == 2 ? import_history(&import) :
				    import_bytes(&import, format);
		err = draft_end(&import.draft, err, NULL);
		infile_close(&import.in);
	}
	free(import.spec);
	return progress_end(&import.progress, err);
}

static json_object *find_snapshot(json_object *list, const char *name)
{
	json_object *each;

	json_for_each(each, json_get(list, "snapshots")) {
		if (!strcmp(json_get_string(each, "name"), name))
			break;
	}
	return each;
}

static int check_ends(struct import *import, json_object *list)
{
	const struct diff_header *diff = &import->parser.diff;
	json_object *start = find_snapshot(list, diff->from);

	if (*diff->from && !start)
		return fail(
			import->error, -EINVAL,
			"start snapshot '%s' does not exist in %s: import the earlier diffs first",
			diff->from, import->spec);
	if (find_snapshot(list, diff->to))
		return fail(import->error, -EEXIST,
			    "end snapshot '%s' already exists in %s", diff->to,
			    import->spec);
	import->drift =
		(struct drift){ .image = import->spec,
				.diff = diff,
				.image_id = json_get_string(list, "id"),
				.start_id = json_get_u64(start, "id"),
				.head_size = import->draft.size,
				.start_size = json_get_u64(start, "size"),
				.error = import->error };
	return drift_start(&import->drift);
}

static int check_target(struct import *import)
{
	json_object *params = params_about(import->spec), *list = NULL;
	int err;

	json_set_string(params, "from_snap", import->parser.diff.from);
	json_set_string(params, "to_snap", import->parser.diff.to);
	err = client_call("urbd.snap.List", params, &list, import->error);
	err = err ?: check_ends(import, list);
	json_object_put(list);
	return err;
}

static int import_diff(struct import *import)
{
	int err = start_diff(import);

	err = err ?: draft_open(&import->draft, import->spec);
	err = err ?: check_target(import);
	err = err ?: apply_extents(import);
	err = err ?: parse_end(&import->parser);
	err = drift_end(&import->drift, err);
	return draft_end(&import->draft, err, &import->parser.diff);
}

int run_import_diff(const struct args *args, struct error *error)
{
	struct operands operands = { args, error, 0 };
	struct import import;
	const char *path;
	int err = take_path(&operands, "path", "path", &path);

	prepare(&import, args, "Importing image diff", error);
	err = err ?: take_spec(&operands, &import.spec);
	err = err ?: take_no_more(&operands);
	err = err ?: args_sparse_size(args, &import.draft.sparse_size, error);
	err = err ?: infile_open(&import.in, path, error);
	if (!err) {
		err = import_diff(&import);
		infile_close(&import.in);
	}
	free(import.spec);
	return progress_end(&import.progress, err);
}
