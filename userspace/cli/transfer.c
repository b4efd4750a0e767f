// SPDX-License-Identifier: GPL-2.0

#include "cli/pump.h"
#include "cli/shape.h"
#include "cli/transfer.h"

int args_export_format(const struct args *args, u64 *format,
		       struct error *error)
{
	int err;

	*format = 0;
	err = args_number(args, "export-format", format, error);
	if (err || !args_value(args, "export-format") || *format == 1 ||
	    *format == 2)
		return err;
	return fail(error, -EUSAGE, "--export-format must be 1 or 2");
}

int args_sparse_size(const struct args *args, u64 *bytes, struct error *error)
{
	u64 wanted = BLOCK_BYTES;
	const int err = args_size(args, "sparse-size", 1, &wanted, error);

	*bytes = ROUND_UP(CLAMP(wanted, BLOCK_BYTES, PUMP_CHUNK), BLOCK_BYTES);
	return err;
}

/* clang-format off */
#define OUTPUT_FLAG FLAG("path", 0, "PATH", "a new file, or - for the standard output")
#define INPUT_FLAG FLAG("path", 0, "PATH", "a file, or - for the standard input")
#define EXPORT_FORMAT_FLAG \
	FLAG("export-format", 0, "N", "1: the plain bytes (the default); 2: with snapshots and layout")
#define SPARSE_FLAG \
	FLAG("sparse-size", 0, "SIZE", "the unit in which zeros are sought, from 4K (the default) to 1M")

const struct command transfer_commands[] = {
	{
		.name = "export",
		.operands = "SPEC PATH",
		.max_operands = 2,
		.summary = "Write an image or snapshot to a file, device or pipe",
		.example = "urbd export disk@monday disk.img",
		.flags = FLAGS(IMAGE_FLAGS, SNAP_FLAG, OUTPUT_FLAG,
			       EXPORT_FORMAT_FLAG, PROGRESS_FLAG),
		.run = run_export,
	},
	{
		.name = "import",
		.operands = "PATH [SPEC]",
		.max_operands = 2,
		.summary = "Create an image from a file, device or pipe",
		.example = "urbd import disk.img disk",
		.flags = FLAGS(INPUT_FLAG, DEST_FLAGS, EXPORT_FORMAT_FLAG,
			       SHAPE_FLAGS, SPARSE_FLAG, PROGRESS_FLAG,
			       FLAG("pool", 'p', "NAME", NULL),
			       FLAG("namespace", 0, "NAME", NULL),
			       FLAG("image", 0, "NAME", NULL)),
		.run = run_import,
	},
	{
		.name = "export-diff",
		.operands = "SPEC PATH",
		.max_operands = 2,
		.summary = "Write what has changed since a snapshot",
		.example = "urbd export-diff --from-snap monday disk@tuesday tuesday.diff",
		.flags = FLAGS(IMAGE_FLAGS, SNAP_FLAG, OUTPUT_FLAG,
			       FLAG("from-snap", 0, "NAME", "the start (default: an empty image)"),
			       FLAG("whole-object", 0, NULL, "write all of each changed object"),
			       PROGRESS_FLAG),
		.run = run_export_diff,
	},
	{
		.name = "import-diff",
		.operands = "PATH SPEC",
		.max_operands = 2,
		.summary = "Apply a diff to an image, wholly or not at all",
		.example = "urbd import-diff tuesday.diff backup",
		.flags = FLAGS(INPUT_FLAG, IMAGE_FLAGS, SPARSE_FLAG, PROGRESS_FLAG),
		.run = run_import_diff,
	},
	{
		.name = "merge-diff",
		.operands = "FIRST SECOND PATH",
		.max_operands = 3,
		.summary = "Join two consecutive diffs into one",
		.example = "urbd merge-diff tuesday.diff wednesday.diff both.diff",
		.flags = FLAGS(OUTPUT_FLAG, PROGRESS_FLAG),
		.run = run_merge_diff,
	},
	{
		.name = "copy",
		.aliases = { "cp" },
		.operands = "SPEC DEST",
		.max_operands = 2,
		.summary = "Copy an image or snapshot to a new image",
		.example = "urbd cp disk disk2",
		.flags = FLAGS(IMAGE_FLAGS, SNAP_FLAG, DEST_FLAGS, SHAPE_FLAGS,
			       SPARSE_FLAG, PROGRESS_FLAG),
		.run = run_copy,
	},
	{
		.name = "deep copy",
		.aliases = { "deep cp" },
		.operands = "SPEC DEST",
		.max_operands = 2,
		.summary = "Copy an image with its snapshots",
		.example = "urbd deep cp disk disk2",
		.flags = FLAGS(IMAGE_FLAGS, SNAP_FLAG, DEST_FLAGS, SHAPE_FLAGS,
			       FLAG("flatten", 0, NULL, "give the copy of a clone no parent"),
			       PROGRESS_FLAG),
		.run = run_deep_copy,
	},
	{ 0 },
};
/* clang-format on */
