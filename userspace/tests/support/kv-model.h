/* SPDX-License-Identifier: GPL-2.0 */
/* A database on a simulated device, and a model of what it should hold. */
#ifndef TESTS_SUPPORT_KV_MODEL_H
#define TESTS_SUPPORT_KV_MODEL_H

#include "base/endian.h"
#include "store/kv/kv.h"
#include "tests/sim/sim.h"

#define MODEL_KEYS 32768

struct model_key {
	__be64 zero;
	__be64 number;
};

struct model_key model_key(u32 number);

/*
 * A value is a sum, then bytes that do not compress. Merging adds to the sum.
 */
struct model_value {
	u64 sum;
	u64 filler; /* their seed */
	u32 len; /* 0 if there is no value */
};

/* Key N is in table N % KV_TABLES. */
struct kv_model {
	struct sim sim;
	struct rng rng;
	struct dev *dev;
	struct super super;
	struct kv_config config;
	struct kv *kv;
	struct error error;
	struct kv_batch *batch;
	struct model_value committed[MODEL_KEYS];
	struct model_value pending[MODEL_KEYS]; /* with @batch applied */
};

/* Creates a database and leaves it open. */
struct kv_model *model_new(u64 seed, u64 store_size, bool threaded);
void model_free(struct kv_model *model);

int model_open(struct kv_model *model);
/* Stops the device at once, closes the database, and restarts the device. */
void model_crash(struct kv_model *model, enum sim_crash crash);

/* These add to @batch. A length is from 8 to KV_MERGE_MAX. */
void model_put(struct kv_model *model, u32 key, u32 len);
void model_merge(struct kv_model *model, u32 key);
void model_delete(struct kv_model *model, u32 key);
/* Makes @count random changes among the first @keys keys. */
void model_shuffle(struct kv_model *model, u32 count, u32 keys);
int model_commit(struct kv_model *model);

#define MODEL_DIFFERS 1

/*
 * Compares the database, by scans and by lookups, with @committed or else with
 * @pending, and makes both what it found. Gives 0, MODEL_DIFFERS or an errno.
 */
int model_verify(struct kv_model *model);

#endif
