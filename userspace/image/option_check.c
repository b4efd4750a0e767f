// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "image/option_check.h"

int option_check(enum config_level level, const char *name, const char *text,
		 struct error *error)
{
	const int id = option_find(name, error);
	u64 value;

	if (id < 0)
		return id;
	if (level > option_rules[id].nearest)
		return fail(error, -EINVAL,
			    "%s is not for one %s: use 'urbd config %s'", name,
			    level == LEVEL_POOL ? "pool" : "image",
			    option_rules[id].nearest == LEVEL_POOL ? "pool" :
								     "global");
	return text && option_parse(id, text, &value, error) ? -EINVAL : id;
}

bool metadata_is_option(const char *key)
{
	return !strncmp(key, CONFIG_PREFIX, strlen(CONFIG_PREFIX));
}

int metadata_check_option(const char *key, const char *value,
			  struct error *error)
{
	const char *name;
	int id;

	if (!metadata_is_option(key))
		return 0;
	name = key + strlen(CONFIG_PREFIX);
	id = option_check(LEVEL_IMAGE, name, value, error);
	if (id >= 0 && strcmp(name, option_rules[id].name) != 0)
		return fail(error, -EINVAL, "write '%s' as " CONFIG_PREFIX "%s",
			    key, option_rules[id].name);
	return MIN(id, 0);
}
