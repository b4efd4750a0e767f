// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <stdlib.h>

#include "array/record.h"
#include "base/endian.h"
#include "base/slice.h"

#define KEY_PREFIX 'A'

struct disk_key {
	u8 prefix;
	u8 kind;
	__be64 id;
} __packed;

#define ROLL_PINNED 1
#define ROLL_RETIRED 2
#define ROLL_APART 4
#define ROLL_SEALED 8

struct disk_roll {
	u8 uuid[16];
	__le64 sequence, term, last_layer;
	__le64 listed, leaving;
	u8 home, width, flags;
} __packed;

struct disk_seals {
	__le64 last, previous;
} __packed;

struct disk_store {
	u8 uuid[16];
	__le64 mileage;
	__le16 path_len;
} __packed;

static struct disk_key key_of(enum array_record_kind kind, u64 id)
{
	return (struct disk_key){ KEY_PREFIX, kind, cpu_to_be64(id) };
}

static void put(struct txn *txn, struct disk_key key, const void *value,
		size_t len)
{
	txn_put(txn, (struct slice){ &key, sizeof(key) },
		(struct slice){ value, len });
}

void put_roll(struct txn *txn, const struct roll *roll)
{
	const struct disk_seals seals = { cpu_to_le64(roll->seals.last),
					  cpu_to_le64(roll->seals.previous) };
	const size_t seals_len = roll->seals.last ? sizeof(seals) : 0;
	const struct disk_roll head = {
		.sequence = cpu_to_le64(roll->sequence),
		.term = cpu_to_le64(roll->term),
		.last_layer = cpu_to_le64(roll->last_layer),
		.listed = cpu_to_le64(roll->listed),
		.leaving = cpu_to_le64(roll->leaving),
		.home = roll->home,
		.width = roll->width,
		.flags = roll->pinned * ROLL_PINNED |
			 roll->retired * ROLL_RETIRED |
			 roll->apart * ROLL_APART |
			 (seals_len ? ROLL_SEALED : 0),
	};
	size_t len = sizeof(head) + seals_len;
	u8 *value, *at;

	for_each_store(id, roll->listed)
		len += sizeof(struct disk_store) +
		       strlen(roll->stores[id].path);
	value = xzalloc(len);
	at = mempcpy(mempcpy(value, &head, sizeof(head)), &seals, seals_len);
	memcpy(value, roll->uuid, sizeof(roll->uuid));
	for_each_store(id, roll->listed) {
		const size_t path_len = strlen(roll->stores[id].path);
		struct disk_store store = {
			.mileage = cpu_to_le64(roll->stores[id].mileage),
			.path_len = cpu_to_le16(path_len),
		};

		memcpy(store.uuid, roll->stores[id].uuid, sizeof(store.uuid));
		at = mempcpy(at, &store, sizeof(store));
		at = mempcpy(at, roll->stores[id].path, path_len);
	}
	put(txn, key_of(ARRAY_ROLL, 0), value, len);
	free(value);
}

void put_spread(struct txn *txn, u64 placement, const struct spread *spread)
{
	put(txn, key_of(ARRAY_SPREAD, placement), spread, sizeof(*spread));
}

void put_drop(struct txn *txn, u64 layer)
{
	put(txn, key_of(ARRAY_DROP, layer), NULL, 0);
}

void delete_array_record(struct txn *txn, enum array_record_kind kind, u64 id)
{
	const struct disk_key key = key_of(kind, id);

	txn_delete(txn, (struct slice){ &key, sizeof(key) });
}

bool is_array_key(struct slice key)
{
	return key.len && *(const u8 *)key.data == KEY_PREFIX;
}

static int take_store(struct slice *value, struct roll *roll, u32 id)
{
	struct disk_store store;
	char path[PATH_MAX] = "";
	size_t len;

	if (!slice_take(value, &store, sizeof(store)))
		return -EUCLEAN;
	len = le16_to_cpu(store.path_len);
	if (len >= sizeof(path) || !slice_take(value, path, len) ||
	    strlen(path) != len || roll_find(roll, store.uuid) >= 0)
		return -EUCLEAN;
	roll_list(roll, id, store.uuid, path);
	roll->stores[id].mileage = le64_to_cpu(store.mileage);
	return 0;
}

static int decode_roll(struct slice value, struct roll *roll)
{
	struct disk_seals seals = { 0 };
	struct disk_roll head;
	u64 listed;
	int err = 0;

	if (!slice_take(&value, &head, sizeof(head)))
		return -EUCLEAN;
	if (head.flags &
	    ~(ROLL_PINNED | ROLL_RETIRED | ROLL_APART | ROLL_SEALED))
		return -EOPNOTSUPP;
	if (head.flags & ROLL_SEALED &&
	    (!slice_take(&value, &seals, sizeof(seals)) || !seals.last))
		return -EUCLEAN;
	roll->seals = (struct seals){ le64_to_cpu(seals.last),
				      le64_to_cpu(seals.previous) };
	listed = le64_to_cpu(head.listed);
	memcpy(roll->uuid, head.uuid, sizeof(roll->uuid));
	roll->sequence = le64_to_cpu(head.sequence);
	roll->term = le64_to_cpu(head.term);
	roll->last_layer = le64_to_cpu(head.last_layer);
	roll->leaving = le64_to_cpu(head.leaving);
	roll->home = head.home;
	roll->width = head.width;
	roll->pinned = head.flags & ROLL_PINNED;
	roll->retired = head.flags & ROLL_RETIRED;
	roll->apart = head.flags & ROLL_APART;
	if (!listed || __builtin_popcountll(listed) > ARRAY_MAX_STORES ||
	    (roll->leaving & ~listed) || !powerof2(roll->leaving) ||
	    roll->home >= STORE_IDS || !roll->width ||
	    roll->width > ARRAY_MAX_STORES || roll->last_layer >= NO_LAYER / 2)
		return -EUCLEAN;
	for_each_store(id, listed)
		err = err ?: take_store(&value, roll, id);
	return err ?: value.len ? -EUCLEAN : 0;
}

