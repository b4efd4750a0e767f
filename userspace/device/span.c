// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/mempool.h"
#include "device/span.h"

#define SPAN_BYTES (256 * KiB)
#define MEMORY_BYTES (SPANS * SPAN_BYTES)
/* Moving and copying so much takes about as long as one more request. */
#define REQUEST_WORTH (32 * KiB)
#define LEAST_PARTS 4

static u64 end_of(const struct span_part *part)
{
	return part->io.offset + part->iov.iov_len;
}

static u8 *buffer_of(const struct span *span)
{
	return span->spans->memory + (span - span->spans->slots) * SPAN_BYTES;
}

static void launch(struct span *span, struct span_part *first)
{
	const struct span_part *last = first;

	while (last->next)
		last = last->next;
	span->parts = first;
	span->iov = (struct iovec){ buffer_of(span),
				    end_of(last) - first->io.offset };
	span->io.iov = &span->iov;
	span->io.nr_iov = 1;
	span->io.offset = first->io.offset;
	dev_submit(span->spans->dev, &span->io);
}

/*
 * An error may lie in a gap, or in one part alone, so each then tries itself.
 */
static void span_done(struct dev_io *io, int err)
{
	struct span *span = container_of(io, struct span, io);
	struct span_part *part = span->parts, *next;
	const u64 start = part->io.offset;

	for (; part; part = next) {
		next = part->next;
		if (err) {
			dev_submit(span->spans->dev, &part->io);
			continue;
		}
		memcpy(part->iov.iov_base,
		       buffer_of(span) + (part->io.offset - start),
		       part->iov.iov_len);
		part->io.done(&part->io, 0);
	}
	span->parts = NULL;
	next = list_pop(&span->spans->waiting, struct span_part, link);
	if (next)
		launch(span, next);
}

static void submit_span(struct spans *spans, struct span_part **parts,
			u32 count)
{
	if (!spans->memory) {
		spans->memory = xalloc_aligned(MEMORY_BYTES, MEMORY_BYTES);
		madvise(spans->memory, MEMORY_BYTES, MADV_HUGEPAGE);
		mempool_watch(MEMPOOL_read_spans, spans->memory, MEMORY_BYTES);
	}
	for (u32 i = 0; i < count; i++)
		parts[i]->next = i + 1 < count ? parts[i + 1] : NULL;
	for (u32 i = 0; i < SPANS; i++) {
		if (!spans->slots[i].parts) {
			launch(&spans->slots[i], parts[0]);
			return;
		}
	}
	list_add_tail(&spans->waiting, &parts[0]->link);
}

/* How many of @parts, from the first on, fit one span with no wide gap. */
static u32 count_close(struct span_part *const *parts, u32 count)
{
	u32 n = 1;

	while (n < count &&
	       parts[n]->io.offset - end_of(parts[n - 1]) <= REQUEST_WORTH &&
	       end_of(parts[n]) - parts[0]->io.offset <= SPAN_BYTES)
		n++;
	return n;
}

static int by_offset(const void *one, const void *other)
{
	const u64 a = (*(struct span_part *const *)one)->io.offset;
	const u64 b = (*(struct span_part *const *)other)->io.offset;

	return (a > b) - (a < b);
}

void spans_submit(struct spans *spans, struct span_part **parts, u32 count)
{
	if (count >= LEAST_PARTS)
		qsort(parts, count, sizeof(void *), by_offset);
	for (u32 n; count; parts += n, count -= n) {
		n = count >= LEAST_PARTS ? count_close(parts, count) : count;
		if (n >= LEAST_PARTS &&
		    end_of(parts[n - 1]) - parts[0]->io.offset <=
			    n * REQUEST_WORTH) {
			submit_span(spans, parts, n);
			continue;
		}
		for (u32 i = 0; i < n; i++)
			dev_submit(spans->dev, &parts[i]->io);
	}
}

void spans_init(struct spans *spans, struct dev *dev)
{
	spans->dev = dev;
	list_init(&spans->waiting);
	for (u32 i = 0; i < SPANS; i++)
		spans->slots[i] = (struct span){
			.io = { .op = DEV_READ, .done = span_done },
			.spans = spans,
		};
}

void spans_destroy(struct spans *spans)
{
	if (spans->memory)
		mempool_free(spans->memory);
}
