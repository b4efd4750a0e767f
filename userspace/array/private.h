/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the files of the array share. The rules, cited by number:
 *
 * 1. Every store has the whole catalog. A commit starts once all have the one
 *    before, so no two copies are more than one commit apart.
 * 2. While a store is missing or behind, the catalog does not change, and the
 *    others pin their copy before anything is done on the strength of it. A
 *    pinned copy wins over one that is a commit ahead.
 * 3. A layer is dropped or merged only when every store has the commit that
 *    allows it.
 * 4. A shard is read and written in one place. A move fills a spare copy, and
 *    one commit swaps the two. A tree with a spare is not merged.
 * 5. The roll has only such mileages as are durable. So a store that has less
 *    than any other says of it is an outdated copy.
 * 6. Each commit has a random seal, and names the one before. Each start makes
 *    commits, so copies of an array that were served apart have other seals.
 */
#ifndef ARRAY_PRIVATE_H
#define ARRAY_PRIVATE_H

#include "array/member.h"
#include "array/stores.h"

#define RECLAIM_POLL MSEC
/* Striping can take a layer's blocks beyond the image's size. */
#define LAYER_BLOCKS (2 * URBD_MAX_IMAGE_SIZE / BLOCK_BYTES)

/* One trip to each of some stores. */
struct round {
	void *data; /* for the trips */
	void (*done)(struct round *round);
	u64 failed;
	u64 refused; /* those of them that gave -ENOSPC */
	int err; /* the first */

	/* Private. */
	struct task task;
	u32 pending;
};

struct placement {
	u64 id;
	u32 users;
	bool saved;
	struct spread spread;
	u32 moves; /* how often a shard has changed its home */
	struct list link;
	struct list fresh; /* until a commit has saved it */
	struct list volumes;
	struct list promises;
	u32 in_flight;
	struct list chore; /* while it waits for the mover */
	bool restless; /* see array_relocate() */
	int move_err;

	/* See array/relief.h. */
	u32 writes;
	bool cramped; /* the mover is to look for relief */
	struct list starved; /* writes that lacked room, and wait for that */
	u64 too_little, too_little_until; /* room elsewhere, as last weighed */
};

/* A growing set of layers. */
struct layer_set {
	u64 *ids;
	size_t count;
};

struct ledger {
	struct list waiting, running;
	struct list fresh, saving; /* placements */
	struct task start;
	struct round round;
	u64 stores; /* of the round */
	/* As the round began. */
	bool joined, was_pinned;
	struct seals seals;

	bool paused;
	bool witnessing; /* the mileages are to be saved */
	struct timer witness; /* set while they lack a write */
	int err; /* of the commits that wait for a pin */
};

struct sweeper {
	struct layer_set doomed, batch;
	struct task start;
	struct round round;
	bool running;
};

struct merger {
	struct placement *placement;
	struct layer_pair pair;
	store_merged_fn *merged; /* NULL if there is no merge */
	void *arg;
	u32 shard;
	u64 survivor; /* 0 until the first shard has decided */
	struct task advance;

	struct trip trip;
	struct layer_pair sent;
	u64 answer;
	bool running, interrupted;
};

struct mover;

struct array {
	struct array_host *host;
	struct sched *sched;
	struct array_tenant *tenant;
	/* Without this, there is one store and no record of the array. */
	bool joined;
	struct roll roll;
	struct member *members[STORE_IDS];
	char *absences[STORE_IDS]; /* why a listed store is no member */
	struct store *source; /* whose catalog counts, during start-up */
	u64 memory; /* for the caches of all stores */
	bool stopping;
	u32 calls; /* that must end before the array closes */

	struct ledger ledger;
	struct sweeper sweeper;
	struct merger merger;

	void *by_id; /* the placements, for tsearch() */
	struct list placements;
	u32 placed; /* since the start */
	struct list spare_legs;

	struct mover *mover;
	struct placement *tracked; /* whose writes the mover must see */
	struct list parked; /* its requests that wait */

	bool changing; /* a store is on its way in or out */
	bool closing; /* that is the end of a removal */
	/* It is off the roll, and has yet to be closed. */
	struct {
		u64 store; /* its bit, or 0 */
		char *path;
		struct store_stats stats;
	} parting;
	u64 bad_reads, read_retries; /* of the stores that have left */
	u64 moved_bytes, removal_start, removal_bytes;
	int removal_err;
	struct error removal_error;
};

