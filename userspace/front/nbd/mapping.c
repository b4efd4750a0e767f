// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "front/nbd/driver.h"
#include "front/nbd/mapping.h"
#include "image/proxy.h"

#define RECONNECT_PAUSE (100 * MSEC)
#define FAILURE_PAUSE SEC

/* What a mapping is waiting for. */
enum step {
	STEP_NONE,
	STEP_LOCK,
	STEP_CONNECT,
	STEP_RECONNECT,
	STEP_RESIZE,
};

struct mapping {
	struct nbd_mappings *set;
	struct list link;
	struct opener opener;
	struct attachment attachment;
	struct timer pause;
	struct call *call; /* until the device exists */
	void (*resized)(void *arg);
	void *resized_arg;
	bool no_trim; /* the driver remembers it */
	bool ended;
	bool failing; /* to reconnect */

	/* The job has these to itself while it runs. */
	enum step step;
	struct job job;
	struct driver_device device;
	u64 size; /* as last given to the driver */
	int driver_fd;
	int err;
	struct error error;
};

static struct sched *sched_of(const struct mapping *mapping)
{
	return loop_sched(mapping->set->env->loop);
}

static u16 export_flags(const struct mapping *mapping)
{
	const struct nbd_export export = {
		.read_only = mapping->device.read_only,
	};
	const struct nbd_session session = { 0 };
	const u16 trimming = NBD_FLAG_SEND_TRIM | NBD_FLAG_SEND_WRITE_ZEROES |
			     NBD_FLAG_SEND_FAST_ZERO;

	return nbd_export_flags(&export, &session) &
	       ~(mapping->no_trim ? trimming : 0);
}

static void work(struct job *job)
{
	struct mapping *mapping = container_of(job, struct mapping, job);
	struct driver_device *device = &mapping->device;
	struct error *error = &mapping->error;

	if (mapping->step == STEP_RESIZE) {
		mapping->err = driver_resize(device, mapping->size, error);
		return;
	}
	if (mapping->step == STEP_CONNECT)
		mapping->err = driver_connect(device, mapping->driver_fd,
					      mapping->size,
					      export_flags(mapping), error);
	else
		mapping->err =
			driver_reconnect(device, mapping->driver_fd, error);
	close(mapping->driver_fd);
}

static void start_job(struct mapping *mapping, enum step step)
{
	mapping->step = step;
	sched_job(sched_of(mapping), LANE_CONTROL, &mapping->job);
}

static void answer_resize(struct mapping *mapping)
{
	if (mapping->resized)
		mapping->resized(mapping->resized_arg);
	mapping->resized = NULL;
}

static void answer_call(struct mapping *mapping, int err)
{
	struct call *call = mapping->call;

	mapping->call = NULL;
	if (err)
		call->error = mapping->error;
	else
		json_set_u64(call->result, "index", mapping->device.index);
	call_finish(call, err);
}

static void destroy(struct mapping *mapping)
{
	image_close(&mapping->opener);
	answer_resize(mapping);
	timer_cancel(&mapping->pause);
	list_del(&mapping->link);
	if (mapping->call)
		answer_call(mapping, mapping->err);
	free(mapping);
}

static int connect_driver(struct mapping *mapping)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds))
		return fail(&mapping->error, -errno, "cannot make a socket: %s",
			    strerror(errno));
	connection_attach(mapping->set->connections, fds[0],
			  &mapping->attachment);
	mapping->driver_fd = fds[1];
	start_job(mapping, mapping->call ? STEP_CONNECT : STEP_RECONNECT);
	return 0;
}

static void pause_mapping(struct mapping *mapping)
{
	sched_timer(sched_of(mapping), &mapping->pause,
		    mapping->failing ? FAILURE_PAUSE : RECONNECT_PAUSE);
}

/*
 * The image stays open and locked: the device has writes to send again, and
 * nobody may write before them.
 */
static void reconnect_later(struct mapping *mapping)
{
	if (!mapping->failing)
		report(REPORT_ERROR,
		       "cannot reconnect %s, and will keep trying: %s",
		       mapping->opener.name, mapping->error.text);
	mapping->failing = true;
	answer_resize(mapping);
	pause_mapping(mapping);
}

static bool has_gone(const struct mapping *mapping)
{
	return mapping->ended ||
	       (!mapping->call && !driver_has(&mapping->device));
}

/*
 * The driver sends unanswered requests again. A new connection is made only
 * once the old one has closed, so the first copy never overtakes a later write.
 */
static void advance_unconnected(struct mapping *mapping)
{
	if (has_gone(mapping)) {
		destroy(mapping);
		return;
	}
	if (mapping->set->stopping || timer_is_set(&mapping->pause))
		return;
	mapping->err = connect_driver(mapping);
	if (mapping->err && mapping->call)
		destroy(mapping);
	else if (mapping->err)
		reconnect_later(mapping);
}

static u64 wanted_size(const struct mapping *mapping)
{
	return ROUND_DOWN(image_info(&mapping->opener)->size, DRIVER_SECTOR);
}

static void advance(struct mapping *mapping)
{
	const u64 size = wanted_size(mapping);

	if (mapping->step != STEP_NONE)
		return;
	if (!mapping->attachment.connection) {
		advance_unconnected(mapping);
	} else if (mapping->size != size && !mapping->ended &&
		   !mapping->failing && !mapping->set->stopping) {
		mapping->size = size;
		start_job(mapping, STEP_RESIZE);
	} else {
		answer_resize(mapping);
	}
}

