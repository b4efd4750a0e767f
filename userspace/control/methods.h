/* SPDX-License-Identifier: GPL-2.0 */
/* The methods for images and the store. Only the I/O thread may call. */
#ifndef CONTROL_METHODS_H
#define CONTROL_METHODS_H

#include "control/call.h"
#include "control/settings.h"
#include "image/catalog.h"

/* The context of these methods. */
struct served {
	struct sched *sched;
	struct array *array;
	struct catalog *catalog;
	struct tasks *tasks;
	struct mirrors *mirrors;
	struct purger *purger;
	const struct settings *settings;
	/*
	 * The store's counters when a scrub of everything last found no fault.
	 */
	u64 cleared_bad_reads;
	u64 cleared_retries;
};

static inline struct catalog *served_catalog(const struct served *served)
{
	return served->catalog;
}

extern const struct method array_methods[];
extern const struct method ceph_methods[];
extern const struct method ceph_stage_methods[];
extern const struct method config_methods[];
extern const struct method compact_methods[];
extern const struct method defrag_methods[];
extern const struct method diff_methods[];
extern const struct method group_methods[];
extern const struct method health_methods[];
extern const struct method image_methods[];
extern const struct method name_methods[];
extern const struct method place_methods[];
extern const struct method map_methods[];
extern const struct method migration_methods[];
extern const struct method mirror_methods[];
extern const struct method mirror_pool_methods[];
extern const struct method perf_methods[];
extern const struct method schedule_methods[];
extern const struct method scrub_methods[];
extern const struct method snap_methods[];
extern const struct method stage_methods[];
extern const struct method store_methods[];

#define SPEC_PARAM                         \
	{                                  \
		"spec", PARAM_STRING, true \
	}
#define PLACE_PARAM                        \
	{                                  \
		"pool", PARAM_STRING, true \
	}

#define CREATE_PARAMS                                   \
	PARAMS(SPEC_PARAM, { "size", PARAM_U64, true }, \
	       { "order", PARAM_U64, true },            \
	       { "stripe_unit", PARAM_U64, true },      \
	       { "stripe_count", PARAM_U64, true },     \
	       { "features", PARAM_U64, true },         \
	       { "parent", PARAM_STRING, false },       \
	       { "thick", PARAM_BOOL, false },          \
	       { "data_pool", PARAM_STRING, false },    \
	       { "guards_parent", PARAM_BOOL, false })
/* Reads those, with a new UUID. Gives false after it has refused the call. */
bool call_options(struct call *call, const struct served *served,
		  struct image_options *options);

/*
 * If the call's image is an import that has yet to be filled, gives true and
 * has that done. @then follows, unless the call has failed.
 */
bool call_await_fill(struct call *call, void *context,
		     void (*then)(struct call *call, void *context));

typedef void answer_fn(struct call *call, struct served *served);
/* Calls @answer once the stores' figures are exact, or that takes too long. */
void call_settled(struct call *call, struct served *served, answer_fn *answer);
/* Likewise, once each store has given its figures as they stand. */
void call_refreshed(struct call *call, struct served *served,
		    answer_fn *answer);
void describe_space(json_object *object, const struct store_stats *stats);

#endif
