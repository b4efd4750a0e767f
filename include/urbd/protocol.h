/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The protocol between the urbd module and a daemon. This header is its
 * specification.
 *
 * Messages are generic netlink, in the host's byte order, from any network
 * namespace. Each carries URBD_PROTOCOL_VERSION in its header, and its sender
 * needs CAP_SYS_ADMIN in the initial user namespace. A message that is refused
 * changes nothing, and gets a netlink error whose extended ack says why.
 *
 * A channel is one daemon's link to the module. It consists of an open file of
 * URBD_CONTROL_PATH, the data area that is mapped from it, and one socket:
 *
 *  1. Open the file, and mmap() it once with MAP_SHARED at offset 0. The length
 *     chooses the area's size. The area starts as zeros, and stays valid for as
 *     long as it is mapped.
 *  2. Send URBD_CMD_CONNECT from the socket. Set NETLINK_NO_ENOBUFS on it: when
 *     it is full, the module tries again later.
 *  3. Attach devices with URBD_CMD_ADD or URBD_CMD_ATTACH.
 *  4. Answer URBD_CMD_REQUESTS with URBD_CMD_COMPLETE.
 *
 * The channel ends when the file or the socket is released, or the process that
 * connected exits. Its devices then wait for another channel.
 *
 * The module promises:
 *
 *  R1 No request is lost. One that was not completed goes again to the next
 *     channel, in its first order and ahead of all newer ones.
 *  R2 Bytes that were completed with URBD_STATUS_OK never go again.
 *  R3 A request has its buffer to itself until it is completed, even if the
 *     device is removed meanwhile.
 *  R4 Each request in flight owns at least one block of the area, and no two
 *     share one. So the area's size bounds their number.
 *  R5 Every attachment can have a request in flight, whatever the others hold.
 *  R6 A completion that matches no request in flight changes nothing.
 */
#ifndef URBD_PROTOCOL_H
#define URBD_PROTOCOL_H

#include <linux/types.h>

#define URBD_FAMILY_NAME "urbd"
#define URBD_PROTOCOL_VERSION 1

#define URBD_CONTROL_NAME "urbd-control"
#define URBD_CONTROL_PATH "/dev/" URBD_CONTROL_NAME

/* Buffers in the area start on blocks of this size. */
#define URBD_AREA_BLOCK 4096U
#define URBD_MIN_AREA (8U << 20)
#define URBD_MAX_AREA (1U << 30)

#define URBD_MAX_ATTACHMENTS 1024 /* in one channel */
#define URBD_MAX_TRANSFER (1U << 20) /* bytes in a read or write */
#define URBD_MAX_BATCH 112 /* requests or completions in a message */
#define URBD_MAX_MESSAGE 4096 /* bytes in a message from the module */
#define URBD_MAX_NAME 255
#define URBD_MAX_QUEUE_DEPTH 10240
#define URBD_MAX_TIMEOUT 2000000 /* seconds */
#define URBD_UUID_BYTES 16

/*
 * Attributes in [brackets] are optional, and any that is not listed is refused.
 * IDENTITY stands for STORE_UUID, IMAGE_UUID, ORDER, STRIPE_UNIT, STRIPE_COUNT
 * and [READ_ONLY]. NAMES stands for POOL, NAMESPACE, NAME and SNAP.
 *
 * CONNECT, ADD, ATTACH, UPDATE and REMOVE are answered with either an error, at
 * once, or DONE. Do not ask for an ack.
 */
