// SPDX-License-Identifier: GPL-2.0
#include "base/mempool.h"
#include "base/text.h"
#include "daemon/budget.h"
#include "image/cached.h"
#include "remote/ceph/ceph.h"

/* Code, stacks, requests and what malloc cannot reuse. */
#define PROGRAM_BYTES (32 * MiB)
/* Of the target. Shrinking empties the caches, so it goes in large steps. */
#define STEPS 16
#define LEAST_STEPS 2
#define MOST_STEPS 10
#define PERSISTENT_CACHE_STEPS 2

u64 budget_most(const struct settings *settings)
{
	const u64 most = settings->memory_target / STEPS * MOST_STEPS;

	return MIN(settings->cache_size ?: most, most);
}

static void warn(struct budget *budget, u64 needed)
{
	if (!budget->warned)
		report(REPORT_WARNING,
		       "memory_target is too small for these stores and images, and may be exceeded; set it to %s or more",
		       size_text(ROUND_UP(needed, 64 * MiB)).text);
	budget->warned = true;
}

void budget_review(struct budget *budget, const struct served *served)
{
	const u64 target = served->settings->memory_target;
	const u64 most = budget_most(served->settings);
	const u64 step = target / STEPS;
	const u64 least = MIN(LEAST_STEPS * step, most);
	const u64 for_ceph = ceph_memory() +
			     caches_share_memory(served->catalog,
						 PERSISTENT_CACHE_STEPS * step);
	u64 records;
	const u64 others = PROGRAM_BYTES + mempool_committed() + for_ceph +
			   catalog_bytes(served->catalog, &records);
	const u64 left = ROUND_DOWN(target - MIN(others, target), step);
	const u64 caches = CLAMP(left, least, most);

	if (left < least)
		warn(budget, others / (STEPS - LEAST_STEPS) * STEPS);
	budget->caches = budget->caches ?: most;
	/*
	 * A catalog that hovers at a step must not empty them again and again.
	 */
	if (caches >= budget->caches && caches <= budget->caches + step)
		return;
	budget->caches = caches;
	array_set_memory(served->array, caches);
}
