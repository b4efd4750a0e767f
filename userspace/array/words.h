/* SPDX-License-Identifier: GPL-2.0 */
/* Searching what a scan has found. Any thread may call. */
#ifndef ARRAY_WORDS_H
#define ARRAY_WORDS_H

#include "store/store.h"

/* The index of the first word that ends after @n, or the number of words. */
static inline size_t word_for(const struct layer_scan *scan, u64 n)
{
	size_t low = 0, high = scan->nr_words;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (scan->words[middle].first + 64 <= n)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

#endif
