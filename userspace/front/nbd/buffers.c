// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "base/mempool.h"
#include "front/nbd/buffers.h"
#include "front/nbd/protocol.h"

#define COMMON_MAX_REQUEST (4 * MiB)
#define COMMON_SHARE 16 /* one part in so many of the daemon's memory */
#define COMMON_MIN (8 * MiB)
#define COMMON_MAX (64 * MiB)
/* Pinning makes memory resident, so only the part that is used first is. */
#define PINNED_BYTES COMMON_MIN

static void pool_stuck(struct pool *pool)
{
	const struct shared_pool *shared =
		container_of(pool, struct shared_pool, pool);
	const enum pool_kind kind = shared - shared->buffers->pools;
	struct account *account;

	list_for_each_entry(account, &shared->buffers->accounts, link)
		if (account->borrowers[kind].blocks)
			account->in_the_way(account);
}

void buffers_init(struct buffers *buffers, struct loop *loop, u64 memory_target)
{
	const size_t pool_bytes[POOL_KINDS] = {
		[POOL_COMMON] = CLAMP(memory_target / COMMON_SHARE, COMMON_MIN,
				      COMMON_MAX),
		[POOL_LONG] = NBD_MAX_PAYLOAD,
	};

	buffers->loop = loop;
	list_init(&buffers->accounts);
	for (u32 kind = 0; kind < POOL_KINDS; kind++) {
		buffers->pools[kind].buffers = buffers;
		pool_init(&buffers->pools[kind].pool, loop_sched(loop),
			  pool_bytes[kind], pool_stuck);
	}
	loop_pin(loop, buffers->pools[POOL_COMMON].pool.memory, PINNED_BYTES);
}

void buffers_destroy(struct buffers *buffers)
{
	loop_unpin(buffers->loop, buffers->pools[POOL_COMMON].pool.memory);
	for (u32 kind = 0; kind < POOL_KINDS; kind++)
		pool_destroy(&buffers->pools[kind].pool);
}

void account_open(struct account *account, struct buffers *buffers,
		  struct task *retry,
		  void (*in_the_way)(struct account *account))
{
	*account = (struct account){
		.buffers = buffers,
		.in_the_way = in_the_way,
		.own = xalloc_blocks(OWN_BUFFER / BLOCK_BYTES),
	};
	mempool_watch(MEMPOOL_nbd_buffers, account->own, OWN_BUFFER);
	for (u32 kind = 0; kind < POOL_KINDS; kind++)
		account->borrowers[kind].retry = retry;
	list_add_tail(&buffers->accounts, &account->link);
}

void account_close(struct account *account)
{
	list_del(&account->link);
	mempool_free(account->own);
}

static enum pool_kind kind_for(size_t bytes)
{
	return bytes > COMMON_MAX_REQUEST ? POOL_LONG : POOL_COMMON;
}

void *account_get(struct account *account, size_t bytes)
{
	const enum pool_kind kind = kind_for(bytes);
	void *buffer = pool_borrow(&account->buffers->pools[kind].pool,
				   &account->borrowers[kind], bytes);

	if (buffer || bytes > OWN_BUFFER || account->own_taken)
		return buffer;
	account_stop_waiting(account);
	account->own_taken = true;
	return account->own;
}

void account_put(struct account *account, void *buffer, size_t bytes)
{
	const enum pool_kind kind = kind_for(bytes);

	if (buffer == account->own)
		account->own_taken = false;
	else
		pool_return(&account->buffers->pools[kind].pool,
			    &account->borrowers[kind], buffer, bytes);
}

void account_stop_waiting(struct account *account)
{
	for (u32 kind = 0; kind < POOL_KINDS; kind++)
		pool_leave(&account->buffers->pools[kind].pool,
			   &account->borrowers[kind]);
}

size_t account_borrowed(const struct account *account)
{
	size_t blocks = 0;

	for (u32 kind = 0; kind < POOL_KINDS; kind++)
		blocks += account->borrowers[kind].blocks;
	return blocks * BLOCK_BYTES;
}
