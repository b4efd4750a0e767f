// SPDX-License-Identifier: GPL-2.0
/*
 * A cache under random requests, crashes and faults of its cluster. Each write
 * has a number, which it puts into every cell that it covers.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/cache-rig.h"

#include <cmocka.h>

#define CELL 2560ULL /* so that requests are not in whole blocks */
#define CELLS (RIG_IMAGE_BYTES / CELL)
#define CRASHES 8
#define REQUESTS 200 /* at most, between two crashes */
#define WRITES (CRASHES * REQUESTS + 1)

struct write {
	u32 first, end; /* cells */
	bool zero;
	u32 needs; /* how many were durable when it began */
	bool durable;
};

struct world {
	struct cache_rig rig;
	u64 seed;
	u32 longest, depth, flush_one_in, in_flight;

	struct write writes[WRITES]; /* the first is the image's zeros */
	u32 nr_writes;
	u32 fresh; /* older writes that a crash has lost must stay lost */
	u32 completed[WRITES], nr_completed;
	u32 durable[WRITES], nr_durable;
	u32 verified; /* of the durable ones, in the cluster */

	/* For each cell. */
	bool busy[CELLS];
	u32 newest[CELLS], safe[CELLS], in_cluster[CELLS];
};

struct request {
	struct io io;
	struct world *world;
	u32 first, end;
	u32 number; /* of a write; for a flush, how many had completed */
};

