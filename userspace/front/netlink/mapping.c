// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uuid.h>

#include "base/text.h"
#include "front/netlink/channel.h"
#include "front/netlink/command.h"
#include "front/netlink/mapping.h"
#include "image/proxy.h"
#include "image/spec.h"

#define RETRY_DELAY SEC

enum mapping_state {
	MAPPING_NEW, /* there is no device yet */
	MAPPING_FOUND, /* its device waits, and has not yet been attached */
	MAPPING_ATTACHED,
};

struct mapping {
	struct mappings *mappings;
	struct list link;
	enum mapping_state state;
	u32 index;
	struct module_identity identity;
	struct opener opener; /* unused with no storage */
	struct attachment attachment;
	struct shared_channel *shared; /* once it is attached to it */
	u64 null_size; /* with no storage */
	bool outdated; /* the module may have an old size or old names */

	/* While it is @busy, with the lock or with one command. */
	bool busy;
	struct job opening; /* of the command's socket */
	int open_err;
	struct module_command command;
	struct error error;
	struct timer retry;
	bool failure_logged;

	/* Who waits for the device, and for its new size. */
	struct call *call;
	struct map_request request;
	void (*resize_done)(void *arg);
	void *resize_arg;
};

static void advance(struct mapping *mapping);

static bool has_storage(const struct mapping *mapping)
{
	return mapping->attachment.opener;
}

static void set_busy(struct mapping *mapping, bool busy)
{
	mapping->busy = busy;
	mapping->mappings->busy += busy ? 1 : -1;
}

static void set_index(struct mapping *mapping, u32 index)
{
	mapping->index = index;
	snprintf(mapping->opener.name, sizeof(mapping->opener.name),
		 "/dev/urbd%u", index);
}

static int join_channel(struct mapping *mapping)
{
	struct mappings *mappings = mapping->mappings;
	struct shared_channel *shared =
		&mappings->shared[has_storage(mapping) &&
				  image_is_remote(&mapping->opener)];
	int err;

	if (mapping->shared)
		return 0;
	if (!shared->channel) {
		err = module_channel_open(mappings->env->loop,
					  &mapping->command.module,
					  &shared->channel, &mapping->error);
		if (err)
			return err;
		mappings->channels++;
	}
	err = module_channel_attach(shared->channel, &mapping->attachment,
				    &mapping->error);
	if (!err) {
		mapping->shared = shared;
		shared->users++;
	}
	return err;
}

static void channel_closed(void *arg)
{
	struct mappings *mappings = arg;

	mappings->channels--;
}

static void answer_resize(struct mapping *mapping)
{
	void (*done)(void *arg) = mapping->resize_done;

	mapping->resize_done = NULL;
	if (done)
		done(mapping->resize_arg);
}

/* Without a channel, the module can be unloaded and its buffers are freed. */
static void leave_channel(struct mapping *mapping)
{
	struct shared_channel *shared = mapping->shared;

	module_channel_detach(shared->channel, &mapping->attachment);
	if (--shared->users)
		return;
	module_channel_close(shared->channel, channel_closed,
			     mapping->mappings);
	shared->channel = NULL;
}

static void destroy(struct mapping *mapping)
{
	timer_cancel(&mapping->retry);
	list_del(&mapping->link);
	if (has_storage(mapping))
		image_close(&mapping->opener);
	answer_resize(mapping);
	if (mapping->shared)
		leave_channel(mapping);
	free(mapping);
}

/* Gives up for good, and tells whoever can be told. */
static void abandon(struct mapping *mapping, int err)
{
	if (mapping->call) {
		mapping->call->error = mapping->error;
		call_finish(mapping->call, err);
	} else {
		report(REPORT_ERROR, "%s is not served: %s",
		       mapping->opener.name, mapping->error.text);
	}
	mapping->attachment.closed = true;
}

static void retry_later(struct mapping *mapping, const char *action)
{
	if (!mapping->failure_logged)
		report(REPORT_ERROR, "cannot %s %s, and will keep trying: %s",
		       action, mapping->opener.name, mapping->error.text);
	mapping->failure_logged = true;
	sched_timer(loop_sched(mapping->mappings->env->loop), &mapping->retry,
		    RETRY_DELAY);
}

static void attach_failed(struct mapping *mapping, int err)
{
	struct module_device device;

	/*
	 * While the device waits, the image stays open and locked: the device
	 * has writes to send again, and nobody may write before them.
	 */
	if (err != -EXDEV && !module_device_gone(mapping->index) &&
	    !(module_device(mapping->index, &device) && device.attached))
		retry_later(mapping, "attach");
	else
		abandon(mapping, err);
}

