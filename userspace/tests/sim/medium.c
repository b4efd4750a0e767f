// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "tests/sim/medium.h"

#define LEAF_SLOTS 1024
#define UNACKNOWLEDGED UINT64_MAX

/* One block of the device. Contents that are NULL are zeros. */
struct slot {
	u8 *durable;
	u64 durable_at; /* when that was written */
	struct version *newest; /* NULL if the durable contents are */
};

/* A block in the cache, as one write left it. */
struct version {
	struct list link;
	struct slot *slot;
	u8 *data;
	const void *owner;
	u64 written_at;
	u64 acknowledged_at;
};

static const u8 zeros[BLOCK_BYTES];

static struct slot *find_slot(const struct medium *medium, u64 offset)
{
	const u64 block = offset / BLOCK_BYTES, leaf = block / LEAF_SLOTS;

	if (leaf >= medium->nr_leaves || !medium->leaves[leaf])
		return NULL;
	return &medium->leaves[leaf][block % LEAF_SLOTS];
}

static struct slot *make_slot(struct medium *medium, u64 offset)
{
	const u64 leaf = offset / BLOCK_BYTES / LEAF_SLOTS;

	if (leaf >= medium->nr_leaves) {
		medium->leaves = xreallocarray(medium->leaves, leaf + 1,
					       sizeof(struct slot *));
		while (medium->nr_leaves <= leaf)
			medium->leaves[medium->nr_leaves++] = NULL;
	}
	if (!medium->leaves[leaf])
		medium->leaves[leaf] =
			xzalloc(LEAF_SLOTS * sizeof(struct slot));
	return find_slot(medium, offset);
}

static const u8 *contents(const struct slot *slot)
{
	if (!slot)
		return zeros;
	return (slot->newest ? slot->newest->data : slot->durable) ?: zeros;
}

static u8 *copy_block(const u8 *block)
{
	return memcpy(xreallocarray(NULL, 1, BLOCK_BYTES), block, BLOCK_BYTES);
}

static u8 *writable(u8 **data)
{
	if (!*data)
		*data = copy_block(zeros);
	return *data;
}

static void drop(struct version *version)
{
	if (version->slot->newest == version)
		version->slot->newest = NULL;
	list_del(&version->link);
	free(version->data);
	free(version);
}

static void persist(struct version *version)
{
	struct slot *slot = version->slot;

	if (version->written_at > slot->durable_at) {
		free(slot->durable);
		slot->durable = version->data;
		slot->durable_at = version->written_at;
		version->data = NULL;
	}
	drop(version);
}

static void tear(struct version *version, struct rng *rng)
{
	struct slot *slot = version->slot;

	for (size_t at = 0; at < BLOCK_BYTES; at += SECTOR_BYTES) {
		if (version->written_at > slot->durable_at &&
		    rng_one_in(rng, 2))
			memcpy(writable(&slot->durable) + at,
			       (version->data ?: zeros) + at, SECTOR_BYTES);
	}
	drop(version);
}

void medium_init(struct medium *medium)
{
	*medium = (struct medium){ 0 };
	list_init(&medium->cache);
}

void medium_free(struct medium *medium)
{
	struct version *version, *next;

	list_for_each_entry_safe(version, next, &medium->cache, link)
		drop(version);
	for (size_t leaf = 0; leaf < medium->nr_leaves; leaf++) {
		for (size_t i = 0; medium->leaves[leaf] && i < LEAF_SLOTS; i++)
			free(medium->leaves[leaf][i].durable);
		free(medium->leaves[leaf]);
	}
	free(medium->leaves);
}

void medium_read(struct medium *medium, void *buf, size_t len, u64 offset)
{
	for (size_t at = 0, part; at < len; at += part) {
		const size_t skip = (offset + at) % BLOCK_BYTES;

		part = MIN(len - at, BLOCK_BYTES - skip);
		memcpy((u8 *)buf + at,
		       contents(find_slot(medium, offset + at)) + skip, part);
	}
}

static void write_block(struct medium *medium, const u8 *buf, size_t len,
			u64 offset, const void *owner)
{
	struct slot *slot = make_slot(medium, offset);
	struct version *version = xzalloc(sizeof(*version));

	if (len < BLOCK_BYTES) {
		version->data = copy_block(contents(slot));
		memcpy(version->data + offset % BLOCK_BYTES, buf, len);
	} else if (!block_is_zero(buf)) {
		version->data = copy_block(buf);
	}
	version->slot = slot;
	version->owner = owner;
	version->written_at = ++medium->clock;
	version->acknowledged_at = owner ? UNACKNOWLEDGED : medium->clock;
	slot->newest = version;
	list_add_tail(&medium->cache, &version->link);
}

void medium_write(struct medium *medium, const void *buf, size_t len,
		  u64 offset, const void *owner)
{
	for (size_t at = 0, part; at < len; at += part) {
		part = MIN(len - at, BLOCK_BYTES - (offset + at) % BLOCK_BYTES);
		write_block(medium, (const u8 *)buf + at, part, offset + at,
			    owner);
	}
}

void medium_discard(struct medium *medium, u64 offset, u64 len)
{
	for (u64 at = offset; at < offset + len; at += BLOCK_BYTES) {
		if (contents(find_slot(medium, at)) != zeros)
			write_block(medium, zeros, BLOCK_BYTES, at, NULL);
	}
}

/* An owner's versions are adjacent, and near the end. */
void medium_acknowledge(struct medium *medium, const void *owner)
{
	bool found = false;

	medium->clock++;
	for (struct list *link = medium->cache.prev; link != &medium->cache;
	     link = link->prev) {
		struct version *version =
			container_of(link, struct version, link);

		if (version->owner == owner) {
			version->owner = NULL;
			version->acknowledged_at = medium->clock;
			found = true;
		} else if (found) {
			return;
		}
	}
}

void medium_flush(struct medium *medium, u64 clock)
{
	struct version *version, *next;

	list_for_each_entry_safe(version, next, &medium->cache, link) {
		if (version->acknowledged_at <= clock)
			persist(version);
	}
}

/* Losing one write in a hundred finds other bugs than losing them all. */
void medium_cut_power(struct medium *medium, struct rng *rng)
{
	const u64 harm = rng_scale(rng, 255);
	struct version *version, *next;

	list_for_each_entry_safe(version, next, &medium->cache, link) {
		if (!rng_one_in(rng, harm))
			persist(version);
		else if (harm > 1 && rng_one_in(rng, 3))
			tear(version, rng);
		else
			drop(version);
	}
}

void medium_flip(struct medium *medium, u64 offset, u32 bit)
{
	struct slot *slot = make_slot(medium, offset);
	u8 **data = slot->newest ? &slot->newest->data : &slot->durable;

	writable(data)[offset % BLOCK_BYTES] ^= 1 << bit;
}

bool medium_find(const struct medium *medium, const void *block, u64 *offset)
{
	const u64 end = medium->nr_leaves * LEAF_SLOTS * BLOCK_BYTES;

	for (; *offset < end; *offset += BLOCK_BYTES) {
		const u8 *data = contents(find_slot(medium, *offset));

		if (!memcmp(data, block, BLOCK_BYTES))
			return true;
	}
	return false;
}
