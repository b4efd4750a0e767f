// SPDX-License-Identifier: GPL-2.0
/* What the daemon has counted, and how it is set. */
#include <stdlib.h>

#include "base/counter.h"
#include "base/mempool.h"
#include "control/methods.h"
#include "control/pager.h"
#include "image/note.h"
#include "image/traffic.h"
#include "remote/ceph/ceph.h"

/* clang-format off */
#define FIGURE(layer, name, member, gauge, help) \
	{ { #layer, #name, help }, offsetof(struct store_stats, member), gauge }

/* What the stores keep themselves, for all of them together. */
static const struct figure {
	struct counter_name name;
	size_t offset;
	bool gauge; /* it may fall */
} figures[] = {
	FIGURE(store, size_bytes, total, true, "The size of the stores"),
	FIGURE(store, avail_bytes, avail, true, "What new writes can take"),
	FIGURE(store, data_bytes, data, true, "Data, with replaced blocks until the next checkpoint"),
	FIGURE(store, metadata_bytes, metadata, true, "The log and RocksDB's region"),
	FIGURE(store, lifetime_write_bytes, lifetime.figures[LIFETIME_BYTES_WRITTEN], false, "Data written since the stores were made"),
	FIGURE(store, lifetime_index_pages, lifetime.figures[LIFETIME_PAGES_CHANGED], false, "Index pages saved since the stores were made"),
	FIGURE(rocksdb, table_bytes, kv.table_bytes, true, "The size of its table files"),
	FIGURE(rocksdb, live_bytes, kv.live_bytes, true, "Its estimate of the part that is needed"),
	FIGURE(rocksdb, commits, kv.commits, false, "Batches committed"),
	FIGURE(rocksdb, committed_bytes, kv.committed_bytes, false, "Bytes in those batches"),
	FIGURE(rocksdb, lookups, kv.lookups, false, "Keys asked for"),
	FIGURE(rocksdb, read_bytes, kv.bytes_read, false, "Bytes read from its files"),
	FIGURE(rocksdb, write_bytes, kv.bytes_written, false, "Bytes written to its files"),
};
/* clang-format on */

static json_object *add_series(json_object *list,
			       const struct counter_name *name)
{
	json_object *series = json_object_new_object();

	json_set_string(series, "layer", name->layer);
	json_set_string(series, "name", name->name);
	json_set_string(series, "help", name->help);
	json_object_array_add(list, series);
	return series;
}

static void add_histogram(json_object *series,
			  const struct histogram *histogram)
{
	json_object *buckets = json_object_new_array();

	for (size_t i = 0; i < LATENCY_BUCKETS; i++)
		json_object_array_add(
			buckets, json_object_new_uint64(histogram->buckets[i]));
	json_set_u64(series, "nanoseconds", histogram->nanoseconds);
	json_set(series, "buckets", buckets);
}

static void add_figures(json_object *list, const struct served *served)
{
	struct store_stats stats;

	array_stats(served->array, &stats);
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
		json_object *series = add_series(list, &figures[i].name);
		const void *value = (const u8 *)&stats + figures[i].offset;

		json_set_u64(series, "value", *(const u64 *)value);
		json_set_bool(series, "gauge", figures[i].gauge);
	}
}

static void answer_counters(struct call *call, struct served *served)
{
	json_object *counts = json_object_new_array();
	json_object *latencies = json_object_new_array();
	struct tally tally;

	tally_read(&tally);
	for (size_t i = 0; i < NR_COUNTERS; i++)
		json_set_u64(add_series(counts, &counter_names[i]), "value",
			     tally.counts[i]);
	for (size_t i = 0; i < NR_LATENCIES; i++)
		add_histogram(add_series(latencies, &latency_names[i]),
			      &tally.latencies[i]);
	add_figures(counts, served);
	json_set(call->result, "counters", counts);
	json_set(call->result, "latencies", latencies);
	call_finish(call, 0);
}

static void counters(struct call *call, void *context)
{
	call_refreshed(call, context, answer_counters);
}

struct weighing {
	struct job job;
	struct call *call;
	const struct served *served;
	struct memory_use use;
};

static void weigh(struct job *job)
{
	mempools_read(&container_of(job, struct weighing, job)->use);
}

static void add_own_pools(struct memory_use *use, const struct served *served)
{
	struct store_stats stats;

	array_stats(served->array, &stats);
	use->pools[MEMPOOL_rocksdb_cache].bytes = stats.kv.cache_bytes;
	use->pools[MEMPOOL_rocksdb_memtables].bytes = stats.kv.memtable_bytes;
	use->pools[MEMPOOL_rocksdb_readers].bytes = stats.kv.reader_bytes;
	use->pools[MEMPOOL_catalog].bytes = catalog_bytes(
		served->catalog, &use->pools[MEMPOOL_catalog].items);
}

/* librbd keeps no count, and the others leave little unexplained. */
static void add_librbd(struct memory_use *use)
{
	u64 rest = use->resident;

	for (size_t i = 0; i < NR_MEMPOOLS; i++)
		rest -= MIN(rest, use->pools[i].bytes);
	use->pools[MEMPOOL_librbd].bytes = ceph_memory() ? rest : 0;
}

static void weighed(struct job *job)
{
	struct weighing *weighing = container_of(job, struct weighing, job);
	json_object *result = weighing->call->result;
	json_object *pools = json_object_new_array();
	struct memory_use *use = &weighing->use;
	u64 total = 0;

	add_own_pools(use, weighing->served);
	add_librbd(use);
	for (size_t i = 0; i < NR_MEMPOOLS; i++) {
		json_object *pool = json_object_new_object();

		json_set_string(pool, "name", mempool_names[i]);
		json_set_u64(pool, "bytes", use->pools[i].bytes);
		json_set_u64(pool, "items", use->pools[i].items);
		json_object_array_add(pools, pool);
		total += use->pools[i].bytes;
	}
	json_set(result, "pools", pools);
	json_set_u64(result, "total_bytes", total);
	json_set_u64(result, "resident_bytes", use->resident);
	json_set_u64(result, "target_bytes",
		     weighing->served->settings->memory_target);
	call_finish(weighing->call, 0);
	free(weighing);
}

static void answer_memory(struct call *call, struct served *served)
{
	struct weighing *weighing = xzalloc(sizeof(*weighing));

	weighing->job = (struct job){ .work = weigh, .done = weighed };
	weighing->call = call;
	weighing->served = served;
	sched_job(served->sched, LANE_CONTROL, &weighing->job);
}

static void memory(struct call *call, void *context)
{
	call_refreshed(call, context, answer_memory);
}

static void add_setting(void *list, const char *name,
			const struct setting_origin *origin)
{
	json_object *row = json_object_new_object();

	json_set_string(row, "name", name);
	json_set_string(row, "value", origin->text);
	json_set_string(row, "source", origin->source);
	json_object_array_add(list, row);
}

static void show_settings(struct call *call, void *context)
{
	const struct served *served = context;
	json_object *list = json_object_new_array();

	settings_for_each(served->settings, add_setting, list);
	json_set(call->result, "settings", list);
	call_finish(call, 0);
}

static json_object *describe_flow(const struct flow *flow)
{
	json_object *counts = json_object_new_object();

	json_set_u64(counts, "ops", flow->ops);
	json_set_u64(counts, "bytes", flow->bytes);
	json_set_u64(counts, "pieces", flow->pieces);
	json_set_u64(counts, "nanoseconds", flow->nanoseconds);
	return counts;
}

static bool add_traffic(void *rows, const char *spec,
			const struct image_info *info, const struct flow *flows)
{
	json_object *row = json_object_new_object();

	json_set_string(row, "spec", spec);
	json_set_u64(row, "id", image_shelf(info->uuid, NOTE_METADATA).owner);
	json_set_string(row, "pool", info->pool);
	json_set_string(row, "pool_namespace", info->namespace);
	json_set_string(row, "image", info->name);
	json_set(row, "read", describe_flow(&flows[DIRECTION_READ]));
	json_set(row, "write", describe_flow(&flows[DIRECTION_WRITE]));
	json_object_array_add(rows, row);
	return json_object_array_length(rows) < PAGE_ROWS;
}

static void list_traffic(struct call *call, void *context)
{
	const struct served *served = context;
	json_object *rows = json_object_new_array();

	traffic_for_each(served->catalog, call_string(call, "after"),
			 add_traffic, rows);
	json_set(call->result, "images", rows);
	json_set_bool(call->result, "more",
		      json_object_array_length(rows) == PAGE_ROWS);
	call_finish(call, 0);
}

const struct method perf_methods[] = {
	{ "urbd.daemon.Counters", counters, NULL },
	{ "urbd.daemon.Memory", memory, NULL },
	{ "urbd.daemon.Settings", show_settings, NULL },
	{ "urbd.traffic.List", list_traffic,
	  PARAMS({ "after", PARAM_STRING, false }) },
	{ 0 },
};
