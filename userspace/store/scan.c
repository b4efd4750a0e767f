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
	size_t nr_merged, cursor;
	struct finding *findings, *merged;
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

static void keep_before(struct scanner *scanner, u64 number)
{
	while (scanner->cursor < scanner->count &&
	       scanner->findings[scanner->cursor].word.first <
		       number * PAGE_SLOTS)
		scanner->merged[scanner->nr_merged++] =
			scanner->findings[scanner->cursor++];
}

static int add_page(void *arg, struct page *page)
{
	struct scanner *scanner = arg;
	struct finding *finding;
	size_t before;

	keep_before(scanner, page->number);
	before = scanner->nr_merged;
	keep_before(scanner, page->number + 1);
	finding = &scanner->merged[before];
	if (scanner->nr_merged == before) {
		scanner->nr_merged++;
		*finding = (struct finding){
			.word.first = page->number * PAGE_SLOTS,
			.open = ~0ULL,
		};
	}
	finding->word.changed |= entries_that(page, false);
	if (scanner->decides)
		decide(finding, page);
	return 0;
}

static int add_layer(struct scanner *scanner, u64 layer)
{
	struct page_walk walk = { page_owner(layer, scanner->plane),
				  scanner->first, scanner->end };
	struct finding *const old = scanner->findings;
	int result;

	scanner->cursor = 0;
	scanner->nr_merged = 0;
	result = saved_walk(scanner->store->kv, &walk, SCAN_WORDS, add_page,
			    scanner);
	if (result <= 0)
		return result;
	keep_before(scanner, walk.next);
	scanner->findings = scanner->merged;
	scanner->merged = old;
	scanner->count = MIN(scanner->nr_merged, SCAN_WORDS);
	scanner->end = walk.next;
	if (scanner->nr_merged > SCAN_WORDS)
		scanner->end =
			scanner->findings[SCAN_WORDS].word.first / PAGE_SLOTS;
	return 0;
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
	free(scanner->merged);
	free(scanner);
}

void store_scan(struct store *store, struct layer_scan *scan,
		store_done_fn *done, void *arg)
{
	const size_t room = 2 * SCAN_WORDS;
	struct scanner *scanner = xzalloc(sizeof(*scanner));

	assert(scan->next < scan->end && scan->depth <= scan->count);
	*scanner = (struct scanner){
		.job = { .work = work, .done = finish },
		.store = store,
		.scan = scan,
		.plane = scan->objects ? PLANE_MAP : PLANE_BLOCKS,
		.first = scan->next / PAGE_SLOTS,
		.end = DIV_ROUND_UP(scan->end, PAGE_SLOTS),
		.findings = xreallocarray(NULL, room, sizeof(struct finding)),
		.merged = xreallocarray(NULL, room, sizeof(struct finding)),
		.done = done,
		.arg = arg,
	};
	store->jobs++;
	sched_job(store->sched, LANE_CHECKPOINT, &scanner->job);
}
