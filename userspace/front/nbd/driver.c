// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <glob.h>
#include <linux/nbd-netlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uuid.h>

#include "base/attribute.h"
#include "base/netlink.h"
#include "base/text.h"
#include "front/nbd/driver.h"

#define SYSFS_PREFIX "/sys/block/nbd"
#define BACKEND_BYTES (NBD_MAX_NAME + 128)
#define BACKEND_PREFIX "urbd"
/* From linux/nbd.h, whose other names clash with those of protocol.h. */
#define DISCONNECT_ON_CLOSE (1 << 1)

/*
 * The driver looks at a request that was in flight on a dead connection only
 * when its block-layer timeout passes. With no timeout of the driver's own it
 * then sends it again if there is a new connection, and never fails it. With
 * one it drops the connection, and fails the request if no other comes in time.
 */
#define RESEND_MS "2000"
#define FOR_EVER (10ULL * 365 * 24 * 3600)
#define REQUEST_SECONDS 30
#define SEND_SECONDS 60

static int read_attribute(u32 index, const char *name, char *text, size_t size)
{
	char *path = format_text(SYSFS_PREFIX "%u/%s", index, name);
	const int err = attribute_read(AT_FDCWD, path, text, size);

	free(path);
	return err;
}

/* Where sysfs is read-only, requests go again after the default 30 seconds. */
static void hasten_resending(const struct driver_device *device)
{
	char *path =
		format_text(SYSFS_PREFIX "%u/queue/io_timeout", device->index);
	FILE *file = device->timeout ? NULL : fopen(path, "we");

	free(path);
	if (!file)
		return;
	fputs(RESEND_MS, file);
	fclose(file);
}

static char *backend_text(const struct driver_device *device)
{
	char store[UUID_STR_LEN], image[UUID_STR_LEN];

	uuid_unparse(device->store_uuid, store);
	uuid_unparse(device->image_uuid, image);
	return format_text(BACKEND_PREFIX " %s %s %u %u %u %s", store, image,
			   device->serial, device->read_only, device->timeout,
			   device->spec);
}

static char *next_word(char **text)
{
	return strsep(text, " ") ?: "";
}

static bool parse_backend(char *text, struct driver_device *device)
{
	u64 serial, read_only, timeout;
	struct error error;

	if (strcmp(next_word(&text), BACKEND_PREFIX) != 0 ||
	    uuid_parse(next_word(&text), device->store_uuid) ||
	    uuid_parse(next_word(&text), device->image_uuid) ||
	    parse_number(next_word(&text), &serial, &error) ||
	    parse_number(next_word(&text), &read_only, &error) ||
	    parse_number(next_word(&text), &timeout, &error) || !text)
		return false;
	device->serial = serial;
	device->read_only = read_only;
	device->timeout = timeout;
	snprintf(device->spec, sizeof(device->spec), "%s", text);
	return true;
}

bool driver_find(u32 index, struct driver_device *device)
{
	char text[BACKEND_BYTES];

	device->index = index;
	return !read_attribute(index, "backend", text, sizeof(text)) &&
	       parse_backend(text, device);
}

bool driver_has(const struct driver_device *device)
{
	char text[BACKEND_BYTES];
	struct driver_device found;
	const int err =
		read_attribute(device->index, "backend", text, sizeof(text));

	/* A lack of memory or of descriptors says nothing of the device. */
	if (err)
		return err != -ENOENT && err != -ENODEV;
	return parse_backend(text, &found) && found.serial == device->serial;
}

u64 driver_size(const struct driver_device *device)
{
	char text[32];

	if (read_attribute(device->index, "size", text, sizeof(text)))
		return 0;
	return strtoull(text, NULL, 10) * DRIVER_SECTOR;
}

void driver_for_each(void (*visit)(void *arg,
				   const struct driver_device *device),
		     void *arg)
{
	struct driver_device device;
	glob_t found;

	if (glob(SYSFS_PREFIX "*", 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *digits = found.gl_pathv[i] + strlen(SYSFS_PREFIX);

		if (driver_find(strtoul(digits, NULL, 10), &device))
			visit(arg, &device);
	}
	globfree(&found);
}

/* One command to the driver, whose attributes go into @message. */
struct order {
	struct netlink netlink;
	struct nl_msg *message;
	u32 index; /* the driver's answer to NBD_CMD_CONNECT */
};

/*
 * The driver obeys only if the identifier is that of the device at the index.
 */
static int start_order(struct order *order, u8 cmd,
		       const struct driver_device *device, struct error *error)
{
	const int err =
		netlink_open(&order->netlink, NBD_GENL_FAMILY_NAME, error);
	char *backend;

	if (err == -ENOENT)
		return fail(error, -ENODEV, "the nbd module is not loaded");
	if (err)
		return err;
	order->message =
		netlink_message(&order->netlink, cmd, NBD_GENL_VERSION);
	nlmsg_hdr(order->message)->nlmsg_flags |= NLM_F_ACK;
	if (cmd != NBD_CMD_CONNECT)
		nla_put_u32(order->message, NBD_ATTR_INDEX, device->index);
	backend = backend_text(device);
	nla_put_string(order->message, NBD_ATTR_BACKEND_IDENTIFIER, backend);
	free(backend);
	return 0;
}

static int await_ack(struct order *order, struct error *error)
{
	struct nlattr *attrs[NBD_ATTR_MAX + 1];
	int result;

	while ((result = netlink_receive(&order->netlink, attrs, NBD_ATTR_MAX,
					 error)) > 0)
		if (attrs[NBD_ATTR_INDEX])
			order->index = nla_get_u32(attrs[NBD_ATTR_INDEX]);
	return result;
}

static int finish_order(struct order *order, struct error *error)
{
	struct error cause;
	int err = netlink_send(&order->netlink, order->message, &cause);

	if (!err)
		err = await_ack(order, &cause);
	netlink_close(&order->netlink);
	if (err == -EPERM)
		return fail(
			error, err,
			"the nbd driver needs CAP_SYS_ADMIN: run %s as root",
			program_invocation_short_name);
	if (err)
		return fail(error, err,
			    "the nbd driver refused (%s): dmesg may say why",
			    cause.text);
	return 0;
}

static void put_timeouts(struct order *order, u32 timeout)
{
	nla_put_u64(order->message, NBD_ATTR_TIMEOUT,
		    timeout ? MAX(timeout, REQUEST_SECONDS) : 0);
	nla_put_u64(order->message, NBD_ATTR_DEAD_CONN_TIMEOUT,
		    timeout ?: FOR_EVER);
}

/*
 * The send timeout is for driver_resize(); it only ever costs a reconnection.
 */
static void put_socket(struct order *order, int fd)
{
	const struct timeval patience = { .tv_sec = SEND_SECONDS };
	const int bytes = MiB;
	struct nlattr *list = nla_nest_start(order->message, NBD_ATTR_SOCKETS);
	struct nlattr *item = nla_nest_start(order->message, NBD_SOCK_ITEM);

	nla_put_u32(order->message, NBD_SOCK_FD, fd);
	nla_nest_end(order->message, item);
	nla_nest_end(order->message, list);
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &bytes, sizeof(bytes));
}

