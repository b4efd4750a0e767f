/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Index pages, in memory and as RocksDB keeps them.
 *
 * A layer's objects are numbered end to end, so one number names both an object
 * and a block in it. A layer has two planes: its blocks, and its object map.
 * Each is a sparse array of entries, cut into pages. Any thread may call.
 */
#ifndef STORE_PAGE_H
#define STORE_PAGE_H

#include "base/checksum.h"
#include "base/endian.h"
#include "base/list.h"

#define PAGE_SLOTS 64

/* Beyond the last block and the last layer. */
#define BLOCK_NUMBER_LIMIT (1ULL << 50)
#define LAYER_LIMIT (1ULL << 63)

enum plane {
	PLANE_BLOCKS,
	PLANE_MAP,
	PLANES,
};

/* An entry's address is a device block's number, or one of these. */
enum {
	ADDR_NONE, /* nothing here: the next layer shows through */
	ADDR_HOLE, /* zeros, or a discarded object, hiding the next layer */
	ADDR_EXISTS, /* in the object map: this layer wrote to the object */
	ADDR_FIRST_DATA,
};

/* The checksum's type is saved in the bits above an address. */
#define ADDR_BYTES 5
#define ADDR_BITS 36
#define ADDR_LIMIT (1ULL << ADDR_BITS)

static inline bool addr_is_data(u64 addr)
{
	return addr >= ADDR_FIRST_DATA;
}

struct entry {
	u64 addr : 56;
	u64 csum_type : 8;
	u64 checksum; /* for the object map, see store/parts.h */
};

static inline struct block_sum entry_sum(const struct entry *entry)
{
	return (struct block_sum){ entry->checksum, entry->csum_type };
}

struct page {
	u64 owner; /* page_owner() of a layer, or in the cache of a volume */
	u64 number;
	struct page *chain; /* in a page_table */
	struct list link;
	/* The entries that are set. In the cache: those of the top layer. */
	u64 mask;
	u64 top; /* in the cache: the layer that @mask is about */
	u8 merges; /* operands since the page was last written whole */
	struct entry entries[PAGE_SLOTS];
};

static inline u64 page_owner(u64 id, enum plane plane)
{
	return id << 1 | plane;
}

static inline u64 owner_id(u64 owner)
{
	return owner >> 1;
}

static inline enum plane owner_plane(u64 owner)
{
	return owner & 1;
}

static inline enum plane page_plane(const struct page *page)
{
	return owner_plane(page->owner);
}

/*
 * Which of 2^(64 - @shift) buckets a page belongs in. Neighbours get adjacent
 * ones, so that an image's part of a large table stays in the CPU's cache.
 */
static inline u64 page_bucket(u64 owner, u64 number, u32 shift)
{
	const u64 golden = 0x9e3779b97f4a7c15, run = 64;
	const u64 start = (owner * golden + number / run) * golden >> shift;

	return (start + number % run) & UINT64_MAX >> shift;
}

#define for_each_bit(bit, mask)                             \
	for (u64 left_ = (mask), bit;                       \
	     left_ && (bit = __builtin_ctzll(left_), true); \
	     left_ &= left_ - 1)

/* @count bits from @first on; they end at or before the 64th. */
static inline u64 bit_range(u64 first, u64 count)
{
	return (count < 64 ? (1ULL << count) - 1 : ~0ULL) << first;
}

/* Copies the entries that are set in @from over @to. */
void page_overlay(struct page *to, const struct page *from);

/* Unsets the entries that have the address @addr. */
void page_drop(struct page *page, u64 addr);

/* Big-endian, so that RocksDB's order is the numbers' order. */
struct page_key {
	__be64 owner;
	__be64 number;
};

static inline struct page_key page_key(u64 owner, u64 number)
{
	return (struct page_key){ cpu_to_be64(owner), cpu_to_be64(number) };
}

static inline struct slice page_key_slice(const struct page_key *key)
{
	return (struct slice){ key, sizeof(*key) };
}

/* Sets the page's owner and number. Gives 0 or -EUCLEAN. */
int page_decode_key(struct page *page, struct slice key);

/* Each set entry follows: its address and, if that is data, its checksum. */
struct page_header {
	u8 merges;
	__le64 mask;
} __packed;

#define PAGE_ENTRY_BYTES (ADDR_BYTES + sizeof(__le64)) /* at most */
#define PAGE_MAX_BYTES \
	(sizeof(struct page_header) + PAGE_SLOTS * PAGE_ENTRY_BYTES)

/* Writes the set entries, and returns the length. @out has PAGE_MAX_BYTES. */
size_t page_encode(const struct page *page, u8 *out);

/* Sets the mask, the merges and only the set entries. Gives 0 or -EUCLEAN. */
int page_decode(struct page *page, struct slice value);

/* RocksDB's merge function: an operand is a page of the changed entries. */
int page_merge(u8 *value, const struct slice *operands, size_t count);

#endif
