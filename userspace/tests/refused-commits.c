// SPDX-License-Identifier: GPL-2.0
/* What goes on after a commit that full metadata has refused. */
#include <setjmp.h>
#include <stdarg.h>

#include "image/family.h"
#include "image/snapshot.h"
#include "tests/support/image-rig.h"

/* The store's own commits, with a refusal that comes when a test wants it. */
void real_commit(struct store *store, struct txn *txn, store_done_fn *done,
		 void *arg);
#define store_commit real_commit
#include "store/commit.c" /* NOLINT(bugprone-suspicious-include) */
#undef store_commit

#include <cmocka.h>

#define SIZE (8 * MiB)

static bool refusing;

void store_commit(struct store *store, struct txn *txn, store_done_fn *done,
		  void *arg)
{
	if (refusing)
		start_commit(store, txn, -ENOSPC, done, arg);
	else
		real_commit(store, txn, done, arg);
}

static int flatten(struct rig *rig)
{
	struct outcome outcome = { 0 };

	image_flatten(rig->catalog, "c", &rig->error, outcome_set, &outcome);
	return rig_wait(rig, &outcome);
}

static const struct image_info *clone_of(struct rig *rig)
{
	const struct image_info *info;

	assert_int_equal(catalog_find(rig->catalog, "c", &info, &rig->error),
			 0);
	return info;
}

static int flatten_state(struct rig *rig)
{
	u32 percent;

	return image_flatten_state(clone_of(rig), &percent);
}

/* "c" is a clone that is being flattened, and inherits a last byte of 7. */
static struct rig *begin_flattening(void)
{
	struct rig *rig = rig_new(1);
	struct image_options options = rig_options(rig, SIZE);
	struct outcome taken = { 0 }, cloned = { 0 };
	u8 byte = 7;

	assert_int_equal(rig_create(rig, "a", &options), 0);
	assert_int_equal(rig_transfer(rig, "a", IO_WRITE, SIZE - 1, 1, &byte),
			 0);
	snapshot_create(rig->catalog, "a@s", 0, &rig->error, outcome_set,
			&taken);
	assert_int_equal(rig_wait(rig, &taken), 0);
	options = rig_options(rig, SIZE);
	image_clone(rig->catalog, "c", "a@s", &options, &rig->error,
		    outcome_set, &cloned);
	assert_int_equal(rig_wait(rig, &cloned), 0);
	assert_int_equal(flatten(rig), 0);
	assert_int_equal(flatten_state(rig), -EINPROGRESS);
	return rig;
}

static void expect_flat(struct rig *rig)
{
	u8 byte = 0;

	sim_sleep(&rig->sim, 10 * SEC);
	assert_int_equal(flatten_state(rig), 0);
	assert_null(image_parent(clone_of(rig)));
	assert_int_equal(rig_transfer(rig, "c", IO_READ, SIZE - 1, 1, &byte),
			 0);
	assert_int_equal(byte, 7);
	rig_free(rig);
}

static void a_refused_flatten_says_so_and_can_be_repeated(void **state)
{
	struct rig *rig = begin_flattening();

	refusing = true;
	sim_sleep(&rig->sim, 10 * SEC);
	refusing = false;
	assert_int_equal(flatten_state(rig), -ENOSPC);
	assert_non_null(image_parent(clone_of(rig)));
	assert_int_equal(flatten(rig), 0);
	expect_flat(rig);
}

static void a_flatten_outlives_a_refused_removal(void **state)
{
	struct rig *rig = begin_flattening();
	int err;

	refusing = true;
	err = rig_remove(rig, "c");
	refusing = false;
	assert_int_equal(err, -ENOSPC);
	expect_flat(rig);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_refused_flatten_says_so_and_can_be_repeated),
		cmocka_unit_test(a_flatten_outlives_a_refused_removal),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
