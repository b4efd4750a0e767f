/* SPDX-License-Identifier: GPL-2.0 */
/* Images in the order of some key: an array, searched by halving. */
#ifndef IMAGE_ROSTER_H
#define IMAGE_ROSTER_H

#include "base/base.h"

struct image;

/* Starts zeroed but for its functions. It does not own the images. */
struct roster {
	const void *(*key)(const struct image *image);
	int (*compare)(const void *key, const void *other);
	struct image **items;
	size_t count;
};

/* To fill a roster fast, append and then sort. Sorting gives a duplicate. */
void roster_append(struct roster *roster, struct image *image);
struct image *roster_sort(struct roster *roster);

void roster_insert(struct roster *roster, struct image *image);
void roster_remove(struct roster *roster, const struct image *image);

/* The index of the first image whose key is greater than @key. */
size_t roster_after(const struct roster *roster, const void *key);
struct image *roster_find(const struct roster *roster, const void *key);

#endif
