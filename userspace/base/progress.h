/* SPDX-License-Identifier: GPL-2.0 */
/* One line on stderr that counts up, as rbd's does. */
#ifndef BASE_PROGRESS_H
#define BASE_PROGRESS_H

#include "base/base.h"

/* Starts zeroed but for the first part. */
struct progress {
	const char *what; /* such as "Resizing image" */
	bool quiet;

	/* Private. */
	bool shown;
	u32 percent;
};

void progress_set(struct progress *progress, u32 percent);
/* Ends the line, so that other text may follow. The count may go on after. */
void progress_break(struct progress *progress);
/* Says how it ended, and gives @err back. */
int progress_end(struct progress *progress, int err);

#endif
