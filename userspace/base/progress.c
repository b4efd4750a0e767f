// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>

#include "base/progress.h"

static void show(struct progress *progress, u32 percent, const char *end)
{
	if (progress->quiet)
		return;
	fprintf(stderr, "\r%s: %u%% complete...%s", progress->what, percent,
		end);
	progress->shown = !*end;
	progress->percent = percent;
}

void progress_set(struct progress *progress, u32 percent)
{
	if (!progress->shown || percent != progress->percent)
		show(progress, percent, "");
}

void progress_break(struct progress *progress)
{
	if (progress->shown)
		show(progress, progress->percent, "\n");
}

int progress_end(struct progress *progress, int err)
{
	if (!err)
		show(progress, 100, "done.\n");
	else if (progress->shown)
		show(progress, progress->percent, "failed.\n");
	return err;
}
