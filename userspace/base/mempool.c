// SPDX-License-Identifier: GPL-2.0
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/list.h"
#include "base/mempool.h"
#include "base/report.h"
#include "base/text.h"

#define MAX_GUARD (64 * KiB)

#define MEMPOOL_NAME(name) #name,

const char *const mempool_names[] = { MEMPOOLS(MEMPOOL_NAME) };

struct area {
	enum mempool pool;
	const u8 *start;
	size_t bytes;
	struct list link;
};

static struct {
	_Atomic u64 bytes, items;
} added[NR_MEMPOOLS];

static _Atomic u64 committed;
static pthread_mutex_t areas_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list areas = { &areas, &areas };

void mempool_add(enum mempool pool, s64 items, size_t item_bytes)
{
	added[pool].items += items;
	added[pool].bytes += items * item_bytes;
}

/* The index's tables come out of the caches' own share. */
static u64 commitment(const struct area *area)
{
	return area->pool == MEMPOOL_index_tables ? 0 : area->bytes;
}

u64 mempool_committed(void)
{
	return committed;
}

void mempool_watch(enum mempool pool, const void *start, size_t bytes)
{
	struct area *area = xzalloc(sizeof(*area));

	*area = (struct area){ .pool = pool, .start = start, .bytes = bytes };
	committed += commitment(area);
	pthread_mutex_lock(&areas_lock);
	list_add_tail(&areas, &area->link);
	pthread_mutex_unlock(&areas_lock);
}

/* Gives the area's size, or 0 if there is none. */
static size_t forget(const void *start)
{
	struct area *area;
	size_t bytes = 0;

	pthread_mutex_lock(&areas_lock);
	list_for_each_entry(area, &areas, link) {
		if (area->start == start) {
			bytes = area->bytes;
			committed -= commitment(area);
			list_del(&area->link);
			free(area);
			break;
		}
	}
	pthread_mutex_unlock(&areas_lock);
	return bytes;
}

void mempool_unwatch(const void *start)
{
	forget(start);
}

void *mempool_remap(enum mempool pool, void *old, size_t bytes)
{
	const size_t old_bytes = forget(old);
	void *area;

	if (!bytes) {
		if (old)
			munmap(old, old_bytes);
		return NULL;
	}
	area = old ? mremap(old, old_bytes, bytes, MREMAP_MAYMOVE) :
		     mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (area == MAP_FAILED) {
		report(REPORT_ERROR, "out of memory");
		abort();
	}
	mempool_watch(pool, area, bytes);
	return area;
}

void *mempool_area(enum mempool pool, size_t bytes)
{
	void *area = xzalloc(bytes);

	mempool_watch(pool, area, bytes);
	return area;
}

void mempool_free(void *area)
{
	mempool_unwatch(area);
	free(area);
}

static u64 resident_bytes(const struct area *area)
{
	const size_t page = sysconf(_SC_PAGESIZE);
	const size_t lead = (uintptr_t)area->start % page;
	const size_t pages = DIV_ROUND_UP(lead + area->bytes, page);
	u8 *present = xzalloc(pages);
	u64 bytes = 0;

	mincore((void *)(area->start - lead), lead + area->bytes, present);
	for (size_t i = 0; i < pages; i++)
		bytes += (present[i] & 1) * page;
	free(present);
	return MIN(bytes, area->bytes);
}

struct mapping {
	u64 end;
	bool guard, heap;
	int pool; /* or negative */
};

/* A thread's stack has no name, and follows its guard. */
static struct mapping parse_mapping(const char *line, struct mapping before)
{
	char *rest;
	const u64 start = strtoull(line, &rest, 16);
	struct mapping now = { .end = strtoull(rest + 1, &rest, 16),
			       .pool = -1 };
	const bool nameless = !strpbrk(rest, "/[");
	const bool follows = nameless && start == before.end;

	now.guard = nameless && has_prefix(rest, " ---p") &&
		    now.end - start <= MAX_GUARD;
	now.heap = strstr(rest, " [heap]");
	if (strstr(rest, " /") && rest[4] == 'p')
		now.pool = MEMPOOL_program;
	else if ((follows && before.guard) || strstr(rest, " [stack]"))
		now.pool = MEMPOOL_stacks;
	return now;
}

/*
 * A mapping's first line ends in its path, and later ones give its sizes.
 * Returns how much of the heap is not resident.
 */
static u64 read_mappings(struct memory_use *use)
{
	FILE *file = fopen("/proc/self/smaps", "re");
	struct mapping mapping = { 0 };
	u64 absent = 0;
	char *line = NULL;
	size_t room = 0;

	while (file && getline(&line, &room, file) > 0) {
		const char *space = strchrnul(line, ' ');
		const u64 bytes = strtoull(space, NULL, 10) * KiB;

		if (has_prefix(line, "Size:")) {
			absent += mapping.heap * bytes;
		} else if (has_prefix(line, "Rss:")) {
			use->resident += bytes;
			absent -= mapping.heap * bytes;
			if (mapping.pool >= 0) {
				use->pools[mapping.pool].bytes += bytes;
				use->pools[mapping.pool].items++;
			}
		} else if (*space && space[-1] != ':') {
			mapping = parse_mapping(line, mapping);
		}
	}
	free(line);
	if (file)
		fclose(file);
	return absent;
}

void mempools_read(struct memory_use *use)
{
	const struct mallinfo2 heap = mallinfo2();
	const struct area *area;
	u64 absent;

	*use = (struct memory_use){ 0 };
	for (size_t i = 0; i < NR_MEMPOOLS; i++) {
		use->pools[i].bytes = added[i].bytes;
		use->pools[i].items = added[i].items;
	}
	pthread_mutex_lock(&areas_lock);
	list_for_each_entry(area, &areas, link) {
		use->pools[area->pool].bytes += resident_bytes(area);
		use->pools[area->pool].items++;
	}
	pthread_mutex_unlock(&areas_lock);
	absent = read_mappings(use);
	use->pools[MEMPOOL_heap_free].bytes =
		heap.fordblks - MIN(absent, heap.fordblks);
	use->pools[MEMPOOL_heap_free].items = heap.ordblks + heap.smblks;
}
