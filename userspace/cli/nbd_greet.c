// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/nbd_greet.h"
#include "control/client.h"
#include "control/paths.h"
#include "front/nbd/protocol.h"
#include "image/spec.h"

struct greeting {
	__be64 magic, option_magic;
	__be16 flags;
} __packed;

/* The name follows, and then a count of no further wishes. */
struct choice {
	__be32 client_flags;
	struct nbd_wire_option go;
	__be32 name_length;
} __packed;

union reply_data {
	struct {
		__be16 type;
		__be64 size;
		__be16 flags;
	} __packed export;
	char text[sizeof(struct error)];
};

static bool receive_all(int fd, void *data, size_t len)
{
	for (ssize_t got; len; len -= MAX(got, 0)) {
		got = recv(fd, data, len, 0);
		if (!got || (got < 0 && errno != EINTR))
			return false;
		data = (u8 *)data + MAX(got, 0);
	}
	return true;
}

/* The daemon reads it after its greeting, so there is no need to wait. */
static bool choose(int fd, const char *spec)
{
	const size_t len = strlen(spec);
	__be16 wishes = 0;
	struct choice choice = {
		.client_flags = cpu_to_be32(NBD_FLAG_FIXED_NEWSTYLE),
		.go.magic = cpu_to_be64(NBD_OPTION_MAGIC),
		.go.option = cpu_to_be32(NBD_OPT_GO),
		.go.length = cpu_to_be32(sizeof(__be32) + len + sizeof(wishes)),
		.name_length = cpu_to_be32(len),
	};
	struct iovec parts[] = { { &choice, sizeof(choice) },
				 { (char *)spec, len },
				 { &wishes, sizeof(wishes) } };
	const struct msghdr message = { .msg_iov = parts,
					.msg_iovlen = ARRAY_SIZE(parts) };

	return sendmsg(fd, &message, MSG_NOSIGNAL) ==
	       (ssize_t)(sizeof(choice) + len + sizeof(wishes));
}

/* Gives the reply's type, or 0 for none. */
static u32 receive_reply(int fd, union reply_data *data)
{
	struct nbd_wire_option_reply reply;

	memset(data, 0, sizeof(*data));
	if (!receive_all(fd, &reply, sizeof(reply)) ||
	    be64_to_cpu(reply.magic) != NBD_OPTION_REPLY_MAGIC ||
	    be32_to_cpu(reply.length) >= sizeof(*data) ||
	    !receive_all(fd, data, be32_to_cpu(reply.length)))
		return 0;
	return be32_to_cpu(reply.type);
}

int nbd_shake_hands(int fd, const char *spec, struct nbd_offer *offer,
		    struct error *error)
{
	struct greeting greeting;
	union reply_data data;
	u32 type = 0;

	if (choose(fd, spec) && receive_all(fd, &greeting, sizeof(greeting)) &&
	    be64_to_cpu(greeting.magic) == NBD_GREETING_MAGIC)
		type = receive_reply(fd, &data);
	for (; type == NBD_REP_INFO; type = receive_reply(fd, &data)) {
		if (be16_to_cpu(data.export.type) != NBD_INFO_EXPORT)
			continue;
		offer->size = be64_to_cpu(data.export.size);
		offer->read_only =
			be16_to_cpu(data.export.flags) & NBD_FLAG_READ_ONLY;
	}
	if (type == NBD_REP_ACK)
		return 0;
	if (type)
		return fail(error, -ENOENT, "%s", data.text);
	return fail(error, -ENOTCONN,
		    "the daemon closed the connection: see its log");
}

/* NBD has one code for all refusals, so ask the daemon again for the errno. */
static int explain_refusal(const char *spec, int err, struct error *error)
{
	json_object *params = json_object_new_object();

	json_set_string(params, "spec", spec);
	return client_call("urbd.image.Get", params, NULL, error) ?: err;
}

static int connect_to(const char *spec, struct nbd_offer *offer,
		      struct error *error)
{
	const int fd = client_connect(NBD_SOCKET, error);
	int err;

	if (fd < 0)
		return fd;
	err = nbd_shake_hands(fd, spec, offer, error);
	if (!err)
		return fd;
	close(fd);
	return explain_refusal(spec, err, error);
}

static int connect_to_ceph(const char *spec, struct nbd_offer *offer,
			   struct error *error)
{
	json_object *params, *loan = NULL;
	struct client *client;
	int result = client_open(&client, error);

	if (result)
		return result;
	params = json_object_new_object();
	json_set_string(params, "spec", spec);
	result = client_ask(client, "urbd.ceph.Lend", params, &loan, error);
	if (!result)
		result =
			connect_to(json_get_string(loan, "spec"), offer, error);
	json_object_put(loan);
	client_close(client);
	return result;
}

int nbd_greet(const char *spec, struct nbd_offer *offer, struct error *error)
{
	return is_ceph_spec(spec) ? connect_to_ceph(spec, offer, error) :
				    connect_to(spec, offer, error);
}
