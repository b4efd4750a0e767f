/* SPDX-License-Identifier: GPL-2.0 */
/* What the parts of the simulator share. */
#ifndef TESTS_SIM_WORLD_H
#define TESTS_SIM_WORLD_H

#include "image/defrag.h"
#include "image/sparsify.h"
#include "tests/sim/host.h"
#include "tests/sim/model.h"
#include "tests/sim/sim.h"
#include "tests/sim/simulator.h"

#define SUBJECTS 16
/* The last subject only fills the store, in the runs that want it full. */
#define BALLAST (SUBJECTS - 1)
/* Each snapshot that is being taken has a slot in the timeline too. */
#define MAX_DEPTH (MODEL_SLOTS - SUBJECTS)
#define MAX_SPOTS 512
/* The rest of a stage's name is that of the image which it becomes. */
#define STAGE_PREFIX "stage-"
#define ABSENT UINT64_MAX
/* Fewer bad reads than this are no excuse: the store must try again. */
#define FAULTS_TO_GIVE_UP 3

enum kind {
	KIND_HEAD,
	KIND_SNAPSHOT,
	KIND_STAGE
};

/* An image, a snapshot or a stage, and what is known of it. */
struct subject {
	struct world *world;
	enum kind kind;
	char name[32];
	struct subject *owner; /* a snapshot's image, or a stage's target */
	u32 number; /* later subjects have higher ones */
	struct image_options options; /* .size is ABSENT if there is none */
	u64 top; /* a head's layer, which tells if its contents were replaced */
	bool shared; /* its blocks may be another's, and cost space to change */

	/* While a change may or may not be there: what it would bring. */
	u64 next_size;
	struct model next;
	bool replacing;
	const char *end_snapshot; /* the spec of one that comes with it */
	bool changing;
	bool may_lack_space;
	struct subject *source; /* a snapshot that the change needs */
	u32 users; /* changes that have it as their source */
	struct model_op cut; /* of a snapshot that is being taken */
	struct sparsify sparsify;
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
	bool several; /* stores, which come and go */
	/* Both: the first store is full and stays, and the others have room. */
	bool crowded;
	bool sides; /* the metadata moves between devices */
	bool checksums; /* csum_type changes */
	/* Also to the types that miss some flipped bits, so none is flipped. */
	bool tiny_checksums;
	bool defragments;
	bool families; /* snapshots and all that builds on them */
	u32 slots; /* how many subjects it uses */
	u32 numbers;
	u32 spots;
	struct habits habits;
	u64 recovery_changes; /* the most writes and barriers that one took */
	u32 crashes;
	struct sim sim;
	struct dev *dev;
	enum weather weather;
	u64 faults_before; /* this weather */
	bool writes_stopped; /* perhaps, by earlier weather in this life */

	struct sim_host host;
	struct array *array;
	struct catalog *catalog;
	u64 store_size; /* at least */
	u64 growing_to; /* or 0 */
	struct error grow_error;
	struct error stores_error;
	/* A bit for each of the host's devices that surely is a member. */
	u32 steady;
	bool missing; /* one of them, in this life */
	bool unsettled; /* the next start must find them all */
	struct error csum_error;
	struct defragment defrag; /* under way if it has done() */
	struct error defrag_error;

	struct timeline timeline;
	u64 verified; /* on the timeline's clock */
	struct subject subjects[SUBJECTS];
	u32 requests; /* in flight */
	u32 changes; /* in flight */
	bool change_failed; /* only the next start tells what it did */
};

/* world.c */
_Noreturn void violation(const struct world *world, const char *format, ...)
	__printf(2, 3);
void narrate(const struct world *world, const char *format, ...) __printf(2, 3);
/* Steps until *@count is at most @limit. */
void wait_for(struct world *world, const u32 *count, u32 limit);
/* Steps, unless nothing has come of that for a long time @since. */
void step_or_give_up(struct world *world, u64 since);
void finish_changes(struct world *world);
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
/* Starts to read some of the blocks whose contents are not known. */
void read_unknown(struct subject *subject);
void fill_store(struct subject *subject);

/* subject.c */
/* Gives an unused subject a new name, and makes it of this kind. */
void subject_reset(struct subject *subject, enum kind kind,
		   struct subject *owner);
/* Opens it, and learns whether an interrupted change happened. */
void subject_open(struct subject *subject);
/* Waits for its requests first. */
void subject_close(struct subject *subject);
bool subject_exists(const struct subject *subject);
/* The stage on @target, or NULL. */
struct subject *subject_stage(const struct subject *target);
/* Whether no change is under way to it, its image or its snapshots. */
bool subject_at_rest(const struct subject *subject);
/* Its next change gives it other contents, perhaps of the same size. */
void subject_expect_replacement(struct subject *head);
/* Call the first before a change; it ends with the second, given @subject. */
void change_begin(struct subject *subject, const char *what, u64 size,
		  bool may_lack_space);
void change_done(void *arg, int err);

/* changes.c */
void change_something(struct world *world);
struct urbd_layout pick_layout(struct rng *rng);
void create_image(struct subject *subject, u64 size);
/* Gives false if it has snapshots, and so must stay. */
bool remove_image(struct subject *subject);

/* family.c */
void derive_something(struct subject *unused);
void use_snapshot(struct subject *snapshot);
void end_stage(struct subject *stage);
void remove_snapshot(struct subject *snapshot);
/* Does nothing if it is no clone. */
void flatten(struct subject *head);
void sparsify(struct subject *head);

/* sides.c; gives whether it succeeded */
bool move_metadata(struct world *world);

/* checksums.c */
void change_csum_type(struct world *world);

/* defrag.c */
void defragment(struct world *world);

/* stores.c */
void make_stores(struct world *world);
/* Which of the host's devices to leave out of a start, or SIM_STORES. */
u32 pick_absentee(struct world *world);
int open_stores(struct world *world, u32 absentee, struct error *error);
/* Before the array is closed. */
void note_stores(struct world *world);
bool stores_are_changing(struct world *world);
void change_stores(struct world *world);
/* Keeps the pool to the first store, or lets it use all. */
void confine_pool(struct world *world, bool confined);

/* diffs.c */
void check_a_diff(struct subject *to);

#endif
