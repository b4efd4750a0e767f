// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "front/nbd/request.h"

struct rule {
	bool known;
	bool has_data;
	u16 flags; /* besides FUA, which any command may carry */
	int beyond_end; /* the error; 0 for a command without a range */
};

static const struct rule rules[] = {
	[NBD_CMD_READ] = { true, true, NBD_CMD_FLAG_DF, -EINVAL },
	[NBD_CMD_WRITE] = { true, true, 0, -ENOSPC },
	[NBD_CMD_FLUSH] = { true, false, 0, 0 },
	[NBD_CMD_TRIM] = { true, false, 0, -EINVAL },
	[NBD_CMD_WRITE_ZEROES] = { true, false,
				   NBD_CMD_FLAG_NO_HOLE |
					   NBD_CMD_FLAG_FAST_ZERO,
				   -ENOSPC },
	[NBD_CMD_BLOCK_STATUS] = { true, false, NBD_CMD_FLAG_REQ_ONE, -EINVAL },
};

bool nbd_request_parse(const void *bytes, struct nbd_request *request)
{
	const struct nbd_wire_request *wire = bytes;

	request->cookie = wire->cookie;
	request->offset = be64_to_cpu(wire->offset);
	request->length = be32_to_cpu(wire->length);
	request->type = be16_to_cpu(wire->type);
	request->flags = be16_to_cpu(wire->flags);
	return be32_to_cpu(wire->magic) == NBD_REQUEST_MAGIC &&
	       (request->type != NBD_CMD_WRITE ||
		request->length <= NBD_MAX_SKIP);
}

static struct nbd_failure invalid(const char *reason)
{
	return (struct nbd_failure){ -EINVAL, reason };
}

static struct nbd_failure check_range(const struct nbd_request *request,
				      const struct rule *rule, u64 size)
{
	if (!request->length)
		return invalid("the length is 0");
	if (rule->has_data && request->length > NBD_MAX_PAYLOAD)
		return invalid("a read or write is limited to 32 MiB");
	if (request->offset > size || request->length > size - request->offset)
		return (struct nbd_failure){
			rule->beyond_end, "the range ends beyond the image"
		};
	return (struct nbd_failure){ 0 };
}

struct nbd_failure nbd_request_check(const struct nbd_request *request,
				     const struct nbd_session *session,
				     u64 size)
{
	const struct rule *rule;

	if (request->type >= ARRAY_SIZE(rules) || !rules[request->type].known)
		return invalid("urbd does not support this command");
	rule = &rules[request->type];
	if (request->flags & ~(rule->flags | NBD_CMD_FLAG_FUA))
		return invalid("a flag does not apply to this command");
	if (request->flags & NBD_CMD_FLAG_DF && !session->structured)
		return invalid("the DF flag needs structured replies");
	if (request->type == NBD_CMD_BLOCK_STATUS && !session->contexts)
		return invalid("no metadata context was selected");
	if (!rule->beyond_end)
		return (struct nbd_failure){ 0 };
	return check_range(request, rule, size);
}

bool nbd_request_writes(const struct nbd_request *request)
{
	return request->type == NBD_CMD_WRITE ||
	       request->type == NBD_CMD_TRIM ||
	       request->type == NBD_CMD_WRITE_ZEROES;
}

struct nbd_failure nbd_failure_of(int err)
{
	switch (err) {
	case -EPERM:
		return (struct nbd_failure){
			-EPERM,
			"another client holds the image's lock; see urbd status"
		};
	case -EROFS:
		return (struct nbd_failure){ -EPERM, "the image is read-only" };
	case -ENOSPC:
	case -EDQUOT:
	case -EFBIG:
		return (struct nbd_failure){ -ENOSPC,
					     "the store is full; see urbd df" };
	case -EINVAL:
		return invalid("the range ends beyond the image");
	default:
		return (struct nbd_failure){
			-EIO, "input/output error; see urbd health"
		};
	}
}

static u32 wire_error(int err)
{
	switch (err) {
	case -EPERM:
		return NBD_EPERM;
	case -ENOSPC:
		return NBD_ENOSPC;
	case -EINVAL:
		return NBD_EINVAL;
	default:
		return NBD_EIO;
	}
}

static void start_simple(struct nbd_reply *reply,
			 const struct nbd_request *request, u32 error)
{
	reply->head.simple.magic = cpu_to_be32(NBD_SIMPLE_REPLY_MAGIC);
	reply->head.simple.error = cpu_to_be32(error);
	reply->head.simple.cookie = request->cookie;
	reply->head_len = sizeof(reply->head.simple);
}

/* The body is set. The caller fills the first @fixed bytes of the payload. */
static void start_chunk(struct nbd_reply *reply,
			const struct nbd_request *request, u16 type, u32 fixed)
{
	struct nbd_wire_chunk *chunk = &reply->head.chunk;

	chunk->magic = cpu_to_be32(NBD_CHUNK_MAGIC);
	chunk->flags = cpu_to_be16(NBD_REPLY_FLAG_DONE);
	chunk->type = cpu_to_be16(type);
	chunk->cookie = request->cookie;
	chunk->length = cpu_to_be32(fixed + reply->body.len);
	reply->head_len = offsetof(struct nbd_wire_chunk, offset) + fixed;
}

u32 nbd_status_chunk(u8 *at, const struct nbd_request *request, u32 context,
		     u32 nr_extents, bool last)
{
	struct nbd_reply reply = {
		.body.len = nr_extents * sizeof(struct nbd_wire_extent),
	};
	struct nbd_wire_chunk *chunk = &reply.head.chunk;

	start_chunk(&reply, request, NBD_REPLY_TYPE_BLOCK_STATUS,
		    sizeof(chunk->context));
	chunk->flags = cpu_to_be16(last ? NBD_REPLY_FLAG_DONE : 0);
	chunk->context = cpu_to_be32(context);
	memcpy(at, chunk, NBD_STATUS_HEAD);
	return NBD_STATUS_HEAD + reply.body.len;
}

void nbd_reply_success(struct nbd_reply *reply,
		       const struct nbd_request *request,
		       const struct nbd_session *session, struct slice body)
{
	struct nbd_wire_chunk *chunk = &reply->head.chunk;

	reply->body = body;
	if (request->type == NBD_CMD_READ && session->structured) {
		start_chunk(reply, request, NBD_REPLY_TYPE_OFFSET_DATA,
			    sizeof(chunk->offset));
		chunk->offset = cpu_to_be64(request->offset);
	} else if (request->type == NBD_CMD_BLOCK_STATUS) {
		reply->head_len = 0;
	} else {
		start_simple(reply, request, 0);
	}
}

void nbd_reply_failure(struct nbd_reply *reply,
		       const struct nbd_request *request,
		       const struct nbd_session *session,
		       struct nbd_failure failure)
{
	struct nbd_wire_chunk *chunk = &reply->head.chunk;

	if (!session->structured) {
		reply->body = (struct slice){ 0 };
		start_simple(reply, request, wire_error(failure.err));
		return;
	}
	reply->body = (struct slice){ failure.reason, strlen(failure.reason) };
	start_chunk(reply, request, NBD_REPLY_TYPE_ERROR, sizeof(chunk->error));
	chunk->error.code = cpu_to_be32(wire_error(failure.err));
	chunk->error.length = cpu_to_be16(reply->body.len);
}
