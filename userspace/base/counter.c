// SPDX-License-Identifier: GPL-2.0
#include <stdatomic.h>

#include "base/counter.h"

#define NAME_ENTRY(layer, name, help) { #layer, #name, help },

const struct counter_name counter_names[] = { COUNTERS(NAME_ENTRY) };
const struct counter_name latency_names[] = { LATENCIES(NAME_ENTRY) };

/* These outlive their threads, since what a thread has counted still counts. */
struct thread_tally {
	struct tally tally;
	struct thread_tally *next;
};

static struct thread_tally *_Atomic tallies;
static _Thread_local struct thread_tally *own;

static struct tally *own_tally(void)
{
	if (!own) {
		own = xzalloc(sizeof(*own));
		while (!atomic_compare_exchange_weak(&tallies, &own->next, own))
			continue;
	}
	return &own->tally;
}

/* A cell has one writer, so it needs no locked instruction. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes it. */
static void add(u64 *cell, u64 amount)
{
	__atomic_store_n(cell, *cell + amount, __ATOMIC_RELAXED);
}

void count_up(enum counter counter, u64 amount)
{
	add(&own_tally()->counts[counter], amount);
}

void count_time(enum latency latency, u64 nanoseconds)
{
	struct histogram *histogram = &own_tally()->latencies[latency];
	const u64 under = nanoseconds ? (nanoseconds - 1) / USEC : 0;
	const u32 bucket = under ? 64 - __builtin_clzll(under) : 0;

	add(&histogram->nanoseconds, nanoseconds);
	add(&histogram->buckets[MIN(bucket, LATENCY_BUCKETS - 1)], 1);
}

static void gather(u64 *sums, const u64 *cells, size_t nr)
{
	for (size_t i = 0; i < nr; i++)
		sums[i] += __atomic_load_n(&cells[i], __ATOMIC_RELAXED);
}

void tally_read(struct tally *sum)
{
	*sum = (struct tally){ 0 };
	for (const struct thread_tally *t = tallies; t; t = t->next) {
		gather(sum->counts, t->tally.counts, NR_COUNTERS);
		for (size_t i = 0; i < NR_LATENCIES; i++) {
			const struct histogram *from = &t->tally.latencies[i];
			struct histogram *to = &sum->latencies[i];

			gather(&to->nanoseconds, &from->nanoseconds, 1);
			gather(to->buckets, from->buckets, LATENCY_BUCKETS);
		}
	}
}