int driver_connect(struct driver_device *device, int fd, u64 size, u16 flags,
		   struct error *error)
{
	struct order order = { 0 };
	int err = start_order(&order, NBD_CMD_CONNECT, device, error);

	if (err)
		return err;
	nla_put_u64(order.message, NBD_ATTR_SIZE_BYTES, size);
	nla_put_u64(order.message, NBD_ATTR_BLOCK_SIZE_BYTES, DRIVER_SECTOR);
	nla_put_u64(order.message, NBD_ATTR_SERVER_FLAGS, flags);
	put_timeouts(&order, device->timeout);
	put_socket(&order, fd);
	err = finish_order(&order, error);
	if (err)
		return err;
	device->index = order.index;
	hasten_resending(device);
	return 0;
}

/* Sets the device's own timeouts and, unless @fd is negative, a new socket. */
static int restore(const struct driver_device *device, int fd,
		   struct error *error)
{
	struct order order;
	int err = start_order(&order, NBD_CMD_RECONFIGURE, device, error);

	if (err)
		return err;
	put_timeouts(&order, device->timeout);
	if (fd >= 0)
		put_socket(&order, fd);
	err = finish_order(&order, error);
	if (!err)
		hasten_resending(device);
	return err;
}

int driver_reconnect(const struct driver_device *device, int fd,
		     struct error *error)
{
	return restore(device, fd, error);
}

/*
 * The driver waits for requests in flight while it holds the lock of all its
 * commands. Should the daemon die just then, nothing could ever reconnect or
 * unmap the device, so for that moment its requests are allowed to time out.
 */
static int limit_waiting(const struct driver_device *device,
			 struct error *error)
{
	struct order order;
	const int err = start_order(&order, NBD_CMD_RECONFIGURE, device, error);

	if (err)
		return err;
	put_timeouts(&order, REQUEST_SECONDS);
	return finish_order(&order, error);
}

static int set_number(const struct driver_device *device, int attribute,
		      u64 value, struct error *error)
{
	struct order order;
	const int err = start_order(&order, NBD_CMD_RECONFIGURE, device, error);

	if (err)
		return err;
	nla_put_u64(order.message, attribute, value);
	return finish_order(&order, error);
}

int driver_resize(const struct driver_device *device, u64 size,
		  struct error *error)
{
	int err = limit_waiting(device, error);

	if (err)
		return err;
	err = set_number(device, NBD_ATTR_SIZE_BYTES, size, error);
	return restore(device, -1, error) ?: err;
}

int driver_open(const struct driver_device *device, struct error *error)
{
	char *path = format_text(NBD_DEVICE_PATH, device->index);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		fd = fail(error, -errno, "cannot open %s: %s", path,
			  strerror(errno));
	free(path);
	return fd;
}

/*
 * The driver disconnects whoever has the device open, and only it knows who
 * has. So ask it to disconnect at the last close, and see whether ours is that.
 */
static int disconnect_if_unused(const struct driver_device *device,
				struct error *error)
{
	const int fd = driver_open(device, error);
	int err;

	if (fd < 0)
		return fd;
	err = set_number(device, NBD_ATTR_CLIENT_FLAGS, DISCONNECT_ON_CLOSE,
			 error);
	close(fd);
	if (!driver_has(device))
		return 0;
	/* EINVAL: it is disconnected, but stays until its last close. */
	if (err && err != -EINVAL)
		return err;
	if (!err &&
	    set_number(device, NBD_ATTR_CLIENT_FLAGS, 0, error) == -EINVAL)
		return 0;
	return fail(error, -EBUSY, "the device is in use");
}

int driver_disconnect(const struct driver_device *device, bool force,
		      struct error *error)
{
	struct order order;

	if (!force)
		return disconnect_if_unused(device, error);
	return start_order(&order, NBD_CMD_DISCONNECT, device, error) ?:
		       finish_order(&order, error);
}
