// SPDX-License-Identifier: GPL-2.0
/* Another urbd as a site: `urbd mirror serve` at the end of a command. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/mirror/site.h"
#include "cli/mirror/wire.h"

#define MAX_ERRNO 255
#define STANDARD_FDS 3

struct far_site {
	struct site site;
	const char *command;
	u32 timeout;
	struct wire *wire;
	bool failed;
};

static struct far_site *far_of(struct site *site)
{
	return container_of(site, struct far_site, site);
}

/* Whoever started this process ends and reaps the command's too. */
static int spawn(const char *command, const int theirs[STANDARD_FDS])
{
	char *line = format_text("%s mirror serve", command);
	char *const words[] = { "sh", "-c", line, NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attr;
	sigset_t all;
	pid_t pid;
	int err;

	sigfillset(&all);
	posix_spawnattr_init(&attr);
	posix_spawnattr_setsigdefault(&attr, &all);
	posix_spawnattr_setflags(&attr, POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&files);
	for (int fd = 0; fd < STANDARD_FDS; fd++)
		posix_spawn_file_actions_adddup2(&files, theirs[fd], fd);
	err = posix_spawn(&pid, "/bin/sh", &files, &attr, words, environ);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attr);
	free(line);
	return -err;
}

static int start(struct far_site *far)
{
	int ours[STANDARD_FDS], theirs[STANDARD_FDS], made, err = 0;

	for (made = 0; made < STANDARD_FDS; made++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC)) {
			err = -errno;
			break;
		}
		ours[made] = ends[made == STDIN_FILENO];
		theirs[made] = ends[made != STDIN_FILENO];
	}
	if (made == STANDARD_FDS)
		err = spawn(far->command, theirs);
	if (made == STANDARD_FDS && !err)
		far->wire = wire_new(ours[STDOUT_FILENO], ours[STDIN_FILENO],
				     ours[STDERR_FILENO], far->timeout,
				     far->site.error);
	while (made--) {
		close(theirs[made]);
		if (err)
			close(ours[made]);
	}
	if (err)
		return fail(far->site.error, err,
			    "cannot run the peer's command: %s",
			    strerror(-err));
	return wire_greet(far->wire);
}

static int take_answer(struct site *site, struct order *order,
		       json_object *answer)
{
	json_object *pairs = json_get(answer, "pairs");

	if (json_get(answer, "errno"))
		return fail(site->error,
			    -(int)CLAMP(json_get_u64(answer, "errno"), 1,
					MAX_ERRNO),
			    "at the peer: %s",
			    json_get_string(answer, "message") ?: "");
	if (!state_from_json(answer, &site->state) ||
	    (order->verb == SITE_GET_METADATA &&
	     !json_object_is_type(pairs, json_type_object)))
		return fail(site->error, -EBADMSG,
			    "the peer's answer is malformed");
	if (order->verb == SITE_GET_METADATA)
		order->pairs = json_object_get(pairs);
	return 0;
}

static int exchange(struct site *site, struct order *order,
		    json_object *message)
{
	struct far_site *far = far_of(site);
	json_object *answer = NULL;
	int err = wire_send(far->wire, message);

	err = err ?: wire_receive(far->wire, &answer);
	err = err ?: take_answer(site, order, answer);
	json_object_put(answer);
	far->failed = err;
	return err;
}

static int ask(struct site *site, struct order *order)
{
	return exchange(site, order, order_to_json(order));
}

static int open_visit(struct site *site, struct order *order)
{
	struct far_site *far = far_of(site);
	const int err = start(far);
	json_object *message;

	far->failed = err;
	if (err)
		return err;
	message = order_to_json(order);
	json_set_string(message, "spec", site->spec);
	json_set_string(message, "site", site->other.site);
	json_set_string(message, "site_name", site->other.name);
	json_set_u64(message, "timeout", far->timeout);
	return exchange(site, order, message);
}

static int send_changes(struct site *site, struct order *order)
{
	return ask(site, order) ?:
				  wire_receive_extents(far_of(site)->wire,
						       order->shape.size, order->taker);
}

static int receive(struct site *site, struct order *order)
{
	return ask(site, order) ?:
		       wire_begin_extents(far_of(site)->wire, order->shape.size,
					  &site->taker);
}

static int commit(struct site *site, struct order *order)
{
	return wire_end_extents(far_of(site)->wire) ?: ask(site, order);
}

static void close_site(struct site *site)
{
	struct far_site *far = far_of(site);

	/* The next visit should not find this one still there. */
	if (far->wire)
		wire_close(far->wire, !far->failed);
	free(far);
}

static const struct site_ops far_ops = {
	.perform = {
		[SITE_OPEN] = open_visit,
		[SITE_SNAPSHOT] = ask,
		[SITE_HOLD] = ask,
		[SITE_SEND] = send_changes,
		[SITE_RECEIVE] = receive,
		[SITE_COMMIT] = commit,
		[SITE_GET_METADATA] = ask,
		[SITE_SET_METADATA] = ask,
	},
	.close = close_site,
};

struct site *far_site_new(const char *spec, const char *command, u32 timeout,
			  struct error *error)
{
	struct far_site *far = site_new(sizeof(*far), &far_ops, spec, error);

	far->command = command;
	far->timeout = timeout;
	return &far->site;
}
