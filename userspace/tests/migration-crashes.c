// SPDX-License-Identifier: GPL-2.0
/*
 * Migrations under writes, flushes and power cuts. Each write has a number,
 * which it puts into one cell. The number 0 is what the cell held at first.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <uuid.h>

#include "array/private.h"
#include "base/text.h"
#include "image/placement.h"
#include "image/proxy.h"
#include "image/snapshot.h"
#include "migration/migration.h"
#include "remote/ceph/ceph.h"
#include "store/move.h"
#include "tests/support/cluster.h"
#include "tests/support/image-rig.h"

#include <cmocka.h>

#define IMAGE_BYTES (4 * MiB)
#define CELL (8 * KiB)
#define CELLS (IMAGE_BYTES / CELL)
#define CUTS 8

enum route {
	MOVE,
	IMPORT,
	TO_CEPH,
	FROM_CEPH,
};

static const struct migration_request requests[] = {
	[MOVE] = { .source = "rbd/old", .destination = "far/new" },
	[IMPORT] = { .source = "/source",
		     .import = "/source",
		     .destination = "far/new" },
	[TO_CEPH] = { .source = "rbd/old", .destination = "ceph:rbd/new" },
	[FROM_CEPH] = { .source = "ceph:rbd/old", .destination = "far/new" },
};

struct world {
	struct rig *rig;
	u64 seed;
	enum route route;
	bool aborts;
	bool prepared, ended; /* it was told so */

	struct migration_request request;
	struct migration_run run;
	struct outcome step;
	struct timer visit;

	u32 writes;
	u32 flushed[CELLS], completed[CELLS], sent[CELLS];
};

#define check(world, condition)                                        \
	do {                                                           \
		if (!(condition))                                      \
			fail_msg("%s is false (%s); URBD_SEED=%llu",   \
				 #condition, (world)->rig->error.text, \
				 (world)->seed);                       \
	} while (0)

static void render(u8 *data, u32 cell, u32 number)
{
	const u32 label[] = { number, cell };

	memset(data, (u8)(1 + number + cell), CELL);
	memcpy(data, label, sizeof(label));
}

static _Alignas(BLOCK_BYTES) u8 original[IMAGE_BYTES];

static int open_source(struct remote *remote, struct remote_call *call)
{
	remote->info = (struct remote_info){ IMAGE_BYTES, .identity = "same" };
	return 0;
}

static int close_source(struct remote *remote, struct remote_call *call)
{
	return 0;
}

static void read_source(struct remote *remote, struct remote_io *io)
{
	if (io->io.op == IO_READ) {
		memcpy(io->io.buf, original + io->at, io->io.length);
	} else {
		assert_int_equal(io->io.op, IO_EXTENT);
		io->io.run.hole = false;
		io->io.run.length = io->io.length;
	}
	remote_io_end(io, 0);
}

/* In place of the product's, whose threads the simulation cannot have. */
const struct remote_ops file_remote = {
	.call = { [REMOTE_OPEN] = open_source, [REMOTE_CLOSE] = close_source },
	.never_blocks = true,
	.submit = read_source,
};

const struct remote_ops ceph_remote = {
	.call = { [0 ... REMOTE_VERBS - 1] = cluster_call },
	.never_blocks = true,
	.submit = cluster_submit,
};

void ceph_settled(struct remote *remote)
{
}

static const char *present_spec(const struct world *world)
{
	if (rig_find(world->rig, "far/new"))
		return "far/new";
	return rig_find(world->rig, "rbd/old") ? "rbd/old" : NULL;
}

static bool may_take(const struct world *world, enum migration_step step)
{
	const char *spec = present_spec(world);
	struct error error;

	return spec &&
	       !migration_check(rig_find(world->rig, spec), step, &error);
}

static bool is_migrating(const struct world *world)
{
	return may_take(world, MIGRATION_ABORT);
}

static bool is_over(const struct world *world)
{
	return world->prepared && !is_migrating(world);
}

