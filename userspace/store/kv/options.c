// SPDX-License-Identifier: GPL-2.0
/* How RocksDB is set up. */
#include <stdlib.h>

#include "store/kv/db.h"

#define MIN_CACHE (256 * KiB)
#define BLOOM_BITS_PER_KEY 10
/* Of the WAL's limit. RocksDB wants it as a part of write_buffer_size. */
#define MEMTABLE_FILTER_SHARE 16

/* A file is compacted soon if half of any 1024 adjacent keys are deletions. */
#define DELETION_WINDOW 1024
#define DELETION_TRIGGER 512

const char *const db_family_names[KV_TABLES] = {
	[KV_STATE] = "default",
	[KV_CATALOG] = "catalog",
	[KV_INDEX] = "index",
	[KV_USED] = "used",
};

/*
 * room.c decides when to flush, so the write buffers' own limit is out of
 * reach. It counts memory, which varies from run to run.
 */
static const char fixed_options[] = "wal_recovery_mode=kAbsoluteConsistency;"
				    "avoid_flush_during_recovery=true;"
				    "max_bgerror_resume_count=0;"
				    "fail_if_options_file_error=false;"
				    "max_background_jobs=2;"
				    "max_file_opening_threads=1;"
				    "skip_stats_update_on_db_open=true;"
				    "stats_dump_period_sec=0;"
				    "stats_persist_period_sec=0;"
				    "db_host_id=;"
				    "table_cache_numshardbits=0;"
				    "allow_concurrent_memtable_write=false;"
				    "writable_file_max_buffer_size=65536;"
				    "compaction_readahead_size=131072;"
				    "write_buffer_size=1073741824;"
				    "max_write_buffer_number=4;"
				    "memtable_whole_key_filtering=true;"
				    "arena_block_size=65536;"
				    "compression=kLZ4Compression;"
				    "level_compaction_dynamic_level_bytes=true;"
				    "soft_pending_compaction_bytes_limit=0;"
				    "hard_pending_compaction_bytes_limit=0;"
				    "ttl=0;"
				    "periodic_compaction_seconds=0";

static char *merge_all(void *state, const char *key, size_t key_len,
		       const char *stored, size_t stored_len,
		       const char *const *operands, const size_t *lens,
		       int count, unsigned char *success, size_t *result_len)
{
	kv_merge_fn *const merge = *(kv_merge_fn **)state;
	u8 *const value = xreallocarray(NULL, 1, KV_MERGE_MAX);
	struct slice *const all = xreallocarray(NULL, count + 1, sizeof(*all));
	int len;

	all[0] = (struct slice){ stored, stored_len };
	for (int i = 0; i < count; i++)
		all[i + 1] = (struct slice){ operands[i], lens[i] };
	len = stored ? merge(value, all, count + 1) :
		       merge(value, all + 1, count);
	free(all);
	*success = len >= 0;
	*result_len = MAX(len, 0);
	return (char *)value;
}

static char *merge_operands(void *state, const char *key, size_t key_len,
			    const char *const *operands, const size_t *lens,
			    int count, unsigned char *success,
			    size_t *result_len)
{
	return merge_all(state, key, key_len, NULL, 0, operands, lens, count,
			 success, result_len);
}

static void merge_release(void *state)
{
}

static const char *merge_name(void *state)
{
	return "urbd";
}

static rocksdb_options_t *shared_options(const struct kv *kv, enum db_mode mode,
					 char **problem)
{
	rocksdb_options_t *const defaults = rocksdb_options_create();
	rocksdb_options_t *const options = rocksdb_options_create();
	const u64 total = fs_usage(kv->fs).total;
	const bool create = mode == DB_CREATE;

	rocksdb_get_options_from_string(defaults, fixed_options, options,
					problem);
	rocksdb_options_destroy(defaults);
	rocksdb_options_set_env(options, kv->env);
	compact_set_options(options);
	rocksdb_options_set_paranoid_checks(options, mode != DB_OPEN_DAMAGED);
	rocksdb_options_set_disable_auto_compactions(
		options, kv->config.mending || kv->cramped);
	rocksdb_options_set_create_if_missing(options, create);
	rocksdb_options_set_create_missing_column_families(options, create);
	rocksdb_options_set_max_open_files(
		options, (int)CLAMP(kv->config.memory / (256 * KiB), 64, 4096));
	rocksdb_options_set_max_manifest_file_size(
		options, CLAMP(total / 1024, 128 * KiB, 1 * MiB));
	rocksdb_options_set_target_file_size_base(
		options, CLAMP(total / 64, 1 * MiB, 64 * MiB));
	rocksdb_options_set_max_bytes_for_level_base(options,
						     MIN(total / 16, 64 * MiB));
	return options;
}

