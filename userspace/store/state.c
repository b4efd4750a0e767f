// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "store/page.h"
#include "store/state.h"
#include "store/used.h"

struct saved_position {
	__le64 epoch;
	__le64 seq;
};

struct dropped_key {
	char kind;
	__be64 layer;
} __packed;

struct saved_lifetime {
	__le64 figures[LIFETIME_FIGURES];
};

static const struct slice position_key = { "c", 1 };
static const struct slice lifetime_key = { "s", 1 };

static int add_figures(void *arg, size_t i, struct slice value)
{
	struct lifetime *lifetime = arg;
	struct saved_lifetime saved;

	if (value.len != sizeof(saved))
		return -EUCLEAN;
	memcpy(&saved, value.data, sizeof(saved));
	for (u32 figure = 0; figure < LIFETIME_FIGURES; figure++)
		lifetime->figures[figure] += le64_to_cpu(saved.figures[figure]);
	return 0;
}

static struct saved_lifetime encode_lifetime(const struct lifetime *lifetime)
{
	struct saved_lifetime saved;

	for (u32 figure = 0; figure < LIFETIME_FIGURES; figure++)
		saved.figures[figure] = cpu_to_le64(lifetime->figures[figure]);
	return saved;
}

static int lifetime_merge(u8 *value, const struct slice *operands, size_t count)
{
	struct lifetime sum = { 0 };
	struct saved_lifetime saved;

	for (size_t i = 0; i < count; i++)
		if (add_figures(&sum, i, operands[i]))
			return -EUCLEAN;
	saved = encode_lifetime(&sum);
	memcpy(value, &saved, sizeof(saved));
	return sizeof(saved);
}

int state_read_lifetime(struct kv *kv, struct lifetime *lifetime)
{
	*lifetime = (struct lifetime){ 0 };
	return kv_get(kv, KV_STATE, &lifetime_key, 1, add_figures, lifetime);
}

void state_add_lifetime(struct kv_batch *batch, struct lifetime more)
{
	const struct saved_lifetime saved = encode_lifetime(&more);

	kv_merge(batch, KV_STATE, lifetime_key,
		 (struct slice){ &saved, sizeof(saved) });
}

struct kv_config state_kv_config(u64 memory, bool single_threaded)
{
	return (struct kv_config){
		.memory = memory,
		.merge = { [KV_STATE] = lifetime_merge,
			   [KV_INDEX] = page_merge,
			   [KV_USED] = used_merge },
		.single_threaded = single_threaded,
	};
}

static int found_position(void *arg, size_t i, struct slice value)
{
	struct log_position *position = arg;
	struct saved_position saved;

	if (value.len != sizeof(saved))
		return -EUCLEAN;
	memcpy(&saved, value.data, sizeof(saved));
	position->epoch = le64_to_cpu(saved.epoch);
	position->seq = le64_to_cpu(saved.seq);
	return 0;
}

int state_read_position(struct kv *kv, struct log_position *position)
{
	int err;

	position->epoch = 0;
	err = kv_get(kv, KV_STATE, &position_key, 1, found_position, position);
	return !err && !position->epoch ? -EUCLEAN : err;
}

void state_put_position(struct kv_batch *batch, struct log_position position)
{
	const struct saved_position saved = { cpu_to_le64(position.epoch),
					      cpu_to_le64(position.seq) };

	kv_put(batch, KV_STATE, position_key,
	       (struct slice){ &saved, sizeof(saved) });
}

struct scan {
	int (*visit)(void *arg, u64 layer);
	void *arg;
};

static int scan_dropped(void *arg, struct slice key, struct slice value)
{
	const struct scan *scan = arg;
	const struct dropped_key *dropped = key.data;

	if (key.len != sizeof(*dropped) ||
	    be64_to_cpu(dropped->layer) >= LAYER_LIMIT)
		return -EUCLEAN;
	return scan->visit(scan->arg, be64_to_cpu(dropped->layer));
}

int state_scan_dropped(struct kv *kv, int (*visit)(void *arg, u64 layer),
		       void *arg)
{
	struct scan scan = { visit, arg };

	return kv_scan(kv, KV_STATE, (struct slice){ "d", 1 },
		       (struct slice){ "e", 1 }, scan_dropped, &scan);
}

void state_put_dropped(struct kv_batch *batch, u64 layer)
{
	const struct dropped_key key = { 'd', cpu_to_be64(layer) };

	kv_put(batch, KV_STATE, (struct slice){ &key, sizeof(key) },
	       (struct slice){ "", 0 });
}

void state_delete_dropped(struct kv_batch *batch, u64 layer)
{
	const struct dropped_key key = { 'd', cpu_to_be64(layer) };

	kv_delete(batch, KV_STATE, (struct slice){ &key, sizeof(key) });
}
