// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <uuid.h>

#include "base/checksum.h"
#include "base/endian.h"
#include "device/label.h"
#include "store/super.h"

#define FORMAT_VERSION 1
#define KNOWN_INCOMPAT 0ULL

#define TABLE_OFFSET (2 * MiB)
#define MIN_TABLE_BYTES (1 * MiB)
#define MAX_TABLE_BYTES (16 * MiB)
#define MIN_LOG_BYTES (4 * MiB)
#define MAX_LOG_BYTES (32 * MiB)
/* What a later version may choose without a new feature bit. */
#define TABLE_BYTES_LIMIT (64 * MiB)
#define LOG_BYTES_LIMIT (1 * GiB)

struct disk_side {
	__le32 id;
	__le32 mebibytes;
	char path[SIDE_PATH_BYTES];
};

/*
 * One sector, so that a power cut cannot tear it; the rest of its block is
 * zero. Every version keeps the magic, the crc and the version where they are.
 */
struct disk_super {
	char magic[sizeof(LABEL_MAGIC)];
	__le32 crc; /* of all that follows it */
	__le32 version;
	__le64 compat; /* features that a version without them can ignore */
	__le64 incompat;
	u8 uuid[16];
	__le64 generation;
	__le64 size;
	__le64 table_offset;
	__le64 table_size;
	__le64 log_offset;
	__le64 log_size;
	__le64 data_offset;
	__le64 stamp;
	__le64 next_stamp;
	__le32 place;
	__le32 layout;
	struct disk_side sides[PLACES - PLACE_DB];
};

static_assert(sizeof(struct disk_super) == 512, "one sector");

/* The better of two copies has the later state. */
enum copy_state {
	COPY_ABSENT,
	COPY_UNREADABLE,
	COPY_DAMAGED,
	COPY_VALID,
	/* The other copy must not be used: an upgrade may be half done. */
	COPY_TOO_NEW,
};

struct copy {
	enum copy_state state;
	int err;
	u32 version;
	u64 unknown_features;
	struct super super;
};

static u32 super_crc(const struct disk_super *disk)
{
	const size_t start = offsetof(struct disk_super, version);

	return crc32c(~0U, (const u8 *)disk + start, sizeof(*disk) - start);
}

static void encode(const struct super *super, struct disk_super *disk)
{
	*disk = (struct disk_super){
		.magic = LABEL_MAGIC,
		.version = cpu_to_le32(FORMAT_VERSION),
		.compat = cpu_to_le64(super->compat),
		.generation = cpu_to_le64(super->generation),
		.size = cpu_to_le64(super->size),
		.table_offset = cpu_to_le64(super->table_offset),
		.table_size = cpu_to_le64(super->table_size),
		.log_offset = cpu_to_le64(super->log_offset),
		.log_size = cpu_to_le64(super->log_size),
		.data_offset = cpu_to_le64(super->data_offset),
		.stamp = cpu_to_le64(super->stamp),
		.next_stamp = cpu_to_le64(super->next_stamp),
		.place = cpu_to_le32(super->place),
		.layout = cpu_to_le32(super->layout),
	};
	for_each_side(place) {
		struct disk_side *side = &disk->sides[place - PLACE_DB];

		side->id = cpu_to_le32(super->sides[place].id);
		side->mebibytes = cpu_to_le32(super->sides[place].size / MiB);
		memcpy(side->path, super->sides[place].path, SIDE_PATH_BYTES);
	}
	memcpy(disk->uuid, super->uuid, sizeof(disk->uuid));
	disk->crc = cpu_to_le32(super_crc(disk));
}