static int decode_spread(struct slice value, struct spread *spread)
{
	bool valid = slice_take(&value, spread, sizeof(*spread)) &&
		     !value.len && spread->nr_shards <= ARRAY_MAX_STORES &&
		     spread->spare_shard < spread->nr_shards;

	for (u32 i = 0; i < ARRAY_MAX_STORES; i++)
		valid &= spread->homes[i] < STORE_IDS;
	for (u32 i = 0; i < SLOTS; i++)
		valid &= spread->slots[i] < spread->nr_shards;
	if (valid && spread->spare_home != NO_STORE)
		valid = spread->spare_home < STORE_IDS &&
			spread->spare_home !=
				spread->homes[spread->spare_shard];
	return valid ? 0 : -EUCLEAN;
}

static int decode(struct slice key, struct slice value,
		  struct array_record *record)
{
	struct disk_key disk;

	if (!slice_take(&key, &disk, sizeof(disk)) || key.len)
		return -EUCLEAN;
	record->kind = disk.kind;
	record->id = be64_to_cpu(disk.id);
	switch (record->kind) {
	case ARRAY_ROLL:
		return record->id ? -EUCLEAN :
				    decode_roll(value, &record->roll);
	case ARRAY_DROP:
		return value.len || record->id >= NO_LAYER ? -EUCLEAN : 0;
	case ARRAY_SPREAD:
		return decode_spread(value, &record->spread);
	default:
		return -EOPNOTSUPP;
	}
}

int array_record_decode(struct slice key, struct slice value,
			struct array_record *record, struct error *error)
{
	int err;

	*record = (struct array_record){ 0 };
	err = decode(key, value, record);
	if (!err)
		return 0;
	roll_clear(&record->roll);
	return fail(
		error, err, "%s",
		err == -EOPNOTSUPP ?
			"the catalog uses a feature that this urbd lacks: use a newer version" :
			"the catalog is damaged: a record of the stores is malformed");
}

void roll_list(struct roll *roll, u32 id, const u8 uuid[16], const char *path)
{
	free(roll->stores[id].path);
	roll->stores[id].path = xstrdup(path);
	memcpy(roll->stores[id].uuid, uuid, sizeof(roll->stores[id].uuid));
	roll->listed |= store_bit(id);
}

void roll_unlist(struct roll *roll, u32 id)
{
	free(roll->stores[id].path);
	roll->stores[id].path = NULL;
	roll->stores[id].mileage = 0;
	roll->listed &= ~store_bit(id);
	roll->leaving &= ~store_bit(id);
}

int roll_find(const struct roll *roll, const u8 uuid[16])
{
	for_each_store(id, roll->listed) {
		if (!memcmp(roll->stores[id].uuid, uuid, 16))
			return (int)id;
	}
	return -ENOENT;
}

/* Two with one number differ if only one of them heard of a store's coming. */
bool roll_is_newer(const struct roll *one, const struct roll *other)
{
	if (one->sequence != other->sequence)
		return one->sequence > other->sequence;
	return __builtin_popcountll(one->listed) <
	       __builtin_popcountll(other->listed);
}

bool rolls_are_akin(const struct roll *one, const struct roll *other)
{
	return !memcmp(one->uuid, other->uuid, sizeof(one->uuid));
}

bool rolls_share_history(const struct roll *one, const struct roll *other)
{
	const u64 common = MIN(one->sequence, other->sequence);

	return (one->sequence == common ? one->seals.last :
					  one->seals.previous) ==
	       (other->sequence == common ? other->seals.last :
					    other->seals.previous);
}

void roll_copy(struct roll *to, const struct roll *from)
{
	*to = *from;
	for_each_store(id, from->listed)
		to->stores[id].path = xstrdup(from->stores[id].path);
}

void roll_clear(struct roll *roll)
{
	for_each_store(id, roll->listed)
		roll_unlist(roll, id);
}

struct spread spread_on(u8 home)
{
	return (struct spread){ .nr_shards = 1,
				.spare_home = NO_STORE,
				.homes = { home } };
}

u64 spread_stores(const struct spread *spread)
{
	u64 stores = 0;

	for (u32 i = 0; i < spread->nr_shards; i++)
		stores |= store_bit(spread->homes[i]);
	return stores;
}
