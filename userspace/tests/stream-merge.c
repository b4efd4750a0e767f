// SPDX-License-Identifier: GPL-2.0
/* Merged diffs, against a model of the image's bytes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "stream/merge.h"
#include "stream/parser.h"
#include "stream/writer.h"
#include "tests/support/memory-stream.h"
#include "tests/support/rng.h"

#include <cmocka.h>

#define SEEDS 3000

static struct error error;

/* The part of an image from @base on, where everything happens. */
struct model {
	u64 base;
	u64 span;
	u64 size; /* from @base; the bytes beyond it are zeros */
	u8 *bytes;
};

static void resize(struct model *model, u64 size)
{
	memset(model->bytes + size, 0, model->span - size);
	model->size = size;
}

/* Makes a random diff, and does the same to @model. */
static struct memory_sink change(struct model *model, struct rng *rng,
				 struct diff_header header)
{
	struct memory_sink memory = memory_sink();
	struct writer writer = { .sink = &memory.sink,
				 .error = &error,
				 .version2 = rng_one_in(rng, 4) };
	u64 at = 0;

	if (rng_one_in(rng, 2))
		resize(model, rng_range(rng, 0, model->span));
	header.size = model->base + model->size;
	write_diff(&writer, &header);
	while ((at += rng_scale(rng, model->span) - 1) < model->size) {
		const u64 length = rng_scale(rng, model->size - at);
		const bool zeros = rng_one_in(rng, 3);

		if (zeros)
			memset(model->bytes + at, 0, length);
		else
			rng_fill(rng, model->bytes + at, length);
		write_extent(&writer, model->base + at, length,
			     zeros ? NULL : model->bytes + at);
		at += length;
	}
	write_diff_end(&writer);
	return memory;
}

/* Checks that the extents ascend. */
static void apply(struct model *model, const struct memory_sink *diff,
		  const char *from, const char *to)
{
	struct memory_source memory = memory_source(diff->bytes, diff->len);
	struct parser parser = { .source = &memory.source, .error = &error };
	struct stream_extent extent;
	u64 reached = model->base;
	int found;

	assert_int_equal(parse_diff(&parser), 0);
	assert_string_equal(parser.diff.from, from);
	assert_string_equal(parser.diff.to, to);
	resize(model, parser.diff.size - model->base);
	while ((found = parse_extent(&parser, &extent)) > 0) {
		u8 *bytes = model->bytes + (extent.offset - model->base);

		assert_true(extent.offset >= reached);
		reached = extent.offset + extent.length;
		memset(bytes, 0, extent.length);
		if (!extent.zeros)
			assert_int_equal(
				parse_data(&parser, bytes, extent.length), 0);
	}
	assert_int_equal(found ?: parse_end(&parser), 0);
}

/* Frees the two. */
static int merge(struct memory_sink first, struct memory_sink second,
		 struct memory_sink *merged)
{
	struct memory_source one = memory_source(first.bytes, first.len);
	struct memory_source two = memory_source(second.bytes, second.len);
	int err;

	*merged = memory_sink();
	err = merge_diffs(&one.source, &two.source, &merged->sink, &error);
	free(first.bytes);
	free(second.bytes);
	return err;
}

static bool history_merges(u64 seed, u64 base, u64 span)
{
	struct model source = { base, span, span, xzalloc(span) };
	struct model target = { base, span, span, xzalloc(span) };
	struct memory_sink one, two, three, pair, all;
	struct rng rng = { seed };
	bool same;

	rng_fill(&rng, source.bytes, span);
	memcpy(target.bytes, source.bytes, span);
	one = change(&source, &rng,
		     (struct diff_header){ .from = "a", .to = "b" });
	two = change(&source, &rng,
		     (struct diff_header){ .from = "b", .to = "c" });
	three = change(&source, &rng,
		       (struct diff_header){ .from = "c", .to = "d" });
	if (rng_one_in(&rng, 2))
		same = !merge(one, two, &pair) && !merge(pair, three, &all);
	else
		same = !merge(two, three, &pair) && !merge(one, pair, &all);
	if (same) {
		apply(&target, &all, "a", "d");
		same = source.size == target.size &&
		       !memcmp(source.bytes, target.bytes, span);
		free(all.bytes);
	}
	free(source.bytes);
	free(target.bytes);
	return same;
}

static void a_merged_diff_does_what_its_parts_do(void **state)
{
	const u64 bases[] = { 0, 2 * GiB - 100, 4 * GiB - 100,
			      2048 * GiB - 100 };

	for (u64 seed = 0; seed < SEEDS; seed++) {
		const u64 span = seed % 200 == 7 ? 6 * MiB : 1 + seed % 500;

		if (!history_merges(seed, bases[seed % ARRAY_SIZE(bases)],
				    span))
			fail_msg("seed %llu: %s", seed, error.text);
	}
}

/*
 * With a zero extent for each pair of numbers in @extents, up to a length of 0.
 */
static struct memory_sink spell(struct diff_header header, const u64 *extents)
{
	struct memory_sink memory = memory_sink();
	struct writer writer = { .sink = &memory.sink };

	write_diff(&writer, &header);
	for (; extents[1]; extents += 2)
		write_extent(&writer, extents[0], extents[1], NULL);
	write_diff_end(&writer);
	return memory;
}

