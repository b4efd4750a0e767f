/* SPDX-License-Identifier: GPL-2.0 */
/* What the parts of the simulator share. */
#ifndef TESTS_SIM_WORLD_H
#define TESTS_SIM_WORLD_H

#include "image/catalog.h"
#include "tests/sim/model.h"
#include "tests/sim/sim.h"
#include "tests/sim/simulator.h"

#define SUBJECTS 4
/* The last subject only fills the store, in the runs that want it full. */
#define BALLAST (SUBJECTS - 1)
#define MAX_SPOTS 512
#define ABSENT UINT64_MAX
/* Fewer bad reads than this are no excuse: the store must try again. */
#define FAULTS_TO_GIVE_UP 3

/* An image's name, and what is known of the image. */
struct subject {
	struct world *world;
	char name[8];
	struct image_options options; /* .size is ABSENT if there is no image */
	/* Differs from options.size while a change may or may not be there. */
	u64 next_size;
	bool changing;
	struct error error;
	struct opener opener;
	bool open;
	u32 in_flight;
	struct model model;
	bool damaged; /* at some time */
	/* Requests go near these image offsets, so that they meet. */
	u64 spots[MAX_SPOTS];
};

/* What the device does wrong, from one start of the store to its end. */
enum weather {
	WEATHER_FAIR,
	WEATHER_FLAKY_READS,
	WEATHER_FAILING_WRITES,
	WEATHER_FLAKY_METADATA,
	WEATHER_FAILING_METADATA,
	WEATHERS,
};

/* Each life draws its own, since no one mix of requests finds every bug. */
struct habits {
	u32 depth;
	u32 actions;
	u32 spots; /* how many of them it uses */
	u32 spread; /* bytes from a spot */
	u32 longest;
	u32 flush_one_in, fua_one_in, partial_one_in;
	u32 change_one_in, settle_one_in, sleep_one_in;
};

struct world {
	u64 seed;
	bool verbose;
	struct simulator_totals *totals;
	struct rng rng;
	bool full; /* the store is kept so */
	u32 spots;
	struct habits habits;
	u64 recovery_changes; /* the most writes and barriers that one took */
	u32 crashes;
	struct sim sim;
	struct dev *dev;
	enum weather weather;
	u64 faults_before; /* this weather */
	bool writes_stopped; /* perhaps, by earlier weather in this life */

	struct store_config config;
	struct store *store;
	struct catalog *catalog;
	u64 store_size; /* at least */
	u64 growing_to; /* or 0 */
	struct error grow_error;

	struct timeline timeline;
	u64 verified; /* on the timeline's clock */
	struct subject subjects[SUBJECTS];
	u32 requests; /* in flight */
	u32 changes; /* in flight */
};

/* world.c */
_Noreturn void violation(const struct world *world, const char *format, ...)
	__printf(2, 3);
void narrate(const struct world *world, const char *format, ...) __printf(2, 3);
/* Steps until *@count is at most @limit. */
void wait_for(struct world *world, const u32 *count, u32 limit);
enum weather pick_weather(struct world *world);
void set_weather(struct world *world, enum weather weather);
/* Whether the device has given a reason for metadata or writes to fail. */
bool metadata_may_fail(const struct world *world);
bool writes_may_fail(const struct world *world);

/* work.c */
struct habits pick_habits(struct world *world);
/* Sends requests and changes until the device freezes, or enough are sent. */
void work(struct world *world);
void settle(struct world *world, bool reclaim);

/* requests.c */
void request_something(struct world *world);
void request_flush(struct world *world);
/* Reads every block that has changed since @time. */
void read_back(struct subject *subject, u64 time);
void fill_store(struct subject *subject);

/* changes.c */
void change_something(struct world *world);
void change_subject(struct subject *subject, u64 size);
/* Opens the image, and learns whether an interrupted change happened. */
void subject_open(struct subject *subject);
void subject_close(struct subject *subject);

#endif
