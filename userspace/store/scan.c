// SPDX-License-Identifier: GPL-2.0
/*
 * What some layers hold, from the saved index alone. Scans run on the
 * checkpoints' thread, so no edit moves keys from under them.
 */
#include <string.h>

#include "store/engine.h"

/* A word, with the entries that no layer so far has decided. */
struct finding {
	struct scan_word word;
	u64 open;
};

struct scanner {
	struct job job;
	struct store *store;
	struct layer_scan *scan;
	enum plane plane;
	u64 first, end; /* pages; @end falls as the findings fill up */
	bool decides; /* the layer being walked is in the stack */
	size_t count; /* in @findings, which are in order */
	struct finding *findings;
	size_t *asked; /* which finding each key of a fetch is for */
	int err;
	store_done_fn *done;
	void *arg;
};

static u64 entries_that(const struct page *page, bool present)
{
	u64 mask = 0;

	for_each_bit(slot, page->mask) {
		const u64 addr = page->entries[slot].addr;

		if (present ? addr >= ADDR_EXISTS : addr != ADDR_NONE)
			mask |= 1ULL << slot;
	}
	return mask;
}

static void decide(struct finding *finding, const struct page *page)
{
	finding->word.present |= entries_that(page, true) & finding->open;
	finding->open &= ~entries_that(page, false);
}

/* The first finding that is not before page @number. */
static size_t place_of(const struct scanner *scanner, u64 number)
{
	size_t low = 0, high = scanner->count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (scanner->findings[middle].word.first < number * PAGE_SLOTS)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* One finding too many ends the stretch before the last. */
static void insert(struct scanner *scanner, size_t at, u64 number)
{
	struct finding *findings = scanner->findings;

	memmove(findings + at + 1, findings + at,
		(scanner->count - at) * sizeof(*findings));
	findings[at] = (struct finding){ .word.first = number * PAGE_SLOTS,
					 .open = ~0ULL };
	if (scanner->count < SCAN_WORDS)
		scanner->count++;
	else
		scanner->end = findings[SCAN_WORDS].word.first / PAGE_SLOTS;
}

/* Gives 1 once the walk has left the stretch. */
static int add_page(void *arg, struct page *page)
{
	struct scanner *scanner = arg;
	const size_t at = place_of(scanner, page->number);
	struct finding *finding = &scanner->findings[at];

	if (page->number >= scanner->end)
		return 1;
	if (at == scanner->count ||
	    finding->word.first != page->number * PAGE_SLOTS)
		insert(scanner, at, page->number);
	finding->word.changed |= entries_that(page, false);
	if (scanner->decides)
		decide(finding, page);
	return 0;
}

static int add_layer(struct scanner *scanner, u64 layer)
{
	struct page_walk walk = { page_owner(layer, scanner->plane),
				  scanner->first, scanner->end };
	const int result = saved_walk(scanner->store->kv, &walk, UINT32_MAX,
				      add_page, scanner);

	return MIN(result, 0);
}

static int found_below(void *arg, size_t i, struct slice value)
{
	struct scanner *scanner = arg;
	struct page page;
	const int err = page_decode(&page, value);

	if (!err)
		decide(&scanner->findings[scanner->asked[i]], &page);
	return err;
}

/* What only the other layers changed is decided further down the stack. */
static int decide_below(struct scanner *scanner)
{
	const struct layer_scan *scan = scanner->scan;
	struct page_key *keys = xreallocarray(NULL, SCAN_WORDS, sizeof(*keys));
	size_t count = 1;
	int err = 0;

	scanner->asked = xreallocarray(NULL, SCAN_WORDS, sizeof(size_t));
	for (size_t i = scan->depth; i < scan->count && count && !err; i++) {
		const u64 owner = page_owner(scan->layers[i], scanner->plane);

		count = 0;
		for (size_t n = 0; n < scanner->count; n++) {
			const struct finding *finding = &scanner->findings[n];

			if (!(finding->word.changed & finding->open))
				continue;
			scanner->asked[count] = n;
			keys[count++] = page_key(owner, finding->word.first /
								PAGE_SLOTS);
		}
		err = saved_get(scanner->store->kv, keys, count, found_below,
				scanner);
	}
	free(scanner->asked);
	free(keys);
	return err;
}

static void publish(const struct scanner *scanner)
{
	struct layer_scan *scan = scanner->scan;

	for (size_t i = 0; i < scanner->count; i++) {
		struct scan_word word = scanner->findings[i].word;
		const u64 from = MAX(word.first, scan->next);
		const u64 to = MIN(word.first + PAGE_SLOTS, scan->end);

		word.changed &= bit_range(from - word.first, to - from);
		word.present &= word.changed;
		if (word.changed)
			scan->words[scan->nr_words++] = word;
	}
	scan->next = MIN(scanner->end * PAGE_SLOTS, scan->end);
}

static void work(struct job *job)
{
	struct scanner *scanner = container_of(job, struct scanner, job);
	const struct layer_scan *scan = scanner->scan;
	int err = 0;

	scanner->decides = true;
	for (size_t i = 0; i < scan->depth && !err; i++)
		err = add_layer(scanner, scan->layers[i]);
	scanner->decides = false;
	for (size_t i = 0; i < scan->nr_others && !err; i++)
		err = add_layer(scanner, scan->others[i]);
	scanner->err = err ?: decide_below(scanner);
}

static void finish(struct job *job)
{
	struct scanner *scanner = container_of(job, struct scanner, job);

	scanner->store->jobs--;
	scanner->scan->nr_words = 0;
	if (!scanner->err)
		publish(scanner);
	scanner->done(scanner->arg, scanner->err ? -EIO : 0);
	free(scanner->findings);
	free(scanner);
}

void store_scan(struct store *store, struct layer_scan *scan,
		store_done_fn *done, void *arg)
{
	struct scanner *scanner = xzalloc(sizeof(*scanner));

	assert(scan->next < scan->end && scan->depth <= scan->count);
	*scanner = (struct scanner){
		.job = { .work = work, .done = finish },
		.store = store,
		.scan = scan,
		.plane = scan->objects ? PLANE_MAP : PLANE_BLOCKS,
		.first = scan->next / PAGE_SLOTS,
		.end = DIV_ROUND_UP(scan->end, PAGE_SLOTS),
		.findings = xreallocarray(NULL, SCAN_WORDS + 1,
					  sizeof(struct finding)),
		.done = done,
		.arg = arg,
	};
	store->jobs++;
	sched_job(store->sched, LANE_CHECKPOINT, &scanner->job);
}
