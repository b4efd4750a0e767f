// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <urbd/protocol.h>

#include "base/text.h"
#include "cli/defaults.h"
#include "cli/image.h"
#include "cli/map_options.h"
#include "image/features.h"

struct wishes {
	const char *type; /* NULL when unmapping */
	struct map_options map;
	bool force;
};

static bool is_for(const struct wishes *wishes, const char *type)
{
	return !strcmp(wishes->type, type);
}

static int take_timeout(struct wishes *wishes, const char *text,
			struct error *error)
{
	u64 number;

	if (parse_number(text, &number, error) || number > URBD_MAX_TIMEOUT)
		return fail(
			error, -EINVAL,
			"the timeout must be a number of seconds up to %d, or 0 to wait for ever, not '%s'",
			URBD_MAX_TIMEOUT, text);
	wishes->map.timeout = number;
	return 0;
}

static int take_depth(struct wishes *wishes, const char *text,
		      struct error *error)
{
	u64 number;

	if (!is_for(wishes, "krbd"))
		return fail(
			error, -EINVAL,
			"the nbd driver chooses its queue_depth itself: leave that out, or use -t krbd");
	if (parse_number(text, &number, error) || !number ||
	    number > URBD_MAX_QUEUE_DEPTH)
		return fail(error, -EINVAL,
			    "queue_depth must be from 1 to %d, not '%s'",
			    URBD_MAX_QUEUE_DEPTH, text);
	wishes->map.queue_depth = number;
	return 0;
}

static bool take_switch(struct map_options *map, const char *name)
{
	if (setting_is("ro", name) || setting_is("read_only", name))
		map->read_only = true;
	else if (setting_is("rw", name) || setting_is("read_write", name))
		map->read_only = false;
	else if (setting_is("trim", name) || setting_is("notrim", name))
		map->no_trim = setting_is("notrim", name);
	else if (setting_is("exclusive", name))
		map->exclusive = true;
	else if (setting_is("noudev", name))
		map->no_udev = true;
	else
		return false;
	return true;
}

static int take_for_map(struct wishes *wishes, const char *name,
			const char *value, struct error *error)
{
	if (setting_is("timeout", name) || setting_is("io_timeout", name) ||
	    setting_is("reattach_timeout", name))
		return take_timeout(wishes, value ?: "", error);
	if (setting_is("queue_depth", name))
		return take_depth(wishes, value ?: "", error);
	if (!value && take_switch(&wishes->map, name))
		return 0;
	/* It asks for what is so anyway. */
	if (!value && is_for(wishes, "nbd") && setting_is("try_netlink", name))
		return 0;
	return fail(
		error, -EINVAL,
		"unknown map option '%s%s%s': there are ro, rw, exclusive, notrim, noudev, queue_depth=N and timeout=SECONDS",
		name, value ? "=" : "", value ?: "");
}

/* Unmapping never waits for udev. */
static int take_for_unmap(struct wishes *wishes, const char *name,
			  const char *value, struct error *error)
{
	if (!value && setting_is("force", name))
		wishes->force = true;
	else if (value || !setting_is("noudev", name))
		return fail(error, -EINVAL,
			    "unknown unmap option '%s': there is only force",
			    name);
	return 0;
}

static int take_list(struct wishes *wishes, const char *text,
		     struct error *error)
{
	char *list = xstrdup(text ?: ""), *rest = list, *value;
	int err = 0;

	while (!err && (value = strsep(&rest, ", "))) {
		const char *name = strsep(&value, "=");

		if (*name || value)
			err = (wishes->type ? take_for_map : take_for_unmap)(
				wishes, name, value, error);
	}
	free(list);
	return err;
}

static int take_line(struct wishes *wishes, const struct args *args,
		     struct error *error)
{
	const char *timeout =
		args_value(args, "timeout") ?: args_value(args, "io-timeout");
	const int err = take_list(wishes, args_value(args, "options"), error);

	wishes->map.read_only |= !!args_value(args, "read-only");
	wishes->map.exclusive |= !!args_value(args, "exclusive");
	return err || !timeout ? err : take_timeout(wishes, timeout, error);
}

/* As in rbd, these are for krbd alone. */
static int take_defaults(struct wishes *wishes, const struct args *args,
			 const char *spec, struct error *error)
{
	json_object *defaults;
	struct error why;
	int err;

	if (!is_for(wishes, "krbd"))
		return 0;
	err = defaults_fetch(args, spec, &defaults, error);
	if (err)
		return err;
	if (take_list(wishes, default_text(defaults, OPTION_MAP_OPTIONS), &why))
		err = fail(error, -EINVAL, "in %s: %s",
			   option_rules[OPTION_MAP_OPTIONS].name, why.text);
	json_object_put(defaults);
	return err;
}

/* A writable mapping never gives up the lock, if the image has one. */
static int check_lockable(const char *spec, struct error *error)
{
	json_object *image;
	int err = image_fetch(spec, &image, error);

	if (err)
		return err;
	if (!(json_get_u64(image, "features") & FEATURE_EXCLUSIVE_LOCK))
		err = fail(
			error, -EINVAL,
			"an exclusive mapping needs the feature exclusive-lock: see 'urbd feature enable'");
	json_object_put(image);
	return err;
}

/* The line is read first for its mistakes, and last so that it wins. */
int args_map_options(const struct args *args, const char *type,
		     const char *spec, struct map_options *options,
		     struct error *error)
{
	struct wishes wishes = { .type = type };
	int err = take_line(&wishes, args, error);

	err = err ?: take_defaults(&wishes, args, spec, error);
	err = err ?: take_line(&wishes, args, error);
	*options = wishes.map;
	if (err || !options->exclusive || options->read_only ||
	    strchr(spec, '@'))
		return err;
	return check_lockable(spec, error);
}

int args_unmap_options(const struct args *args, bool *force,
		       struct error *error)
{
	struct wishes wishes = { 0 };
	const int err = take_list(&wishes, args_value(args, "options"), error);

	*force = wishes.force;
	return err;
}

json_object *map_params(const char *spec, const struct map_options *options)
{
	json_object *params = params_about(spec);

	json_set_bool(params, "read_only", options->read_only);
	json_set_bool(params, "no_trim", options->no_trim);
	json_set_u64(params, "timeout", options->timeout);
	return params;
}
