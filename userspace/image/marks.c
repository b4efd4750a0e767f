// SPDX-License-Identifier: GPL-2.0
/* Reading a scan's words as runs of blocks. */
#include "array/words.h"
#include "image/geometry.h"
#include "image/private.h"

#define WORD_BLOCKS 64

u64 stored_blocks(const struct face *face)
{
	const struct urbd_layout *storage = &face->info.storage;

	return objects_in(storage, face->info.size)
	       << (storage->order - BLOCK_SHIFT);
}

u64 scan_run(const struct layer_scan *scan, bool present, u64 block, u64 limit,
	     bool *marked)
{
	u64 at = block;

	limit = MIN(limit, scan->next);
	*marked = false;
	for (size_t i = word_for(scan, block); at < limit;) {
		const struct scan_word *word = &scan->words[i];
		const u64 start = i < scan->nr_words ? word->first : limit;
		const bool bit = at >= start &&
				 (present ? word->present : word->changed) >>
						 (at - start) &
					 1;

		if (at == block)
			*marked = bit;
		if (bit != *marked)
			break;
		at = at < start ? start : at + 1;
		i += at == start + WORD_BLOCKS;
	}
	return MIN(at, limit) - block;
}
