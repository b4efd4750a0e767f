// SPDX-License-Identifier: GPL-2.0
/*
 * Which device a file's units come from. A side device's chunks lie end to end,
 * and enter the table only as they are needed, which keeps it short.
 */
#include <string.h>

#include "store/kv/fs.h"
#include "store/kv/kv.h"

u64 kv_side_room(const struct super *super, enum place place)
{
	const u64 listable = file_table_max_chunks(super) / 2 * CHUNK_BYTES;
	const u64 size = super->sides[place].size;

	return size ? MIN(size - GUARD_BYTES - super->data_offset, listable) :
		      0;
}

/* The fastest place that there is, up to @place. */
static enum place existing(const struct fs *fs, enum place place)
{
	while (place != PLACE_MAIN && !fs->super.sides[place].id)
		place--;
	return place;
}

enum place fs_best_place(const struct fs *fs, const struct fs_file *file)
{
	return existing(fs, strstr(file->name, ".log") ? PLACE_WAL : PLACE_DB);
}

static u64 unlisted_bytes(const struct fs *fs, enum place place)
{
	const u64 room = kv_side_room(&fs->super, place);

	return room - MIN(room, fs->table.region.at[place].total);
}

static struct unit_run take_at(struct fs *fs, enum place place, u32 want)
{
	struct region *const region = &fs->table.region;
	const u64 more = MIN(unlisted_bytes(fs, place), CHUNK_BYTES);
	const struct region_usage usage = region->at[place];

	if (more && usage.total - usage.used < want * UNIT_BYTES)
		region_add(
			region,
			offset_at(place, fs->super.data_offset + usage.total),
			more / UNIT_BYTES);
	return region_take(region, place, want);
}

struct unit_run fs_take_units(struct fs *fs, const struct fs_file *file,
			      u32 want, bool may_spill)
{
	enum place place = fs_best_place(fs, file);
	struct unit_run run = take_at(fs, place, want);

	while (!run.count && may_spill && place != PLACE_MAIN) {
		place = existing(fs, place - 1);
		run = take_at(fs, place, want);
	}
	return run;
}

struct fs_usage fs_usage(struct fs *fs)
{
	const struct region *const region = &fs->table.region;
	struct fs_usage usage;
	u64 unlisted;

	pthread_mutex_lock(&fs->lock);
	unlisted = unlisted_bytes(fs, PLACE_DB);
	usage.total = region->at[PLACE_MAIN].total +
		      region->at[PLACE_DB].total + unlisted;
	usage.used = region->at[PLACE_MAIN].used + region->at[PLACE_DB].used;
	usage.chunks = region->count + DIV_ROUND_UP(unlisted, CHUNK_BYTES);
	pthread_mutex_unlock(&fs->lock);
	return usage;
}

static void count_spilled(const struct fs *fs, const struct fs_file *file,
			  struct kv_place *places)
{
	const struct region_chunk *const chunks = fs->table.region.chunks;
	const enum place best = fs_best_place(fs, file);

	for (u32 i = 0; best != PLACE_MAIN && i < file->nr_runs; i++)
		if (place_at(chunks[file->runs[i].chunk].offset) != best)
			places[best].spilled +=
				file->runs[i].count * UNIT_BYTES;
}

void fs_places(struct fs *fs, struct kv_place *places)
{
	const struct fs_file *file;

	pthread_mutex_lock(&fs->lock);
	for (enum place place = 0; place < PLACES; place++)
		places[place] = (struct kv_place){
			.total = fs->table.region.at[place].total +
				 unlisted_bytes(fs, place),
			.used = fs->table.region.at[place].used,
		};
	list_for_each_entry(file, &fs->table.files, link)
		count_spilled(fs, file, places);
	pthread_mutex_unlock(&fs->lock);
}