static void step_ended(struct migration_run *run, int err)
{
	struct world *world = container_of(run, struct world, run);

	world->ended |= !err && run->step != MIGRATION_EXECUTE;
	outcome_set(&world->step, err);
}

static void prepared(void *arg, int err)
{
	struct world *world = arg;

	world->prepared = !err;
	outcome_set(&world->step, err);
}

static void begin_step(struct world *world)
{
	struct rig *rig = world->rig;
	enum migration_step step = MIGRATION_EXECUTE;

	world->step = (struct outcome){ 0 };
	if (!world->prepared) {
		rng_fill(&rig->sim.rng, world->request.options.uuid,
			 sizeof(world->request.options.uuid));
		migration_prepare(rig->catalog, &world->request, &rig->error,
				  prepared, world);
		return;
	}
	if (may_take(world, MIGRATION_COMMIT))
		step = world->aborts ? MIGRATION_ABORT : MIGRATION_COMMIT;
	else if (!may_take(world, MIGRATION_EXECUTE) ||
		 (world->aborts && rng_one_in(&rig->sim.rng, 3)))
		step = MIGRATION_ABORT;
	world->run = (struct migration_run){ .step = step,
					     .force = world->route == IMPORT,
					     .error = &rig->error,
					     .done = step_ended };
	check(world, !migration_run(rig_find(world->rig, present_spec(world)),
				    &world->run));
}

/* Gives false once the power is off. */
static bool send_request(struct world *world, struct opener *opener)
{
	struct rig *rig = world->rig;
	const u32 cell = rng_below(&rig->sim.rng, CELLS);
	const struct urbd_extent piece =
		urbd_stripe_piece(&opener->layout, cell * CELL, CELL);
	struct io io = { .op = IO_FLUSH };
	u8 *data = xalloc_blocks(CELL / BLOCK_BYTES);
	int err;

	if (!rng_one_in(&rig->sim.rng, 3)) {
		world->sent[cell] = ++world->writes;
		render(data, cell, world->writes);
		io = (struct io){ .op = IO_WRITE,
				  .object = piece.object,
				  .offset = piece.offset,
				  .length = CELL,
				  .buf = data };
	}
	err = rig_io(rig, opener, io);
	free(data);
	check(world, !err || sim_dev_frozen(rig->dev));
	if (!err && io.op == IO_WRITE)
		world->completed[cell] = world->writes;
	else if (!err)
		memcpy(world->flushed, world->completed,
		       sizeof(world->flushed));
	return !err;
}

/* Outlasts the step. But to abort an import, nobody may have it open. */
static void write_some(struct world *world)
{
	struct rig *rig = world->rig;
	struct opener opener = { .kind = OPENER_NBD };
	int left = (int)rng_scale(&rig->sim.rng, 16);

	if (!present_spec(world) ||
	    (world->route == IMPORT && world->run.step == MIGRATION_ABORT))
		return;
	check(world, !image_open(rig->catalog, present_spec(world), &opener,
				 &rig->error));
	while (send_request(world, &opener) &&
	       (--left > 0 || !world->step.done))
		;
	image_close(&opener);
}

/* A client may connect at any moment of a step. */
static void visit(struct timer *timer)
{
	struct world *world = container_of(timer, struct world, visit);
	struct opener opener = { .kind = OPENER_NBD, .read_only = true };
	struct sim *sim = &world->rig->sim;
	const char *spec = present_spec(world);
	struct error error;

	if (spec && !image_open(world->rig->catalog, spec, &opener, &error))
		image_close(&opener);
	sched_timer(&sim->sched, timer, sim_latency(sim));
}

/* Until the migration is over, or the power is off. */
static void work(struct world *world)
{
	struct rig *rig = world->rig;

	while (!is_over(world) && !sim_dev_frozen(rig->dev)) {
		begin_step(world);
		write_some(world);
		check(world, sim_run_until(&rig->sim, &world->step.done));
		check(world, !world->step.err || sim_dev_frozen(rig->dev) ||
				     is_over(world));
		if (!sim_dev_frozen(rig->dev))
			write_some(world);
	}
}