#define check(world, condition)                                             \
	do {                                                                \
		if (!(condition))                                           \
			fail_msg("%s is false; repeat with URBD_SEED=%llu", \
				 #condition, (world)->seed);                \
	} while (0)

static void render(u8 *cell, u32 number)
{
	memset(cell, (u8)number, CELL);
	memcpy(cell, &number, sizeof(number));
}

static u32 number_in(const struct world *world, const u8 *cell)
{
	u8 expected[CELL];
	u32 number;

	memcpy(&number, cell, sizeof(number));
	render(expected, number);
	check(world, number < world->nr_writes);
	check(world, !memcmp(cell, expected, CELL));
	return number;
}

static bool shows(const struct world *world, const u8 *cell, u32 number)
{
	return number_in(world, cell) ==
	       (world->writes[number].zero ? 0 : number);
}

/* No two zeroings have the same range. Gives 0 if there is none. */
static u32 find_zeroing(const struct world *world, u32 first, u32 end)
{
	u32 number = world->nr_writes;

	while (--number) {
		const struct write *write = &world->writes[number];

		if (write->zero && write->first == first && write->end == end)
			break;
	}
	return number;
}

/* The cluster never goes back, and never has a write ahead of a flushed one. */
static void arriving(struct cache_rig *rig, const struct io *io, u64 at)
{
	struct world *world = container_of(rig, struct world, rig);
	const u32 first = at / CELL, end = (at + io->length) / CELL;
	const u32 number = io->op == IO_ZERO ? find_zeroing(world, first, end) :
					       number_in(world, io->buf);
	const struct write *write = &world->writes[number];

	check(world, write->first == first && write->end == end);
	for (; world->verified < write->needs; world->verified++) {
		const u32 earlier = world->durable[world->verified];

		for (u32 cell = world->writes[earlier].first;
		     cell < world->writes[earlier].end; cell++)
			check(world, world->in_cluster[cell] >= earlier);
	}
	for (u32 cell = first; cell < end; cell++) {
		check(world, world->in_cluster[cell] <= number);
		world->in_cluster[cell] = number;
	}
}

static void make_durable(struct world *world, u32 number)
{
	struct write *write = &world->writes[number];

	if (write->durable)
		return;
	write->durable = true;
	world->durable[world->nr_durable++] = number;
	for (u32 cell = write->first; cell < write->end; cell++)
		world->safe[cell] = MAX(world->safe[cell], number);
}

static void take_effect(const struct request *request)
{
	struct world *world = request->world;
	const struct io *io = &request->io;
	const bool writes = io->op == IO_WRITE || io->op == IO_ZERO;

	for (u32 i = 0; io->op == IO_FLUSH && i < request->number; i++)
		make_durable(world, world->completed[i]);
	for (u32 cell = request->first; cell < request->end; cell++) {
		const u8 *data = (u8 *)io->buf + (cell - request->first) * CELL;

		if (writes)
			world->newest[cell] = request->number;
		else
			check(world, shows(world, data, world->newest[cell]));
	}
	if (writes)
		world->completed[world->nr_completed++] = request->number;
	if (io->fua)
		make_durable(world, request->number);
}

static void request_done(struct io *io, int err)
{
	struct request *request = container_of(io, struct request, io);
	struct world *world = request->world;

	if (!world->rig.crashed) {
		check(world, !err);
		take_effect(request);
	}
	memset(world->busy + request->first, 0, request->end - request->first);
	world->in_flight--;
	free(io->buf);
	free(request);
}

static void make_write(struct world *world, struct request *request)
{
	struct rng *rng = &world->rig.sim.rng;
	const bool zero = rng_one_in(rng, 8) &&
			  !find_zeroing(world, request->first, request->end);

	request->number = world->nr_writes++;
	world->writes[request->number] =
		(struct write){ .first = request->first,
				.end = request->end,
				.zero = zero,
				.needs = world->nr_durable };
	request->io.op = zero ? IO_ZERO : IO_WRITE;
	request->io.fua = rng_one_in(rng, 2 * world->flush_one_in);
	for (u64 at = 0; at < request->io.length; at += CELL)
		render((u8 *)request->io.buf + at, request->number);
}

/* Requests in flight do not overlap, so each cell has one history. */
static void send_request(struct world *world)
{
	struct rng *rng = &world->rig.sim.rng;
	struct request *request = xzalloc(sizeof(*request));
	const u32 first = rng_below(rng, CELLS);
	u32 end = first, limit = first + rng_scale(rng, world->longest);

	if (rng_one_in(rng, world->flush_one_in))
		limit = first;
	while (end < MIN(limit, CELLS) && !world->busy[end])
		world->busy[end++] = true;
	*request = (struct request){
		.io = { .op = end > first ? IO_READ : IO_FLUSH,
			.length = (end - first) * CELL,
			.buf = xzalloc((end - first) * CELL + 1),
			.done = request_done },
		.world = world,
		.first = first,
		.end = end,
		.number = world->nr_completed,
	};
	if (end > first && !rng_one_in(rng, 4))
		make_write(world, request);
	world->in_flight++;
	cache_submit(world->rig.cache, &request->io, first * CELL);
}

static void work(struct world *world)
{
	struct sim *sim = &world->rig.sim;

	for (u32 left = rng_scale(&sim->rng, REQUESTS); left; left--) {
		const u64 deadline = sim->now + 600 * SEC;

		while (world->in_flight >= world->depth)
			check(world, sim_step(sim) && sim->now < deadline);
		if (!world->in_flight && rng_one_in(&sim->rng, 32)) {
			world->rig.in_use = false;
			cache_poke(world->rig.cache);
			sim_sleep(sim, rng_scale(&sim->rng, 2 * SEC));
			world->rig.in_use = true;
		}
		send_request(world);
	}
	sim_sleep(sim, rng_scale(&sim->rng, 10 * MSEC));
}

/* The oldest write from @least on that may be what the cell shows. */
static u32 survivor(const struct world *world, const u8 *image, u32 cell,
		    u32 least)
{
	u32 number = least;

	while (cell < world->writes[number].first ||
	       cell >= world->writes[number].end ||
	       !shows(world, image + cell * CELL, number)) {
		number = MAX(number + 1, world->fresh);
		check(world, number < world->nr_writes);
	}
	return number;
}

static void crash(struct world *world)
{
	struct cache_rig *rig = &world->rig;
	const bool cut = !rng_one_in(&rig->sim.rng, 4);
	u8 *image = xzalloc(RIG_IMAGE_BYTES);

	cache_rig_crash(rig, cut ? SIM_POWER_CUT : SIM_PROCESS_DEATH);
	check(world, !world->in_flight);
	if (rng_one_in(&rig->sim.rng, 4)) {
		sim_sleep(&rig->sim, rng_scale(&rig->sim.rng, 10 * MSEC));
		cache_rig_crash(rig, SIM_POWER_CUT);
	}
	check(world, !cache_rig_io(rig, IO_READ, 0, RIG_IMAGE_BYTES, image));
	for (u32 cell = 0; cell < CELLS; cell++)
		world->safe[cell] = world->newest[cell] =
			survivor(world, image, cell,
				 cut ? world->safe[cell] : world->newest[cell]);
	world->fresh = world->nr_writes;
	world->nr_completed = 0;
	free(image);
}

static void check_hand_over(struct world *world)
{
	struct cache_rig *rig = &world->rig;

	rig->in_use = false;
	cache_poke(rig->cache);
	sim_sleep(&rig->sim, 600 * SEC);
	check(world, !rig->marked);
	check(world, cache_status(rig->cache).condition == CACHE_UNUSED);
	for (u32 cell = 0; cell < CELLS; cell++)
		check(world, shows(world, rig->image + cell * CELL,
				   world->newest[cell]));
}

static void live(u64 seed)
{
	struct world *world = xzalloc(sizeof(*world));
	struct cache_rig *rig = &world->rig;
	struct rng *rng = &rig->sim.rng;

	cache_rig_start(rig, seed);
	rig->arriving = arriving;
	rig->fail_one_in = rng_one_in(rng, 4) ? 100 : 0;
	rig->fence_one_in = rng_one_in(rng, 4) ? 500 : 0;
	world->seed = seed;
	world->writes[world->nr_writes++] =
		(struct write){ .end = CELLS, .zero = true };
	world->longest = rng_one_in(rng, 3) ? CELLS : rng_scale(rng, 16);
	world->depth = rng_scale(rng, 32);
	world->flush_one_in = 1 + rng_scale(rng, 64);
	for (u32 i = 0; i < CRASHES; i++) {
		work(world);
		crash(world);
	}
	check_hand_over(world);
	cache_rig_stop(rig);
	free(world);
}

static void crashes_lose_nothing_and_the_cluster_is_always_consistent(void **s)
{
	const char *chosen = getenv("URBD_SEED");
	const u64 first = chosen ? strtoull(chosen, NULL, 10) : 1;
	const u64 seeds = getenv("URBD_SOAK") ? 2000 : 40;

	for (u64 i = 0; i < (chosen ? 1 : seeds); i++)
		live(first + i);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			crashes_lose_nothing_and_the_cluster_is_always_consistent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
