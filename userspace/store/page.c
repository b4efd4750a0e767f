// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "store/kv/kv.h"
#include "store/parts.h"

/* As saved: ADDR_EXISTS, with its untouched parts to follow. */
#define EXISTS_IN_PARTS (ADDR_EXISTS | ADDR_LIMIT)

static_assert(PAGE_MAX_BYTES <= KV_MERGE_MAX, "a page must fit a merge");

void page_overlay(struct page *to, const struct page *from)
{
	for_each_bit(slot, from->mask)
		to->entries[slot] = from->entries[slot];
}

void page_drop(struct page *page, u64 addr)
{
	for_each_bit(slot, page->mask)
		if (page->entries[slot].addr == addr)
			page->mask &= ~(1ULL << slot);
}

int page_decode_key(struct page *page, struct slice key)
{
	struct page_key raw;

	if (key.len != sizeof(raw))
		return -EUCLEAN;
	memcpy(&raw, key.data, sizeof(raw));
	page->owner = be64_to_cpu(raw.owner);
	page->number = be64_to_cpu(raw.number);
	return page->number < BLOCK_NUMBER_LIMIT / PAGE_SLOTS ? 0 : -EUCLEAN;
}

static u8 *put_number(u8 *out, u64 number, size_t bytes)
{
	const __le64 raw = cpu_to_le64(number);

	return mempcpy(out, &raw, bytes);
}

size_t page_encode(const struct page *page, u8 *out)
{
	const struct page_header header = { page->merges,
					    cpu_to_le64(page->mask) };
	u8 *at = mempcpy(out, &header, sizeof(header));

	for_each_bit(slot, page->mask) {
		const struct entry *entry = &page->entries[slot];
		const u64 addr = entry->addr, type = entry->csum_type;

		if (addr_is_data(addr)) {
			at = put_number(at, addr | type << ADDR_BITS,
					ADDR_BYTES);
			at = put_number(at, entry->checksum, csum_bytes(type));
		} else if (addr == ADDR_EXISTS && untouched_parts(entry)) {
			at = put_number(at, EXISTS_IN_PARTS, ADDR_BYTES);
			at = put_number(at, untouched_parts(entry),
					sizeof(__le16));
		} else {
			at = put_number(at, addr, ADDR_BYTES);
		}
	}
	return at - out;
}

static bool take(struct slice *input, void *out, size_t bytes)
{
	if (input->len < bytes)
		return false;
	memcpy(out, input->data, bytes);
	input->data = (const u8 *)input->data + bytes;
	input->len -= bytes;
	return true;
}

static bool take_entry(struct slice *input, struct entry *entry)
{
	__le64 raw = 0, checksum = 0;
	u64 addr, type;

	if (!take(input, &raw, ADDR_BYTES))
		return false;
	if (le64_to_cpu(raw) == EXISTS_IN_PARTS) {
		if (!take(input, &checksum, sizeof(__le16)))
			return false;
		*entry = (struct entry){ .addr = ADDR_EXISTS,
					 .checksum = le64_to_cpu(checksum) };
		return entry->checksum;
	}
	addr = le64_to_cpu(raw) % ADDR_LIMIT;
	type = le64_to_cpu(raw) >> ADDR_BITS;
	if (addr_is_data(addr) ? type >= CSUM_TYPES || !take(input, &checksum,
							     csum_bytes(type)) :
				 type)
		return false;
	*entry = (struct entry){ addr, type, le64_to_cpu(checksum) };
	return true;
}

int page_decode(struct page *page, struct slice value)
{
	struct page_header header;

	if (!take(&value, &header, sizeof(header)))
		return -EUCLEAN;
	page->merges = header.merges;
	page->mask = le64_to_cpu(header.mask);
	for_each_bit(slot, page->mask)
		if (!take_entry(&value, &page->entries[slot]))
			return -EUCLEAN;
	return value.len ? -EUCLEAN : 0;
}

int page_merge(u8 *value, size_t len, struct slice operand)
{
	struct page page, change;

	page.mask = 0;
	page.merges = 0;
	if ((len && page_decode(&page, (struct slice){ value, len })) ||
	    page_decode(&change, operand))
		return -EUCLEAN;
	page_overlay(&page, &change);
	page.mask |= change.mask;
	page.merges = MIN(page.merges + change.merges, UINT8_MAX);
	return (int)page_encode(&page, value);
}