/* The image or its snapshot, to free(). Without a local name it is in Ceph. */
static u8 *read_image(struct world *world, const char *snap)
{
	u8 *image = xalloc_blocks(IMAGE_BYTES / BLOCK_BYTES);
	char *spec;

	if (!present_spec(world)) {
		check(world, cluster_bytes(snap));
		return memcpy(image, cluster_bytes(snap), IMAGE_BYTES);
	}
	spec = format_text("%s%s%s", present_spec(world), snap ? "@" : "",
			   snap ?: "");
	check(world,
	      !rig_transfer(world->rig, spec, IO_READ, 0, IMAGE_BYTES, image));
	free(spec);
	return image;
}

/* A sector may tear, so only what a flush covered has to be whole. */
static void verify(struct world *world)
{
	u8 *image, expected[CELL];

	if (!present_spec(world) && world->route == IMPORT) {
		check(world, world->aborts || !world->prepared);
		return;
	}
	image = read_image(world, NULL);
	for (u64 at = 0; at < IMAGE_BYTES; at += BLOCK_BYTES) {
		const u32 cell = at / CELL;
		u32 number = world->flushed[cell];

		do {
			check(world, number <= world->sent[cell]);
			render(expected, cell, number++);
		} while (memcmp(image + at, expected + at % CELL,
				BLOCK_BYTES) != 0);
	}
	free(image);
}

static void stop(struct world *world)
{
	struct rig *rig = world->rig;

	timer_cancel(&world->visit);
	catalog_stop(rig->catalog);
	while (!migrations_stop(rig->catalog))
		check(world, sim_step(&rig->sim));
}

static void start(struct world *world)
{
	struct rig *rig = world->rig;

	check(world, !rig_open(rig, sim_paths, world->route == MOVE ? 2 : 1));
	migrations_start(rig->catalog);
	proxies_start(rig->catalog);
	visit(&world->visit);
}

static void cut_power(struct world *world)
{
	struct rig *rig = world->rig;

	sim_dev_freeze(rig->dev);
	cluster_freeze_after(0);
	stop(world);
	rig_close(rig);
	sim_dev_restart(rig->dev, SIM_POWER_CUT);
	start(world);
	memcpy(world->completed, world->flushed, sizeof(world->completed));
	world->prepared |= is_migrating(world);
	world->run.step = MIGRATION_EXECUTE;
	check(world, !world->ended || !is_migrating(world));
	verify(world);
}

/* The pool "far" gets a store of its own, so that the data has to move. */
static void add_far_store(struct world *world)
{
	struct rig *rig = world->rig;
	struct dev *dev = sim_dev_add_side(rig->dev, STORE_MIN_SIZE);
	struct outcome added = { 0 };
	static const char *const pools[] = { "rbd", "far" };

	check(world, !catalog_format(dev, dev->size, &rig->error));
	rig->host.devs[1] = dev;
	array_add(rig->array, sim_paths[1], &rig->error, outcome_set, &added);
	check(world, !rig_wait(rig, &added));
	for (u32 i = 0; i < ARRAY_SIZE(pools); i++) {
		char uuid[UUID_STR_LEN];
		u64 pool;
		const int id = sim_store_id(rig->array, i);

		uuid_unparse(rig->array->roll.stores[id].uuid, uuid);
		check(world,
		      !pool_id_of(rig->catalog, pools[i], &pool, &rig->error));
		check(world, !RIG_RUN(rig, pool_set_stores, pool, uuid));
	}
}

/* On one device, the barrier of a commit would hide a flush that is missing. */
static void add_db_device(struct world *world)
{
	struct rig *rig = world->rig;
	struct dev *dev = sim_dev_add_side(rig->dev, 64 * MiB);
	struct store_move move = {
		.changes[PLACE_DB] = { .dev = dev,
				       .path = dev->name,
				       .size = dev->size },
	};

	rig_close(rig);
	check(world, !store_move(rig->dev, &move, &rig->error));
	start(world);
}

