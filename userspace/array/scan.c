// SPDX-License-Identifier: GPL-2.0
/* Scans of the index and checks of the maps, one shard after another. */
#include <stdlib.h>
#include <string.h>

#include "array/private.h"

struct tour {
	struct trip trip;
	struct array *array;
	const struct placement *placement;
	u32 shard;
	u32 moves; /* the placement's, when the trip left */
	store_done_fn *done;
	void *arg;
};

static struct tour tour_of(struct array *array, u64 placement,
			   store_done_fn *done, void *arg)
{
	return (struct tour){ .array = array,
			      .placement = placement_find(array, placement),
			      .done = done,
			      .arg = arg };
}

/* Gives false, and fails the tour, if the shard's store is missing. */
static bool visit(struct tour *tour, trip_fn *work, trip_fn *done)
{
	struct member *member =
		shard_home(tour->array, tour->placement, tour->shard);

	tour->moves = tour->placement->moves;
	if (member)
		trip_send(&tour->trip, member, work, done);
	else
		array_answer(tour->array, -EIO, tour->done, tour->arg);
	return member;
}

/* What a move left behind may have been half dropped. */
static bool is_outdated(const struct tour *tour)
{
	return tour->moves != tour->placement->moves;
}

struct scanning {
	struct tour tour;
	struct layer_scan *scan;
	u64 end; /* as far as all shards so far have come */
	struct layer_scan part;
	struct scan_word merged[2 * SCAN_WORDS];
	u64 layers[];
};

static void merge_words(struct scanning *own)
{
	struct layer_scan *scan = own->scan;
	const struct scan_word *a = scan->words, *a_end = a + scan->nr_words;
	const struct scan_word *b = own->part.words;
	const struct scan_word *b_end = b + own->part.nr_words;
	size_t count = 0;

	own->end = own->part.next;
	while (a < a_end || b < b_end) {
		struct scan_word word =
			b == b_end || (a < a_end && a->first <= b->first) ?
				*a++ :
				*b++;

		if (b < b_end && b->first == word.first) {
			word.changed |= b->changed;
			word.present |= b++->present;
		}
		if (count == SCAN_WORDS)
			own->end = MIN(own->end, word.first);
		if (word.first >= own->end)
			break;
		own->merged[count++] = word;
	}
	memcpy(scan->words, own->merged, count * sizeof(*scan->words));
	scan->nr_words = count;
}

static void scan_shard(struct scanning *own);

static void scanned(struct trip *trip)
{
	struct scanning *own = container_of(trip, struct scanning, tour.trip);
	struct tour *tour = &own->tour;
	const int err = is_outdated(tour) ? 0 : trip->err;

	if (!err && !is_outdated(tour)) {
		merge_words(own);
		tour->shard++;
	}
	if (!err && tour->shard < tour->placement->spread.nr_shards) {
		scan_shard(own);
		return;
	}
	if (err)
		own->scan->nr_words = 0;
	else
		own->scan->next = own->end;
	tour->done(tour->arg, err);
	free(own);
}

static void scan_shard(struct scanning *own)
{
	struct layer_scan *scan = own->scan;

	for (size_t i = 0; i < scan->count + scan->nr_others; i++)
		own->layers[i] =
			shard_layer(own->layers[i] & NO_LAYER, own->tour.shard);
	own->part.next = scan->next;
	own->part.end = own->end;
	if (!visit(&own->tour, trip_scan, scanned)) {
		scan->nr_words = 0;
		free(own);
	}
}

void array_scan(struct array *array, u64 placement, struct layer_scan *scan,
		store_done_fn *done, void *arg)
{
	struct scanning *own = xzalloc(
		sizeof(*own) + (scan->count + scan->nr_others) * sizeof(u64));

	own->tour = tour_of(array, placement, done, arg);
	own->tour.trip.data = &own->part;
	own->scan = scan;
	own->end = scan->end;
	memcpy(&own->part, scan, offsetof(struct layer_scan, nr_words));
	own->part.layers = own->layers;
	own->part.others = own->layers + scan->count;
	for (size_t i = 0; i < scan->count; i++)
		own->layers[i] = scan->layers[i];
	for (size_t i = 0; i < scan->nr_others; i++)
		own->layers[scan->count + i] = scan->others[i];
	scan->nr_words = 0;
	scan_shard(own);
}

/* The first shard takes one step, and the others catch up with it. */
struct checking {
	struct tour tour;
	struct map_check *check;
	struct map_check part;
};

static void check_store(struct trip *trip)
{
	store_check_map(trip->member->store, trip->data, trip_end, trip);
}

static void check_shard(struct checking *own);

static void checked(struct trip *trip)
{
	struct checking *own = container_of(trip, struct checking, tour.trip);
	struct map_check *check = own->check, *part = &own->part;
	struct tour *tour = &own->tour;

	if (part->faults &&
	    (!check->faults || part->first_fault < check->first_fault))
		check->first_fault = part->first_fault;
	check->faults += part->faults;
	if (!tour->shard)
		part->end = part->next;
	if (part->next == part->end) {
		tour->shard++;
		part->next = check->next;
	}
	if (!trip->err && tour->shard < tour->placement->spread.nr_shards) {
		check_shard(own);
		return;
	}
	check->next = part->end;
	tour->done(tour->arg, trip->err);
	free(own);
}

static void check_shard(struct checking *own)
{
	own->part.layer = shard_layer(own->check->layer, own->tour.shard);
	own->part.faults = 0;
	if (!visit(&own->tour, check_store, checked))
		free(own);
}

void array_check_map(struct array *array, u64 placement,
		     struct map_check *check, store_done_fn *done, void *arg)
{
	struct checking *own = xzalloc(sizeof(*own));

	own->tour = tour_of(array, placement, done, arg);
	own->tour.trip.data = &own->part;
	own->check = check;
	own->part = *check;
	check_shard(own);
}