static void decode(const struct disk_super *disk, struct super *super)
{
	*super = (struct super){
		.compat = le64_to_cpu(disk->compat),
		.generation = le64_to_cpu(disk->generation),
		.size = le64_to_cpu(disk->size),
		.table_offset = le64_to_cpu(disk->table_offset),
		.table_size = le64_to_cpu(disk->table_size),
		.log_offset = le64_to_cpu(disk->log_offset),
		.log_size = le64_to_cpu(disk->log_size),
		.data_offset = le64_to_cpu(disk->data_offset),
		.stamp = le64_to_cpu(disk->stamp),
		.next_stamp = le64_to_cpu(disk->next_stamp),
		.place = le32_to_cpu(disk->place),
		.layout = le32_to_cpu(disk->layout),
	};
	for_each_side(place) {
		const struct disk_side *side = &disk->sides[place - PLACE_DB];

		super->sides[place].id = le32_to_cpu(side->id);
		super->sides[place].size = le32_to_cpu(side->mebibytes) * MiB;
		memcpy(super->sides[place].path, side->path, SIDE_PATH_BYTES);
	}
	memcpy(super->uuid, disk->uuid, sizeof(super->uuid));
}

static bool within(u64 value, u64 min, u64 max, u64 unit)
{
	return value >= min && value <= max && !(value % unit);
}

static bool side_is_sound(const struct super *s, enum place place)
{
	const struct side *side = &s->sides[place];

	if (!side->id)
		return !side->size && s->place != place;
	return within(side->size, super_least_side(s), STORE_MAX_SIZE, MiB) &&
	       side->path[0] && !side->path[SIDE_PATH_BYTES - 1];
}

/* Each test bounds what the next ones add, so that nothing overflows. */
static bool is_sound(const struct super *s)
{
	const u64 labels_end = label_offset(LABEL_COPIES - 1) + BLOCK_BYTES;

	return within(s->generation, 1, INT64_MAX, 1) &&
	       within(s->size, STORE_MIN_SIZE, STORE_MAX_SIZE, BLOCK_BYTES) &&
	       within(s->table_offset, labels_end, s->size, BLOCK_BYTES) &&
	       within(s->table_size, MIN_TABLE_BYTES, TABLE_BYTES_LIMIT,
		      BLOCK_BYTES) &&
	       within(s->log_offset, s->table_offset + 2 * s->table_size,
		      s->size, BLOCK_BYTES) &&
	       within(s->log_size, MIN_LOG_BYTES, LOG_BYTES_LIMIT,
		      BLOCK_BYTES) &&
	       within(s->data_offset, s->log_offset + s->log_size, s->size / 2,
		      MiB) &&
	       s->place < PLACES && side_is_sound(s, PLACE_DB) &&
	       side_is_sound(s, PLACE_WAL);
}

static enum copy_state parse(const struct disk_super *disk, struct copy *copy)
{
	if (memcmp(disk->magic, LABEL_MAGIC, sizeof(disk->magic)) != 0)
		return COPY_ABSENT;
	if (le32_to_cpu(disk->crc) != super_crc(disk))
		return COPY_DAMAGED;
	copy->version = le32_to_cpu(disk->version);
	copy->unknown_features = le64_to_cpu(disk->incompat) & ~KNOWN_INCOMPAT;
	if (copy->version > FORMAT_VERSION || copy->unknown_features)
		return COPY_TOO_NEW;
	decode(disk, &copy->super);
	return copy->version && is_sound(&copy->super) ? COPY_VALID :
							 COPY_DAMAGED;
}

static struct copy read_copy(struct dev *dev, u32 index)
{
	const u64 offset = label_offset(index);
	struct copy copy = { .state = COPY_ABSENT };
	void *block;

	if (offset + BLOCK_BYTES > dev->size)
		return copy;
	block = xalloc_blocks(1);
	for (int i = 0; i < READ_TRIES && copy.state < COPY_VALID; i++) {
		copy.err = dev_read(dev, block, BLOCK_BYTES, offset);
		copy.state = copy.err ? COPY_UNREADABLE : parse(block, &copy);
	}
	free(block);
	return copy;
}

static bool is_better(const struct copy *a, const struct copy *b)
{
	if (a->state != b->state)
		return a->state > b->state;
	return a->super.generation > b->super.generation;
}

