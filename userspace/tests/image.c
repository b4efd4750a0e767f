// SPDX-License-Identifier: GPL-2.0
/* Open images: which requests they take, and who may write. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "image/features.h"
#include "tests/support/image-rig.h"

#include <cmocka.h>

struct client {
	struct opener opener;
	bool gone;
};

static u8 data[IO_MAX_BYTES + 1] = { 1 };
static const struct io a_write = { .op = IO_WRITE, .length = 512, .buf = data };
static const struct io a_read = { .op = IO_READ, .length = 512, .buf = data };
static const struct io a_zero = { .op = IO_ZERO, .length = 512 };

static bool has_gone(struct opener *opener)
{
	return container_of(opener, struct client, opener)->gone;
}

static struct opener *join(struct rig *rig, struct client *client, u64 id)
{
	static const struct opener_ops ops = { .leaving = has_gone };

	*client = (struct client){
		.opener = { .ops = &ops,
			    .kind = OPENER_NBD,
			    .client = id,
			    .pid = (pid_t)id },
	};
	assert_int_equal(
		image_open(rig->catalog, "a", &client->opener, &rig->error), 0);
	return &client->opener;
}

static struct rig *rig_with_image(u64 features)
{
	struct rig *rig = rig_new(1);
	struct image_options options = rig_options(rig, 8 * MiB);

	options.features = features;
	assert_int_equal(rig_create(rig, "a", &options), 0);
	return rig;
}

static bool each_byte_within(const struct image_info *info, const struct io *io)
{
	const u32 order = info->layout.order;

	for (u64 at = io->offset; at < io->offset + io->length; at++) {
		if (urbd_stripe_offset(&info->layout,
				       io->object + (at >> order),
				       at % (1U << order)) >= info->size)
			return false;
	}
	return true;
}

static void a_request_is_taken_only_if_each_byte_is_in_the_image(void **state)
{
	struct rig *rig = rig_new(1);

	for (u64 seed = 0; seed < 60; seed++) {
		struct rng rng = { seed };
		struct image_options options =
			rig_options(rig, rng_below(&rng, 64) * 512 + seed % 2);
		struct client client;

		options.layout =
			(struct urbd_layout){ 12, 512 << rng_below(&rng, 4),
					      rng_range(&rng, 1, 4) };
		assert_int_equal(rig_create(rig, "a", &options), 0);
		join(rig, &client, 0);
		for (int i = 0; i < 100; i++) {
			const struct io io = {
				.op = IO_EXTENT,
				.object = rng_below(&rng, 9),
				.offset = rng_below(&rng, 8) * 512,
				.length = rng_scale(&rng, 24) * 512 +
					  rng_below(&rng, 3) - 1,
			};
			const bool within = each_byte_within(
				image_info(&client.opener), &io);

			if (rig_io(rig, &client.opener, io) !=
			    (within ? 0 : -EINVAL))
				fail_msg("seed %llu, request %d", seed, i);
		}
		image_close(&client.opener);
		assert_int_equal(rig_remove(rig, "a"), 0);
	}
	rig_free(rig);
}

static void malformed_requests_are_refused(void **state)
{
	const struct io cases[] = {
		{ .op = IO_READ, .buf = data },
		{ .op = IO_READ, .length = IO_MAX_BYTES + 1, .buf = data },
		{ .op = IO_WRITE,
		  .offset = 4 * MiB - 1,
		  .length = 2,
		  .buf = data },
		{ .op = IO_ZERO, .offset = 4 * MiB, .length = 1 },
		{ .op = IO_ZERO, .offset = 2, .length = UINT64_MAX },
		{ .op = IO_ZERO, .object = UINT64_MAX, .length = 8 * MiB },
		{ .op = IO_ZERO, .object = 1ULL << 42, .length = 1 },
		{ .op = IO_EXTENT + 1, .length = 1 },
	};
	struct rig *rig = rig_with_image(FEATURES_DEFAULT);
	struct client client;

	join(rig, &client, 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(rig_io(rig, &client.opener, cases[i]),
				 -EINVAL);
	client.opener.read_only = true;
	assert_int_equal(rig_io(rig, &client.opener, a_write), -EROFS);
	assert_int_equal(rig_io(rig, &client.opener, a_zero), -EROFS);
	image_close(&client.opener);
	rig_free(rig);
}

static void the_first_writer_keeps_the_lock_until_its_last_close(void **state)
{
	struct rig *rig = rig_with_image(FEATURES_DEFAULT);
	struct client first, twin, other;
	struct outcome locked = { 0 };

	join(rig, &other, 8);
	assert_int_equal(rig_io(rig, join(rig, &first, 7), a_write), 0);
	assert_int_equal(rig_io(rig, join(rig, &twin, 7), a_write), 0);
	assert_int_equal(rig_io(rig, &other.opener, a_read), 0);
	assert_int_equal(rig_io(rig, &other.opener, a_write), -EPERM);
	image_close(&first.opener);
	assert_int_equal(rig_io(rig, &other.opener, a_zero), -EPERM);
	image_lock(&other.opener, &rig->error, outcome_set, &locked);
	assert_false(locked.done);
	assert_int_equal(rig_wait(rig, &locked), -EBUSY);
	assert_non_null(strstr(rig->error.text, "process 7"));
	image_close(&twin.opener);
	assert_int_equal(rig_io(rig, &other.opener, a_write), 0);
	image_close(&other.opener);
	rig_free(rig);
}

static void openers_without_a_client_are_rivals_unless_shared(void **state)
{
	for (int shared = 0; shared < 2; shared++) {
		struct rig *rig = rig_with_image(shared ? 0 : FEATURES_DEFAULT);
		struct outcome locked = { 0 };
		struct client one, two;

		image_lock(join(rig, &one, 0), &rig->error, outcome_set,
			   &locked);
		assert_int_equal(rig_io(rig, join(rig, &two, 0), a_write),
				 shared ? 0 : -EPERM);
		assert_int_equal(rig_wait(rig, &locked), 0);
		image_close(&one.opener);
		image_close(&two.opener);
		rig_free(rig);
	}
}

static void a_holder_that_has_gone_is_waited_for(void **state)
{
	struct rig *rig = rig_with_image(FEATURES_DEFAULT);
	struct outcome locked = { 0 };
	struct client old, new;
	struct rig_io request;

	assert_int_equal(rig_io(rig, join(rig, &old, 7), a_write), 0);
	old.gone = true;
	rig_submit(join(rig, &new, 8), &request, a_write);
	image_lock(&new.opener, &rig->error, outcome_set, &locked);
	assert_int_equal(rig_io(rig, &old.opener, a_write), 0);
	sim_drain(&rig->sim);
	assert_false(request.outcome.done || locked.done);
	image_close(&old.opener);
	assert_int_equal(rig_wait(rig, &request.outcome), 0);
	assert_int_equal(rig_wait(rig, &locked), 0);
	image_close(&new.opener);
	rig_free(rig);
}

static void removal_is_refused_while_open_but_waits_for_a_leaver(void **state)
{
	struct rig *rig = rig_with_image(FEATURES_DEFAULT);
	struct outcome removed = { 0 };
	struct opener late = { 0 };
	struct client client;

	join(rig, &client, 7);
	assert_int_equal(rig_remove(rig, "a"), -EBUSY);
	client.gone = true;
	image_remove(rig->catalog, "a", &rig->error, outcome_set, &removed);
	assert_int_equal(rig_io(rig, &client.opener, a_write), 0);
	sim_drain(&rig->sim);
	assert_false(removed.done);
	assert_int_equal(image_open(rig->catalog, "a", &late, &rig->error),
			 -ENOENT);
	image_close(&client.opener);
	assert_int_equal(rig_wait(rig, &removed), 0);
	rig_free(rig);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_request_is_taken_only_if_each_byte_is_in_the_image),
		cmocka_unit_test(malformed_requests_are_refused),
		cmocka_unit_test(
			the_first_writer_keeps_the_lock_until_its_last_close),
		cmocka_unit_test(
			openers_without_a_client_are_rivals_unless_shared),
		cmocka_unit_test(a_holder_that_has_gone_is_waited_for),
		cmocka_unit_test(
			removal_is_refused_while_open_but_waits_for_a_leaver),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
