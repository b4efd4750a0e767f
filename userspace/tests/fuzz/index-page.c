// SPDX-License-Identifier: GPL-2.0
/*
 * The input is two pages, cut where its first byte says. What decodes must
 * encode to the same bytes, and a merge must equal one laid over the other.
 */
#include <stdlib.h>
#include <string.h>

#include "store/kv/kv.h"
#include "store/page.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static bool decodes(struct page *page, struct slice value)
{
	u8 again[PAGE_MAX_BYTES];
	size_t len;

	page_decode_key(page, value);
	if (page_decode(page, value))
		return false;
	len = page_encode(page, again);
	assert(len == value.len && !memcmp(again, value.data, len));
	return true;
}

static void check_merged(struct slice value, const struct page *older,
			 const struct page *newer)
{
	struct page merged;

	if (page_decode(&merged, value))
		abort();
	assert(merged.mask == (older->mask | newer->mask));
	for_each_bit(slot, merged.mask) {
		const struct page *from =
			newer->mask >> slot & 1 ? newer : older;

		assert(merged.entries[slot].addr == from->entries[slot].addr);
		assert(merged.entries[slot].csum_type ==
		       from->entries[slot].csum_type);
		assert(merged.entries[slot].checksum ==
		       from->entries[slot].checksum);
	}
}

static void check_pair(struct slice first, struct slice second)
{
	struct page older, newer;
	const bool first_good = decodes(&older, first);
	const bool second_good = decodes(&newer, second);
	u8 value[KV_MERGE_MAX];
	const struct slice both[] = { first, second };
	const int len = page_merge(value, both, ARRAY_SIZE(both));

	assert((len >= 0) == (first_good && second_good));
	if (len >= 0)
		check_merged((struct slice){ value, len }, &older, &newer);
}

/* Any bytes make a valid page this way, which plain input seldom is. */
static struct slice make_page(struct slice input, u8 *out)
{
	struct page page = { 0 };

	memcpy(page.entries, input.data, MIN(input.len, sizeof(page.entries)));
	for (u32 slot = 0; slot < PAGE_SLOTS; slot++) {
		page.mask |= (page.entries[slot].checksum >> 63) << slot;
		page.entries[slot].addr %= ADDR_LIMIT;
		page.entries[slot].csum_type %= CSUM_TYPES;
	}
	page.merges = input.len;
	return (struct slice){ out, page_encode(&page, out) };
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	u8 made[2][PAGE_MAX_BYTES];
	struct slice first, second;

	if (!size)
		return 0;
	first = (struct slice){ data + 1, (size - 1) * data[0] / UINT8_MAX };
	second = (struct slice){ data + 1 + first.len, size - 1 - first.len };
	check_pair(first, second);
	check_pair(make_page(first, made[0]), second);
	check_pair(make_page(first, made[0]), make_page(second, made[1]));
	return 0;
}
