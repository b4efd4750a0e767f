// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "control/errand.h"
#include "image/spec.h"

/* Each is a client of the cluster, with a dozen threads. */
#define MAX_WAITING 64
#define WATCH_PERIOD (200 * MSEC)
#define FIRST_PAUSE MSEC
#define LONGEST_PAUSE (100 * MSEC)

static u32 nr_waiting;

static void forget_results(struct errand *errand)
{
	free(errand->request.snaps);
	free(errand->request.extents);
	json_object_put(errand->request.json);
}

static struct call *detach(struct errand *errand)
{
	struct call *call = errand->call;

	nr_waiting -= !!call;
	errand->call = NULL;
	timer_cancel(&errand->watch);
	return call;
}

struct call *errand_leave(struct errand *errand)
{
	struct call *call = detach(errand);

	timer_cancel(&errand->pause);
	forget_results(errand);
	hold_free(errand->hold);
	remote_free(errand->remote);
	free(errand->address);
	free(errand->connection);
	free(errand);
	return call;
}

void errand_end(struct errand *errand, int err)
{
	struct call *call;

	if (errand->call && err)
		errand->call->error = errand->error;
	call = errand_leave(errand);
	if (call)
		call_finish(call, err);
}

void errand_succeed(struct errand *errand)
{
	errand_end(errand, 0);
}

static void watch(struct timer *timer)
{
	struct errand *errand = container_of(timer, struct errand, watch);
	struct call *call = errand->call;

	if (!call_abandoned(call)) {
		sched_timer(errand->served->sched, timer, WATCH_PERIOD);
		return;
	}
	if (timer_is_set(&errand->pause) ||
	    (errand->hold &&
	     hold_outcome(errand->hold, &errand->error) == -EINPROGRESS))
		errand_leave(errand);
	else
		detach(errand);
	call_finish(
		call,
		fail(&call->error, -EINTR,
		     "the daemon is stopping, and the cluster has not answered"));
}

void errand_resume(void *arg, int err)
{
	struct errand *errand = arg;
	const bool goes_on =
		errand->call && (!err || err == errand->tolerated ||
				 errand->tolerated == ERRAND_ANY_ERROR);

	errand->tolerated = 0;
	errand->err = err;
	if (goes_on)
		errand->next(errand);
	else
		errand_end(errand, err);
}

void errand_await(struct errand *errand, errand_fn *next)
{
	errand->next = next;
}

static void answered(struct remote_call *request, int err)
{
	errand_resume(container_of(request, struct errand, request), err);
}

void errand_ask_of(struct errand *errand, struct remote *remote,
		   struct remote_call request, errand_fn *next)
{
	forget_results(errand);
	errand->request = request;
	errand->request.error = &errand->error;
	errand->request.done = answered;
	errand_await(errand, next);
	remote_call(remote, &errand->request);
}

void errand_ask(struct errand *errand, struct remote_call request,
		errand_fn *next)
{
	const struct remote_options options = {
		.address = errand->address,
		.connection = errand->connection,
		.read_only = true,
		.despite_cache = true,
	};

	if (!errand->remote)
		errand->remote = remote_new(errand->served->sched, &options);
	errand_ask_of(errand, errand->remote, request, next);
}

static void held(void *arg, int err)
{
	struct errand *errand = arg;

	errand_resume(errand, hold_outcome(errand->hold, &errand->error));
}

void errand_hold(struct errand *errand, errand_fn *next)
{
	errand_await(errand, next);
	errand->hold = hold_new(errand->served->catalog, errand->address,
				errand->connection, held, errand);
}

static void pause_over(struct timer *timer)
{
	errand_resume(container_of(timer, struct errand, pause), 0);
}

void errand_pause(struct errand *errand, errand_fn *next)
{
	errand_await(errand, next);
	errand->delay = CLAMP(errand->delay + errand->delay / 4, FIRST_PAUSE,
			      LONGEST_PAUSE);
	sched_timer(errand->served->sched, &errand->pause, errand->delay);
}

/* Cuts the pin off @text, if it has one. */
static void take_pin(char *text, struct ceph_identity *pin)
{
	char *at = strrchr(text, '@'), *dot = strrchr(text, '.');

	if (at == strchr(text, '@') || !dot || dot < at)
		return;
	*at = *dot = '\0';
	snprintf(pin->image, sizeof(pin->image), "%s", at + 1);
	pin->snap = strtoull(dot + 1, NULL, 10);
}

int errand_check_pin(struct errand *errand, const char *identity)
{
	struct ceph_identity found;

	if (!errand->pin.snap || (ceph_identity_parse(identity, &found) &&
				  found.snap == errand->pin.snap &&
				  !strcmp(found.image, errand->pin.image)))
		return 0;
	return fail(&errand->error, -ESTALE,
		    "snapshot '%s' was replaced meanwhile: try again",
		    errand->address);
}

static int find_address(struct errand *errand)
{
	const char *pool = json_get_string(errand->call->params, "pool");
	struct spec spec;
	int err;

	errand->address = xstrdup(call_spec(errand->call) ?: pool);
	if (!call_spec(errand->call))
		return 0;
	take_pin(errand->address, &errand->pin);
	err = spec_parse(errand->address, NULL, &spec, &errand->error);
	if (err)
		return err;
	if (!is_ceph_spec(spec.pool))
		return fail(
			&errand->error, -EINVAL,
			"'%s' is a local image: this is for ceph:POOL/IMAGE",
			errand->address);
	free(errand->address);
	errand->address = spec_text(&spec);
	return 0;
}

void errand_start(struct call *call, struct served *served, errand_fn *first)
{
	struct errand *errand = xzalloc(sizeof(*errand));

	errand->served = served;
	errand->call = call;
	errand->connection = copy_or_null(call_connection(call));
	errand->watch.fire = watch;
	errand->pause.fire = pause_over;
	sched_timer(served->sched, &errand->watch, WATCH_PERIOD);
	errand_await(errand, first);
	errand_resume(
		errand,
		++nr_waiting <= MAX_WAITING ?
			find_address(errand) :
			fail(&errand->error, -EAGAIN,
			     "%d commands are waiting for Ceph already: try again when they have ended",
			     MAX_WAITING));
}