static int too_new(const struct dev *dev, const struct copy *copy,
		   struct error *error)
{
	if (copy->version > FORMAT_VERSION)
		return fail(
			error, -EPROTONOSUPPORT,
			"%s is a store in a newer format (%u; this urbd reads %u); upgrade urbd",
			dev->name, copy->version, FORMAT_VERSION);
	return fail(
		error, -EPROTONOSUPPORT,
		"%s is a store with features that this urbd lacks (%#llx); upgrade urbd",
		dev->name, copy->unknown_features);
}

static int check_usable(const struct dev *dev, const struct copy *copy,
			struct error *error)
{
	switch (copy->state) {
	case COPY_ABSENT:
		return fail(
			error, -EMEDIUMTYPE,
			"%s is not a urbd store; check the path, or make one with 'urbd store create'",
			dev->name);
	case COPY_UNREADABLE:
		return fail(
			error, copy->err,
			"cannot read the superblock of %s: %s; check the disk",
			dev->name, strerror(-copy->err));
	case COPY_DAMAGED:
		return fail(
			error, -EUCLEAN,
			"both superblocks of %s are damaged; restore the store from a copy",
			dev->name);
	case COPY_TOO_NEW:
		return too_new(dev, copy, error);
	case COPY_VALID:
		break;
	}
	if (copy->super.place != PLACE_MAIN || copy->super.size <= dev->size)
		return 0;
	return fail(
		error, -EUCLEAN,
		"%s is shorter than the store in it (%llu of %llu bytes); if it is a copy, copy it again in full",
		dev->name, (u64)dev->size, copy->super.size);
}

int super_read_label(struct dev *dev, struct super *super, bool *degraded,
		     struct error *error)
{
	const struct copy first = read_copy(dev, 0), second = read_copy(dev, 1);
	const struct copy *best = is_better(&second, &first) ? &second : &first;
	const int err = check_usable(dev, best, error);

	if (err)
		return err;
	if (first.state == second.state &&
	    uuid_compare(first.super.uuid, second.super.uuid))
		return fail(
			error, -EUCLEAN,
			"the superblocks of %s are of two different stores; if it is a copy, copy it again in full",
			dev->name);
	*super = best->super;
	*degraded = first.state != second.state ||
		    first.super.generation != second.super.generation;
	return 0;
}

int super_read(struct dev *dev, struct super *super, bool *degraded,
	       struct error *error)
{
	const int err = super_read_label(dev, super, degraded, error);

	if (err || super->place == PLACE_MAIN)
		return err;
	return fail(
		error, -EMEDIUMTYPE,
		"%s is only the %s device of a store; name its main device, which finds this one",
		dev->name, place_name(super->place));
}

int super_write(struct dev *dev, struct super *super)
{
	void *block = memset(xalloc_blocks(1), 0, BLOCK_BYTES);
	/* While one copy is bad, the good one must be the last at risk. */
	const u32 first = read_copy(dev, 1).state < COPY_VALID;
	int err = 0;

	super->generation++;
	encode(super, block);
	for (u32 i = 0; i < LABEL_COPIES && !err; i++)
		err = dev_write(dev, block, BLOCK_BYTES, label_offset(i ^ first)) ?:
			      dev_barrier(dev);
	free(block);
	return err;
}

int super_plan(struct super *super, u64 size, struct error *error)
{
	if (size < STORE_MIN_SIZE || size > STORE_MAX_SIZE)
		return fail(
			error, -EINVAL,
			"a store's size must be from 256 MiB to 256 TiB, not %llu %s",
			size < MiB ? size : size / MiB,
			size < MiB ? "bytes" : "MiB");
	*super = (struct super){
		.size = ROUND_DOWN(size, MiB),
		.table_offset = TABLE_OFFSET,
		.table_size = CLAMP(ROUND_UP(size / 16384, MiB),
				    MIN_TABLE_BYTES, MAX_TABLE_BYTES),
		.log_size = CLAMP(ROUND_DOWN(size / 128, MiB), MIN_LOG_BYTES,
				  MAX_LOG_BYTES),
	};
	super->log_offset = super->table_offset + 2 * super->table_size;
	super->data_offset = super->log_offset + super->log_size;
	uuid_generate_random(super->uuid);
	return 0;
}
