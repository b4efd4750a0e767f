// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <sys/mman.h>

#include "base/mempool.h"
#include "front/nbd/pool.h"

#define WORD_BITS 64
#define HUGE_PAGE (2 * MiB)

/* The first block in [@from, @to) that is @used or not, or else @to. */
static u32 find_block(const struct pool *pool, u32 from, u32 to, bool used)
{
	while (from < to) {
		const u64 word = pool->used[from / WORD_BITS];
		const u64 found = (used ? word : ~word) >> from % WORD_BITS;

		if (found)
			return MIN(from + __builtin_ctzll(found), to);
		from = ROUND_UP(from + 1, WORD_BITS);
	}
	return to;
}

/* The lowest fit, which keeps the memory in use small and in the cache. */
static bool find_room(const struct pool *pool, u32 count, u32 *first)
{
	for (u32 end = 0;;) {
		*first = find_block(pool, end, pool->blocks, false);
		if (count > pool->blocks - *first)
			return false;
		end = find_block(pool, *first, *first + count, true);
		if (end == *first + count)
			return true;
	}
}

static void flip_blocks(struct pool *pool, u32 first, u32 count)
{
	while (count) {
		const u32 shift = first % WORD_BITS;
		const u32 bits = MIN(count, WORD_BITS - shift);

		pool->used[first / WORD_BITS] ^=
			UINT64_MAX >> (WORD_BITS - bits) << shift;
		first += bits;
		count -= bits;
	}
}

static struct borrower *first_in_line(const struct pool *pool)
{
	return list_first(&pool->line, struct borrower, link);
}

static void call_first(struct pool *pool)
{
	const struct borrower *first = first_in_line(pool);

	if (first)
		sched_defer(pool->sched, first->retry);
}

static void join_line(struct pool *pool, struct borrower *borrower)
{
	if (list_linked(&borrower->link))
		return;
	if (list_empty(&pool->line))
		sched_timer(pool->sched, &pool->patience, POOL_PATIENCE);
	list_add_tail(&pool->line, &borrower->link);
}

void pool_leave(struct pool *pool, struct borrower *borrower)
{
	if (!list_linked(&borrower->link))
		return;
	list_del(&borrower->link);
	if (list_empty(&pool->line))
		timer_cancel(&pool->patience);
	call_first(pool);
}

static void lose_patience(struct timer *timer)
{
	struct pool *pool = container_of(timer, struct pool, patience);

	sched_timer(pool->sched, timer, POOL_PATIENCE);
	pool->stuck(pool);
}

void *pool_borrow(struct pool *pool, struct borrower *borrower, size_t bytes)
{
	const struct borrower *next = first_in_line(pool);
	const u32 count = DIV_ROUND_UP(bytes, BLOCK_BYTES);
	u32 first;

	if (borrower->blocks && borrower->blocks + count > pool->free) {
		pool_leave(pool, borrower);
		return NULL;
	}
	if ((next && next != borrower) || !find_room(pool, count, &first)) {
		join_line(pool, borrower);
		return NULL;
	}
	if (next) {
		sched_timer(pool->sched, &pool->patience, POOL_PATIENCE);
		pool_leave(pool, borrower);
	}
	if (!pool->touched)
		mempool_watch(MEMPOOL_nbd_buffers, pool->memory,
			      pool->blocks * BLOCK_BYTES);
	pool->touched = true;
	flip_blocks(pool, first, count);
	pool->free -= count;
	borrower->blocks += count;
	return pool->memory + first * BLOCK_BYTES;
}

void pool_return(struct pool *pool, struct borrower *borrower, void *buffer,
		 size_t bytes)
{
	const u32 count = DIV_ROUND_UP(bytes, BLOCK_BYTES);

	flip_blocks(pool, ((u8 *)buffer - pool->memory) / BLOCK_BYTES, count);
	pool->free += count;
	borrower->blocks -= count;
	call_first(pool);
}

void pool_init(struct pool *pool, struct sched *sched, size_t bytes,
	       void (*stuck)(struct pool *pool))
{
	const u32 blocks = bytes / BLOCK_BYTES;
	u8 *allocation = xalloc_blocks(blocks + HUGE_PAGE / BLOCK_BYTES);

	*pool = (struct pool){
		.memory = allocation + -(uintptr_t)allocation % HUGE_PAGE,
		.blocks = blocks,
		.allocation = allocation,
		.sched = sched,
		.stuck = stuck,
		.used = xzalloc(DIV_ROUND_UP(blocks, WORD_BITS) * sizeof(u64)),
		.free = blocks,
		.patience.fire = lose_patience,
	};
	list_init(&pool->line);
	/* In huge pages a long request reaches the disk as one segment. */
	madvise(pool->memory, bytes, MADV_HUGEPAGE);
}

void pool_destroy(struct pool *pool)
{
	assert(pool->free == pool->blocks && list_empty(&pool->line));
	mempool_unwatch(pool->memory);
	free(pool->used);
	free(pool->allocation);
}
