// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <grp.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "control/listener.h"
#include "control/settings.h"
#include "device/path.h"
#include "store/kv/annex.h"

struct setting {
	const char *name;
	int (*parse)(const struct setting *setting, const char *text,
		     void *field, struct error *error);
	size_t offset;
	const char *initial;
	u64 least, most;
	const char *help;
};

static int set_size(const struct setting *setting, const char *text,
		    void *field, struct error *error)
{
	u64 value;

	if (parse_size(text, 1, &value, error))
		return -EINVAL;
	if (value < setting->least || value > setting->most)
		return fail(error, -EINVAL, "%s is not between %s and %s",
			    size_text(value).text,
			    size_text(setting->least).text,
			    size_text(setting->most).text);
	*(u64 *)field = value;
	return 0;
}

static int set_size_or_none(const struct setting *setting, const char *text,
			    void *field, struct error *error)
{
	u64 value;

	if (parse_size(text, 1, &value, error) || value)
		return set_size(setting, text, field, error);
	*(u64 *)field = 0;
	return 0;
}

static int set_number(const struct setting *setting, const char *text,
		      void *field, struct error *error)
{
	u64 value;

	if (parse_number(text, &value, error))
		return -EINVAL;
	if (value < setting->least || value > setting->most)
		return fail(error, -EINVAL, "%llu is not between %llu and %llu",
			    value, setting->least, setting->most);
	*(u64 *)field = value;
	return 0;
}

static int set_switch(const struct setting *setting, const char *text,
		      void *field, struct error *error)
{
	u64 value;

	if (parse_bool(text, &value, error))
		return -EINVAL;
	*(bool *)field = value;
	return 0;
}

static int set_group(const struct setting *setting, const char *text,
		     void *field, struct error *error)
{
	const struct group *group = *text ? getgrnam(text) : NULL;
	u64 id = group ? group->gr_gid : NO_GROUP;

	if (*text && !group &&
	    (parse_number(text, &id, error) || id >= NO_GROUP))
		return fail(error, -EINVAL, "there is no group '%s'", text);
	*(gid_t *)field = (gid_t)id;
	return 0;
}

static int add_path(const struct setting *setting, const char *text,
		    void *field, struct error *error)
{
	struct path_list *list = field;

	if (!*text)
		return 0;
	if (*text != '/')
		return fail(error, -EINVAL, "'%s' is not an absolute path",
			    text);
	list->paths = xreallocarray(list->paths, list->count + 1,
				    sizeof(*list->paths));
	list->paths[list->count++] = xstrdup(text);
	return 0;
}

static void clear_paths(struct path_list *list)
{
	while (list->count)
		free(list->paths[--list->count]);
	free(list->paths);
	list->paths = NULL;
}

static int set_annex(const struct setting *setting, const char *text,
		     void *field, struct error *error)
{
	char **annex = field;

	if (annex_parse(text, NULL, error))
		return -EINVAL;
	free(*annex);
	*annex = xstrdup(text);
	return 0;
}

#define FIELD(member) \
	.name = #member, .offset = offsetof(struct settings, member)

static const struct setting table[] = {
	{
		FIELD(bdev_aio_max_queue_depth),
		.parse = set_number,
		.initial = "1024",
		.least = 1,
		.most = 32768,
		.help = "reads and writes in flight on one device",
	},
	{
		FIELD(bdev_enable_discard),
		.parse = set_switch,
		.initial = "false",
		.help = "discard freed space in the background",
	},
	{
		FIELD(bdev_ioring),
		.parse = set_switch,
		.initial = "true",
		.help = "use io_uring where it is allowed, not libaio",
	},
	{
		FIELD(bdev_ioring_hipri),
		.parse = set_switch,
		.initial = "false",
		.help = "poll the device for completions (IOPOLL)",
	},
	{
		FIELD(bdev_ioring_sqthread_poll),
		.parse = set_switch,
		.initial = "false",
		.help = "submit through a kernel thread (SQPOLL)",
	},
	{
		FIELD(bdev_write_hints),
		.parse = set_switch,
		.initial = "true",
		.help = "tell devices how long their contents live",
	},
	{
		FIELD(cache_size),
		.parse = set_size_or_none,
		.initial = "0",
		.least = 8 * MiB,
		.most = 1024 * GiB,
		.help = "the most memory for the caches; 0 for what is left",
	},
	{
		FIELD(defrag_idle_ms),
		.parse = set_number,
		.initial = "10000",
		.most = 86400000,
		.help = "defragment once clients have been quiet this long; 0 for never",
	},
	{
		FIELD(memory_target),
		.parse = set_size,
		.initial = "512M",
		.least = 128 * MiB,
		.most = 1024 * GiB,
		.help = "memory for the whole daemon",
	},
	{
		FIELD(nbd_group),
		.parse = set_group,
		.initial = "",
		.help = "a group that may use nbd.sock",
	},
	{
		FIELD(rocksdb_options_annex),
		.parse = set_annex,
		.initial = "",
		.help = "changes to RocksDB's options, as NAME=VALUE,...",
	},
	{
		FIELD(scrub_rate),
		.parse = set_size,
		.initial = "200M",
		.least = 1 * MiB,
		.most = 1024 * GiB,
		.help = "the most bytes that all scrubs read in a second",
	},
	{
		FIELD(slow_request_ms),
		.parse = set_number,
		.initial = "5000",
		.most = 3600000,
		.help = "log requests that take this long; 0 for none",
	},
	{
		FIELD(spin_us),
		.parse = set_number,
		.initial = "200",
		.most = 10000,
		.help = "microseconds to poll for work before sleeping",
	},
	{
		FIELD(store),
		.parse = add_path,
		.initial = "",
		.help = "a store to serve if there is no --store; a line for each",
	},
};

