// SPDX-License-Identifier: GPL-2.0
/*
 * Level by level from the top, each file is merged into the next level. RocksDB
 * merges only whole files, so one whose keys span too much there is split
 * first.
 */
#include <algorithm>
#include <cstring>
#include <rocksdb/db.h>
#include <rocksdb/sst_partitioner.h>

extern "C" {
#include "store/kv/compact.h"
}

using namespace rocksdb;
using std::string;
using std::vector;

/* The C interface's handles, which it defines but does not publish. */
struct rocksdb_t {
	DB *rep;
};
struct rocksdb_column_family_handle_t {
	ColumnFamilyHandle *rep;
};
struct rocksdb_options_t {
	Options rep;
};

namespace
{

using Levels = vector<LevelMetaData>;

struct Step {
	vector<string> files; /* none if nothing is left to do */
	u32 output = 0;
	vector<string> cuts; /* ascending keys, at which new files begin */
	bool last = false;
};

/* The step that this thread runs, if any. */
thread_local const Step *running;

struct Cutter : SstPartitioner {
	const char *Name() const override
	{
		return "urbd";
	}

	PartitionerResult ShouldPartition(const PartitionerRequest &at) override
	{
		const vector<string> &cuts = running->cuts;
		const auto next = std::upper_bound(
			cuts.begin(), cuts.end(), *at.prev_user_key,
			[](const Slice &a, const Slice &b) {
				return a.compare(b) < 0;
			});

		return next != cuts.end() && at.current_user_key->compare(
						     *next) >= 0 ?
			       kRequired :
			       kNotRequired;
	}

	bool CanDoTrivialMove(const Slice &, const Slice &) override
	{
		return false;
	}
};

struct CutterFactory : SstPartitionerFactory {
	const char *Name() const override
	{
		return "urbd";
	}

	std::unique_ptr<SstPartitioner>
	CreatePartitioner(const SstPartitioner::Context &) const override
	{
		return running ? std::make_unique<Cutter>() : nullptr;
	}
};

/* The next level that has files, or else the last. */
u32 level_below(const Levels &levels, u32 level)
{
	do
		level++;
	while (level + 1 < levels.size() && levels[level].files.empty());
	return level;
}

Step plan_whole(const Levels &levels)
{
	Step step;

	for (const LevelMetaData &level : levels)
		for (const SstFileMetaData &file : level.files)
			step.files.push_back(file.name);
	step.output = levels.size() - 1;
	step.last = true;
	return step;
}

/* Its files overlap, so they go together, and stop short of a large level. */
Step plan_top(const Levels &levels, u64 bytes)
{
	Step step;

	for (const SstFileMetaData &file : levels[0].files)
		step.files.push_back(file.name);
	step.output = level_below(levels, 0);
	if (step.output > 1 && levels[step.output].size > bytes)
		step.output--;
	return step;
}

Step plan_file(const Levels &levels, u32 level, const SstFileMetaData &file,
	       u64 bytes)
{
	const u32 below = level_below(levels, level);
	u64 spanned = 0;
	Step step;

	for (const SstFileMetaData &other : levels[below].files) {
		if (other.largestkey < file.smallestkey ||
		    other.smallestkey > file.largestkey)
			continue;
		if (spanned && spanned + other.size > bytes) {
			step.cuts.push_back(other.smallestkey);
			spanned = 0;
		}
		spanned += other.size;
	}
	step.files.push_back(file.name);
	step.output = step.cuts.empty() ? below : level;
	return step;
}

/* A file that was moved here unchanged may still hold deletions. */
Step plan_bottom(const Levels &levels, u64 last_file, u64 bytes)
{
	u64 taken = 0;
	Step step;

	for (const SstFileMetaData &file : levels.back().files) {
		const bool old = file.file_number <= last_file;

		if (taken && (!old || taken + file.size > bytes))
			break;
		if (!old)
			continue;
		step.files.push_back(file.name);
		taken += file.size;
	}
	step.output = levels.size() - 1;
	return step;
}

Step plan(const ColumnFamilyMetaData &contents, compaction *state, u64 bytes)
{
	const Levels &levels = contents.levels;

	if (contents.size <= bytes)
		return plan_whole(levels);
	if (!state->level) {
		state->level++;
		if (!levels[0].files.empty())
			return plan_top(levels, bytes);
	}
	for (; state->level + 1 < levels.size(); state->level++)
		for (const SstFileMetaData &file : levels[state->level].files)
			if (file.smallest_seqno <= state->last_sequence)
				return plan_file(levels, state->level, file,
						 bytes);
	return plan_bottom(levels, state->last_file, bytes);
}

void begin(const ColumnFamilyMetaData &contents, compaction *state)
{
	for (const LevelMetaData &level : contents.levels)
		for (const SstFileMetaData &file : level.files) {
			state->last_file =
				MAX(state->last_file, file.file_number);
			state->last_sequence =
				MAX(state->last_sequence, file.largest_seqno);
		}
}

} // namespace

void compact_set_options(rocksdb_options_t *options)
{
	options->rep.sst_partitioner_factory =
		std::make_shared<CutterFactory>();
}

bool compact_step(rocksdb_t *db, rocksdb_column_family_handle_t *family,
		  compaction *state, u64 bytes, char **problem)
{
	ColumnFamilyMetaData contents;
	CompactionOptions options;

	db->rep->GetColumnFamilyMetaData(family->rep, &contents);
	if (!state->level)
		begin(contents, state);

	const Step step = plan(contents, state, bytes);
	if (step.files.empty())
		return false;
	options.compression = kDisableCompressionOption; /* the family's own */
	options.output_file_size_limit =
		db->rep->GetOptions(family->rep).target_file_size_base;

	running = &step;
	const Status s = db->rep->CompactFiles(options, family->rep, step.files,
					       (int)step.output);
	running = nullptr;
	if (!s.ok() && !s.IsShutdownInProgress())
		*problem = strdup(s.ToString().c_str());
	return s.ok() && !step.last;
}
