// SPDX-License-Identifier: GPL-2.0
/* Pools and their peers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/mirror/commands.h"
#include "cli/operands.h"
#include "cli/output.h"
#include "control/client.h"
#include "control/cluster.h"
#include "image/spec.h"

/* As `peer set` and the flags of `peer add` spell it, and as it is kept. */
static const struct attribute {
	const char *word, *flag, *key, *title;
	bool is_path;
} attributes[] = {
	{ "site-name", NULL, "site_name", "Name", false },
	{ "direction", "direction", "direction", "Direction", false },
	{ "client", "remote-client-name", "client_name", "Client", false },
	{ "pool", "remote-pool", "remote_pool", "Pool", false },
	{ "timeout", "timeout", "timeout", "Timeout", false },
	/* These are shown only with --all. */
	{ "command", "command", "command", "Command", false },
	{ "cluster", "remote-cluster", "cluster", "Cluster", false },
	{ "mon-host", "remote-mon-host", "mon_host", "Mon Host", false },
	{ "key-file", "remote-key-file", "keyfile", "Key File", true },
	{ "keyring", NULL, "keyring", "Keyring", true },
	{ "conf", NULL, "conf", "Configuration", true },
};

#define PLAIN_ATTRIBUTES 5

/* With --pool, the other operands move up; so they do if there are too few. */
static json_object *take_pool(struct operands *operands, u32 others)
{
	const struct args *args = operands->args;
	json_object *params = json_object_new_object();
	const char *pool = args_value(args, "pool");

	if (!pool && args->nr_operands > others)
		pool = args->operands[operands->next++];
	json_set_string(params, "pool", pool ?: default_pool);
	return params;
}

/* Takes over @params, and passes on an @err. */
static int finish(struct operands *operands, int err, const char *method,
		  json_object *params, json_object **result)
{
	err = err ?: take_no_more(operands);
	if (!err)
		return client_call(method, params, result, operands->error);
	json_object_put(params);
	return err;
}

static int enable(const struct args *args, struct error *error)
{
	struct operands operands = { args, error, 0 };
	json_object *params = take_pool(&operands, 1);
	const char *mode;
	int err = take_path(&operands, NULL, "the mode, 'image',", &mode);

	if (!err && strcasecmp(mode, "image") != 0)
		err = fail(
			error, -EINVAL,
			"the mode '%s' is not supported: write 'urbd mirror pool enable POOL image', and enable each image",
			mode);
	json_set_string(params, "site_name", args_value(args, "site-name"));
	return finish(&operands, err, "urbd.mirror.EnablePool", params, NULL);
}

static int disable(const struct args *args, struct error *error)
{
	struct operands operands = { args, error, 0 };

	return finish(&operands, 0, "urbd.mirror.DisablePool",
		      take_pool(&operands, 0), NULL);
}

/* A key that was given in place of its file is neither kept nor repeated. */
static int set_attribute(json_object *params, const struct attribute *attribute,
			 const char *value, struct error *error)
{
	char *text;

	if (attribute->is_path && *value && access(value, R_OK))
		return fail(error, -errno,
			    "the peer's %s must be the path of a file: %s",
			    attribute->word, strerror(errno));
	if (!strcmp(attribute->word, "client") && *value && !strchr(value, '.'))
		text = format_text("client.%s", value);
	else if (attribute->is_path && *value)
		text = absolute_path(value);
	else
		text = xstrdup(value);
	json_set_string(params, attribute->key, text);
	free(text);
	return 0;
}

static const struct attribute *find_attribute(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
		if (!strcasecmp(attributes[i].word, word))
			return &attributes[i];
	}
	return NULL;
}

/*
 * From [CLIENT@]CLUSTER, and then from the flags and variables of Ceph's own.
 */
static int describe_cluster(json_object *params, const char *text,
			    struct error *error)
{
	json_object *call = json_object_new_object(), *chosen;
	const char *at = strchr(text, '@');
	char *client = format_text("%.*s", at ? (int)(at - text) : 0, text);
	int err;

