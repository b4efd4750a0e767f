// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "store/page.h"
#include "store/used.h"

#define USED_WORDS (USED_SPAN / 64)

static int flip_bits(u8 *value, struct slice operand)
{
	const u8 *input = operand.data;

	if (operand.len > USED_BYTES || operand.len % sizeof(__le16))
		return -EUCLEAN;
	if (operand.len == USED_BYTES) {
		for (size_t i = 0; i < USED_BYTES; i++)
			value[i] ^= input[i];
		return 0;
	}
	for (size_t i = 0; i < operand.len; i += sizeof(__le16)) {
		const u32 position = input[i] | input[i + 1] << 8;

		if (position >= USED_SPAN)
			return -EUCLEAN;
		value[position / 8] ^= 1 << position % 8;
	}
	return 0;
}

int used_merge(u8 *value, const struct slice *operands, size_t count)
{
	memset(value, 0, USED_BYTES);
	for (size_t i = 0; i < count; i++)
		if (flip_bits(value, operands[i]))
			return -EUCLEAN;
	return USED_BYTES;
}

/* Adds the shorter form of @words to @batch, and clears them. */
static void flip_span(struct kv_batch *batch, u64 span, u64 *words)
{
	const __be64 key = cpu_to_be64(span);
	union {
		__le64 words[USED_WORDS];
		__le16 positions[USED_BYTES / sizeof(__le16)];
	} operand;
	size_t count = 0;

	for (u32 i = 0; i < USED_WORDS; i++)
		count += __builtin_popcountll(words[i]);
	count = MIN(count, ARRAY_SIZE(operand.positions));
	for (u32 i = 0, n = 0; i < USED_WORDS; i++) {
		if (count == ARRAY_SIZE(operand.positions))
			operand.words[i] = cpu_to_le64(words[i]);
		else
			for_each_bit(bit, words[i])
				operand.positions[n++] =
					cpu_to_le16(i * 64ULL + bit);
		words[i] = 0;
	}
	if (count)
		kv_merge(batch, KV_USED, (struct slice){ &key, sizeof(key) },
			 (struct slice){ &operand, count * sizeof(__le16) });
}

static int by_addr(const void *a, const void *b)
{
	const struct run *x = a, *y = b;

	return (x->addr > y->addr) - (x->addr < y->addr);
}

void used_flip(struct kv_batch *batch, struct runs *runs)
{
	u64 words[USED_WORDS] = { 0 };
	u64 span = 0;

	if (!runs->count)
		return;
	qsort(runs->items, runs->count, sizeof(*runs->items), by_addr);
	for (size_t i = 0; i < runs->count; i++) {
		const struct run *run = &runs->items[i];

		for (u64 addr = run->addr; addr < run->addr + run->count;
		     addr++) {
			if (addr / USED_SPAN != span)
				flip_span(batch, span, words);
			span = addr / USED_SPAN;
			words[addr % USED_SPAN / 64] ^= 1ULL << addr % 64;
		}
	}
	flip_span(batch, span, words);
}

struct scan {
	int (*visit)(void *arg, u64 addr, u64 bits);
	void *arg;
};

static int scan_span(void *arg, struct slice key, struct slice value)
{
	const struct scan *scan = arg;
	__le64 words[USED_WORDS];
	__be64 raw;
	u64 span;
	int err = 0;

	if (key.len != sizeof(raw) || used_merge((u8 *)words, &value, 1) < 0)
		return -EUCLEAN;
	memcpy(&raw, key.data, sizeof(raw));
	span = be64_to_cpu(raw);
	if (span >= ADDR_LIMIT / USED_SPAN)
		return -EUCLEAN;
	for (u64 i = 0; i < USED_WORDS && !err; i++)
		if (words[i])
			err = scan->visit(scan->arg, span * USED_SPAN + i * 64,
					  le64_to_cpu(words[i]));
	return err;
}

int used_scan(struct kv *kv, int (*visit)(void *arg, u64 addr, u64 bits),
	      void *arg)
{
	struct scan scan = { visit, arg };
	const struct slice none = { 0 };

	return kv_scan(kv, KV_USED, none, none, scan_span, &scan);
}
