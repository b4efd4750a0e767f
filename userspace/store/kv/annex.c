// SPDX-License-Identifier: GPL-2.0
/*
 * Only listed options pass. RocksDB has hundreds, and one that nobody has
 * thought about may lose writes, or take memory or room without bound.
 */
#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "store/kv/annex.h"

#define TABLE_OPTIONS "block_based_table_factory"

struct annex_option {
	const char *name;
	const char *const *choices; /* or else a number in this range: */
	u64 least, most;
	const char *before,
		*after; /* the value, if RocksDB spells it otherwise */
};

static const char *const compressions[] = { "kLZ4Compression",
					    "kLZ4HCCompression",
					    "kSnappyCompression",
					    "kZlibCompression",
					    "kZSTD",
					    NULL };

static const char *const priorities[] = { "kByCompensatedSize",
					  "kMinOverlappingRatio",
					  "kOldestLargestSeqFirst",
					  "kOldestSmallestSeqFirst", NULL };

#define OF_TABLES(option) \
	.name = option, .before = TABLE_OPTIONS "={" option "=", .after = "}"

static const struct annex_option allowed[] = {
	{ OF_TABLES("block_restart_interval"), .least = 4, .most = 128 },
	{ OF_TABLES("block_size"), .least = 1 * KiB, .most = 64 * KiB },
	{ "bloom_bits_per_key", .least = 1, .most = 24,
	  .before = TABLE_OPTIONS "={filter_policy=bloomfilter:",
	  .after = ":false}" },
	{ "bottommost_compression", .choices = compressions },
	{ "compaction_pri", .choices = priorities },
	{ "compression", .choices = compressions },
	{ "level0_file_num_compaction_trigger", .least = 1, .most = 16 },
	{ "max_bytes_for_level_base", .least = 1 * MiB, .most = 4 * GiB },
	{ "max_bytes_for_level_multiplier", .least = 2, .most = 32 },
	{ "target_file_size_base", .least = 1 * MiB, .most = 256 * MiB },
};

static const struct {
	const char *patterns[6];
	const char *reason;
} refused[] = {
	{ { "*write_buffer*", "*cache*", "max_open_files", "*memtable*",
	    "arena_block_size", "max_total_wal_size" },
	  "memory_target decides RocksDB's memory" },
	{ { "*wal*", "*sync*", "*recover*", "recycle_log_file_num",
	    "unordered_write", "atomic_flush" },
	  "a crash could then lose completed writes" },
	{ { "paranoid_checks", "*checksum*", "*verify*" },
	  "damage could then go unnoticed" },
	{ { "compaction_style", "disable_auto_compactions", "ttl", "*blob*",
	    "compaction_filter*", "num_levels" },
	  "records could then be dropped, or outgrow their room" },
	{ { "comparator", "merge_operator", "*table_factory", "format_version",
	    "prefix_extractor", "*paths" },
	  "it is part of the store's format" },
	{ { "max_background_*", "max_subcompactions" },
	  "each store has one thread to flush and one to compact" },
};

static const char *reason_against(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		for (size_t j = 0; j < ARRAY_SIZE(refused[i].patterns); j++)
			if (refused[i].patterns[j] &&
			    !fnmatch(refused[i].patterns[j], name,
				     FNM_CASEFOLD))
				return refused[i].reason;
	return NULL;
}

static void append(char **text, const char *separator, const char *more)
{
	char *const longer = format_text("%s%s%s", *text ?: "",
					 *text ? separator : "", more);

	free(*text);
	*text = longer;
}

static int refuse_name(const char *name, struct error *error)
{
	const char *const reason = reason_against(name);
	char *names = NULL;

	if (reason)
		return fail(error, -EINVAL, "%s cannot be changed: %s", name,
			    reason);
	for (size_t i = 0; i < ARRAY_SIZE(allowed); i++)
		append(&names, ", ", allowed[i].name);
	fail(error, -EINVAL,
	     "'%s' is not among the options known to be safe: %s", name, names);
	free(names);
	return -EINVAL;
}

static char *read_choice(const struct annex_option *option, const char *value,
			 struct error *error)
{
	char *names = NULL;

	for (const char *const *choice = option->choices; *choice; choice++)
		if (!strcasecmp(*choice, value))
			return xstrdup(*choice);
	for (const char *const *choice = option->choices; *choice; choice++)
		append(&names, ", ", *choice);
	fail(error, -EINVAL, "%s cannot be '%s'%s; choose from %s",
	     option->name, value,
	     option->choices == compressions &&
			     !strcasecmp(value, "kNoCompression") ?
		     ", or files could outgrow their room as they are compacted" :
		     "",
	     names);
	free(names);
	return NULL;
}

static char *read_number(const struct annex_option *option, const char *value,
			 struct error *error)
{
	u64 number;

	if (!parse_size(value, 1, &number, error) && number >= option->least &&
	    number <= option->most)
		return format_text("%llu", number);
	fail(error, -EINVAL, "%s must be a number from %llu to %llu, not '%s'",
	     option->name, option->least, option->most, value);
	return NULL;
}

static int add_option(char **options, const struct annex_option *option,
		      const char *typed, struct error *error)
{
	char *const value = (option->choices ? read_choice : read_number)(
		option, typed, error);

	if (!value)
		return -EINVAL;
	append(options, ";", option->before ?: option->name);
	append(options, option->before ? "" : "=", value);
	append(options, "", option->after ?: "");
	free(value);
	return 0;
}

static char *trim(char *text)
{
	size_t len;

	while (isspace((u8)*text))
		text++;
	for (len = strlen(text); len && isspace((u8)text[len - 1]); len--)
		text[len - 1] = '\0';
	return text;
}

static int add_pair(char **options, char *pair, struct error *error)
{
	const char *const name = trim(strsep(&pair, "="));
	const char *const value = pair ? trim(pair) : NULL;

	if (!value)
		return *name ? fail(error, -EINVAL, "'%s' is not NAME=VALUE",
				    name) :
			       0;
	/* Its options follow in braces, and need no such heading here. */
	if (!*value && !strcasecmp(name, TABLE_OPTIONS))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(allowed); i++)
		if (!strcasecmp(allowed[i].name, name))
			return add_option(options, &allowed[i], value, error);
	return refuse_name(name, error);
}

int annex_parse(const char *text, char **out, struct error *error)
{
	char *const copy = xstrdup(text);
	char *options = NULL;
	int err = 0;

	for (char *rest = copy; rest && !err;)
		err = add_pair(&options, strsep(&rest, ",;{}"), error);
	free(copy);
	if (!err && out)
		*out = options ?: xstrdup("");
	else
		free(options);
	return err;
}