static void make_source(struct world *world)
{
	struct rig *rig = world->rig;
	const struct image_options options = rig_options(rig, IMAGE_BYTES);

	if (world->route == IMPORT)
		return;
	if (world->route == FROM_CEPH) {
		cluster_fill(original);
		cluster_snapshot("first");
		return;
	}
	check(world, !rig_create(rig, "rbd/old", &options));
	check(world, !rig_transfer(rig, "rbd/old", IO_WRITE, 0, IMAGE_BYTES,
				   original));
	check(world, !RIG_RUN(rig, snapshot_create, "rbd/old@first", 0));
}

static void check_end(struct world *world)
{
	const struct image_info *old = rig_find(world->rig, "rbd/old");
	const struct image_info *new = rig_find(world->rig, "far/new");
	const bool began_here = world->route == MOVE || world->route == TO_CEPH;
	u8 *first;

	check(world, !old == (!began_here || !world->aborts));
	check(world, !new == (world->route == TO_CEPH || world->aborts));
	check(world, !old || old->layout.order == 22);
	check(world, !new || new->layout.order == 18);
	if (world->route == IMPORT)
		return;
	first = read_image(world, "first");
	check(world, !memcmp(first, original, IMAGE_BYTES));
	free(first);
	/* The marks are removed after the switch. */
	timer_cancel(&world->visit);
	sim_sleep(&world->rig->sim, SEC);
	check(world, cluster_snapshots() == !!cluster_bytes("first"));
}

static void live(u64 seed, enum route route)
{
	struct world *world = xzalloc(sizeof(*world));
	struct rig *rig = rig_new(seed);

	*world = (struct world){
		.rig = rig,
		.seed = seed,
		.route = route,
		.visit.fire = visit,
		.aborts = seed % 3 == 0,
		.request = requests[route],
	};
	world->request.options = rig_options(rig, 0);
	world->request.options.layout = (struct urbd_layout){ 18, 64 * KiB, 2 };
	check(world, !RIG_RUN(rig, pool_create, "far"));
	cluster_start(&rig->sim, rig->dev, IMAGE_BYTES);
	if (route == MOVE)
		add_far_store(world);
	else
		add_db_device(world);
	make_source(world);
	for (u32 i = 0; i < CUTS && !is_over(world); i++) {
		sim_dev_freeze_after(rig->dev, rng_range(&rig->sim.rng, 1,
							 seed % 2 ? 40 : 400));
		cluster_freeze_after(
			rng_range(&rig->sim.rng, 1, 100ULL * (i + 1)));
		work(world);
		cut_power(world);
	}
	if (!is_over(world)) {
		work(world);
		cut_power(world);
	}
	check_end(world);
	stop(world);
	cluster_stop();
	rig_free(rig);
	free(world);
}

static void live_all(enum route route)
{
	const char *chosen = getenv("URBD_SEED");
	const u64 first = chosen ? strtoull(chosen, NULL, 10) : 1;
	const u64 seeds = getenv("URBD_SOAK") ? 150 : 8;

	for (u32 cell = 0; cell < CELLS; cell++)
		render(original + cell * CELL, cell, 0);
	for (u64 i = 0; i < (chosen ? 1 : seeds); i++)
		live(first + i, route);
}

static void a_move_loses_no_flushed_write(void **state)
{
	live_all(MOVE);
}

static void an_import_loses_no_flushed_write(void **state)
{
	live_all(IMPORT);
}

static void the_way_to_ceph_loses_no_flushed_write(void **state)
{
	live_all(TO_CEPH);
}

static void the_way_from_ceph_loses_no_flushed_write(void **state)
{
	live_all(FROM_CEPH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_move_loses_no_flushed_write),
		cmocka_unit_test(an_import_loses_no_flushed_write),
		cmocka_unit_test(the_way_to_ceph_loses_no_flushed_write),
		cmocka_unit_test(the_way_from_ceph_loses_no_flushed_write),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