/* Takes the outcome of the command that the mapping's state called for. */
static void conclude(struct mapping *mapping, int result)
{
	switch (mapping->state) {
	case MAPPING_NEW:
		if (result < 0) {
			abandon(mapping, result);
			return;
		}
		set_index(mapping, result);
		json_set_string(mapping->call->result, "device",
				mapping->opener.name);
		call_finish(mapping->call, 0);
		mapping->call = NULL;
		break;
	case MAPPING_FOUND:
		if (result < 0) {
			attach_failed(mapping, result);
			return;
		}
		report(REPORT_INFO, "serving %s again", mapping->opener.name);
		break;
	case MAPPING_ATTACHED:
		if (result < 0 && result != -ENODEV) {
			mapping->outdated = true;
			retry_later(mapping, "update");
			return;
		}
		break;
	}
	mapping->state = MAPPING_ATTACHED;
	mapping->failure_logged = false;
}

static void command_done(struct module_command *command, int result)
{
	struct mapping *mapping =
		container_of(command, struct mapping, command);

	set_busy(mapping, false);
	conclude(mapping, result);
	advance(mapping);
}

static void put_names(struct nl_msg *message, const char *pool,
		      const char *namespace, const char *name, const char *snap)
{
	nla_put_string(message, URBD_ATTR_POOL, pool);
	nla_put_string(message, URBD_ATTR_NAMESPACE, namespace);
	nla_put_string(message, URBD_ATTR_NAME, name);
	nla_put_string(message, URBD_ATTR_SNAP, snap);
}

static void put_description(struct nl_msg *message, struct mapping *mapping)
{
	const struct image_info none = {
		.pool = "",
		.namespace = "",
		.name = mapping->request.spec,
		.snap = "",
		.size = mapping->null_size,
	};
	const struct image_info *info =
		has_storage(mapping) ? image_info(&mapping->opener) : &none;
	const char *address = has_storage(mapping) ? proxy_address(info) : NULL;
	struct error error;
	struct spec spec;

	mapping->outdated = false;
	nla_put_u64(message, URBD_ATTR_SIZE, info->size);
	if (address && !spec_parse(address, NULL, &spec, &error))
		put_names(message, spec.pool, spec.namespace, spec.image,
			  spec.snap);
	else
		put_names(message, info->pool, info->namespace, info->name,
			  info->snap);
}

static void put_options(struct nl_msg *message,
			const struct map_request *request)
{
	nla_put_u32(message, URBD_ATTR_TIMEOUT, request->timeout);
	nla_put_u32(message, URBD_ATTR_QUEUE_DEPTH, request->queue_depth);
	if (request->no_trim)
		nla_put_flag(message, URBD_ATTR_NO_TRIM);
}

static struct nl_msg *build_command(struct mapping *mapping)
{
	static const enum urbd_cmd commands[] = {
		[MAPPING_NEW] = URBD_CMD_ADD,
		[MAPPING_FOUND] = URBD_CMD_ATTACH,
		[MAPPING_ATTACHED] = URBD_CMD_UPDATE,
	};
	struct nl_msg *message = module_channel_message(
		mapping->shared->channel, &mapping->attachment,
		&mapping->command.module, commands[mapping->state]);

	switch (mapping->state) {
	case MAPPING_NEW:
		module_put_identity(message, &mapping->identity);
		put_description(message, mapping);
		put_options(message, &mapping->request);
		break;
	case MAPPING_FOUND:
		module_put_identity(message, &mapping->identity);
		nla_put_u32(message, URBD_ATTR_INDEX, mapping->index);
		break;
	case MAPPING_ATTACHED:
		put_description(message, mapping);
		break;
	}
	return message;
}

static int send_command(struct mapping *mapping)
{
	struct module_command *command = &mapping->command;
	const int err = join_channel(mapping);

	if (!err)
		return module_command_start(command,
					    mapping->mappings->env->loop,
					    build_command(mapping));
	netlink_close(&command->module);
	return err;
}

static void open_socket(struct job *job)
{
	struct mapping *mapping = container_of(job, struct mapping, opening);

	mapping->open_err =
		module_open(&mapping->command.module, &mapping->error);
}

static void socket_opened(struct job *job)
{
	struct mapping *mapping = container_of(job, struct mapping, opening);
	const int err = mapping->open_err ?: send_command(mapping);

	if (err)
		command_done(&mapping->command, err);
}

/* Opening can wait for an nbd device's I/O, which this thread has to serve. */
static void start_command(struct mapping *mapping)
{
	set_busy(mapping, true);
	mapping->opening.work = open_socket;
	mapping->opening.done = socket_opened;
	sched_job(loop_sched(mapping->mappings->env->loop), LANE_CONTROL,
		  &mapping->opening);
}

static bool needs_command(const struct mapping *mapping)
{
	if (mapping->attachment.closed || timer_is_set(&mapping->retry))
		return false;
	return mapping->state != MAPPING_ATTACHED ||
	       (has_storage(mapping) && mapping->outdated);
}