enum urbd_cmd {
	/* CHANNEL. Makes the sender the channel's socket. */
	URBD_CMD_CONNECT = 1,
	/*
	 * CHANNEL, ATTACHMENT, IDENTITY, SIZE, NAMES, [TIMEOUT],
	 * [QUEUE_DEPTH], [NO_TRIM]. Makes a device. DONE waits for the
	 * partition scan, whose reads the daemon has to serve.
	 */
	URBD_CMD_ADD,
	/*
	 * CHANNEL, ATTACHMENT, IDENTITY, INDEX. Takes over a device that waits.
	 * Gives EBUSY if it has a channel, and EXDEV if its identity differs.
	 */
	URBD_CMD_ATTACH,
	/* CHANNEL, ATTACHMENT, SIZE, NAMES. DONE follows a change's uevents. */
	URBD_CMD_UPDATE,
	/*
	 * INDEX, [FORCE]. Needs no channel. Gives EBUSY for an open device;
	 * with FORCE, fails its I/O instead.
	 */
	URBD_CMD_REMOVE,
	/*
	 * COMPLETIONS. Only from a channel's socket, and not answered, except
	 * with ESTALE if some matched nothing. The others then still count.
	 */
	URBD_CMD_COMPLETE,
	/*
	 * From the module: REQUESTS, [HOLDING]. HOLDING means that the module
	 * keeps further requests until it gets a COMPLETE, so that they share a
	 * message. Send one soon, empty if need be.
	 */
	URBD_CMD_REQUESTS,
	/*
	 * From the module, with the command's sequence number: ERROR and INDEX
	 * (which is 0 after CONNECT).
	 */
	URBD_CMD_DONE,
};

enum urbd_attr {
	URBD_ATTR_CHANNEL = 1, /* u32: the sender's descriptor of the file */
	/* u32 below URBD_MAX_ATTACHMENTS: the daemon's number for a device */
	URBD_ATTR_ATTACHMENT,
	URBD_ATTR_INDEX, /* u32: the N of /dev/urbdN */
	URBD_ATTR_STORE_UUID, /* URBD_UUID_BYTES */
	URBD_ATTR_IMAGE_UUID, /* URBD_UUID_BYTES */
	URBD_ATTR_ORDER, /* u32; with the next two, a struct urbd_layout */
	URBD_ATTR_STRIPE_UNIT, /* u32 */
	URBD_ATTR_STRIPE_COUNT, /* u32 */
	URBD_ATTR_READ_ONLY, /* flag */
	URBD_ATTR_SIZE, /* u64: bytes, rounded down to sectors by the module */
	URBD_ATTR_POOL, /* string; it and the next three are only shown */
	URBD_ATTR_NAMESPACE, /* string */
	URBD_ATTR_NAME, /* string */
	URBD_ATTR_SNAP, /* string */
	/* u32: seconds without a channel until I/O fails; 0 for never */
	URBD_ATTR_TIMEOUT,
	URBD_ATTR_FORCE, /* flag */
	URBD_ATTR_COMPLETIONS, /* struct urbd_completion[] */
	URBD_ATTR_REQUESTS, /* struct urbd_request[] */
	URBD_ATTR_HOLDING, /* flag */
	URBD_ATTR_ERROR, /* u32: 0 or an errno */
	URBD_ATTR_QUEUE_DEPTH, /* u32: the block layer's requests; 0 for 128 */
	URBD_ATTR_NO_TRIM, /* flag: offer neither discard nor write-zeroes */
	__URBD_ATTR_END,
};

#define URBD_ATTR_MAX (__URBD_ATTR_END - 1)

enum urbd_op {
	URBD_OP_READ,
	URBD_OP_WRITE,
	/* Discard and write-zeroes. May run on through following objects. */
	URBD_OP_ZERO,
	/* Makes durable every write that was completed, on any channel. */
	URBD_OP_FLUSH,
	/*
	 * The device was removed, and this is its last request. Its attachment
	 * number is free again once this and all others are completed.
	 */
	URBD_OP_CLOSE,
};

/* The write or zero must be durable before it is completed. */
#define URBD_REQUEST_FUA 1
/* It is not the first of those that one block request was cut into. */
#define URBD_REQUEST_FOLLOWS 2

/* Names one request. A completion repeats it. */
struct urbd_ticket {
	__u16 attachment;
	__u16 tag;
	__u32 sequence;
};

/* Netlink aligns payloads to 4 bytes only. */
#pragma pack(push, 4)
struct urbd_request {
	struct urbd_ticket ticket;
	__u64 object;
	__u32 offset; /* within the object */
	__u32 length;
	__u32 block; /* where the buffer starts in the area */
	__u16 op;
	__u16 flags;
};

#pragma pack(pop)

/* Any other value counts as URBD_STATUS_IO_ERROR. */
enum urbd_status {
	URBD_STATUS_OK,
	URBD_STATUS_IO_ERROR,
	URBD_STATUS_NO_SPACE,
};

struct urbd_completion {
	struct urbd_ticket ticket;
	__u32 status;
};

#endif