	cluster_attach(call);
	chosen = json_get(call, "ceph");
	json_set_string(params, "site_name", at ? at + 1 : text);
	json_set_string(params, "cluster", at ? at + 1 : text);
	err = set_attribute(params, find_attribute("client"),
			    at				    ? client :
			    json_get_string(chosen, "name") ?:
							      "client.admin",
			    error);
	for (size_t i = PLAIN_ATTRIBUTES; i < ARRAY_SIZE(attributes) && !err;
	     i++) {
		const char *value = json_get_string(chosen, attributes[i].key);

		if (value)
			err = set_attribute(params, &attributes[i], value,
					    error);
	}
	json_object_put(call);
	free(client);
	return err;
}

static int add_peer(const struct args *args, struct error *error)
{
	struct operands operands = { args, error, 0 };
	const char *name = args_value(args, "remote-cluster");
	json_object *params = take_pool(&operands, !name), *result;
	int err =
		name ? 0 : take_path(&operands, NULL, "the peer's name", &name);

	if (!err && args_value(args, "command"))
		json_set_string(params, "site_name", name);
	else if (!err)
		err = describe_cluster(params, name, error);
	for (size_t i = 0; i < ARRAY_SIZE(attributes) && !err; i++) {
		const char *flag = attributes[i].flag;
		const char *value = flag ? args_value(args, flag) : NULL;

		if (value)
			err = set_attribute(params, &attributes[i], value,
					    error);
	}
	err = finish(&operands, err, "urbd.mirror.SetPeer", params, &result);
	if (err)
		return err;
	puts(json_get_string(result, "uuid"));
	json_object_put(result);
	return 0;
}

static int take_peer(struct operands *operands, json_object *params)
{
	const char *name;
	const int err = take_path(operands, NULL, "the peer", &name);

	json_set_string(params, "peer", name);
	return err;
}

static int set_peer(const struct args *args, struct error *error)
{
	struct operands operands = { args, error, 0 };
	json_object *params = take_pool(&operands, 3);
	const char *word = "", *value;
	int err = take_peer(&operands, params);

	err = err ?: take_path(&operands, NULL, "the key", &word);
	value = args->operands[operands.next++];
	if (!err && (!find_attribute(word) || !value))
		err = fail(
			error, -EINVAL,
			"give a key and its value; the keys are site-name, direction, pool, timeout, command, client, cluster, mon-host, key-file, keyring and conf");
	else if (!err)
		err = set_attribute(params, find_attribute(word), value, error);
	return finish(&operands, err, "urbd.mirror.SetPeer", params, NULL);
}

static int remove_peer(const struct args *args, struct error *error)
{
	struct operands operands = { args, error, 0 };
	json_object *params = take_pool(&operands, 1);

	return finish(&operands, take_peer(&operands, params),
		      "urbd.mirror.RemovePeer", params, NULL);
}

static void print_info(json_object *info)
{
	json_object *peer;

	printf("Mode: %s\n", json_get_string(info, "mode"));
	if (!json_get(info, "site_name"))
		return;
	printf("Site Name: %s\n\nPeer Sites: %s\n",
	       json_get_string(info, "site_name"),
	       json_item(json_get(info, "peers"), 0) ? "" : "none");
	json_for_each(peer, json_get(info, "peers")) {
		printf("\nUUID: %s\n", json_get_string(peer, "uuid"));
		for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
			const char *value =
				json_get_string(peer, attributes[i].key);

			if (!value)
				continue;
			printf("%s: ", attributes[i].title);
			print_text(value);
		}
	}
}

static int show_info(const struct args *args, struct error *error)
{
	struct operands operands = { args, error, 0 };
	json_object *info, *peer;
	const int err = finish(&operands, 0, "urbd.mirror.Pool",
			       take_pool(&operands, 0), &info);

	if (err)
		return err;
	json_object_object_del(info, "store");
	json_set_string(info, "mode",
			json_get(info, "site_name") ? "image" : "disabled");
	json_for_each(peer, json_get(info, "peers")) {
		json_object_object_del(peer, "machine");
		for (size_t i = PLAIN_ATTRIBUTES;
		     i < ARRAY_SIZE(attributes) && !args_value(args, "all");
		     i++)
			json_object_object_del(peer, attributes[i].key);
	}
	if (!print_json(args, info))
		print_info(info);
	json_object_put(info);
	return 0;
}

/* clang-format off */
#define POOL_FLAG FLAG("pool", 'p', "NAME", "pool name")
#define WHOLE_POOL_FLAGS POOL_FLAG, \
	FLAG("namespace", 0, "NAME", "a pool's setting holds for all its namespaces", .unsupported = true)
