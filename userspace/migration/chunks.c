// SPDX-License-Identifier: GPL-2.0
/* A note holds a page of chunks, four to a letter from 'a' to 'p'. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "migration/chunks.h"

#define MIN_SHIFT 20
#define MAX_CHUNKS (1ULL << 20)
#define PAGE_LETTERS 1024ULL
#define LETTER_CHUNKS 4

struct page_key {
	char text[32];
};

static struct page_key page_key(u64 page)
{
	struct page_key key;

	snprintf(key.text, sizeof(key.text), "filled/%llu", page);
	return key;
}

static u64 pages(const struct chunks *chunks)
{
	return chunks->count / (PAGE_LETTERS * LETTER_CHUNKS) + 1;
}

bool chunk_is_filled(const struct chunks *chunks, u64 chunk)
{
	return chunks->bits[chunk / LETTER_CHUNKS] >> chunk % LETTER_CHUNKS & 1;
}

u64 chunks_run_end(const struct chunks *chunks, u64 chunk, u64 end)
{
	const bool filled = chunk_is_filled(chunks, chunk);

	while (chunk < end && chunk_is_filled(chunks, chunk) == filled)
		chunk++;
	return chunk;
}

void chunks_mark(struct chunks *chunks, u64 first, u64 end)
{
	for (u64 chunk = first; chunk < end; chunk++) {
		chunks->missing -= !chunk_is_filled(chunks, chunk);
		chunks->bits[chunk / LETTER_CHUNKS] |= 1
						       << chunk % LETTER_CHUNKS;
	}
}

void chunks_load(struct chunks *chunks, const struct image *image)
{
	const struct image_info *info = &image->head.info;

	chunks->shift = MIN_SHIFT;
	while (info->size >> chunks->shift > MAX_CHUNKS)
		chunks->shift++;
	chunks->count = DIV_ROUND_UP(info->size, 1ULL << chunks->shift);
	chunks->bits = xzalloc(pages(chunks) * PAGE_LETTERS);
	for (u64 page = 0; page < pages(chunks); page++) {
		const char *text = note_find(
			image->catalog, image_shelf(info->uuid, NOTE_MIGRATION),
			page_key(page).text);

		for (u64 i = 0; text && i < PAGE_LETTERS && text[i]; i++)
			chunks->bits[page * PAGE_LETTERS + i] = text[i] - 'a';
	}
	chunks->missing = 0;
	for (u64 chunk = 0; chunk < chunks->count; chunk++)
		chunks->missing += !chunk_is_filled(chunks, chunk);
}

struct chunks chunks_copy(const struct chunks *chunks)
{
	const size_t bytes = pages(chunks) * PAGE_LETTERS;
	struct chunks copy = *chunks;

	copy.bits = memcpy(xzalloc(bytes), chunks->bits, bytes);
	return copy;
}

void chunks_put(const struct chunks *chunks, const struct chunks *saved,
		struct change *change, struct txn *txn)
{
	const struct shelf shelf =
		image_shelf(change->image->head.info.uuid, NOTE_MIGRATION);
	char text[PAGE_LETTERS + 1] = "";

	for (u64 page = 0; page < pages(chunks); page++) {
		const u8 *bits = chunks->bits + page * PAGE_LETTERS;

		if (!memcmp(bits, saved->bits + page * PAGE_LETTERS,
			    PAGE_LETTERS))
			continue;
		for (u64 i = 0; i < PAGE_LETTERS; i++)
			text[i] = (char)('a' + bits[i]);
		change_set_note(change, txn, shelf, page_key(page).text, text);
	}
}