/* The store that holds a shard, or NULL if it is missing. */
static inline struct member *shard_home(const struct array *array,
					const struct placement *placement,
					u32 shard)
{
	return array->members[placement->spread.homes[shard]];
}

/* array.c */

struct array *array_new(struct array_host *host);
void array_free(struct array *array);
u64 array_present(const struct array *array);
/* Those that can take a commit. */
u64 array_healthy(struct array *array);
bool array_degraded(struct array *array);
void round_start(struct round *round, struct array *array, u64 stores,
		 trip_fn *work);
/* Gives each store its part of the memory. */
void array_share_memory(struct array *array);
/* Calls @done with @err, but not from within this call. */
void array_answer(struct array *array, int err, store_done_fn *done, void *arg);
void layer_set_add(struct layer_set *set, u64 layer);

/* ledger.c */

void ledger_init(struct array *array);
bool ledger_idle(const struct array *array);
/* Commits the roll, alone and before the commits that wait. */
void ledger_save_roll(struct array *array, store_done_fn *done, void *arg);
/* Rule 2. No commit may be running. */
void ledger_pin(struct array *array, store_done_fn *done, void *arg);
void ledger_resume(struct array *array);
/* Rule 5. For after a write: has the stores note it within a while. */
void ledger_witness_soon(struct array *array);
/* Does that now, if it is due. */
void ledger_witness(struct array *array);

/* transcript.c */

/* Makes the catalog of @to the same as that of @from, in one commit. */
void transcribe(struct member *from, struct member *to, store_done_fn *done,
		void *arg);

/* sweep.c */

void sweep_init(struct array *array);
/* Has the stores drop the doomed layers. */
void sweep_soon(struct array *array);
bool sweep_pending(const struct array *array);

/* placement.c */

struct placement *placement_find(const struct array *array, u64 id);
struct placement *placement_add(struct array *array, u64 id,
				const struct spread *spread, bool saved);
void placements_free(struct array *array);
/* Those that hold its shards or its spare. */
u64 placement_stores(const struct placement *placement);

/* volume.c */

/* For a shard that has a new home. Nothing may be in flight. */
void volumes_follow(struct placement *placement, u32 shard);

/* request.c */

/* Lets the parked requests try again. */
void requests_unpark(struct array *array);
/* Likewise for those that have waited for room. */
void requests_feed(struct array *array, struct placement *placement);
void legs_free(struct array *array);

/* pledge.c */

/* In bytes. */
u64 pledges_of_shard(const struct placement *placement, u32 shard);
/* While a shard moves, both its stores keep that room. */
void pledges_tell_spare(struct array *array, const struct placement *placement,
			bool keep);
void pledges_end(struct array *array, struct placement *placement);

/* merge.c */

void merge_init(struct array *array);
/* For when what held the merge may have gone. */
void merge_resume(struct array *array);
/* Has a merge of these layers start again when it may. */
void merge_interrupt(struct array *array, const struct placement *placement);

/* move.c */

void mover_init(struct array *array);
void mover_free(struct array *array);
bool mover_busy(const struct array *array);
/* Looks at every tree for shards to move and spares to drop. */
void mover_review(struct array *array);
/*
 * Has it look for relief, which ends with requests_feed(). Gives false if there
 * can be none.
 */
bool mover_relieve(struct array *array, struct placement *placement);

/* chase.c */

bool mover_holds(const struct array *array, u64 layer);
/* These two are for the requests of array->tracked. */
bool mover_admits(const struct array *array, const struct io *io);
void mover_note(struct array *array, const struct io *io, u64 shards,
		const u64 *layers, size_t count, int err);

/* membership.c */

/* Whether a store's own catalog says that it holds nothing. */
bool member_is_empty(const struct member *member);
/* Takes over @member, whatever comes of it. */
void array_join(struct array *array, struct member *member, struct error *error,
		store_done_fn *done, void *arg);
/* For when the mover has run out of work, or has failed with @why. */
void removal_advance(struct array *array);
void removal_fail(struct array *array, int err, const char *why);

#endif
