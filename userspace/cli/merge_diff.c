// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "cli/infile.h"
#include "cli/operands.h"
#include "cli/outfile.h"
#include "cli/output.h"
#include "cli/transfer.h"
#include "stream/merge.h"

struct merging {
	struct infile first, second;
	struct outfile out;
	struct stream_sink counter;
	struct progress progress;
};

static int count_and_write(struct stream_sink *counter, const void *buf,
			   size_t len, struct error *error)
{
	struct merging *merging =
		container_of(counter, struct merging, counter);
	const struct infile *first = &merging->first,
			    *second = &merging->second;
	const u64 done = MIN(first->position, first->size) +
			 MIN(second->position, second->size);

	progress_set(&merging->progress,
		     (u32)(100 * (double)done /
			   (double)(first->size + second->size + 1)));
	return merging->out.sink.write(&merging->out.sink, buf, len, error);
}

static int merge_into(struct merging *merging, const char *path,
		      struct error *error)
{
	int err = outfile_open(&merging->out, path, error);

	if (err)
		return err;
	err = merge_diffs(&merging->first.source, &merging->second.source,
			  &merging->counter, error);
	return outfile_close(&merging->out, err, error);
}

int run_merge_diff(const struct args *args, struct error *error)
{
	struct merging merging = {
		.counter.write = count_and_write,
		.progress = new_progress(args, "Merging image diff"),
	};
	struct operands operands = { args, error, 0 };
	const char *first, *second, *path;
	int err = take_path(&operands, NULL, "first diff", &first);

	err = err ?: take_path(&operands, NULL, "second diff", &second);
	err = err ?: take_path(&operands, "path", "path", &path);
	err = err ?: take_no_more(&operands);
	if (!err && !strcmp(first, "-") && !strcmp(second, "-"))
		return fail(error, -EINVAL,
			    "only one diff can come from the standard input");
	err = err ?: infile_open(&merging.first, first, error);
	if (err)
		return err;
	err = infile_open(&merging.second, second, error);
	if (!err) {
		err = merge_into(&merging, path, error);
		infile_close(&merging.second);
	}
	infile_close(&merging.first);
	return progress_end(&merging.progress, err);
}
