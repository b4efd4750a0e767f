/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The part of the NBD protocol that the server speaks. The specification is
 * doc/proto.md of https://github.com/NetworkBlockDevice/nbd.
 */
#ifndef FRONT_NBD_PROTOCOL_H
#define FRONT_NBD_PROTOCOL_H

#include "base/endian.h"

/* The longest read or write: what the protocol asks every server to take. */
#define NBD_MAX_PAYLOAD (32 * MiB)

/* The handshake */

#define NBD_GREETING_MAGIC 0x4e42444d41474943ULL
#define NBD_OPTION_MAGIC 0x49484156454f5054ULL
#define NBD_OPTION_REPLY_MAGIC 0x3e889045565a9ULL

/* The server's and the client's flags have the same bits. */
enum {
	NBD_FLAG_FIXED_NEWSTYLE = 1 << 0,
	NBD_FLAG_NO_ZEROES = 1 << 1,
};

enum {
	NBD_OPT_EXPORT_NAME = 1,
	NBD_OPT_ABORT = 2,
	NBD_OPT_LIST = 3,
	NBD_OPT_INFO = 6,
	NBD_OPT_GO = 7,
	NBD_OPT_STRUCTURED_REPLY = 8,
	NBD_OPT_LIST_META_CONTEXT = 9,
	NBD_OPT_SET_META_CONTEXT = 10,
};

#define NBD_REP_ACK 1U
#define NBD_REP_SERVER 2U
#define NBD_REP_INFO 3U
#define NBD_REP_META_CONTEXT 4U
#define NBD_REP_ERR_UNSUP 0x80000001U
#define NBD_REP_ERR_INVALID 0x80000003U
#define NBD_REP_ERR_UNKNOWN 0x80000006U
#define NBD_REP_ERR_TOO_BIG 0x80000009U

enum {
	NBD_INFO_EXPORT = 0,
	NBD_INFO_BLOCK_SIZE = 3,
};

/* An export's flags. */
enum {
	NBD_FLAG_HAS_FLAGS = 1 << 0,
	NBD_FLAG_READ_ONLY = 1 << 1,
	NBD_FLAG_SEND_FLUSH = 1 << 2,
	NBD_FLAG_SEND_FUA = 1 << 3,
	NBD_FLAG_SEND_TRIM = 1 << 5,
	NBD_FLAG_SEND_WRITE_ZEROES = 1 << 6,
	NBD_FLAG_SEND_DF = 1 << 7,
	NBD_FLAG_CAN_MULTI_CONN = 1 << 8,
	NBD_FLAG_SEND_FAST_ZERO = 1 << 11,
};

struct nbd_wire_option {
	__be64 magic;
	__be32 option;
	__be32 length;
} __packed;

struct nbd_wire_option_reply {
	__be64 magic;
	__be32 option;
	__be32 type;
	__be32 length;
} __packed;

/* Dirty bitmaps on one connection. */
#define NBD_MAX_BITMAPS 8

/* The server's ids of its metadata contexts. */
enum nbd_context {
	NBD_CONTEXT_ALLOCATION,
	NBD_CONTEXT_BITMAP, /* the first of them */
};

/* What a handshake agreed on. */
struct nbd_session {
	bool structured;
	u32 contexts; /* a bit for each enum nbd_context */
};

/* Transmission */

#define NBD_REQUEST_MAGIC 0x25609513U
#define NBD_SIMPLE_REPLY_MAGIC 0x67446698U
#define NBD_CHUNK_MAGIC 0x668e33efU

enum {
	NBD_CMD_READ = 0,
	NBD_CMD_WRITE = 1,
	NBD_CMD_DISC = 2,
	NBD_CMD_FLUSH = 3,
	NBD_CMD_TRIM = 4,
	NBD_CMD_WRITE_ZEROES = 6,
	NBD_CMD_BLOCK_STATUS = 7,
};

enum {
	NBD_CMD_FLAG_FUA = 1 << 0,
	NBD_CMD_FLAG_NO_HOLE = 1 << 1,
	NBD_CMD_FLAG_DF = 1 << 2,
	NBD_CMD_FLAG_REQ_ONE = 1 << 3,
	NBD_CMD_FLAG_FAST_ZERO = 1 << 4,
};

enum {
	NBD_REPLY_FLAG_DONE = 1 << 0,
};

enum {
	NBD_REPLY_TYPE_OFFSET_DATA = 1,
	NBD_REPLY_TYPE_BLOCK_STATUS = 5,
	NBD_REPLY_TYPE_ERROR = 1 << 15 | 1,
};

enum {
	NBD_STATE_HOLE = 1 << 0,
	NBD_STATE_ZERO = 1 << 1,
	NBD_STATE_DIRTY = 1 << 0, /* in a bitmap */
};

enum {
	NBD_EPERM = 1,
	NBD_EIO = 5,
	NBD_EINVAL = 22,
	NBD_ENOSPC = 28,
};

struct nbd_wire_request {
	__be32 magic;
	__be16 flags;
	__be16 type;
	__be64 cookie;
	__be64 offset;
	__be32 length;
} __packed;

struct nbd_wire_simple_reply {
	__be32 magic;
	__be32 error;
	__be64 cookie;
} __packed;

struct nbd_wire_chunk {
	__be32 magic;
	__be16 flags;
	__be16 type;
	__be64 cookie;
	__be32 length; /* of all that follows */
	/* How the payload starts, by type. */
	union {
		__be64 offset;
		__be32 context;
		struct {
			__be32 code;
			__be16 length;
		} __packed error;
	} __packed;
} __packed;

struct nbd_wire_extent {
	__be32 length;
	__be32 state;
};

#endif
