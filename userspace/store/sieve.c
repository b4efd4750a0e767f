// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "store/parts.h"
#include "store/saved.h"
#include "store/sieve.h"

#define MOST_BYTES (2 * MiB)

struct touch {
	u32 layer; /* its index in the stack */
	u16 slot;
	u16 untouched;
};

/* One map page of every layer. */
struct survey {
	u64 id, version, number;
	size_t count, room;
	struct touch *touches;
};

static u64 survey_bytes(const struct survey *survey)
{
	return survey ? survey->room * sizeof(struct touch) : 0;
}

static void survey_free(struct survey *survey)
{
	if (survey)
		free(survey->touches);
	free(survey);
}

static int note_map(void *arg, size_t i, struct slice value)
{
	struct survey *survey = arg;
	struct page map;
	const int err = page_decode(&map, value);

	if (err)
		return err;
	if (survey->count + PAGE_SLOTS > survey->room) {
		survey->room = 2 * survey->count + PAGE_SLOTS;
		survey->touches = xreallocarray(survey->touches, survey->room,
						sizeof(struct touch));
	}
	for_each_bit(slot, map.mask)
		survey->touches[survey->count++] =
			(struct touch){ i, slot,
					untouched_parts(&map.entries[slot]) };
	return 0;
}

static int take_survey(struct kv *kv, const struct stack *stack,
		       struct survey *survey)
{
	struct page_key *keys =
		xreallocarray(NULL, stack->count, sizeof(*keys));
	int err;

	for (size_t i = 0; i < stack->count; i++)
		keys[i] = page_key(page_owner(stack->layers[i], PLANE_MAP),
				   survey->number);
	err = saved_get(kv, keys, stack->count, note_map, survey);
	free(keys);
	return err;
}

/* The pages from @first to @end that the touched parts of @object lie in. */
static u32 touched_pages(u32 order, u64 object, u16 untouched, u64 first,
			 u64 end)
{
	const u64 start = object << (order - BLOCK_SHIFT);
	const u64 stop = (object + 1) << (order - BLOCK_SHIFT);
	const u64 last = MIN(end, DIV_ROUND_UP(stop, PAGE_SLOTS));
	u32 pages = 0;

	for (u64 page = MAX(first, start / PAGE_SLOTS); page < last; page++)
		if (parts_of(order, MAX(start, page * PAGE_SLOTS),
			     MIN(stop, (page + 1) * PAGE_SLOTS)) &
		    ~untouched)
			pages |= 1U << (page - first);
	return pages;
}

static void apply(const struct survey *survey, u32 order, u64 first, u64 end,
		  u32 *wanted)
{
	const u64 low = first * PAGE_SLOTS >> (order - BLOCK_SHIFT);
	const u64 high = (end * PAGE_SLOTS - 1) >> (order - BLOCK_SHIFT);

	for (size_t i = 0; i < survey->count; i++) {
		const struct touch *touch = &survey->touches[i];
		const u64 object = survey->number * PAGE_SLOTS + touch->slot;

		if (object >= low && object <= high)
			wanted[touch->layer] |= touched_pages(
				order, object, touch->untouched, first, end);
	}
}

static void forget(struct sieve *sieve, struct survey **slot)
{
	sieve->bytes -= survey_bytes(*slot);
	survey_free(*slot);
	*slot = NULL;
}

static void forget_all(struct sieve *sieve)
{
	for (u32 i = 0; i < SIEVE_SLOTS; i++)
		forget(sieve, &sieve->surveys[i]);
}

/* Takes over @survey. */
static void remember(struct sieve *sieve, u64 thaws, struct survey **slot,
		     struct survey *survey)
{
	if (thaws < sieve->thaws || survey_bytes(survey) > MOST_BYTES) {
		survey_free(survey);
		return;
	}
	forget(sieve, slot);
	if (thaws > sieve->thaws ||
	    sieve->bytes + survey_bytes(survey) > MOST_BYTES)
		forget_all(sieve);
	sieve->thaws = thaws;
	sieve->bytes += survey_bytes(survey);
	*slot = survey;
}

static int sift_map_page(struct sieve *sieve, struct kv *kv,
			 const struct stack *stack, u64 number, u64 first,
			 u64 end, u32 *wanted)
{
	struct survey **slot =
		&sieve->surveys[(stack->id * 67 + number) % SIEVE_SLOTS];
	struct survey *survey;
	bool known;
	int err;

	pthread_mutex_lock(&sieve->lock);
	survey = *slot;
	known = survey && sieve->thaws == stack->thaws &&
		survey->id == stack->id && survey->version == stack->version &&
		survey->number == number;
	if (known)
		apply(survey, stack->order, first, end, wanted);
	pthread_mutex_unlock(&sieve->lock);
	if (known)
		return 0;

	survey = xzalloc(sizeof(*survey));
	*survey = (struct survey){ .id = stack->id,
				   .version = stack->version,
				   .number = number };
	err = take_survey(kv, stack, survey);
	if (err) {
		survey_free(survey);
		return err;
	}
	apply(survey, stack->order, first, end, wanted);
	pthread_mutex_lock(&sieve->lock);
	remember(sieve, stack->thaws, slot, survey);
	pthread_mutex_unlock(&sieve->lock);
	return 0;
}

int sieve_sift(struct sieve *sieve, struct kv *kv, const struct stack *stack,
	       u64 first, u64 end, u32 *wanted)
{
	/* A map page covers as many block pages as an object has blocks. */
	const u32 shift = stack->order - BLOCK_SHIFT;
	int err = 0;

	for (u64 number = first >> shift; number <= (end - 1) >> shift && !err;
	     number++)
		err = sift_map_page(sieve, kv, stack, number, first, end,
				    wanted);
	return err;
}

void sieve_init(struct sieve *sieve)
{
	pthread_mutex_init(&sieve->lock, NULL);
}

void sieve_destroy(struct sieve *sieve)
{
	forget_all(sieve);
	pthread_mutex_destroy(&sieve->lock);
}
