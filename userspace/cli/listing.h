/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Lists of ranges, as a table, JSON or XML. They may have millions of rows, so
 * unlike those of cli/output.h they are printed as they come.
 */
#ifndef CLI_LISTING_H
#define CLI_LISTING_H

#include "cli/command.h"

/* A row has two numbers and a word, which needs no escape. */
struct listing_row {
	u64 start;
	u64 length;
	const char *word;
};

/* The caller zeroes it and fills the first part. */
struct listing {
	const char *titles[3];
	const char *keys[3];
	u64 largest; /* no number is above it; needed from the first row on */

	/* Private. */
	bool json, pretty;
	const char *xml; /* the outermost element, or NULL */
	u64 count;
	struct listing_row *held; /* until the columns' widths are known */
	int widths[2];
};

void listing_begin(struct listing *listing, const struct args *args);
void listing_add(struct listing *listing, struct listing_row row);
/* After a failure it leaves JSON or XML unfinished. Gives @err back. */
int listing_end(struct listing *listing, int err);

#endif