static void forget_origin(struct setting_origin *origin)
{
	free(origin->text);
	free(origin->source);
}

static int apply(struct settings *settings, const struct setting *setting,
		 const char *text, const char *source, struct error *error)
{
	struct setting_origin *origin = &settings->origins[setting - table];
	const bool adds =
		setting->parse == add_path && origin->text && *origin->text;
	struct error why;
	char *all;

	if (setting->parse(setting, text, (char *)settings + setting->offset,
			   &why))
		return fail(error, -EINVAL, "%s: %s", setting->name, why.text);
	all = adds ? format_text("%s, %s", origin->text, text) : xstrdup(text);
	forget_origin(origin);
	origin->text = escape_text(all);
	free(all);
	origin->source = escape_text(source);
	return 0;
}

void settings_init(struct settings *settings)
{
	struct error error;

	*settings = (struct settings){
		.origins =
			xzalloc(ARRAY_SIZE(table) * sizeof(*settings->origins)),
	};
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		apply(settings, &table[i], table[i].initial, "default", &error);
}

void settings_destroy(struct settings *settings)
{
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		forget_origin(&settings->origins[i]);
	free(settings->origins);
	free(settings->rocksdb_options_annex);
	clear_paths(&settings->store);
}

int settings_name_stores(struct settings *settings, const char *const *paths,
			 size_t count, struct error *error)
{
	const struct setting *setting = table;
	int err = 0;

	while (setting->parse != add_path)
		setting++;
	clear_paths(&settings->store);
	*settings->origins[setting - table].text = '\0';
	for (size_t i = 0; i < count && !err; i++) {
		char *const path = lasting_path(paths[i], PATH_MAX);

		err = *path == '/' ?
			      apply(settings, setting, path, "--store", error) :
			      fail(error, -ENOENT,
				   "cannot open '%s': No such file or directory",
				   path);
		free(path);
	}
	return err;
}

void settings_for_each(const struct settings *settings,
		       void (*visit)(void *arg, const char *name,
				     const struct setting_origin *origin),
		       void *arg)
{
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		visit(arg, table[i].name, &settings->origins[i]);
}

void settings_describe(FILE *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		fprintf(out, "  %-25s %s (default: %s)\n", table[i].name,
			table[i].help,
			*table[i].initial ? table[i].initial : "none");
}

char *setting_unwrap(char *text)
{
	char *end;

	text += strspn(text, " \t");
	end = text + strlen(text);
	while (end > text && isspace((u8)end[-1]))
		end--;
	if (end - text >= 2 && strchr("\"'", *text) && end[-1] == *text) {
		text++;
		end--;
	}
	*end = '\0';
	return text;
}

int settings_set(struct settings *settings, const char *key, char *value,
		 const char *source, struct error *error)
{
	struct guess guess = { .typed = key };

	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		if (setting_is(table[i].name, key))
			return apply(settings, &table[i], setting_unwrap(value),
				     source, error);
		guess_offer(&guess, table[i].name);
	}
	return fail(
		error, -EINVAL,
		"unknown setting '%s': the nearest is %s, and 'urbdd --help' lists all",
		key, guess.best);
}

int settings_assign(struct settings *settings, const char *assignment,
		    struct error *error)
{
	char *const copy = xstrdup(assignment);
	char *value = copy;
	char *key = strsep(&value, "=");
	const int err = value ? settings_set(settings, setting_unwrap(key),
					     value, "--set", error) :
				fail(error, -EINVAL, "'%s' is not KEY=VALUE",
				     assignment);

	free(copy);
	return err;
}
