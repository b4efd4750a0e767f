// SPDX-License-Identifier: GPL-2.0
/* Brings one image up to date, here or at one peer: see mirror/history.h. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/mirror/ceph_site.h"
#include "cli/mirror/visit.h"
#include "control/client.h"
#include "image/config.h"
#include "image/spec.h"
#include "mirror/peer.h"
#include "mirror/worker.h"

struct visit {
	struct error *error;
	json_object *pool, *peer;
	char *own_site;
	struct site *here, *there;
	struct site *source, *replica;
	struct mirror_plan plan;
	bool wants_snapshot;

	struct taker counter;
	u64 size, bytes;
	u32 percent;
	const char *outcome;
};

static void tell_daemon(const struct visit *visit, json_object *packet)
{
	const char *text;

	json_set_u64(packet, "bytes", visit->bytes);
	text = json_object_to_json_string(packet);
	if (write(STDOUT_FILENO, text, strlen(text)) < 0)
		_exit(EPIPE);
	json_object_put(packet);
}

static void tell_percent(struct visit *visit, u32 percent)
{
	json_object *packet = json_object_new_object();

	visit->percent = percent;
	json_set_u64(packet, "percent", percent);
	tell_daemon(visit, packet);
}

static int count_and_pass(struct taker *counter, u64 offset, u64 length,
			  const void *data)
{
	struct visit *visit = container_of(counter, struct visit, counter);
	struct taker *taker = visit->replica->taker;
	const u32 percent = (u32)(100 * (double)offset / (double)visit->size);

	visit->bytes += data ? length : 0;
	if (percent != visit->percent)
		tell_percent(visit, percent);
	return taker->take(taker, offset, length, data);
}

static int perform(struct site *site, enum site_verb verb, struct order order)
{
	order.verb = verb;
	return site_perform(site, &order);
}

static int copy(struct visit *visit, struct order *order)
{
	struct site *source = visit->source, *replica = visit->replica;
	int err = perform(source, SITE_HOLD, *order);

	if (err)
		return err;
	take_mirror_name(order->target, state_last(&source->state));
	take_mirror_id(order->id, source->state.id);
	order->shape = source->state.shape;
	order->taker = &visit->counter;
	visit->counter.take = count_and_pass;
	visit->size = order->shape.size;
	tell_percent(visit, 0);
	if (replica->state.role != ROLE_ABSENT)
		err = perform(replica, SITE_HOLD, *order);
	err = err ?: perform(replica, SITE_RECEIVE, *order);
	err = err ?: perform(source, SITE_SEND, *order);
	return err ?: perform(replica, SITE_COMMIT, *order);
}

/*
 * Adds the keys of @one that @other lacks or has otherwise; or their removal.
 */
static void add_differences(json_object *changes, json_object *one,
			    json_object *other, bool removes)
{
	json_object_object_foreach(one, key, value) {
		json_object *theirs = json_get(other, key);

		if (has_prefix(key, CONFIG_PREFIX) ||
		    (removes ? !!theirs : json_object_equal(value, theirs)))
			continue;
		json_set(changes, key, removes ? NULL : json_object_get(value));
	}
}

/* Options, such as limits, stay each site's own. */
static int copy_metadata(struct visit *visit)
{
	struct order wanted = { .verb = SITE_GET_METADATA }, found = wanted;
	struct order changes = { .pairs = json_object_new_object() };
	int err = site_perform(visit->source, &wanted) ?:
			  site_perform(visit->replica, &found);

	if (!err) {
		add_differences(changes.pairs, found.pairs, wanted.pairs, true);
		add_differences(changes.pairs, wanted.pairs, found.pairs,
				false);
	}
	if (json_object_object_length(changes.pairs))
		err = perform(visit->replica, SITE_SET_METADATA, changes);
	json_object_put(changes.pairs);
	json_object_put(found.pairs);
	json_object_put(wanted.pairs);
	return err;
}

/* A resync must end in a snapshot that is new to the replica. */
static bool needs_snapshot(const struct visit *visit)
{
	const struct mirror_state *state = &visit->source->state;

	return state->role == ROLE_PRIMARY &&
	       (visit->wants_snapshot || !state->count ||
		mirror_name_is_demoted(state_last(state)) ||
		(visit->plan.resync &&
		 state_has(&visit->replica->state, state_last(state))));
}

static int catch_up(struct visit *visit)
{
	struct site *source = visit->source, *replica = visit->replica;
	struct order order = { 0 };
	bool behind;
	int err = 0;

	if (needs_snapshot(visit))
		err = perform(source, SITE_SNAPSHOT, order);
	behind = strcmp(state_last(&source->state),
			state_last(&replica->state)) != 0;
	take_mirror_name(behind ? order.base : order.target, visit->plan.base);
	if (!err && behind)
		err = copy(visit, &order);
	*order.base = '\0';
	order.resynced = visit->plan.resync;
	err = err ?: perform(replica, SITE_HOLD, order);
	order.resynced = false;
	err = err ?: perform(source, SITE_HOLD, order);
	if (!err && (behind || source->state.role == ROLE_PRIMARY))
		err = copy_metadata(visit);
	return err;
}

