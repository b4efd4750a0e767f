// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "control/cluster.h"

static json_object *chosen;

static void choose(const char *key, char *value)
{
	if (!chosen)
		chosen = json_object_new_object();
	json_set_string(chosen, key, value);
	free(value);
}

int cluster_choose(const char *flag, const char *value, struct error *error)
{
	if (!*value)
		return fail(error, -EINVAL, "--%s needs a value", flag);
	if (!strcmp(flag, "conf") || !strcmp(flag, "keyring") ||
	    !strcmp(flag, "keyfile"))
		choose(flag, absolute_path(value));
	else if (!strcmp(flag, "id") || !strcmp(flag, "user"))
		choose("name", format_text("client.%s", value));
	else
		choose(flag, xstrdup(value));
	return 0;
}

void cluster_forget(void)
{
	json_object_put(chosen);
	chosen = NULL;
}

static void choose_variable(const char *key, const char *variable)
{
	const char *path = getenv(variable);

	if (path && *path && !json_get(chosen, key))
		choose(key, absolute_path(path));
}

void cluster_attach(json_object *call)
{
	choose_variable("conf", "CEPH_CONF");
	choose_variable("keyring", "CEPH_KEYRING");
	if (chosen)
		json_set(call, "ceph", json_object_get(chosen));
}
