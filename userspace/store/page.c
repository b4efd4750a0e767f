// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <string.h>

#include "base/slice.h"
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

/* Copying a fixed size is far quicker. The longest entry has room for it. */
static u8 *put_number(u8 *out, u64 number, size_t bytes)
{
	const __le64 raw = cpu_to_le64(number);

	memcpy(out, &raw, sizeof(raw));
	return out + bytes;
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

static inline bool take_number(struct slice *input, u64 *number, size_t bytes)
{
	__le64 raw = 0;

	if (input->len >= sizeof(raw))
		memcpy(&raw, input->data, sizeof(raw));
	else if (input->len >= bytes)
		memcpy(&raw, input->data, bytes);
	else
		return false;
	*number = le64_to_cpu(raw) & bit_range(0, CHAR_BIT * bytes);
	input->data = (const u8 *)input->data + bytes;
	input->len -= bytes;
	return true;
}

static bool take_entry(struct slice *input, struct entry *entry)
{
	u64 raw, addr, type, checksum = 0;

	if (!take_number(input, &raw, ADDR_BYTES))
		return false;
	if (raw == EXISTS_IN_PARTS) {
		if (!take_number(input, &checksum, sizeof(__le16)))
			return false;
		*entry = (struct entry){ .addr = ADDR_EXISTS,
					 .checksum = checksum };
		return checksum;
	}
	addr = raw % ADDR_LIMIT;
	type = raw >> ADDR_BITS;
	if (type >= (addr_is_data(addr) ? CSUM_TYPES : 1))
		return false;
	if (addr_is_data(addr) &&
	    !take_number(input, &checksum, csum_bytes(type)))
		return false;
	*entry = (struct entry){ addr, type, checksum };
	return true;
}

int page_decode(struct page *page, struct slice value)
{
	struct page_header header;

	if (!slice_take(&value, &header, sizeof(header)))
		return -EUCLEAN;
	page->merges = header.merges;
	page->mask = le64_to_cpu(header.mask);
	for_each_bit(slot, page->mask)
		if (!take_entry(&value, &page->entries[slot]))
			return -EUCLEAN;
	return value.len ? -EUCLEAN : 0;
}

int page_merge(u8 *value, const struct slice *operands, size_t count)
{
	struct page page;
	u64 mask = 0, merges = 0;

	for (size_t i = 0; i < count; i++) {
		if (page_decode(&page, operands[i]))
			return -EUCLEAN;
		mask |= page.mask;
		merges += page.merges;
	}
	page.mask = mask;
	page.merges = MIN(merges, UINT8_MAX);
	return (int)page_encode(&page, value);
}