#define DIFF(from, to, size, ...)                            \
	spell((struct diff_header){ from, to, false, size }, \
	      (u64[]){ __VA_ARGS__, 0, 0 })

static void extents_may_be_longer_than_4_gib(void **state)
{
	struct memory_sink merged,
		expected = DIFF("a", "c", 40 * GiB, GiB, 5 * GiB, 6 * GiB,
				9 * GiB, 15 * GiB, 5 * GiB, 30 * GiB, 10 * GiB);

	assert_int_equal(merge(DIFF("a", "b", 30 * GiB, GiB, 19 * GiB),
			       DIFF("b", "c", 40 * GiB, 6 * GiB, 9 * GiB),
			       &merged),
			 0);
	assert_int_equal(merged.len, expected.len);
	assert_memory_equal(merged.bytes, expected.bytes, expected.len);
	free(merged.bytes);
	free(expected.bytes);
}

/* A diff with one data extent, which is made up as it is read. */
struct long_diff {
	struct stream_source source;
	struct memory_source head;
	u64 data_left;
	bool ended;
};

static s64 read_long_diff(struct stream_source *source, void *buf, size_t len,
			  struct error *unused)
{
	struct long_diff *diff = container_of(source, struct long_diff, source);

	if (diff->head.rest.len)
		return diff->head.source.read(&diff->head.source, buf, len,
					      NULL);
	if (diff->data_left) {
		assert_in_range(len, 1, MIN(diff->data_left, MiB));
		diff->data_left -= len;
		return (s64)len;
	}
	if (diff->ended)
		return 0;
	diff->ended = true;
	*(u8 *)buf = TAG_DIFF_END;
	return 1;
}

struct tally {
	struct stream_sink sink;
	u64 data_bytes;
};

static int count_data(struct stream_sink *sink, const void *buf, size_t len,
		      struct error *unused)
{
	if (len >= BLOCK_BYTES)
		container_of(sink, struct tally, sink)->data_bytes += len;
	return 0;
}

static void a_data_extent_of_5_gib_passes_in_small_parts(void **state)
{
	struct memory_sink head = DIFF("a", "b", 8 * GiB, GiB, 5 * GiB);
	struct memory_sink later = DIFF("b", "c", 8 * GiB, 5 * GiB, 4 * KiB);
	struct memory_source second = memory_source(later.bytes, later.len);
	struct long_diff first = { .source = { "long", read_long_diff },
				   .head = memory_source(head.bytes,
							 head.len - 1),
				   .data_left = 5 * GiB };
	struct tally tally = { .sink.write = count_data };

	head.bytes[head.len - 2 - 2 * sizeof(u64)] = TAG_DATA;
	assert_int_equal(
		merge_diffs(&first.source, &second.source, &tally.sink, &error),
		0);
	assert_int_equal(tally.data_bytes, 5 * GiB - 4 * KiB);
	free(head.bytes);
	free(later.bytes);
}

static void expect_refusal(struct memory_sink first, struct memory_sink second,
			   int err, const char *cause)
{
	struct memory_sink merged;

	assert_int_equal(merge(first, second, &merged), err);
	assert_non_null(strstr(error.text, cause));
	free(merged.bytes);
}

static void diffs_that_do_not_meet_are_refused(void **state)
{
	expect_refusal(DIFF("a", "b", 9, 0, 1), DIFF("c", "d", 9, 0, 1),
		       -EINVAL,
		       "ends at snapshot 'b', but it starts from snapshot 'c'");
	expect_refusal(DIFF("a", "", 9, 0, 1), DIFF("a", "b", 9, 0, 1), -EINVAL,
		       "ends at the head");
	expect_refusal(DIFF("a", "b", 9, 0, 1), DIFF("", "c", 9, 0, 1), -EINVAL,
		       "starts from nothing");
	expect_refusal(DIFF("", "", 9, 0, 1), DIFF("", "", 9, 0, 1), -EINVAL,
		       "ends at the head, but it starts from nothing");
}

static void extents_out_of_order_are_refused(void **state)
{
	expect_refusal(DIFF("a", "b", 9, 4, 1, 0, 1), DIFF("b", "c", 9, 0, 1),
		       -EOPNOTSUPP, "out of order");
	expect_refusal(DIFF("a", "b", 9, 0, 1), DIFF("b", "c", 9, 0, 3, 2, 3),
		       -EOPNOTSUPP, "out of order");
}

static void damage_is_found_even_where_nothing_is_kept(void **state)
{
	struct memory_sink cut = DIFF("a", "b", 9, 5, 1, 7, 1);
	struct memory_sink longer = DIFF("b", "c", 9, 0, 1);

	cut.len--;
	expect_refusal(cut, DIFF("b", "c", 2, 0, 2), -EBADMSG, "truncated");
	longer.sink.write(&longer.sink, "e", 1, NULL);
	expect_refusal(DIFF("a", "b", 9, 0, 1), longer, -EBADMSG, "trailing");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_merged_diff_does_what_its_parts_do),
		cmocka_unit_test(extents_may_be_longer_than_4_gib),
		cmocka_unit_test(a_data_extent_of_5_gib_passes_in_small_parts),
		cmocka_unit_test(diffs_that_do_not_meet_are_refused),
		cmocka_unit_test(extents_out_of_order_are_refused),
		cmocka_unit_test(damage_is_found_even_where_nothing_is_kept),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
