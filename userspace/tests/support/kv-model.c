// SPDX-License-Identifier: GPL-2.0
#include "tests/support/kv-model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LOOKUP_KEYS 200

struct comparison {
	const struct model_value *values;
	u32 next; /* no key before it is still expected */
	const struct model_key *keys;
};

struct model_key model_key(u32 number)
{
	return (struct model_key){ .number = cpu_to_be64(number) };
}

/* The first operand, with the sum of all their first words. */
static int add_to_sum(u8 *value, const struct slice *operands, size_t count)
{
	u64 sum = 0, more;

	for (size_t i = 0; i < count; i++) {
		if (operands[i].len < sizeof(more))
			return -EUCLEAN;
		memcpy(&more, operands[i].data, sizeof(more));
		sum += more;
	}
	memcpy(value, operands[0].data, operands[0].len);
	memcpy(value, &sum, sizeof(sum));
	return (int)operands[0].len;
}

struct kv_model *model_new(u64 seed, u64 store_size, bool threaded)
{
	struct kv_model *const model = xzalloc(sizeof(*model));

	sim_init(&model->sim, seed);
	model->rng.state = ~seed;
	model->dev = sim_dev_new(&model->sim, store_size);
	model->config.memory = 256 * KiB << rng_below(&model->rng, 9);
	model->config.single_threaded = !threaded;
	for (int i = 0; i < KV_TABLES; i++)
		model->config.merge[i] = add_to_sum;
	if (super_plan(&model->super, store_size, &model->error) ||
	    kv_create(model->dev, &model->super, &model->config, &model->kv,
		      &model->error)) {
		fprintf(stderr, "%s\n", model->error.text);
		abort();
	}
	return model;
}

void model_free(struct kv_model *model)
{
	if (model->kv)
		kv_close(model->kv);
	model->dev->ops->close(model->dev);
	free(model);
}

int model_open(struct kv_model *model)
{
	return kv_open(model->dev, &model->super, &model->config, &model->kv,
		       &model->error);
}

void model_crash(struct kv_model *model, enum sim_crash crash)
{
	sim_dev_freeze(model->dev);
	if (model->kv)
		kv_close(model->kv);
	model->kv = NULL;
	sim_dev_restart(model->dev, crash);
}

static struct kv_batch *batch_of(struct kv_model *model)
{
	if (!model->batch)
		model->batch = kv_batch_new(model->kv);
	return model->batch;
}

static struct slice render(const struct model_value *value, u8 *buf)
{
	struct rng rng = { value->filler };

	rng_fill(&rng, buf, value->len);
	memcpy(buf, &value->sum, sizeof(value->sum));
	return (struct slice){ buf, value->len };
}

void model_put(struct kv_model *model, u32 key, u32 len)
{
	struct model_value *const value = &model->pending[key];
	const struct model_key bytes = model_key(key);
	u8 buf[KV_MERGE_MAX];

	value->sum = rng_next(&model->rng);
	value->filler = rng_next(&model->rng);
	value->len = len;
	kv_put(batch_of(model), key % KV_TABLES,
	       (struct slice){ &bytes, sizeof(bytes) }, render(value, buf));
}

void model_merge(struct kv_model *model, u32 key)
{
	struct model_value *const value = &model->pending[key];
	const u64 more = rng_next(&model->rng);
	const struct model_key bytes = model_key(key);

	value->sum += more;
	value->len = MAX(value->len, sizeof(more));
	kv_merge(batch_of(model), key % KV_TABLES,
		 (struct slice){ &bytes, sizeof(bytes) },
		 (struct slice){ &more, sizeof(more) });
}

void model_delete(struct kv_model *model, u32 key)
{
	const struct model_key bytes = model_key(key);

	model->pending[key] = (struct model_value){ 0 };
	kv_delete(batch_of(model), key % KV_TABLES,
		  (struct slice){ &bytes, sizeof(bytes) });
}

void model_shuffle(struct kv_model *model, u32 count, u32 keys)
{
	while (count--) {
		const u32 key = rng_below(&model->rng, keys);

		if (rng_one_in(&model->rng, 5))
			model_delete(model, key);
		else if (rng_one_in(&model->rng, 3))
			model_merge(model, key);
		else
			model_put(model, key,
				  rng_range(&model->rng, 8, KV_MERGE_MAX));
	}
}

int model_commit(struct kv_model *model)
{
	const int err = kv_commit(batch_of(model));

	model->batch = NULL;
	if (!err)
		memcpy(model->committed, model->pending,
		       sizeof(model->pending));
	return err;
}

/* Whether the model has a value from @c->next up to key @end of its table. */
static bool skipped_any(struct comparison *c, u32 end)
{
	for (; c->next < MIN(end, MODEL_KEYS); c->next += KV_TABLES)
		if (c->values[c->next].len)
			return true;
	return false;
}

static int compare_scanned(void *arg, struct slice key, struct slice value)
{
	struct comparison *const c = arg;
	u8 buf[KV_MERGE_MAX];
	struct slice expected;
	struct model_key bytes;
	u64 number;

	if (key.len != sizeof(bytes))
		return MODEL_DIFFERS;
	memcpy(&bytes, key.data, sizeof(bytes));
	number = be64_to_cpu(bytes.number);
	if (number >= MODEL_KEYS || skipped_any(c, number) || c->next != number)
		return MODEL_DIFFERS;
	c->next += KV_TABLES;
	expected = render(&c->values[number], buf);
	if (value.len != expected.len ||
	    memcmp(value.data, expected.data, value.len) != 0)
		return MODEL_DIFFERS;
	return 0;
}

static int compare_found(void *arg, size_t i, struct slice value)
{
	const struct model_key *const key =
		&((struct comparison *)arg)->keys[i];

	return compare_scanned(arg, (struct slice){ key, sizeof(*key) }, value);
}

static int compare_table(struct kv_model *model, enum kv_table table,
			 const struct model_value *values)
{
	struct model_key keys[LOOKUP_KEYS];
	struct slice slices[LOOKUP_KEYS];
	struct comparison c = { values, table, keys };
	const struct slice all = { 0 };
	int err = kv_scan(model->kv, table, all, all, compare_scanned, &c);

	if (err || skipped_any(&c, MODEL_KEYS))
		return err ? err : MODEL_DIFFERS;
	for (u32 i = 0; i < LOOKUP_KEYS; i++) {
		keys[i] = model_key(table + i * KV_TABLES);
		slices[i] = (struct slice){ &keys[i], sizeof(keys[i]) };
	}
	c.next = table;
	err = kv_get(model->kv, table, slices, LOOKUP_KEYS, compare_found, &c);
	if (!err && skipped_any(&c, LOOKUP_KEYS * KV_TABLES))
		return MODEL_DIFFERS;
	return err;
}

static int compare(struct kv_model *model, const struct model_value *values)
{
	int err = 0;

	for (int table = 0; table < KV_TABLES && !err; table++)
		err = compare_table(model, table, values);
	return err;
}

int model_verify(struct kv_model *model)
{
	int err = compare(model, model->committed);

	if (!err)
		memcpy(model->pending, model->committed,
		       sizeof(model->pending));
	if (err != MODEL_DIFFERS)
		return err;
	err = compare(model, model->pending);
	if (!err)
		memcpy(model->committed, model->pending,
		       sizeof(model->pending));
	return err;
}