static int meet(struct visit *visit)
{
	const char *direction = json_get_string(visit->peer, "direction") ?: "";
	const struct mirror_plan *plan = &visit->plan;
	int err = perform(visit->there, SITE_OPEN, (struct order){ 0 });

	visit->here->other.site = visit->there->state.site;
	err = err ?: perform(visit->here, SITE_OPEN, (struct order){ 0 });
	err = err   ?:
		      mirror_judge(&visit->here->state, &visit->there->state,
				   &visit->plan, visit->error);
	if (err)
		return err;
	visit->source = plan->pulls ? visit->there : visit->here;
	visit->replica = plan->pulls ? visit->here : visit->there;
	if (!strcmp(direction, plan->pulls ? "tx-only" : "rx-only")) {
		visit->outcome = "the peer's direction allows no transfer";
		return 0;
	}
	visit->outcome = plan->pulls ?
				 "this site has the peer's last snapshot" :
				 "the peer has this site's last snapshot";
	return catch_up(visit);
}

static int find_peer(struct visit *visit, const char *pool, const char *uuid)
{
	json_object *params = json_object_new_object();
	int err;

	json_set_string(params, "pool", pool);
	err = client_call("urbd.mirror.Pool", params, &visit->pool,
			  visit->error);
	if (err)
		return err;
	for (size_t i = 0;
	     (visit->peer = json_item(json_get(visit->pool, "peers"), i));
	     i++) {
		if (!strcmp(json_get_string(visit->peer, "uuid") ?: "", uuid))
			return peer_check_trusted(visit->peer, visit->error);
	}
	return fail(visit->error, -ENOENT, "the peer has been removed");
}

static struct site *new_peer_site(const struct visit *visit, struct spec spec)
{
	const char *command = json_get_string(visit->peer, "command");
	const char *pool = json_get_string(visit->peer, "remote_pool");
	const u32 timeout = peer_timeout(visit->peer);
	char *text, *address;
	struct site *site;

	if (pool)
		name_copy(spec.pool, pool);
	text = spec_text(&spec);
	address = format_text(CEPH_PREFIX "%s", text);
	/* Its keys are those of a connection, but for the user's name. */
	json_set_string(visit->peer, "name",
			json_get_string(visit->peer, "client_name"));
	site = command ? far_site_new(text, command, timeout, visit->error) :
			 ceph_site_new(address, visit->peer, timeout,
				       visit->error);
	free(address);
	free(text);
	return site;
}

static int make_sites(struct visit *visit, const char *text, const char *uuid)
{
	struct spec spec;
	int err = spec_parse(text, NULL, &spec, visit->error);

	err = err ?: find_peer(visit, spec.pool, uuid);
	if (err)
		return err;
	visit->own_site = format_text(
		"%s/%s", json_get_string(visit->pool, "store"), spec.pool);
	visit->here = local_site_new(text, visit->error);
	visit->here->other.name = json_get_string(visit->peer, "site_name");
	visit->here->other.peer = uuid;
	visit->there = new_peer_site(visit, spec);
	visit->there->other.site = visit->own_site;
	visit->there->other.name = json_get_string(visit->pool, "site_name");
	return 0;
}

/* A daemon that was killed could not end its workers. */
static void *outlast_daemon(void *arg)
{
	struct pollfd daemon = { .fd = STDOUT_FILENO };

	while (poll(&daemon, 1, -1) <= 0)
		;
	kill(-getpid(), SIGKILL);
	return NULL;
}

/* What keeps the daemon alive when memory is short is not for this process. */
static void become_worker(void)
{
	const int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	pthread_t thread;

	if (fd >= 0) {
		if (write(fd, "0", 1) < 0)
			report(REPORT_INFO, "cannot reset the OOM score");
		close(fd);
	}
	prctl(PR_SET_IO_FLUSHER, 0, 0, 0, 0);
	signal(SIGPIPE, SIG_IGN);
	if (!pthread_create(&thread, NULL, outlast_daemon, NULL))
		pthread_detach(thread);
}

int mirror_visit(char *const *words, struct error *error)
{
	struct visit visit = {
		.error = error,
		.wants_snapshot =
			words[2] && !strcmp(words[2], WORKER_SNAPSHOT),
	};
	json_object *verdict = json_object_new_object();
	int err;

	become_worker();
	err = make_sites(&visit, words[0], words[1]) ?: meet(&visit);
	json_set_u64(verdict, "errno", -err);
	json_set_string(verdict, "message", err ? error->text : visit.outcome);
	json_set_bool(verdict, "primary",
		      visit.there && visit.there->state.role == ROLE_PRIMARY);
	tell_daemon(&visit, verdict);
	site_close(visit.here);
	site_close(visit.there);
	json_object_put(visit.pool);
	free(visit.own_site);
	return err;
}
