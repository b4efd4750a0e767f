// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/defaults.h"
#include "control/client.h"
#include "image/spec.h"

/* Settings that have one value here. Scripts pass them to be sure of it. */
static const struct fixed_setting {
	const char *name, *value, *reason;
} fixed_settings[] = {
	{ "rbd_cache", "false", "clients have no cache" },
	{ "rbd_default_data_pool", "", "use --data-pool" },
	{ "rbd_default_format", "2", "images have no other format" },
};

static int check_fixed(const struct fixed_setting *setting, const char *text,
		       struct error *error)
{
	u64 given, fixed;

	if (!strcmp(text, setting->value) ||
	    (!parse_bool(text, &given, error) &&
	     !parse_bool(setting->value, &fixed, error) && given == fixed))
		return 0;
	return fail(error, -EUSAGE, "%s is always '%s': %s", setting->name,
		    setting->value, setting->reason);
}

static int take_default_pool(const char *text, struct error *error)
{
	if (is_ceph_spec(text))
		return fail(error, -EUSAGE,
			    "the default pool is a local one: use --pool");
	default_pool = text;
	return name_check(text, "pool", error) ? -EUSAGE : 0;
}

static int take_option(struct args *args, const char *name, const char *text,
		       struct error *error)
{
	const int id = option_find(name, error);
	u64 value;

	if (id < 0)
		return -EUSAGE;
	if (!option_rules[id].for_commands)
		return fail(
			error, -EUSAGE,
			"%s would do nothing as a flag: set it with 'urbd config'",
			option_rules[id].name);
	args->options[id] = text;
	return option_parse(id, text, &value, error) ? -EUSAGE : 0;
}

int defaults_take_flag(struct args *args, const char *name, const char *text,
		       struct error *error)
{
	if (!text)
		return fail(error, -EUSAGE, "--%s needs a value", name);
	if (setting_is("rbd_default_pool", name))
		return take_default_pool(text, error);
	for (size_t i = 0; i < ARRAY_SIZE(fixed_settings); i++) {
		if (setting_is(fixed_settings[i].name, name))
			return check_fixed(&fixed_settings[i], text, error);
	}
	return take_option(args, name, text, error);
}

static int ask(const char *kind, const char *name, json_object **defaults,
	       struct error *error)
{
	json_object *params = json_object_new_object();

	json_set_string(params, kind, name);
	return client_call("urbd.config.List", params, defaults, error);
}

static int ask_nearest(const char *spec, json_object **defaults,
		       struct error *error)
{
	char *pool = format_text("%.*s", (int)strcspn(spec, "/"), spec);
	const bool found = !ask("spec", spec, defaults, error) ||
			   !ask("pool", pool, defaults, error);

	free(pool);
	return found ? 0 : -ENOENT;
}

static void override(json_object *option, const char *text)
{
	const char *source = json_get_string(option, "source") ?: "";

	if (option && text && strcmp(source, "pool") != 0 &&
	    strcmp(source, "image") != 0)
		json_set_string(option, "value", text);
}

int defaults_fetch(const struct args *args, const char *spec,
		   json_object **defaults, struct error *error)
{
	if (!spec || ask_nearest(spec, defaults, error)) {
		const int err = ask("section", NULL, defaults, error);

		if (err)
			return err;
	}
	*error->text = '\0';
	for (int id = 0; id < OPTIONS; id++)
		override(json_get(*defaults, option_rules[id].name),
			 args->options[id]);
	return 0;
}

const char *default_text(json_object *defaults, enum option_id id)
{
	const struct option_rule *rule = &option_rules[id];

	return json_get_string(json_get(defaults, rule->name), "value") ?:
		       rule->initial;
}

u64 default_number(json_object *defaults, enum option_id id)
{
	struct error error;
	u64 value = 0;

	option_parse(id, default_text(defaults, id), &value, &error);
	return value;
}

int defaults_number(const struct args *args, const char *spec,
		    enum option_id id, u64 *value, struct error *error)
{
	json_object *defaults;
	const int err = defaults_fetch(args, spec, &defaults, error);

	if (err)
		return err;
	*value = default_number(defaults, id);
	json_object_put(defaults);
	return 0;
}
