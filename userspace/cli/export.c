// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>

#include "cli/metadata.h"
#include "cli/operands.h"
#include "cli/origin.h"
#include "cli/outfile.h"
#include "cli/output.h"
#include "cli/shape.h"
#include "cli/transfer.h"
#include "stream/writer.h"

struct export
{
	const struct args *args;
	struct error *error;
	struct progress progress;
	struct origin origin;
	u64 from_id; /* of a diff's start */
	struct outfile out;
	struct writer writer;
	struct taker taker;
};

static int take_bytes(struct taker *taker, u64 offset, u64 length,
		      const void *data)
{
	struct export *export = container_of(taker, struct export, taker);
	struct outfile *out = &export->out;

	if (!data)
		return 0;
	return outfile_skip_to(out, offset, export->error) ?:
		       out->sink.write(&out->sink, data, length, export->error);
}

static int send_bytes(struct export *export)
{
	const u64 size = export->origin.points[0].size;
	struct diff_query query = { 0 };
	int err = outfile_expect(&export->out, size, export->error);

	export->taker.take = take_bytes;
	err = err   ?:
		      origin_send(&export->origin, 0, &query, &export->taker,
				  &export->progress);
	return err ?: outfile_skip_to(&export->out, size, export->error);
}

static int take_extent(struct taker *taker, u64 offset, u64 length,
		       const void *data)
{
	struct export *export = container_of(taker, struct export, taker);

	if (data && bytes_are_zero(data, length))
		data = NULL;
	return write_extent(&export->writer, offset, length, data);
}

static int send_point(struct export *export, size_t i, struct diff_query query)
{
	const struct point *point = &export->origin.points[i];
	struct diff_header header = { .protected = point->protected,
				      .size = point->size };
	int err;

	snprintf(header.from, sizeof(header.from), "%s", query.from_snap ?: "");
	snprintf(header.to, sizeof(header.to), "%s", point->name ?: "");
	export->taker.take = take_extent;
	err = write_diff(&export->writer, &header);
	err = err   ?:
		      origin_send(&export->origin, i, &query, &export->taker,
				  &export->progress);
	return err ?: write_diff_end(&export->writer);
}

static const char *start_of(const struct args *args)
{
	const char *from = args_value(args, "from-snap");

	return from && *from ? from : NULL;
}

/* A start that is not among the points is the daemon's to refuse. */
static int send_diff(struct export *export)
{
	const struct diff_query query = {
		.from_snap = start_of(export->args),
		.from_id = export->from_id,
		.whole_object = args_value(export->args, "whole-object"),
	};

	return send_point(export, 0, query);
}

static int write_header(struct export *export,
			const struct image_header *header)
{
	const struct origin *origin = &export->origin;
	const char **texts, **at;
	json_object *pairs;
	int err = metadata_fetch(origin->points[origin->nr_points - 1].spec,
				 &pairs, export->error);

	if (err)
		return err;
	texts = at = xzalloc((2 * json_object_object_length(pairs) + 1) *
			     sizeof(*texts));
	json_object_object_foreach(pairs, key, value) {
		*at++ = key;
		*at++ = json_object_get_string(value);
	}
	export->writer.metadata = texts;
	err = write_image(&export->writer, header);
	free((void *)texts);
	json_object_put(pairs);
	return err;
}

static int send_history(struct export *export)
{
	const struct origin *origin = &export->origin;
	const struct shape shape = shape_of(origin->info);
	const struct image_header header = {
		.order = shape.order,
		.features = shape.features,
		.stripe_unit = shape.stripe_unit,
		.stripe_count = shape.stripe_count,
		.diffs = origin->nr_points,
	};
	struct diff_query query = { 0 };
	int err = write_header(export, &header);

	for (size_t i = 0; i < origin->nr_points && !err; i++) {
		origin_since_previous(origin, i, &query);
		err = send_point(export, i, query);
	}
	return err;
}

/* Format 2 holds the whole image, as in rbd, whichever snapshot is named. */
static int open_history(struct origin *origin, const char *text,
			struct error *error)
{
	int err = origin_open(origin, text, true, error);
	struct spec spec = origin->spec;
	char *head;

	if (err || !*spec.snap)
		return err;
	*spec.snap = '\0';
	head = spec_text(&spec);
	report(REPORT_WARNING,
	       "format 2 holds all of %s: its head and every snapshot", head);
	origin_close(origin);
	err = origin_open(origin, head, true, error);
	free(head);
	return err;
}

static int export_with(int (*send)(struct export *), const struct args *args,
		       struct error *error)
{
	struct export export = {
		.args = args,
		.error = error,
		.progress = new_progress(args, "Exporting image"),
		.writer = { .sink = &export.out.sink, .error = error },
	};
	struct operands operands = { args, error, 0 };
	const char *path = NULL;
	char *spec = NULL;
	int err = take_spec(&operands, &spec);

	err = err ?: take_path(&operands, "path", "path", &path);
	err = err ?: take_no_more(&operands);
	if (!err && send == send_history)
		err = open_history(&export.origin, spec, error);
	else if (!err && send == send_diff && start_of(args))
		err = origin_open_since(&export.origin, spec, start_of(args),
					&export.from_id, error);
	else if (!err)
		err = origin_open(&export.origin, spec, false, error);
	err = err ?: outfile_open(&export.out, path, error);
	if (!err)
		err = outfile_close(&export.out, send(&export), error);
	origin_close(&export.origin);
	free(spec);
	return progress_end(&export.progress, err);
}

int run_export(const struct args *args, struct error *error)
{
	u64 format;
	const int err = args_export_format(args, &format, error);

	return err   ?:
		       export_with(format == 2 ? send_history : send_bytes,
				   args, error);
}

int run_export_diff(const struct args *args, struct error *error)
{
	return export_with(send_diff, args, error);
}
