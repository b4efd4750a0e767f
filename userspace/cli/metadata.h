/* SPDX-License-Identifier: GPL-2.0 */
/* Images' metadata, as an object of keys and values. */
#ifndef CLI_METADATA_H
#define CLI_METADATA_H

#include "cli/draft.h"

/* On success *@pairs is the caller's to put. */
int metadata_fetch(const char *spec, json_object **pairs, struct error *error);

/* With a NULL @value it removes the key. */
int metadata_put(const char *spec, const char *key, const char *value,
		 struct error *error);

/*
 * Adds a key from a stream, or warns that it cannot be kept. Nothing is added
 * once *@bytes, which counts them all, is past NOTES_MAX_BYTES.
 */
void metadata_gather(json_object *pairs, u64 *bytes, struct slice key,
		     struct slice value);

/* Gives @draft all of @pairs. Do it last: limits among them hold at once. */
int metadata_carry(struct draft *draft, json_object *pairs);

#endif