static void name_opener(struct mapping *mapping)
{
	snprintf(mapping->opener.name, sizeof(mapping->opener.name),
		 NBD_DEVICE_PATH, mapping->device.index);
}

static void finish_step(struct mapping *mapping, int err)
{
	const enum step step = mapping->step;

	mapping->step = STEP_NONE;
	mapping->err = err;
	if (step == STEP_RECONNECT && !err)
		mapping->failing = false;
	if (err && !mapping->call)
		report(REPORT_WARNING, "%s: %s", mapping->opener.name,
		       mapping->error.text);
	if (err && step != STEP_RESIZE)
		mapping->ended = true;
	if (!err && step == STEP_CONNECT) {
		name_opener(mapping);
		answer_call(mapping, 0);
	}
	advance(mapping);
}

static void job_done(struct job *job)
{
	struct mapping *mapping = container_of(job, struct mapping, job);

	/* EINVAL: it is disconnected, but stays until its last close. */
	if (mapping->step == STEP_RECONNECT && mapping->err &&
	    mapping->err != -EINVAL) {
		mapping->step = STEP_NONE;
		reconnect_later(mapping);
	} else {
		finish_step(mapping, mapping->err);
	}
}

static void locked(void *mapping, int err)
{
	finish_step(mapping, err);
}

static void pause_over(struct timer *timer)
{
	advance(container_of(timer, struct mapping, pause));
}

static void closed(struct attachment *attachment, bool disconnected)
{
	struct mapping *mapping =
		container_of(attachment, struct mapping, attachment);

	mapping->ended |= disconnected;
	pause_mapping(mapping);
	advance(mapping);
}

static void resized(struct opener *opener, void (*done)(void *arg), void *arg)
{
	struct mapping *mapping = container_of(opener, struct mapping, opener);

	mapping->resized = done;
	mapping->resized_arg = arg;
	if (mapping->attachment.connection)
		advance(mapping);
}

static bool leaving(struct opener *opener)
{
	return has_gone(container_of(opener, struct mapping, opener));
}

static const struct opener_ops opener_ops = {
	.resized = resized,
	.leaving = leaving,
};

static struct mapping *new_mapping(struct nbd_mappings *set, bool read_only)
{
	struct mapping *mapping = xzalloc(sizeof(*mapping));

	mapping->set = set;
	mapping->opener = (struct opener){
		.ops = &opener_ops,
		.kind = OPENER_DEVICE,
		.read_only = read_only,
		.name = "a new nbd device",
	};
	mapping->attachment.opener = &mapping->opener;
	mapping->attachment.closed = closed;
	mapping->pause.fire = pause_over;
	mapping->job.work = work;
	mapping->job.done = job_done;
	return mapping;
}

/* The image is open. */
static void start_mapping(struct mapping *mapping)
{
	list_add_tail(&mapping->set->all, &mapping->link);
	mapping->step = STEP_LOCK;
	image_lock(&mapping->opener, &mapping->error, locked, mapping);
}

static void describe_device(struct mapping *mapping, u64 timeout)
{
	const struct image_info *info = image_info(&mapping->opener);
	struct driver_device *device = &mapping->device;

	memcpy(device->store_uuid, info->store_uuid, sizeof(info->store_uuid));
	memcpy(device->image_uuid, info->uuid, sizeof(info->uuid));
	device->serial = arc4random();
	device->read_only = mapping->opener.read_only;
	device->timeout = MIN(timeout, UINT32_MAX);
	mapping->size = wanted_size(mapping);
}

void nbd_mapping_create(struct nbd_mappings *set, struct call *call)
{
	const char *spec = json_get_string(call->params, "spec");
	struct mapping *mapping =
		new_mapping(set, json_get_bool(call->params, "read_only") ||
					 strchr(spec, '@'));
	const int err = image_open(set->env->catalog, spec, &mapping->opener,
				   &call->error);

	if (err) {
		free(mapping);
		call_finish(call, err);
		return;
	}
	snprintf(mapping->device.spec, sizeof(mapping->device.spec), "%s",
		 proxy_address(image_info(&mapping->opener)) ?: spec);
	describe_device(mapping, json_get_u64(call->params, "timeout"));
	mapping->no_trim = json_get_bool(call->params, "no_trim");
	mapping->call = call;
	start_mapping(mapping);
}

static void take_over(void *arg, const struct driver_device *device)
{
	struct nbd_mappings *set = arg;
	struct mapping *mapping = new_mapping(set, device->read_only);
	const int err = image_open_uuid(set->env->catalog, device->store_uuid,
					device->image_uuid, &mapping->opener,
					&mapping->error);

	mapping->device = *device;
	mapping->size = driver_size(device);
	name_opener(mapping);
	if (!err) {
		start_mapping(mapping);
		return;
	}
	if (err != -EXDEV)
		report(REPORT_WARNING, "%s: %s", mapping->opener.name,
		       mapping->error.text);
	free(mapping);
}

void nbd_mappings_start(struct nbd_mappings *set, const struct front_env *env,
			struct connections *connections)
{
	set->env = env;
	set->connections = connections;
	list_init(&set->all);
	driver_for_each(take_over, set);
}

bool nbd_mappings_stop(struct nbd_mappings *set)
{
	struct mapping *mapping, *next;
	bool idle = true;

	set->stopping = true;
	list_for_each_entry_safe(mapping, next, &set->all, link) {
		idle &= mapping->step == STEP_NONE;
		advance(mapping);
	}
	return idle;
}

void nbd_mappings_release(struct nbd_mappings *set)
{
	struct mapping *mapping, *next;

	list_for_each_entry_safe(mapping, next, &set->all, link)
		destroy(mapping);
}
