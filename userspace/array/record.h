/* SPDX-License-Identifier: GPL-2.0 */
/* The array's own records in the catalog. Any thread may call. */
#ifndef ARRAY_RECORD_H
#define ARRAY_RECORD_H

#include "array/array.h"

#define STORE_IDS 64
#define NO_STORE 0xff
#define SLOTS 64

#define store_bit(id) (1ULL << (id))
#define for_each_store(id, stores)                                 \
	for (u64 left_##id = (stores), id;                         \
	     left_##id && (id = __builtin_ctzll(left_##id), true); \
	     left_##id &= left_##id - 1)

/* Random numbers that tell apart the commits of copies of one array. */
struct seals {
	u64 last, previous; /* 0 for a commit that had none */
};

/* Who belongs to the array, and how recent this copy of the catalog is. */
struct roll {
	u8 uuid[16];
	u64 sequence; /* of commits */
	struct seals seals;
	u64 term; /* how many sequence numbers have been pinned */
	u64 last_layer;
	u8 home; /* of the trees that have no spread saved */
	u8 width; /* the most shards that a spread ever had */
	bool pinned; /* it was served while a store was out of step */
	bool apart; /* not all were there since a store got a new path */
	bool retired; /* the store that holds this copy was removed */
	u64 listed;
	u64 leaving;
	struct {
		u8 uuid[16];
		char *path;
		u64 mileage; /* the least that it has: see mileage_of() */
	} stores[STORE_IDS];
};

/*
 * Where a tree's objects are. Object n belongs to the shard slots[n % SLOTS],
 * and each shard has layers of its own on one store.
 */
struct spread {
	u8 nr_shards;
	/* An unfinished or outdated copy of a shard, or NO_STORE. */
	u8 spare_home, spare_shard;
	u8 homes[ARRAY_MAX_STORES];
	u8 slots[SLOTS];
};

#define SHARD_SHIFT 58
/* No layer has this id, so it is empty. */
#define NO_LAYER ((1ULL << SHARD_SHIFT) - 1)

/* A layer's id in the store that holds @shard. */
static inline u64 shard_layer(u64 layer, u32 shard)
{
	return layer | (u64)shard << SHARD_SHIFT;
}

enum array_record_kind {
	ARRAY_ROLL = 'a',
	ARRAY_DROP = 'd', /* a layer that some store may not have dropped yet */
	ARRAY_SPREAD = 's',
};

struct array_record {
	enum array_record_kind kind;
	u64 id; /* the layer, or the placement */
	struct spread spread;
	struct roll roll; /* to release with roll_clear() */
};

bool is_array_key(struct slice key);
/* Gives -EUCLEAN for damage, and -EOPNOTSUPP for what a newer urbd wrote. */
int array_record_decode(struct slice key, struct slice value,
			struct array_record *record, struct error *error);

void put_roll(struct txn *txn, const struct roll *roll);
void put_spread(struct txn *txn, u64 placement, const struct spread *spread);
void put_drop(struct txn *txn, u64 layer);
void delete_array_record(struct txn *txn, enum array_record_kind kind, u64 id);

/* It rises with each checkpoint that saves a write, and never falls. */
static inline u64 mileage_of(const struct store_stats *stats)
{
	return stats->lifetime.figures[LIFETIME_BYTES_WRITTEN] / BLOCK_BYTES +
	       stats->lifetime.figures[LIFETIME_PAGES_CHANGED];
}

/* Copies @path. */
void roll_list(struct roll *roll, u32 id, const u8 uuid[16], const char *path);
void roll_unlist(struct roll *roll, u32 id);
/* Gives the store's id, or -ENOENT. */
int roll_find(const struct roll *roll, const u8 uuid[16]);
bool roll_is_newer(const struct roll *one, const struct roll *other);
/* Whether they are of one array, or of copies of it. */
bool rolls_are_akin(const struct roll *one, const struct roll *other);
/* For two that are at most a commit apart: whether neither went its own way. */
bool rolls_share_history(const struct roll *one, const struct roll *other);
void roll_copy(struct roll *to, const struct roll *from);
void roll_clear(struct roll *roll);

/* All objects on one store. */
struct spread spread_on(u8 home);
/* Those that hold its shards. */
u64 spread_stores(const struct spread *spread);

#endif