#define ON_POOL .operands = "[POOL]", .max_operands = 1
#define ON_PLACE .operands = "[POOL[/NAMESPACE]]", .max_operands = 1

const struct command mirror_pool_commands[] = {
	{
		.name = "mirror pool enable",
		.operands = "POOL image",
		.max_operands = 2,
		.summary = "Let a pool's images be mirrored, and take replicas",
		.example = "urbd mirror pool enable rbd image",
		.flags = FLAGS(WHOLE_POOL_FLAGS, FLAG("site-name", 0, "NAME", "what other sites call this one (default: the host's name)")),
		.run = enable,
	},
	{
		.name = "mirror pool disable",
		ON_POOL,
		.summary = "End that, once it has no peers and no mirrored images",
		.example = "urbd mirror pool disable rbd",
		.flags = FLAGS(WHOLE_POOL_FLAGS),
		.run = disable,
	},
	{
		.name = "mirror pool info",
		ON_POOL,
		.summary = "List a pool's peers",
		.example = "urbd mirror pool info rbd",
		.flags = FLAGS(WHOLE_POOL_FLAGS, FORMAT_FLAGS, FLAG("all", 0, NULL, "with their commands, monitors and files")),
		.run = show_info,
	},
	{
		.name = "mirror pool status",
		ON_PLACE,
		.summary = "Show how a pool's mirrored images are doing",
		.example = "urbd mirror pool status rbd --verbose",
		.flags = FLAGS(POOL_FLAGS, FORMAT_FLAGS, FLAG("verbose", 0, NULL, "with each image")),
		.run = mirror_pool_status,
	},
	{
		.name = "mirror pool demote",
		ON_PLACE,
		.summary = "Demote all of a pool's primaries",
		.example = "urbd mirror pool demote rbd",
		.flags = FLAGS(POOL_FLAGS),
		.run = mirror_pool_demote,
	},
	{
		.name = "mirror pool promote",
		ON_PLACE,
		.summary = "Promote all of a pool's replicas",
		.example = "urbd mirror pool promote rbd",
		.flags = FLAGS(POOL_FLAGS, FORCE_PROMOTION_FLAG),
		.run = mirror_pool_promote,
	},
	{
		.name = "mirror pool peer add",
		.operands = "POOL [CLIENT@]NAME",
		.max_operands = 2,
		.summary = "Add another urbd or a Ceph cluster as a pool's peer",
		.example = "urbd mirror pool peer add rbd backup --command 'ssh backup urbd'",
		.flags = FLAGS(POOL_FLAG,
			       FLAG("command", 0, "TEXT", "a shell command that runs the other urbd; without it, NAME is a Ceph cluster"),
			       FLAG("direction", 0, "WAY", "rx-tx (the default), rx-only or tx-only"),
			       FLAG("remote-pool", 0, "NAME", "the pool there (default: the same name)"),
			       FLAG("timeout", 0, "SECONDS", "of silence, after which a transfer starts again (default: 120)"),
			       FLAG("remote-client-name", 0, "NAME", "the Ceph user"),
			       FLAG("remote-cluster", 0, "NAME", "the Ceph cluster"),
			       FLAG("remote-mon-host", 0, "LIST", "its monitors"),
			       FLAG("remote-key-file", 0, "PATH", "a file with the user's key, which must stay there")),
		.takes_ceph_flags = true,
		.run = add_peer,
	},
	{
		.name = "mirror pool peer set",
		.operands = "POOL PEER KEY VALUE",
		.max_operands = 4,
		.summary = "Change a peer, which its UUID or its name finds",
		.example = "urbd mirror pool peer set rbd backup timeout 600",
		.flags = FLAGS(POOL_FLAG),
		.run = set_peer,
	},
	{
		.name = "mirror pool peer remove",
		.aliases = { "mirror pool peer rm" },
		.operands = "POOL PEER",
		.max_operands = 2,
		.summary = "Remove a peer; its replicas stay",
		.example = "urbd mirror pool peer remove rbd backup",
		.flags = FLAGS(POOL_FLAG),
		.run = remove_peer,
	},
	{ 0 },
};
/* clang-format on */
