// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "cli/extents.h"
#include "cli/listing.h"

struct diff_printer {
	struct diff_query query;
	struct listing listing;
};

/* As in rbd, no row goes on from one object into another. */
static int print_extent(void *arg, const struct diff_extent *extent)
{
	static const char *const words[2][2] = { { "zero", "data" },
						 { "false", "true" } };
	struct diff_printer *printer = arg;
	const u64 end = extent->offset + extent->length;
	struct listing_row row = {
		.start = extent->offset,
		.word = words[printer->listing.json][extent->exists],
	};

	printer->listing.largest = printer->query.size;
	for (; row.start < end; row.start += row.length) {
		row.length = urbd_stripe_piece(&printer->query.layout,
					       row.start, end - row.start)
				     .length;
		listing_add(&printer->listing, row);
	}
	return 0;
}

static int diff(const struct args *args, struct error *error)
{
	struct diff_printer printer = {
		.query.from_snap = args_value(args, "from-snap"),
		.query.whole_object = args_value(args, "whole-object"),
		.listing.titles = { "Offset", "Length", "Type" },
		.listing.keys = { "offset", "length", "exists" },
	};
	char *spec;
	int err = args_spec(args, &spec, error);

	if (err)
		return err;
	printer.query.spec = spec;
	listing_begin(&printer.listing, args);
	err = diff_each(&printer.query, print_extent, &printer, error);
	free(spec);
	return listing_end(&printer.listing, err);
}

const struct command diff_commands[] = {
	{
		.name = "diff",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "List what has changed since a snapshot, or ever",
		.example = "urbd diff disk@tuesday --from-snap monday",
		.flags = FLAGS(IMAGE_FLAGS, SNAP_FLAG,
			       FLAG("from-snap", 0, "NAME",
				    "the snapshot to start from"),
			       FLAG("whole-object", 0, NULL,
				    "list whole objects, and not 4 KiB blocks"),
			       FORMAT_FLAGS),
		.run = diff,
	},
	{ 0 },
};
