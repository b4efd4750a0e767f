/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The stores that may belong to an array that is being opened: those that were
 * named, and those that they remember. Only the I/O thread may call, and
 * blocks.
 */
#ifndef ARRAY_CANDIDATE_H
#define ARRAY_CANDIDATE_H

#include "array/private.h"

#define MAX_CANDIDATES (2 * ARRAY_MAX_STORES)

struct candidate {
	char *path;
	bool named;
	struct member *member; /* NULL if it is shut, or the array has it */
	int err;
	struct error why; /* it is no member */
};

struct assembly {
	struct array *array;
	struct error *error;
	struct candidate candidates[MAX_CANDIDATES];
	size_t count;
	struct member *newest; /* by its sequence number */
	bool moved; /* a named store is not where it was */
	bool explained;
};

#define for_each_candidate(one, assembly)                    \
	for (struct candidate *one = (assembly)->candidates; \
	     one < (assembly)->candidates + (assembly)->count; one++)

/* Gives an error only if that stops the start. */
int candidate_open(struct assembly *assembly, const char *path, bool named);
/* Opens those that the newest lists, unless a store has moved. */
void open_remembered(struct assembly *assembly);
/* A named store that does not fit stops the start; another is just missing. */
int candidate_reject(struct assembly *assembly, struct candidate *one, int err);

/* The one that was tried at @path, or NULL. */
struct candidate *candidate_at(struct assembly *assembly, const char *path);
void find_newest(struct assembly *assembly);

static inline bool is_listed(const struct roll *roll,
			     const struct member *member)
{
	return roll_find(roll, member->stats.uuid) >= 0;
}

#endif