static u64 cache_bytes(const struct kv *kv)
{
	const u64 memory = kv->memory;

	return MAX(memory - MIN(memory, kv->buffers),
		   MAX(memory / 4, MIN_CACHE));
}

static void set_and_fit_cache(struct kv *kv, u64 *figure, u64 bytes)
{
	pthread_mutex_lock(&kv->cache_lock);
	*figure = bytes;
	rocksdb_cache_set_capacity(kv->cache, cache_bytes(kv));
	pthread_mutex_unlock(&kv->cache_lock);
}

void kv_set_memory(struct kv *kv, u64 memory)
{
	set_and_fit_cache(kv, &kv->memory, memory);
}

void db_set_buffers(struct kv *kv, u64 bytes)
{
	set_and_fit_cache(kv, &kv->buffers, bytes);
}

static rocksdb_cache_t *create_cache(const struct kv *kv)
{
	rocksdb_lru_cache_options_t *const options =
		rocksdb_lru_cache_options_create();
	rocksdb_cache_t *cache;

	rocksdb_lru_cache_options_set_capacity(options, cache_bytes(kv));
	/* Keys are spread over shards at random. */
	rocksdb_lru_cache_options_set_num_shard_bits(
		options, kv->config.single_threaded ? 0 : 2);
	cache = rocksdb_cache_create_lru_opts(options);
	rocksdb_lru_cache_options_destroy(options);
	return cache;
}

/* Indexes and filters come in small parts, so that a small cache can work. */
static void set_file_format(rocksdb_options_t *options, rocksdb_cache_t *cache,
			    bool filter)
{
	rocksdb_block_based_table_options_t *const format =
		rocksdb_block_based_options_create();

	rocksdb_block_based_options_set_format_version(format, 5);
	rocksdb_block_based_options_set_block_cache(format, cache);
	rocksdb_block_based_options_set_cache_index_and_filter_blocks(format,
								      true);
	/* Each lookup asks all of these few small files. */
	rocksdb_block_based_options_set_pin_l0_filter_and_index_blocks_in_cache(
		format, true);
	rocksdb_block_based_options_set_index_type(
		format,
		rocksdb_block_based_table_index_type_two_level_index_search);
	if (filter) {
		rocksdb_block_based_options_set_partition_filters(format, true);
		rocksdb_block_based_options_set_filter_policy(
			format, rocksdb_filterpolicy_create_bloom_full(
					BLOOM_BITS_PER_KEY));
	}
	rocksdb_options_set_block_based_table_factory(options, format);
	rocksdb_block_based_options_destroy(format);
}

/* Frees @base. */
static rocksdb_options_t *with_annex(const struct kv *kv,
				     rocksdb_options_t *base, char **problem)
{
	rocksdb_options_t *options;

	if (!*kv->annex || *problem)
		return base;
	options = rocksdb_options_create();
	rocksdb_get_options_from_string(base, kv->annex, options, problem);
	rocksdb_options_destroy(base);
	return options;
}

static rocksdb_options_t *family_options(struct kv *kv, enum kv_table table,
					 rocksdb_options_t *shared)
{
	rocksdb_options_t *const options = rocksdb_options_create_copy(shared);

	set_file_format(options, kv->cache, table == KV_INDEX);
	if (table == KV_INDEX)
		rocksdb_options_set_memtable_prefix_bloom_size_ratio(
			options,
			(double)kv->wal_limit / MEMTABLE_FILTER_SHARE / GiB);
	if (kv->config.merge[table])
		rocksdb_options_set_merge_operator(
			options,
			rocksdb_mergeoperator_create(
				&kv->config.merge[table], merge_release,
				merge_all, merge_operands, NULL, merge_name));
	/* RocksDB picks among the files that this marks at random. */
	if (!kv->config.single_threaded)
		rocksdb_options_add_compact_on_deletion_collector_factory(
			options, DELETION_WINDOW, DELETION_TRIGGER);
	return options;
}

void db_open(struct kv *kv, enum db_mode mode, char **problem)
{
	rocksdb_options_t *const shared = shared_options(kv, mode, problem);
	rocksdb_options_t *options[KV_TABLES];
	const rocksdb_options_t *const *const each = (const void *)options;

	kv->cache = kv->cache ?: create_cache(kv);
	for (int i = 0; i < KV_TABLES; i++)
		options[i] =
			with_annex(kv, family_options(kv, i, shared), problem);
	if (!*problem && kv->config.read_only)
		kv->db = rocksdb_open_for_read_only_column_families(
			shared, ENV_FOLDER, KV_TABLES, db_family_names, each,
			kv->families, false, problem);
	else if (!*problem)
		kv->db = rocksdb_open_column_families(
			shared, ENV_FOLDER, KV_TABLES, db_family_names, each,
			kv->families, problem);
	for (int i = 0; i < KV_TABLES; i++)
		rocksdb_options_destroy(options[i]);
	rocksdb_options_destroy(shared);
}
