// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/defaults.h"
#include "control/client.h"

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