/* Brings the device into line with the image, a command at a time. May free. */
static void advance(struct mapping *mapping)
{
	if (!mapping->busy && needs_command(mapping))
		start_command(mapping);
	if (mapping->busy)
		return;
	if (mapping->attachment.closed && !mapping->attachment.in_flight)
		destroy(mapping);
	else
		answer_resize(mapping);
}

static void retry(struct timer *timer)
{
	advance(container_of(timer, struct mapping, retry));
}

static void drained(struct attachment *attachment)
{
	advance(container_of(attachment, struct mapping, attachment));
}

static void resized(struct opener *opener, void (*done)(void *arg), void *arg)
{
	struct mapping *mapping = container_of(opener, struct mapping, opener);

	mapping->resize_done = done;
	mapping->resize_arg = arg;
	mapping->outdated = true;
	advance(mapping);
}

/* An unmap may return before the daemon has read of it. */
static bool leaving(struct opener *opener)
{
	const struct mapping *mapping =
		container_of(opener, struct mapping, opener);

	return mapping->attachment.closed ||
	       (mapping->state != MAPPING_NEW &&
		module_device_gone(mapping->index));
}

static const struct opener_ops opener_ops = {
	.resized = resized,
	.leaving = leaving,
};

static struct mapping *create(struct mappings *mappings, bool read_only)
{
	struct mapping *mapping = xzalloc(sizeof(*mapping));

	mapping->mappings = mappings;
	mapping->identity.read_only = read_only;
	mapping->opener = (struct opener){
		.ops = &opener_ops,
		.kind = OPENER_DEVICE,
		.read_only = read_only,
		.name = "a device that is being mapped",
	};
	mapping->attachment.drained = drained;
	mapping->command.error = &mapping->error;
	mapping->command.done = command_done;
	mapping->retry.fire = retry;
	list_add_tail(&mappings->all, &mapping->link);
	return mapping;
}

static void begin(struct mapping *mapping, int err)
{
	if (err)
		abandon(mapping, err);
	advance(mapping);
}

static void locked(void *arg, int err)
{
	struct mapping *mapping = arg;

	set_busy(mapping, false);
	begin(mapping, err);
}

/* Goes on from the opening of the image, which gave @err. */
static void begin_with_image(struct mapping *mapping, int err)
{
	const struct image_info *info;

	if (err) {
		begin(mapping, err);
		return;
	}
	info = image_info(&mapping->opener);
	mapping->attachment.opener = &mapping->opener;
	uuid_copy(mapping->identity.store, info->store_uuid);
	uuid_copy(mapping->identity.image, info->uuid);
	/* A device keeps the layout that it was mapped with. */
	if (mapping->state == MAPPING_FOUND)
		mapping->opener.layout = mapping->identity.layout;
	mapping->identity.layout = mapping->opener.layout;
	mapping->identity.read_only = mapping->opener.read_only;
	set_busy(mapping, true);
	image_lock(&mapping->opener, &mapping->error, locked, mapping);
}

static int open_null(struct mapping *mapping, const char *spec)
{
	const struct catalog *catalog = mapping->mappings->env->catalog;
	const int err = parse_size(spec + strlen(NULL_PREFIX), MiB,
				   &mapping->null_size, &mapping->error);

	uuid_copy(mapping->identity.store, catalog_store_uuid(catalog));
	mapping->identity.layout = (struct urbd_layout){
		.order = 22,
		.stripe_unit = 4 * MiB,
		.stripe_count = 1,
	};
	return err;
}

void mapping_add(struct mappings *mappings, const struct map_request *request,
		 struct call *call)
{
	struct mapping *mapping = create(mappings, request->read_only);

	mapping->call = call;
	mapping->request = *request;
	if (is_null_spec(request->spec))
		begin(mapping, open_null(mapping, request->spec));
	else
		begin_with_image(mapping,
				 image_open(mappings->env->catalog,
					    request->spec, &mapping->opener,
					    &mapping->error));
}

void mapping_adopt(struct mappings *mappings,
		   const struct module_device *device)
{
	const struct module_identity *identity = &device->identity;
	struct mapping *mapping = create(mappings, identity->read_only);

	mapping->state = MAPPING_FOUND;
	mapping->identity = *identity;
	mapping->outdated = true;
	set_index(mapping, device->index);
	if (uuid_is_null(identity->image))
		begin(mapping, 0);
	else
		begin_with_image(
			mapping,
			image_open_uuid(mappings->env->catalog, identity->store,
					identity->image, &mapping->opener,
					&mapping->error));
}

bool mappings_stop(struct mappings *mappings)
{
	struct mapping *mapping, *next;

	/* A command may be waiting for I/O. */
	if (mappings->busy)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(mappings->shared); i++) {
		if (mappings->shared[i].channel)
			module_channel_halt(mappings->shared[i].channel);
	}
	list_for_each_entry_safe(mapping, next, &mappings->all, link) {
		mapping->attachment.closed = true;
		advance(mapping);
	}
	return list_empty(&mappings->all) && !mappings->channels;
}
